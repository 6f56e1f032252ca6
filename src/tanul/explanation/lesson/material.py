"""A table as the course's network needs it: plain numbers, scaled to lie from 0 to 1."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.explanation import course
from tanul.explanation.lesson.result import Draft
from tanul.io.examples import HOURS, SCORES
from tanul.io.table import Table
from tanul.messages import Option
from tanul.model.schemas.table import TableSchema
from tanul.preprocessing.encoding import encode
from tanul.preprocessing.inputs import Input, read_values
from tanul.preprocessing.scaling import Scaler, Scaling
from tanul.preprocessing.targets import Classes
from tanul.typing import Floats, Indices

MOST_ROWS, MOST_INPUTS, MOST_OUTPUTS = 100, 200, 50


@dataclass(frozen=True)
class Material:
    inputs: list[str]
    outputs: list[str]
    x: Floats  # in their own units
    y: Floats  # likewise, or for classes a 1 in the column of the right one
    new_x: Floats  # rows to recall
    classes_of: str | None = None  # the target's name, if the outputs are its classes
    edges: list[float] = field(default_factory=list)  # of the grades to show beside the target
    all_rows: int = 0  # in the table, if that has more than are used

    @property
    def scaling(self) -> Scaling:
        """The course's x / max, unless that would leave a column negative or nearly flat."""
        both = np.hstack([self.x, self.y])
        low, high = both.min(axis=0), both.max(axis=0)
        return "max" if ((low >= 0) & (low <= 0.9 * high)).all() else "minmax"

    @property
    def scalers(self) -> tuple[Scaler, Scaler]:
        return Scaler.fit(self.x, self.scaling), Scaler.fit(self.y, self.scaling)


def from_course(draft: Draft) -> Material:
    inputs, outputs = [draft.say("studied"), draft.say("slept")], [draft.say("score")]
    x, y, new_x = (np.array(a, float) for a in (HOURS, SCORES, course.NEW_HOURS))
    return Material(inputs, outputs, x, y, new_x, edges=course.GRADE_EDGES)


def from_table(
    schema: TableSchema,
    seen: list[pl.Series],
    answers: pl.DataFrame,
    new_rows: Table | None,
    edges: list[float],
) -> Material:
    """`seen` holds the values of each input, and `answers` those of the targets."""
    inputs, target, count = schema.inputs, schema.target, answers.height
    names = [name for one in inputs for name in _names(one)]
    if len(names) > MOST_INPUTS:
        raise TanulError(
            f"The table gives {len(names):,} inputs, and explain can follow {MOST_INPUTS}. "
            "Leave columns out with ",
            Option("drop"),
            ", or train a model and explain that.",
        )
    if target.width > MOST_OUTPUTS:
        raise TanulError(
            f"The target gives {target.width:,} outputs, and explain can follow {MOST_OUTPUTS}."
        )
    # Class by class, for even steps could keep time with the classes' turns and miss one.
    is_many = count > MOST_ROWS and isinstance(target, Classes)
    chosen = _evenly(target.truth(answers) if is_many else np.zeros(count, np.int64))
    x = _numbers(inputs, (values[chosen] for values in seen))
    new_values = typical_row(inputs, seen) if new_rows is None else read_values(inputs, new_rows)
    new_x, known = _numbers(inputs, new_values), answers[chosen]
    all_rows = count if count > MOST_ROWS else 0
    if isinstance(target, Classes):
        labels, y = list(map(str, target.labels)), np.eye(target.width)[target.truth(known)]
        return Material(names, labels, x, y, new_x, target.columns[0].name, [], all_rows)
    return Material(
        names, schema.target_names, x, target.truth(known), new_x, None, edges, all_rows
    )


def typical_row(inputs: Sequence[Input], seen: Sequence[pl.Series] = ()) -> list[pl.Series]:
    """The median of each number. Of each category the commonest `seen`, or else the first."""
    row = []
    for k, one in enumerate(inputs):
        if not one.encoder.levels:
            row.append(pl.Series([one.encoder.fill]))
        elif seen:
            row.append(seen[k].drop_nulls().mode().sort().head(1))
        else:
            row.append(pl.Series(one.encoder.levels[:1]))
    return row


def _names(one: Input) -> list[str]:
    return [feature.name for feature in one.features] if one.encoder.levels else [one.column.name]


def _evenly(classes: NDArray[Any]) -> Indices:
    """Some rows in their order, and among them the first of each class."""
    order, firsts = np.argsort(classes, kind="stable"), np.unique(classes, return_index=True)[1]
    steps = np.linspace(0, len(order) - 1, min(len(order), MOST_ROWS)).round().astype(np.int64)
    chosen = order[steps]
    return np.union1d(chosen, firsts[~np.isin(classes[firsts], classes[chosen])])


def _numbers(inputs: Sequence[Input], values: Iterable[pl.Series]) -> Floats:
    """Numbers as they are, with the median for empty cells, and a column for each category."""
    parts = []
    for one, column in zip(inputs, values, strict=True):
        if one.encoder.levels:
            parts.append(encode([one], [column], len(column)))
        else:
            parts.append(column.fill_null(one.encoder.fill).to_numpy()[:, None])
    return np.hstack(parts, dtype=np.float64)
