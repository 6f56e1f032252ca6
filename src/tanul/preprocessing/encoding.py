"""The arithmetic that turns values into a network's inputs, for all columns at once.

One row and a million take the same few NumPy calls. Values come as a matrix with a column for
each input: numbers and days as they are, categories as places, and NaN for an empty cell.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.messages import Count, Message, Quotes
from tanul.preprocessing.encoders import OneHot, Scaled, place_among, waves
from tanul.preprocessing.inputs import Input, lay_out
from tanul.typing import Floats, Indices

MAX_INPUT_CELLS = 2**31  # 8 GiB of float32
CELLS_AT_ONCE = 2**16  # so that the steps of the arithmetic stay in the cache
UNKNOWN = -1  # the place of a category that the model did not learn
FAR, ABSURD = 2, 100  # how many times the training range a value lies outside it


class Encoding:
    """Puts each column's inputs into the places that `lay_out` gives them."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs = inputs
        encoders = [one.encoder for one in inputs]
        self.places = lay_out(inputs)
        starts, self.width = [own[0] for own in self.places], sum(map(len, self.places))
        scaled = {k: one for k, one in enumerate(encoders) if isinstance(one, Scaled)}
        categories = [k for k in range(len(inputs)) if k not in scaled]
        flagged = [k for k, one in enumerate(encoders) if one.flag]
        ranked = [k for k, one in scaled.items() if one.knots]

        self.numbers, self.number_places = _index(scaled), _index(starts[k] for k in scaled)
        self.flagged = _index(flagged)
        self.flag_places = _index(starts[k] + encoders[k].width - 1 for k in flagged)
        self.categories = _index(categories) if categories else None
        self.category_starts = np.array([[starts[k] for k in categories]])
        self.dates = [(k, starts[k] + 1, one.periods) for k, one in scaled.items() if one.periods]
        self.ranked, self.rank_places = _index(ranked), _index(self.places[k][-1] for k in ranked)
        self.ranks = _Ranks([scaled[k].knots for k in ranked]) if ranked else None

        self.fillings = np.array([[getattr(one, "centre", UNKNOWN) for one in encoders]], float)
        self.origins = np.array([[one.origin for one in scaled.values()]])
        self.reaches = np.array([[one.reach for one in scaled.values()]])
        self.spreads = np.array([[one.spread for one in scaled.values()]])
        self.near, self.sane = _limits(inputs, FAR), _limits(inputs, ABSURD)
        for k, one in enumerate(inputs):
            if one.column.kind == "date":  # time goes on, however short the training was
                self.sane[0][0, k], self.sane[1][0, k] = -np.inf, np.inf

    def __call__(self, values: Floats) -> tuple[NDArray[np.float32], bool]:
        """(rows, columns) to (rows, width), and whether all cells are filled and in range."""
        x = np.zeros((len(values), self.width), np.float32)
        usual = np.count_nonzero((values >= self.near[0]) & (values <= self.near[1])) == values.size
        if not usual:
            empty = np.isnan(values)
            x[:, self.flag_places] = empty[:, self.flagged]
            values = np.where(empty, self.fillings, values)
        # In float64, so that large offsets cancel exactly.
        z = (values[:, self.numbers] - self.origins) / self.spreads
        x[:, self.number_places] = z / np.hypot(1.0, z / self.reaches)
        for k, start, periods in self.dates:
            x[:, start : start + 2 * len(periods)] = waves(values[:, k], periods)
        if self.ranks:
            x[:, self.rank_places] = self.ranks(values[:, self.ranked])
        if self.categories is not None:
            places = values[:, self.categories].astype(np.intp)
            ones = np.maximum(places, 0) + self.category_starts
            x[np.arange(len(x))[:, None], ones] = places != UNKNOWN
        return x, bool(usual)

    def oddities(self, values: Floats) -> NDArray[np.int64]:
        """For each column, how many values are far out, and how many cells are empty."""
        far = (values < self.near[0]) | (values > self.near[1])
        return np.array([far.sum(axis=0), np.isnan(values).sum(axis=0)])

    def absurd(self, values: Floats) -> Indices:
        """The rows with a number so far out that it must be a mistake."""
        return np.nonzero((values < self.sane[0]) | (values > self.sane[1]))[0]

    def note(self, k: int, far: int, empty: int, unknown: Sequence[str]) -> list[Message]:
        """What the user should hear about column k."""
        has, encoder = f"Column {self.inputs[k].column.name!r} has ", self.inputs[k].encoder
        if isinstance(encoder, OneHot):
            about = "categories that the model did not learn, read as unknown: "
            return [Message(has + about, Quotes.of(unknown), ".")] if unknown else []
        notes: list[Message] = []
        if far:
            outside = " far outside the range seen in training."
            notes.append(Message(has, Count(far, "value"), outside, topic="far out"))
        if empty and not encoder.flag:
            notes.append(Message(has, Count(empty, "empty cell"), ", filled with the median."))
        return notes

    def encode_column(self, k: int, values: pl.Series) -> NDArray[np.float32]:
        """The features of column k alone, in the order of `places[k]`."""
        one = self.inputs[k]
        return np.roll(encode([one], [values], len(values)), -int(one.is_ranked), axis=1)

    def decode_column(self, k: int, features: NDArray[Any]) -> pl.Series:
        """Column k in the table's own units, worked back from the network's inputs."""
        encoder = self.inputs[k].encoder
        x = features[:, self.places[k][: encoder.width]].astype(np.float64)
        if isinstance(encoder, OneHot):
            ones = x[:, : len(encoder.levels)]
            values, empty = pl.Series(encoder.levels).gather(ones.argmax(axis=1)), ~ones.any(axis=1)
        else:
            digits = 4 - int(np.floor(np.log10(encoder.spread)))  # the rest is float32's rounding
            values = pl.Series(encoder.undo(x[:, 0]).round(digits))
            empty = (x[:, -1] == 1) & encoder.flag
        return values.scatter(np.flatnonzero(empty), None)

    def of_columns(
        self, columns: Iterable[pl.Series], rows: int, notes: list[Message], odd: list[Indices]
    ) -> NDArray[np.float32]:
        """Encode a table's values. The numbers of rows with absurd ones go to `odd`."""
        if rows * self.width > MAX_INPUT_CELLS:
            raise TanulError(
                f"{rows:,} rows of {self.width:,} inputs are more than the limit of "
                f"{MAX_INPUT_CELLS:,} numbers. Use fewer rows, or leave columns out with --drop."
            )
        x = np.zeros((rows, self.width), np.float32)
        read = [as_numbers(one, values) for one, values in zip(self.inputs, columns, strict=True)]
        if not read:
            return x
        counts, step = np.zeros((2, len(read)), np.int64), max(64, CELLS_AT_ONCE // len(read))
        for first in range(0, rows, step):
            values = np.array([numbers[first : first + step] for numbers, _ in read]).T
            x[first : first + step], usual = self(values)
            if not usual:
                counts += self.oddities(values)
                odd.append(first + self.absurd(values))
        for k, (far, empty) in enumerate(counts.T.tolist()):
            notes += self.note(k, far, empty, read[k][1])
        return x


def encode(inputs: Sequence[Input], values: Iterable[pl.Series], rows: int) -> NDArray[np.float32]:
    """The network's inputs, for values that need no remarks."""
    return Encoding(inputs).of_columns(values, rows, [], [])


class _Ranks:
    """Where values lie among the training values, from 0 to 1: straight lines between knots."""

    def __init__(self, knots: list[list[float]]) -> None:
        # Complex numbers sort by their real part first, so one search serves all columns.
        self.columns = np.arange(len(knots))[None] + 0j
        keys, lines = [], []
        for column, own in enumerate(knots):
            step = 1 / max(len(own) - 1, 1)
            keys += [complex(column, knot) for knot in [*own, np.inf]]
            # Each line's start, its length, its rank at the start and its rise.
            lines += [(0.0, 1.0, 0.0, 0.0)]
            lines += [(own[k], gap, k * step, step) for k, gap in enumerate(np.diff(own))]
            lines += [(0.0, 1.0, (len(own) - 1) * step, 0.0)]
        self.keys, self.lines = np.array(keys), np.array(lines).T.copy()

    def __call__(self, values: Floats) -> Floats:
        found = self.keys.searchsorted((values * 1j + self.columns).T, "right").T
        line = self.lines.take(found, axis=1)
        ranks: Floats = line[2] + (values - line[0]) / line[1] * line[3]
        return ranks


def as_numbers(one: Input, values: pl.Series) -> tuple[Floats, list[str]]:
    """A column of the matrix of values, and its unknown categories."""
    if isinstance(one.encoder, Scaled):
        return values.cast(pl.Float64).to_numpy(), []
    places = place_among(values, one.encoder.levels)
    is_unknown = places.is_null() & values.is_not_null()
    unknown = values.filter(is_unknown).unique(maintain_order=True).to_list()
    return places.set(is_unknown, UNKNOWN).cast(pl.Float64).to_numpy(), unknown


def _limits(inputs: Sequence[Input], reach: float) -> tuple[Floats, Floats]:
    """Each column's training range, widened on both sides by `reach` times itself."""
    low, high = np.full((1, len(inputs)), -np.inf), np.full((1, len(inputs)), np.inf)
    for k, encoder in enumerate(one.encoder for one in inputs):
        if isinstance(encoder, Scaled):
            margin = reach * (encoder.high - encoder.low)
            low[0, k], high[0, k] = encoder.low - margin, encoder.high + margin
    return low, high


def _index(given: Iterable[int]) -> Any:
    """Places without gaps become a slice, which NumPy takes several times faster."""
    places = list(given)
    if not places or places == list(range(places[0], places[-1] + 1)):
        return slice(places[0], places[-1] + 1) if places else slice(0)
    return np.array(places)
