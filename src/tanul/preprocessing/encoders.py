"""From a column's values to features, the inputs of the network. Fitted on training rows only.

An encoder lists its features, each as a formula with parameters. `encoding` applies them.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf, pi
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tanul.preprocessing.blurring import Blur, rounded
from tanul.preprocessing.formulas import Formula, Ragged, Tensor, hypot, interpolate
from tanul.storage.records import record
from tanul.typing import Floats

# Rarer categories count as unknown, which bounds the memory. A long table keeps the fewest.
FEWEST_LEVELS, MOST_LEVELS, CELLS_IN_COLUMN = 64, 256, 20_000_000
UNKNOWN = -1  # the code of a category that the model did not learn
KNOTS = 97
BENT, PLAIN = 3.0, 1e15  # what a scaled number never passes; the second only keeps it finite


class Feature(NamedTuple):
    """One input of the network: `formula(x, *parameters)`, where x is the column's number."""

    name: str
    formula: Formula
    parameters: tuple[float | list[float], ...] = ()  # the formula gets lists as a `Ragged`

    @property
    def is_quantile(self) -> bool:
        return self.formula is quantile


def robust_scale(x: Tensor, origin: Tensor, spread: Tensor, reach: Tensor) -> Tensor:
    """Outliers are clipped smoothly, and never pass ±reach."""
    z = (x - origin) / spread
    return z / hypot(1.0, z / reach)


def unbent(scaled: Tensor, reach: Tensor) -> Tensor:
    """Undoes the bend of `robust_scale`, up to a thousand times its reach."""
    return scaled / np.sqrt(np.maximum(1 - (scaled / reach) ** 2, 1e-6))


def cosine(x: Tensor, frequency: Tensor) -> Tensor:
    return np.cos(x * frequency)


def sine(x: Tensor, frequency: Tensor) -> Tensor:
    return np.sin(x * frequency)


def quantile(x: Tensor, knots: Ragged) -> Tensor:
    """Where x lies among the training values, from 0 to 1."""
    return interpolate(x, knots)


def indicator(x: Tensor, code: Tensor) -> Tensor:
    return np.equal(x, code)


def elsewhere(x: Tensor) -> Tensor:
    """Stands for a feature of text, which is no formula of one number."""
    raise TypeError("text has no formula")


def cyclical(name: str, periods: Sequence[float]) -> list[Feature]:
    """The phase in each period, as a point on a circle."""
    return [
        Feature(f"{word}({name}/{period:.0f})", wave, (2 * pi / period,))
        for period in periods
        for word, wave in (("cos", cosine), ("sin", sine))
    ]


class Encoder(ABC):
    """A subclass is a dataclass with a `record`."""

    flag: bool  # whether one more feature says that the cell was empty
    levels: Sequence[str] = ()  # if the values are text, each one's number is its index here

    @property
    @abstractmethod
    def fill(self) -> float:
        """The number that stands in for an empty cell: the median, or else `UNKNOWN`."""

    @property
    def span(self) -> tuple[float, float]:
        """The range seen in training, if the user should hear of numbers far outside it."""
        return -inf, inf

    def blurred(self, values: pl.Series) -> Self:
        """Nearly the same encoder, but holding none of these training rows' own numbers."""
        return self

    @abstractmethod
    def features(self, name: str) -> list[Feature]:
        """For a column of this name."""

    @abstractmethod
    def decode(self, features: Floats) -> pl.Series:
        """The values that gave these (rows, features), for reports."""


