"""Applies the features' formulas, each to all its columns at once.

So one row and a million take the same few NumPy calls, and the export of a wide table has longer
tables of numbers, not more code. Values come as a matrix with a column for each input: numbers as
they are, categories as codes, and NaN for an empty cell.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.messages import Count, Message, Option, Quotes
from tanul.preprocessing.encoders import UNKNOWN, Feature, OneHot, codes_of, elsewhere, indicator
from tanul.preprocessing.formulas import (
    Formula,
    Known,
    Ragged,
    Tensor,
    apply,
    concatenate,
    is_empty,
    take,
    where,
)
from tanul.preprocessing.inputs import Input
from tanul.preprocessing.text_scores import TextScores
from tanul.program.values import Value
from tanul.typing import Floats, Indices

MAX_INPUT_CELLS = 2**31  # 8 GiB of float32
CELLS_AT_ONCE = 2**16  # so that the steps of the arithmetic stay in the cache
FAR, ABSURD = 0.15, 100  # how many times the training range a value lies outside it
Unknown = Mapping[int, Sequence[str]]  # by column, the categories that the model did not learn


class Group(NamedTuple):
    """The features that share a formula."""

    formula: Formula
    columns: Any  # where each reads, as a slice or an array
    indices: Any  # where each goes
    parameters: list[Floats | Ragged]

    @classmethod
    def of(cls, members: Sequence[tuple[int, int, Feature]]) -> Group:
        """Each member is a feature after its index and its column."""
        indices, columns, features = zip(*members, strict=True)
        parameters = [
            Ragged(each) if isinstance(each[0], list) else np.array([each], np.float64)
            for each in zip(*(feature.parameters for feature in features), strict=True)
        ]
        return cls(features[0].formula, _index(columns), _index(indices), parameters)

    def compute(self, values: Tensor, filled: Tensor) -> Tensor:
        """Only the flags see that a cell was empty."""
        x = take(values if self.formula is is_empty else filled, self.columns)
        return apply(self.formula, x, *self.parameters)


class Encoding:
    """The features of some inputs, in the order in which the network takes them."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs, self.indices = inputs, _lay_out(inputs)
        every = sorted(
            (index, k, feature)
            for k, one in enumerate(inputs)
            for index, feature in zip(self.indices[k], one.features, strict=True)
        )
        self.features, self.width = [feature for _, _, feature in every], len(every)
        members = defaultdict(list)
        for index, k, feature in every:
            members[feature.formula].append((index, k, feature))
        self._groups = [Group.of(alike) for alike in members.values()]

        # NumPy sets a category's one 1 directly, for comparing with each level takes much longer.
        self._dense = [one for one in self._groups if one.formula not in (indicator, elsewhere)]
        firsts = [(index, k) for index, k, one in members[indicator] if one.parameters == (0,)]
        self._one_hot = _index([k for _, k in firsts]) if firsts else None
        self._one_hot_starts = np.array([[index for index, _ in firsts]])

        self._fills = np.array([[one.encoder.fill for one in inputs]], np.float64)
        self._near = _limits([one.encoder.span for one in inputs], FAR)
        bounds = [one.encoder.span if one.column.is_bounded else (-inf, inf) for one in inputs]
        self._sane = _limits(bounds, ABSURD)
        self._codes = [
            (k, {None: nan} | {level: code for code, level in enumerate(one.encoder.levels)})
            for k, one in enumerate(inputs)
            if one.encoder.levels
        ]
        self._texts = {
            k: e for k, one in enumerate(inputs) if isinstance(e := one.encoder, TextScores)
        }

    def __call__(self, values: Floats) -> tuple[NDArray[np.float32], bool]:
        """(rows, columns) to (rows, width), and whether all cells are filled and in range."""
        low, high = self._near
        usual = np.count_nonzero((values >= low) & (values <= high)) == values.size
        filled = values if usual else _filled(values, self._fills)
        x = np.zeros((len(values), self.width), np.float32)
        for group in self._dense:  # in float64, so that large offsets cancel exactly
            x[:, group.indices] = group.compute(values, filled)
        if self._one_hot is not None:
            codes = take(filled, self._one_hot).astype(np.intp)
            ones = np.maximum(codes, 0) + self._one_hot_starts
            x[np.arange(len(x))[:, None], ones] = codes != UNKNOWN
        return x, bool(usual)

    def program(self, values: Value) -> Value:
        """The same formulas, recorded for an export."""
        values = converted(values, [one.conversions() for one in self.inputs])
        filled = apply(_filled, values, self._fills)
        parts = [group.compute(values, filled) for group in self._groups]
        indices = np.concatenate([np.arange(self.width)[group.indices] for group in self._groups])
        x: Value = take(concatenate(parts), np.argsort(indices))
        return x

    def of_columns(
        self, columns: Iterable[pl.Series], rows: int, notes: list[Message], odd: list[Indices],
        known: Mapping[int, Floats] | None = None,
    ) -> NDArray[np.float32]:  # fmt: skip
        """Encode a table's values. The indices of rows with absurd ones go to `odd`.

        Some columns' first features may be `known` already.
        """
        if rows * self.width > MAX_INPUT_CELLS:
            raise TanulError(
                f"{rows:,} rows of {self.width:,} inputs are more than the limit of "
                f"{MAX_INPUT_CELLS:,} numbers. Use fewer rows, or leave columns out with ",
                Option("drop"),
                ".",
            )
        x, columns = np.zeros((rows, self.width), np.float32), [*columns]
        read = [as_numbers(one, values) for one, values in zip(self.inputs, columns, strict=True)]
        if not read:
            return x
        counts, step = np.zeros((2, len(read)), np.int64), max(64, CELLS_AT_ONCE // len(read))
        for first in range(0, rows, step):
            values = np.array([numbers[first : first + step] for numbers, _ in read]).T
            x[first : first + step], usual = self(values)
            if not usual:
                counts += self._count_unusual(values)
                odd.append(first + self._absurd_rows(values))
        self._put(x, {k: columns[k].to_list() for k in self._texts}, known or {})
        notes += self._notes(counts, {k: unknown for k, (_, unknown) in enumerate(read) if unknown})
        return x

    def _put(
        self, x: NDArray[Any], texts: Mapping[int, list[str | None]], known: Mapping[int, Floats]
    ) -> None:
        """The features that no formula gives."""
        scores = {k: self._texts[k].scores(own) for k, own in texts.items() if k not in known}
        for k, features in {**scores, **known}.items():
            x[:, self.indices[k][: features.shape[1]]] = features

    def of_rows(
        self, rows: list[list[Any]] | Floats
    ) -> tuple[NDArray[np.float32], list[Message], Sequence[int]]:
        """Encode what a `RowReader` gave. Also gives notes, and the rows with absurd values."""
        unknown: dict[int, list[str]] = {}
        for k, codes in self._codes:
            for row in rows:
                if (code := codes.get(row[k], UNKNOWN)) == UNKNOWN:
                    unknown.setdefault(k, []).append(row[k])
                row[k] = code
        texts = {k: [row[k] for row in rows] for k in self._texts}
        for k in texts:
            for row in rows:
                row[k] = nan if row[k] is None else 0
        values = np.asarray(rows, np.float64)
        x, usual = self(values)
        if texts:
            self._put(x, texts, {})
        if usual and not unknown:
            return x, [], ()
        notes = self._notes(self._count_unusual(values), unknown)
        return x, notes, self._absurd_rows(values).tolist()

    def gaps(self, values: Floats) -> NDArray[np.bool_]:
        """Where a stand-in is used that the network has not learned to see as one."""
        is_one_hot = [isinstance(one.encoder, OneHot) for one in self.inputs]
        is_flagged = np.array([one.encoder.flag for one in self.inputs])
        return np.asarray((np.isnan(values) & ~is_flagged) | ((values == UNKNOWN) & is_one_hot))

    def encode_column(self, k: int, values: pl.Series) -> NDArray[np.float32]:
        """The features of column k alone, in the order of `indices[k]`."""
        alone = Encoding([self.inputs[k]])
        return alone.of_columns([values], len(values), [], [])[:, alone.indices[0]]

    def decode_column(self, k: int, x: NDArray[Any]) -> pl.Series:
        """Column k in the table's own units, worked back from the network's inputs."""
        own = self.indices[k]
        values = self.inputs[k].encoder.decode(x[:, own].astype(np.float64))
        flags = [index for index in own if self.features[index].formula is is_empty]
        return values.scatter(np.flatnonzero((x[:, flags] == 1).any(axis=1)), None)

    def _count_unusual(self, values: Floats) -> NDArray[np.int64]:
        """For each column, how many values are far out, and how many cells are empty."""
        far = (values < self._near[0]) | (values > self._near[1])
        return np.array([far.sum(axis=0), np.isnan(values).sum(axis=0)])

    def _absurd_rows(self, values: Floats) -> Indices:
        """The rows with a number so far out that it must be a mistake."""
        return np.nonzero((values < self._sane[0]) | (values > self._sane[1]))[0]

    def _notes(self, counts: NDArray[np.int64], unknown: Unknown) -> list[Message]:
        return [
            note
            for k, (far, empty) in enumerate(counts.T.tolist())
            if far or empty or k in unknown
            for note in _column_notes(self.inputs[k], far, empty, unknown.get(k, ()))
        ]


def encode(inputs: Sequence[Input], values: Iterable[pl.Series], rows: int) -> NDArray[np.float32]:
    """The network's inputs, for values that need no remarks."""
    return Encoding(inputs).of_columns(values, rows, [], [])


def converted(values: Value, steps: Sequence[Sequence[Feature]]) -> Value:
    """Each column after its own steps. Columns that share a formula take it together."""
    groups = defaultdict[tuple[int, Formula], dict[int, Feature]](dict)
    for k, own in enumerate(steps):
        for turn, step in enumerate(own):
            groups[turn, step.formula][k] = step
    for (_, formula), members in sorted(groups.items(), key=lambda group: group[0][0]):
        other = next(iter(members.values()))
        each = np.array([members.get(k, other).parameters for k in range(len(steps))], np.float64)
        takes_it = Known.along(values.axes[-1], [k in members for k in range(len(steps))])
        values = where(takes_it > 0, apply(formula, values, *each.T), values)
    return values


def as_numbers(one: Input, values: pl.Series) -> tuple[Floats, list[str]]:
    """A column of the matrix of values, and its unknown categories."""
    if isinstance(one.encoder, TextScores):
        return np.where(values.is_null(), nan, 0), []
    if not one.encoder.levels:
        return values.cast(pl.Float64).to_numpy(), []
    codes = codes_of(values, one.encoder.levels)
    is_unknown = codes.is_null() & values.is_not_null()
    unknown = values.filter(is_unknown).unique(maintain_order=True).to_list()
    return codes.set(is_unknown, UNKNOWN).cast(pl.Float64).to_numpy(), unknown


def _lay_out(inputs: Sequence[Input]) -> list[list[int]]:
    """The index of each feature of each input. All quantiles come first, and then the others."""
    indices = [[0] * len(one.features) for one in inputs]
    keys = sorted(
        (not feature.is_quantile, one.order, k, j)
        for k, one in enumerate(inputs)
        for j, feature in enumerate(one.features)
    )
    for index, (_, _, k, j) in enumerate(keys):
        indices[k][j] = index
    return indices


def _filled(values: Tensor, fills: Tensor) -> Tensor:
    return where(is_empty(values), fills, values)


def _column_notes(one: Input, far: int, empty: int, unknown: Sequence[str]) -> list[Message]:
    has, notes = f"Column {one.column.name!r} has ", []
    if unknown:
        about = "categories that the model did not learn, read as unknown: "
        notes.append(Message(has + about, Quotes.of(unknown), "."))
    if far:
        outside = " well outside the range seen in training."
        notes.append(Message(has, Count(far, "value"), outside, topic="far out"))
    if empty and not (one.encoder.flag or isinstance(one.encoder, TextScores)):
        how = "read as an unknown category" if one.encoder.levels else "filled with the median"
        notes.append(Message(has, Count(empty, "empty cell"), f", {how}."))
    return notes


def _limits(spans: Sequence[tuple[float, float]], reach: float) -> tuple[Floats, Floats]:
    """Each column's span, widened on both sides by `reach` times itself."""
    margins = [(low - reach * (high - low), high + reach * (high - low)) for low, high in spans]
    return np.array([[low for low, _ in margins]]), np.array([[high for _, high in margins]])


def _index(given: Sequence[int]) -> Any:
    """Indices that rise evenly become a slice, which NumPy takes several times faster."""
    step = max(given[1] - given[0], 1) if len(given) > 1 else 1
    evenly = range(given[0], given[-1] + 1, step)
    return slice(evenly.start, evenly.stop, step) if list(evenly) == [*given] else np.array(given)
