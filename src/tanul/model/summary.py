"""A model and its scores in plain words."""

from collections import Counter

from tanul.classic.rule import Rule
from tanul.messages import counted, quoted
from tanul.model.adapting import Adapted
from tanul.model.run import Run, Scores
from tanul.model.schemas.base import Schema
from tanul.network import Network
from tanul.preprocessing.bands import BandColumn
from tanul.preprocessing.targets import Classes

FEW_ROWS = 30


def describe(schema: Schema, run: Run, predictor: Network | Rule, adapted: Adapted) -> str:
    """What was used and left out, and the error on the test rows."""
    target = schema.target
    task = f"classes {quoted(target.labels)}" if isinstance(target, Classes) else "regression"
    lines = [("Target", f"{quoted(schema.target_names)}: {task}")]
    if isinstance(column := target.columns[0], BandColumn):
        edges = ", ".join(f"{edge:.10g}" for edge in column.edges)
        lines.append(("Bands", f"cut at {edges}; a number on an edge is in the higher band"))
    lines += schema.facts()
    for reason in dict.fromkeys(run.left_out.values()):
        names = [name for name, why in run.left_out.items() if why == reason]
        lines.append(("Left out", f"{quoted(names, most=12)}: {reason}"))
    lines += _training_facts(schema, run, predictor)
    if adapted.learned or adapted.refused:
        since = f"learned from {counted(adapted.learned, schema.sample)} since training"
        lines.append(("Adapted", f"{since}, and passed over {adapted.refused:,}"))
    facts = "\n".join(f"{title:<11} {text}" for title, text in lines)
    which = "that took no part in training"
    if run.refit_rows:
        which = f"that the first {_noun(predictor)} had not seen"
    if run.cross_validated:
        which = "by members that had not seen them"
    tested = describe_scores(schema, run.scores, f" {which}")
    if tested and adapted.learned:
        stale = "These errors" if schema.has_classes else "These errors, and the intervals,"
        tested += f"\n{stale} are from before it adapted. Evaluate it on new {schema.sample}s."
    untested = "There were too few rows to set any aside and test, or no test was asked for."
    if run.interrupted:
        untested = "Training was interrupted, and the error was not measured."
    return f"{facts}\n\n{tested or untested}"


def _training_facts(schema: Schema, run: Run, predictor: Network | Rule) -> list[tuple[str, str]]:
    choosing = f"{run.validation_rows:,} to choose the epoch, " if run.validation_rows else ""
    rows = f"{run.training_rows:,} to train, {choosing}{run.test_rows:,} to test"
    if run.cross_validated:
        rows = f"{run.training_rows:,}, of which each member held some out"
    if run.refit_rows:
        rows += f"; then a second {_noun(predictor)}, the one kept, learned all {run.refit_rows:,}"
    if isinstance(predictor, Rule):
        return [(f"{schema.sample.capitalize()}s", rows), ("Method", predictor.about())]
    layers = Counter(stage.name.partition("(")[0] for stage in predictor.architecture.stages)
    epoch = f"from epoch {run.kept_epoch} of {run.epochs}, in batches of {run.batch_size}"
    if run.members:
        size = f"{counted(run.members, 'member')}, {predictor.parameter_count:,} weights"
        schedule = f"kept at the best of {run.epochs} epochs, in batches of {run.batch_size}"
        return [("Rows", rows), ("Network", f"{size}, {schedule}")]
    return [
        (f"{schema.sample.capitalize()}s", rows),
        ("Layers", ", ".join(f"{n} × {name}" if n > 1 else name for name, n in layers.items())),
        ("Network", f"{predictor.parameter_count:,} weights, {epoch}"),
    ]


def _noun(predictor: Network | Rule) -> str:
    return "network" if isinstance(predictor, Network) else "model"


def describe_scores(schema: Schema, scores: dict[str, Scores], which: str = "") -> str:
    """For each target, the model's errors above those of guessing."""
    return "\n\n".join(_score_table(schema, name, one, which) for name, one in scores.items())


def _score_table(schema: Schema, name: str, scores: Scores, which: str) -> str:
    if "accuracy" in scores:
        guess, titles = "the commonest class", {"accuracy": "accuracy", "log_loss": "log loss"}
    else:
        guess, titles = "the mean", {"rmse": "RMSE", "mae": "mean error"}
    titles = {key: title for key, title in titles.items() if key in scores}
    table = {
        "": list(titles.values()),
        "this model": [_number(key, scores[key]) for key in titles],
        schema.guess or f"guessing {guess}": [
            _number(key, scores[f"baseline_{key}"]) for key in titles
        ],
    }
    rough = " (so few that this is rough)" if scores["rows"] < FEW_ROWS else ""
    count = counted(int(scores["rows"]), schema.sample)
    lines = [f"Predicting {name!r} for {count}{which}{rough}:"]
    lines += [f"  {who:<29}" + "".join(f"{c:>12}" for c in cells) for who, cells in table.items()]
    return "\n".join(lines)


def _number(key: str, value: float) -> str:
    if key == "accuracy":
        return f"{value:.1%}"
    return f"{value:,.0f}" if 1000 <= value < 1e8 else f"{value:.4g}"
