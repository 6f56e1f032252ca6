"""The columns to predict: numbers that are scaled for the network, or classes that are counted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.frames import NUMBER_CATEGORIES
from tanul.io.numbers import LARGEST
from tanul.io.table import Table
from tanul.messages import Message, Option, Quotes, quoted
from tanul.preprocessing.columns import (
    CategoryColumn,
    Column,
    DateColumn,
    DurationColumn,
    NumberColumn,
    recognise,
)
from tanul.preprocessing.columns.band import BandColumn, Edges, checked_edges
from tanul.preprocessing.columns.base import read_column, unreadable
from tanul.preprocessing.columns.category import names_na
from tanul.preprocessing.counts import are_counts
from tanul.preprocessing.encoders import codes_of
from tanul.preprocessing.formulas import Tensor, apply, clipped, concatenate, row_max, row_sum
from tanul.preprocessing.scaling import Scaler, from_scale
from tanul.storage.records import record
from tanul.typing import Floats

MAX_CLASSES = 1000
MAX_GUESSED_CLASSES = 10
Label = bool | int | float | str


@record("columns mean deviation task bounds")
@dataclass(frozen=True)
class Quantities:
    """One or more numbers to predict. The network sees them with mean 0 and deviation 1."""

    columns: list[Column]
    mean: list[float]
    deviation: list[float]
    task: Literal["regression"] = "regression"
    # If any target piles up at 0, 1 or 100: the lowest answer for each, then the highest.
    bounds: list[list[float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not 0 < len(self.columns) == len(self.mean) == len(self.deviation):
            raise ValueError("the targets and their scales differ in number")
        if self.bounds and np.shape(self.bounds) != (2, self.width):
            raise ValueError("the targets and their bounds differ in number")
        if not all(column.is_quantity for column in self.columns):
            raise ValueError("a target is no quantity")

    @classmethod
    def fit(cls, columns: list[Column], truth: Floats) -> Quantities:
        scaler = Scaler.fit(truth, "standard")
        bounds = np.array([_bounds(one) for one in truth.T]).T
        held = bounds.tolist() if (np.abs(bounds) < LARGEST).any() else []
        return cls(columns, scaler.shift.tolist(), scaler.scale.tolist(), bounds=held)

    @cached_property
    def scaler(self) -> Scaler:
        return Scaler(np.array(self.mean), np.array(self.deviation))

    @property
    def width(self) -> int:
        return len(self.columns)

    def truth(self, values: pl.DataFrame) -> Floats:
        """The targets in their own units, of shape (rows, targets)."""
        return values.to_numpy()

    def encode(self, truth: Floats) -> NDArray[np.float32]:
        return np.ascontiguousarray(self.scaler.apply(truth), np.float32)

    def decode(self, outputs: Tensor, are_probabilities: bool = False) -> Tensor:
        """The formula from a network's outputs to the targets' own units."""
        answers = apply(from_scale, outputs, self.scaler.shift, self.scaler.scale)
        return apply(clipped, answers, *self._bounds) if self.bounds else answers

    @cached_property
    def _bounds(self) -> Floats:
        return np.array(self.bounds)


def _bounds(truth: Floats) -> tuple[float, float]:
    """Many rows at 0 and none below are counts or amounts. Many at 1 or 100 as well are shares."""
    low, high = truth.min(), truth.max()
    if low != 0 or np.count_nonzero(truth == 0) < max(10, len(truth) / 100):
        return -LARGEST, LARGEST
    counts = np.unique(truth, return_counts=True)[1]
    is_share = high in (1, 100) and counts[-1] >= max(10, 2 * np.median(counts))
    return 0, high if is_share else LARGEST


@record("columns labels keys shares task positive threshold")
@dataclass(frozen=True)
class Classes:
    """The classes to tell apart. `labels` are as the user gave them, `keys` as they are matched."""

    columns: list[CategoryColumn | BandColumn]
    labels: list[Label]
    keys: list[str]
    shares: list[float]  # of the training rows: the best guess without any input
    task: Literal["classification"] = "classification"
    positive: int | None = None  # the class to find, if the user has named it
    threshold: float | None = None  # the probability from which on that class is the answer

    def __post_init__(self) -> None:
        sizes = {len(self.labels), len(self.keys), len(set(self.keys)), len(self.shares)}
        if len(self.columns) != 1 or len(sizes) != 1 or len(self.labels) < 2:
            raise ValueError("the classes and their labels differ in number")
        if self.positive not in (None, *range(self.width)) or (
            self.threshold and self.sought is None
        ):
            raise ValueError("the positive class is none of them")

    @classmethod
    def fit(
        cls, column: CategoryColumn | BandColumn, spellings: dict[str, Label], values: pl.Series
    ) -> Classes:
        keys = list(spellings)
        counts = np.bincount(codes_of(values, keys), minlength=len(keys))
        return cls([column], list(spellings.values()), keys, (counts / len(values)).tolist())

    @property
    def width(self) -> int:
        return len(self.labels)

    @property
    def has_rare(self) -> bool:
        """Whether always answering the commonest class would look good."""
        return max(self.shares) >= 0.9

    @property
    def sought(self) -> int | None:
        """The class that precision is of. Of two, it is the second unless the first is rare."""
        if self.positive is not None or self.width > 2:
            return self.positive
        return int(self.shares[0] >= 0.2)

    def index_of(self, label: object) -> int | None:
        """A label is matched as the target's cells are."""
        column = self.columns[0]
        speller = column if isinstance(column, CategoryColumn) else CategoryColumn(column.name)
        key = speller.spell(pl.Series([str(label)]))[0]
        own = (k for k, one in enumerate(self.labels) if one == label or self.keys[k] == key)
        return next(own, None)

    def truth(self, values: pl.DataFrame) -> NDArray[np.int64]:
        """The index of each row's class, and −1 for a class that is not one of these."""
        return codes_of(values.to_series(), self.keys).fill_null(-1).to_numpy()

    def encode(self, truth: NDArray[np.int64]) -> NDArray[np.int64]:
        return truth

    def decode(self, outputs: Tensor, are_probabilities: bool = False) -> Tensor:
        """The formula from a network's outputs to each class's probability. Logits get softmax."""
        if outputs.shape[-1] == 1:  # one unit speaks for the second of two classes
            outputs = concatenate([1 - outputs if are_probabilities else 0 * outputs, outputs])
        weights = outputs if are_probabilities else np.exp(outputs - row_max(outputs))
        return weights / row_sum(weights)


