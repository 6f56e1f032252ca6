"""A model and its scores in plain words: as data, and from that as text or part of a page."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from tanul.classic.rule import Rule
from tanul.inspection.metrics import METRICS, Scores
from tanul.inspection.predictors import Predictor
from tanul.messages import Message, counted, quoted
from tanul.model.adapting import Adapted
from tanul.model.run import Run
from tanul.model.schemas.base import Schema
from tanul.network import Network
from tanul.preprocessing.columns.band import BandColumn
from tanul.preprocessing.targets import Classes
from tanul.recipes.forecast_fitting import shares_in_words
from tanul.report.blocks import Item, Section, Table, Text
from tanul.report.figures import printable
from tanul.report.spelling import spelled

FEW_ROWS, MOST_NOTES, MOST_TABLES = 30, 20, 48
Fact = tuple[str, str]  # a title, and what it says


@dataclass(frozen=True)
class Summary:
    """What was used and left out, and the error on the test rows."""

    facts: list[Fact]
    scores: list[Table]  # one for each target
    remarks: list[str]  # on the scores, or on why there are none

    def text(self) -> str:
        facts = "\n".join(f"{title:<11} {spelled(text)}" for title, text in self.facts)
        below = [scores_text(self.scores), *map(spelled, self.remarks)]
        return f"{facts}\n\n" + "\n".join(filter(None, below))

    def section(self, notes: list[Message], more_scores: list[Table]) -> Section:
        lines = [*map(list, self.facts), *(["Note", note] for note in notes[:MOST_NOTES])]
        scores: list[Item] = [*self.scores[:MOST_TABLES], *map(Text, self.remarks)]
        scores += more_scores[:MOST_TABLES]
        return Section("Summary", [Table([], lines, words=2, wraps=True), scores])


def summarise(schema: Schema, run: Run, predictor: Predictor, adapted: Adapted) -> Summary:
    which = "that took no part in training"
    if run.refit_rows:
        which = f"that the first {_noun(predictor)} had not seen"
    if run.cross_validated:
        which = "by members that had not seen them"
    (first, _), *others = run.tests.items() or [("", {})]
    which += f", as {first}" if first else ""
    facts = _data_facts(schema, run) + _training_facts(schema, run, predictor)
    if adapted.learned or adapted.refused:
        since = f"learned from {counted(adapted.learned, schema.sample)} since training"
        facts.append(("Adapted", f"{since}, and passed over {adapted.refused:,}"))
    scores = score_tables(schema, run.scores, run, f" {which}", dict(others))
    if run.steps:
        scores = [_steps_table(schema, run.steps)]
    return Summary(facts, scores, _remarks(schema, run, adapted))


def _steps_table(schema: Schema, steps: dict[str, list[float]]) -> Table:
    """A forecaster's errors at some steps, and over all of them."""
    count, keys = len(steps["rows"]), ["rmse", "mae", "baseline_rmse", "baseline_mae"]
    shown = np.unique(np.linspace(1, count, min(count, 5)).round()).astype(int)
    lines = {
        f"{counted(k, 'step')} ahead": [steps[key][k - 1] for key in keys] for k in shown.tolist()
    }
    if count > 1:
        each = zip(keys, (2, 1, 2, 1), strict=True)
        lines["all steps"] = [np.mean(np.power(steps[key], p)) ** (1 / p) for key, p in each]
    rows = [[name, *(_number("mae", number) for number in own)] for name, own in lines.items()]
    origins = counted(int(steps["rows"][0]), "origin")
    rough = " (so few that this is rough)" if steps["rows"][-1] < FEW_ROWS else ""
    caption = f"A backtest from {origins}, beside the naive way of {schema.guess}{rough}:"
    return Table(["", "RMSE", "mean error", "naive RMSE", "naive mean"], rows, caption, words=1)


def _data_facts(schema: Schema, run: Run) -> list[Fact]:
    target = schema.target
    task = f"classes {quoted(target.labels)}" if isinstance(target, Classes) else "regression"
    if any(column.kind == "duration" for column in target.columns):
        task += ", with durations in seconds"
    lines = [("Target", f"{quoted(schema.target_names)}: {task}")]
    if isinstance(column := target.columns[0], BandColumn):
        edges = ", ".join(f"{edge:.10g}" for edge in column.edges)
        lines.append(("Bands", f"cut at {edges}; a number on an edge is in the higher band"))
    if isinstance(target, Classes) and _seeks_a_class(target, run):
        lines.append(("Finding", _sought(target)))
    if run.class_weights and isinstance(target, Classes):
        pairs = [f"{a!r} {b:.3g}" for a, b in zip(target.labels, run.class_weights, strict=True)]
        shown = ", ".join(pairs[:5]) + ", …" * (len(pairs) > 5)
        lines.append(("Weights", f"{shown}; the errors below count all rows alike"))
    lines += schema.facts()
    for reason in dict.fromkeys(run.left_out.values()):
        names = [name for name, why in run.left_out.items() if why == reason]
        lines.append(("Left out", f"{quoted(names, most=12)}: {reason}"))
    return lines


