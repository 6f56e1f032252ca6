"""A model and its scores in plain words."""

from tanul.data.bands import BandColumn
from tanul.data.cells import counted, quoted
from tanul.data.targets import Classes
from tanul.model.description import Run, Schema, Scores

FEW_ROWS = 30
_KINDS = {"number": "Numbers", "date": "Dates", "category": "Categories"}


def describe(schema: Schema, run: Run, parameters: int) -> str:
    """What was used and left out, and the error on the test rows."""
    target = schema.target
    task = f"classes {quoted(target.labels)}" if isinstance(target, Classes) else "regression"
    lines = [("Target", f"{quoted(schema.target_names)}: {task}")]
    if isinstance(column := target.columns[0], BandColumn):
        edges = ", ".join(f"{edge:.10g}" for edge in column.edges)
        lines.append(("Bands", f"cut at {edges}; a number on an edge is in the higher band"))
    for kind, title in _KINDS.items():
        if names := [one.column.name for one in schema.inputs if one.column.kind == kind]:
            lines.append((title, quoted(names, most=12)))
    for reason in dict.fromkeys(run.left_out.values()):
        names = [name for name, why in run.left_out.items() if why == reason]
        lines.append(("Left out", f"{quoted(names, most=12)}: {reason}"))
    rows = (
        f"{run.training_rows:,} to train, {run.validation_rows:,} to choose the epoch, "
        f"{run.test_rows:,} to test"
    )
    lines.append(("Rows", rows))
    lines.append(
        ("Network", f"{parameters:,} weights, from epoch {run.kept_epoch} of {run.epochs}")
    )
    facts = "\n".join(f"{title:<11} {text}" for title, text in lines)
    tested = describe_scores(run.scores, " that took no part in training")
    return f"{facts}\n\n{tested or 'There were too few rows to set any aside and test.'}"


def describe_scores(scores: dict[str, Scores], which: str = "") -> str:
    """For each target, the model's errors above those of guessing."""
    return "\n\n".join(_score_table(name, one, which) for name, one in scores.items())


def _score_table(name: str, scores: Scores, which: str) -> str:
    if "accuracy" in scores:
        guess, titles = "the commonest class", {"accuracy": "accuracy", "log_loss": "log loss"}
    else:
        guess, titles = "the mean", {"rmse": "RMSE", "mae": "mean error"}
    table = {
        "": list(titles.values()),
        "this model": [_number(key, scores[key]) for key in titles],
        f"guessing {guess}": [_number(key, scores[f"baseline_{key}"]) for key in titles],
    }
    rough = " (so few that this is rough)" if scores["rows"] < FEW_ROWS else ""
    lines = [f"Predicting {name!r} for {counted(int(scores['rows']), 'row')}{which}{rough}:"]
    lines += [f"  {who:<29}{first:>12}{second:>12}" for who, (first, second) in table.items()]
    return "\n".join(lines)


def _number(key: str, value: float) -> str:
    if key == "accuracy":
        return f"{value:.1%}"
    return f"{value:,.0f}" if 1000 <= value < 1e8 else f"{value:.4g}"
