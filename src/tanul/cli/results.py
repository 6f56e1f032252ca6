"""What the commands print."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from tanul.cli import terminal
from tanul.errors import TanulError
from tanul.inspection.metrics import unwrapped
from tanul.io.sheet import Sheet
from tanul.model import Model
from tanul.model.future import ADDED
from tanul.model.reasons import in_words
from tanul.model.schemas.columns import ColumnSchema
from tanul.model.summary import score_tables, scores_text
from tanul.preprocessing.samples import Samples
from tanul.storage.records import to_record
from tanul.typing import Floats

if TYPE_CHECKING:
    from tanul.clustering import Clusters
    from tanul.comparison import Comparison

_INNER = (
    "scales",
    "clock",
    "typical",
    "widths",
    "max_size",
)  # of a run: what only the model has a use for


def training(model: Model, path: Path | None) -> dict[str, Any]:
    """The summary, for scripts."""
    inputs = model.schema.inputs if isinstance(model.schema, ColumnSchema) else []
    return {
        "model": path and str(path),
        "method": model.method,
        "task": model.task,
        "targets": model.schema.target_names,
        "classes": model.classes_.tolist() if model.task == "classification" else None,
        "inputs": {one.column.name: one.column.kind for one in inputs},
        "input_shape": model.schema.shape,
        # The record's keys stay the same, whatever the fields are called.
        **{key: one for key, one in to_record(model.run).items() if key not in _INNER},
        "notes": model.run.notes,
        "scores": unwrapped(model.run.scores),
        "tests": {name: unwrapped(scores) for name, scores in model.run.tests.items()},
    }


def as_lists(future: pl.DataFrame) -> dict[str, list[Any]]:
    spelled = (one.dt.to_string("iso:strict") if one.dtype.is_temporal() else one for one in future)
    return {one.name: one.to_list() for one in spelled}


def as_block(future: pl.DataFrame, like: Sheet) -> tuple[Sheet, pl.DataFrame]:
    """Rows to write, with the separator and the decimal mark of the file that they follow."""
    known = future[:, : -len(ADDED)]
    return Sheet.of_table(like.table, known), future[:, -len(ADDED) :]


def evaluation(model: Model, scores: dict[str, Any]) -> str:
    names = model.schema.target_names
    by_target = {names[0]: scores} if len(names) == 1 else scores
    return scores_text(score_tables(model.schema, by_target, model.run, "", {}))


def show(result: Clusters | Comparison, saved: Path | None, json: bool) -> None:
    if json:
        terminal.show({"model": saved and str(saved), **result.to_dict()})
    else:
        terminal.use_utf8()
        terminal.show(result.summary(terminal.width()))


def predictions(
    model: Model | Clusters, samples: Samples, answers: Floats, probabilities: bool,
    coverage: float | None, reasons: int,
) -> pl.DataFrame:  # fmt: skip
    """The columns to add."""
    if isinstance(model, Model):
        told = _answers(model, samples, answers, probabilities, coverage)
        return told.hstack(in_words(model.explain_samples(samples), reasons)) if reasons else told
    if reasons:
        raise TanulError("Reasons are for a model with a target, but this one holds groups.")
    if coverage is not None:
        raise TanulError("Intervals are for regression, but this model holds groups.")
    shares = [*model.probabilities(answers).round(6).T] if probabilities else []
    added = {f"probability_{number}": column for number, column in enumerate(shares, 1)}
    return pl.DataFrame({"prediction": model.decide(answers), **added})


def _answers(
    model: Model, samples: Samples, answers: Floats, probabilities: bool, coverage: float | None
) -> pl.DataFrame:
    targets = model.schema.target_names
    names = ["prediction"] if len(targets) == 1 else [f"prediction_{name}" for name in targets]
    decided = model.decide(answers).reshape(-1, len(names)).T
    # Labels with None among them, for unclassified rows, are objects, which Polars takes as a list.
    added = dict(zip(names, decided.tolist() if decided.dtype == object else decided, strict=True))
    if probabilities:
        model.check_classes()
        titles = [f"probability_{label}" for label in model.classes_]
        added.update(zip(titles, answers.round(6).T, strict=True))
    if coverage is not None:
        each = model.limits(samples, answers, coverage).transpose(1, 2, 0)
        for name, (lower, upper) in zip(names, each, strict=True):
            added[name.replace("prediction", "lower", 1)] = lower
            added[name.replace("prediction", "upper", 1)] = upper
    return pl.DataFrame(added)