Target = Quantities | Classes


def choose_columns(
    cells: pl.DataFrame, table: Table, task: str | None, keep_case: bool
) -> list[Column]:
    """Decide the task: text is classes, fractions are numbers, and whole numbers are a guess."""
    if task not in (None, "regression", "classification"):
        raise TanulError(f"The task is regression or classification, not {task!r}.")
    if task == "classification" and cells.width > 1:
        raise TanulError("Classification takes one target column; several are for regression.")
    if task == "classification":
        return [_as_classes(cells.to_series(), table, keep_case, table.reading.codes)]
    columns = [recognise(column, table, keep_case, is_target=True) for column in cells]
    numeric = [column for column in columns if column.is_quantity]
    if task is None and cells.width == 1 and not isinstance(columns[0], DateColumn):
        only, is_said = cells.to_series(), table.reading.kind_of(cells.columns[0])
        if not numeric or (not is_said and _looks_like_classes(numeric[0], only, table)):
            return [_as_classes(only, table, keep_case, columns[0].missing)]
    if others := [column.name for column in columns if column not in numeric]:
        raise TanulError(f"Regression needs numbers, but {quoted(others)} holds text or dates.")
    return numeric


def _as_classes(cells: pl.Series, table: Table, keep_case: bool, codes: tuple[str, ...]) -> Column:
    keep_na = names_na(cells, table, table.is_typed or table.has_typed_y)
    return CategoryColumn(cells.name, keep_case, keep_case, keep_na, missing=codes)