@record("centre spread low high flag periods knots shift", {"kind": "scaled"})
@dataclass(frozen=True)
class Scaled(Encoder):
    """(x − median) / interquartile range, with outliers bent smoothly towards ±3."""

    centre: float
    spread: float
    low: float
    high: float
    flag: bool
    periods: list[float]  # each gives two cyclical features
    knots: list[float]  # evenly spaced quantiles, or none
    shift: float | None = None  # if given, the scaling is plain: (x − shift) / spread, unbent

    def __post_init__(self) -> None:
        if min([self.spread, *self.periods]) <= 0:
            raise ValueError("a scale is not positive")

    @classmethod
    def fit(cls, values: pl.Series, quantiles: bool, periods: Sequence[float] = ()) -> Scaled:
        x = (values.drop_nulls() if values.has_nulls() else values).to_numpy()
        low, first, median, third, high = np.quantile(x, [0, 0.25, 0.5, 0.75, 1]).tolist()
        # The quartiles meet in a column that is nearly all one value.
        spread = third - first or float(np.abs(x[x != median] - median).mean())
        knots = _knots(x) if quantiles else []
        return cls(median, spread, low, high, values.has_nulls(), list(periods), knots)

    def blurred(self, values: pl.Series) -> Self:
        blur = Blur(values.drop_nulls().to_numpy())
        (low, high), spread = blur.span(), float(rounded(self.spread, self.spread / 10))
        centre, knots = float(blur.beside(self.centre)), self.knots and blur.edges(self.knots)
        return replace(self, centre=centre, spread=spread, low=low, high=high, knots=knots)

    @property
    def fill(self) -> float:
        return self.centre

    @property
    def span(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def _scale(self) -> tuple[float, float, float]:
        """The parameters of `robust_scale`."""
        if self.shift is None:
            return self.centre, self.spread, BENT
        return self.shift, self.spread, PLAIN

    def features(self, name: str) -> list[Feature]:
        quantiles = [Feature(f"rank({name})", quantile, (self.knots,))] if self.knots else []
        return [Feature(name, robust_scale, self._scale), *cyclical(name, self.periods), *quantiles]

    def decode(self, features: Floats) -> pl.Series:
        scaled, (origin, spread, reach) = features[:, 0], self._scale
        z = unbent(scaled, reach)
        digits = 4 - int(np.floor(np.log10(spread)))  # the rest is float32's rounding
        return pl.Series((origin + spread * z).round(digits))


def _knots(x: Floats) -> list[float]:
    """A repeated value counts by the root of its count, so a tail beside zeros keeps detail."""
    distinct, counts = np.unique(x, return_counts=True)
    shares = np.sqrt(counts).cumsum()
    chosen = np.searchsorted(shares, np.linspace(0, shares[-1], KNOTS))
    return list(distinct[np.unique(chosen)].tolist()) if len(distinct) > 2 else []


@record("levels flag", {"kind": "one-hot"})
@dataclass(frozen=True)
class OneHot(Encoder):
    """One feature for each category. An unknown category sets none."""

    levels: list[str] = field()  # without the default of the base class
    flag: bool

    def __post_init__(self) -> None:
        if not 0 < len(self.levels) == len(set(self.levels)):
            raise ValueError("categories are missing or repeated")

    @classmethod
    def fit(cls, values: pl.Series) -> OneHot:
        counts = values.drop_nulls().rename("level").value_counts()
        often = min(int((counts["count"] >= 5).sum()), MOST_LEVELS, CELLS_IN_COLUMN // len(values))
        commonest = counts.sort("count", "level", descending=[True, False]).head(
            max(FEWEST_LEVELS, often)
        )
        return cls(sorted(commonest["level"]), values.has_nulls())

    @property
    def fill(self) -> float:
        return UNKNOWN

    def features(self, name: str) -> list[Feature]:
        codes = enumerate(self.levels)
        return [Feature(f"{name} = {level}", indicator, (code,)) for code, level in codes]

    def decode(self, features: Floats) -> pl.Series:
        ones = features[:, : len(self.levels)]
        values = pl.Series(self.levels).gather(ones.argmax(axis=1))
        return values.scatter(np.flatnonzero(~ones.any(axis=1)), None)


def codes_of(values: pl.Series, levels: Sequence[str]) -> pl.Series:
    """The index of each value in `levels`, or null."""
    return values.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int64)