def _sought(target: Classes) -> str:
    if target.sought is None:
        return "each class in turn; precision and recall are means over the classes"
    label, share = quoted([target.labels[target.sought]]), target.shares[target.sought]
    when = f"from a probability of {target.threshold:g}" if target.threshold else "if the likeliest"
    return f"{label}, which is {share:.1%} of the rows; it is the answer {when}"


def _training_facts(schema: Schema, run: Run, predictor: Predictor) -> list[Fact]:
    if run.widths and isinstance(predictor, Network):
        return [
            ("Blend", shares_in_words(predictor)),
            ("Weights", f"{predictor.parameter_count:,}"),
        ]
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
    if "LinearHead" in layers:
        epoch = "with a last layer by ridge regression"
        epoch += f", then fine-tuned for {run.epochs} epochs" * bool(run.epochs)
    if run.members:
        trees = f" and {counted(run.trees, 'boosted tree')}" if run.trees else ""
        size = f"{counted(run.members, 'member')}{trees}, {predictor.parameter_count:,} weights"
        schedule = f"kept at the best of {run.epochs} epochs, in batches of {run.batch_size}"
        return [("Rows", rows), ("Network", f"{size}, {schedule}")]
    return [
        (f"{schema.sample.capitalize()}s", rows),
        ("Layers", ", ".join(f"{n} × {name}" if n > 1 else name for name, n in layers.items())),
        ("Network", f"{predictor.parameter_count:,} weights, {epoch}"),
    ]


def _noun(predictor: Predictor) -> str:
    return "network" if isinstance(predictor, Network) else "model"


def _remarks(schema: Schema, run: Run, adapted: Adapted) -> list[str]:
    if not run.scores and run.interrupted:
        return ["Training was interrupted, and the error was not measured."]
    if not (run.scores or run.steps):
        return ["There were too few rows to set any aside and test, or no test was asked for."]
    if not adapted.learned:
        return _too_few_sought(schema, run)
    stale = "These errors" if schema.has_classes else "These errors, and the intervals,"
    return [f"{stale} are from before it adapted. Evaluate it on new {schema.sample}s."]


def _too_few_sought(schema: Schema, run: Run) -> list[str]:
    target, own = schema.target, _first(run)
    if not isinstance(target, Classes) or target.sought is None or not _seeks_a_class(target, run):
        return []
    # Guessing's average precision is the share of that class.
    count = round(own["rows"] * own.get("baseline_average_precision", own["baseline_recall"]))
    if count >= 10 or ("auc" not in own and "log_loss" not in own):
        return []
    told = f"{count or 'None'} of those {schema.sample}s {'is' if count < 2 else 'are'}"
    return [f"{told} {target.labels[target.sought]!r}: too few to tell how well it is found."]


def score_tables(
    schema: Schema, scores: dict[str, Scores], run: Run, which: str,
    others: dict[str, dict[str, Scores]],
) -> list[Table]:  # fmt: skip
    """For each target, the model's errors, those of guessing, and those of other tests."""
    tables = []
    for name, own in scores.items():
        keys = [key for key in _shown_metrics(schema, run) if key in own]
        lines = [("this model", own, ""), (schema.guess, own, "baseline_")]
        lines += [(printable(title, 29), test[name], "") for title, test in others.items()]
        rows = [[who, *(_number(k, s.get(prefix + k)) for k in keys)] for who, s, prefix in lines]
        rough = " (so few that this is rough)" if own["rows"] < FEW_ROWS else ""
        caption = (
            f"Predicting {name!r} for {counted(int(own['rows']), schema.sample)}{which}{rough}:"
        )
        tables.append(Table(["", *(METRICS[key][0] for key in keys)], rows, caption, words=1))
    return tables


def _shown_metrics(schema: Schema, run: Run) -> list[str]:
    usual, target = ["rmse", "mae", "accuracy", "log_loss"], schema.target
    if isinstance(target, Classes) and _seeks_a_class(target, run):
        usual = ["auc", "precision", "recall", "accuracy"]
    return [key for key in dict.fromkeys([run.metric, *usual]) if key in METRICS]


def _first(run: Run) -> Scores:
    return next(iter(run.scores.values()), {})


def _seeks_a_class(target: Classes, run: Run) -> bool:
    is_asked = target.positive is not None or run.metric not in ("", "accuracy", "log_loss")
    return "recall" in _first(run) and bool(is_asked or target.has_rare or target.threshold)


def scores_text(tables: list[Table]) -> str:
    """The columns have fixed widths, so that the tables of several targets line up."""

    def line(who: str, *cells: str) -> str:
        return f"\n  {who:<29}" + "".join(f" {cell:>11}" for cell in cells)

    return "\n\n".join(
        table.caption + "".join(line(*row) for row in (table.headings, *table.rows))
        for table in tables
    )


def _number(key: str, value: float | None) -> str:
    if value is None:
        return ""
    if key in ("accuracy", "precision", "recall"):
        return f"{value:.1%}"
    return f"{value:,.0f}" if 1000 <= value < 1e8 else f"{value:.4g}"