def band_column(cells: pl.DataFrame, table: Table, task: str | None, edges: Edges) -> BandColumn:
    """The target, as numbers that the edges cut into classes."""
    if task not in (None, "classification"):
        raise TanulError(Option("bands"), f" makes classes, so the task cannot be {task!r}.")
    column = recognise(cells.to_series(), table, keep_case=False, is_target=True)
    if cells.width > 1 or not isinstance(column, NumberColumn):
        raise TanulError(
            Option("bands"), f" needs one target that holds numbers, not {quoted(cells.columns)}."
        )
    own = {one.name: getattr(column, one.name) for one in fields(column)}
    return BandColumn(**own, edges=checked_edges(edges))


def _looks_like_classes(column: Column, cells: pl.Series, table: Table) -> bool:
    read = column.read(cells, table)
    values = column.blanked(read).drop_nulls()
    if values.is_empty() or (values % 1 != 0).any() or isinstance(column, DurationColumn):
        return False
    distinct = values.n_unique() + unreadable(column, cells, read).n_unique()
    few = distinct <= min(MAX_GUESSED_CLASSES, len(values) / 3) and not are_counts(values)
    few = few or distinct == 2
    guess, other = ("classes", "regression") if few else ("a quantity", "classification")
    if distinct > 2:
        taken = f"The target holds whole numbers, taken to be {guess}; "
        table.notes.append(Message(taken, Option("task", other), " overrides this."))
    return few


def read_targets(columns: Sequence[Column], cells: pl.DataFrame, table: Table) -> pl.DataFrame:
    """Read the target cells, null where a row has no answer."""
    pairs = zip(columns, cells, strict=True)
    return pl.DataFrame(
        [read_column(column, one, table).alias(column.name) for column, one in pairs]
    )


def fit_target(
    columns: Sequence[Column],
    cells: pl.DataFrame,
    values: pl.DataFrame,
    training: NDArray[np.int64],
    table: Table,
) -> Target:
    """Measure the targets on the training rows, which hold every class."""
    if isinstance(columns[0], CategoryColumn | BandColumn):
        spelled = values.cast(pl.Int64) if isinstance(columns[0], BandColumn) else cells
        labels = _class_labels(spelled.to_series(), values.to_series(), table)
        return Classes.fit(columns[0], labels, values.to_series()[training])
    return Quantities.fit(list(columns), values[training].to_numpy())


def _class_labels(cells: pl.Series, keys: pl.Series, table: Table) -> dict[str, Label]:
    """Map each class's key to its commonest spelling, in the order of the labels."""
    if (count := keys.n_unique()) > MAX_CLASSES:
        raise TanulError(
            f"{cells.name!r} has {count:,} different values; the limit is {MAX_CLASSES:,} classes."
        )
    if cells.dtype == NUMBER_CATEGORIES:
        text = cells.cast(pl.String)
        cells = text.cast(pl.Int64 if text.str.contains(r"^-?\d{1,18}$").all() else pl.Float64)
    is_typed = cells.dtype.is_numeric() or cells.dtype == pl.Boolean
    given = cells if is_typed else cells.cast(pl.String).str.strip_chars()
    pairs = pl.DataFrame({"key": keys, "label": given}).group_by("key", "label").len()
    labels: dict[str, Any] = {}
    merged = []
    for key, label, _ in pairs.sort("len", "label", descending=[True, False]).iter_rows():
        if labels.setdefault(key, label) != label:
            merged.append(f"{label} = {labels[key]}")
    if merged:
        advice = "; ", Option("keep_case", True), " tells them apart."
        table.notes.append(Message("Read as the same class: ", Quotes.of(merged), *advice))
    is_guessed = given.dtype == pl.String and not (table.is_typed or table.has_typed_y)
    if is_guessed and all(map(_is_whole_number, labels)):
        labels = {key: int(key) for key in labels}  # a file has no types, but 1 and 2 are numbers
    return dict(sorted(labels.items(), key=lambda pair: pair[1]))


def _is_whole_number(text: str) -> bool:
    return re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) is not None  # 007 is a code
