"""From a column's values to inputs of the network. Each encoder is fitted on training rows only.

`encoding` holds the arithmetic that applies them.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.storage.records import record

# Rarer categories count as unknown, which bounds the memory. A long table keeps the fewest.
FEWEST_LEVELS, MOST_LEVELS, CELLS_IN_COLUMN = 64, 256, 20_000_000
KNOTS = 97
PERIODS = (1.0, 7.0, 365.2425)  # a day, a week and a year
BENT, PLAIN = 3.0, 1e15  # what a scaled number never passes; the second only keeps it finite


@record("centre spread low high flag periods knots shift kind")
@dataclass(frozen=True)
class Scaled:
    """(x − median) / spread, with outliers bent smoothly towards ±3, and a flag for empty cells.

    Dates also get their place in the day, the week and the year, as a point on a circle.
    """

    centre: float
    spread: float
    low: float
    high: float
    flag: bool
    periods: list[float]
    knots: list[float]  # the values at evenly spaced ranks, or none
    shift: float | None = None  # if given, the scaling is plain: (x − shift) / spread, unbent
    kind: Literal["scaled"] = "scaled"

    def __post_init__(self) -> None:
        if min([self.spread, *self.periods]) <= 0:
            raise ValueError("a scale is not positive")

    @classmethod
    def fit(cls, values: pl.Series, is_date: bool, ranked: bool = False) -> "Scaled":
        x = (values.drop_nulls() if values.has_nulls() else values).to_numpy()
        low, first, median, third, high = np.quantile(x, [0, 0.25, 0.5, 0.75, 1]).tolist()
        # The quartiles meet in a column that is nearly all one value.
        spread = third - first or float(np.abs(x[x != median] - median).mean())
        cycles = cycles_in(x) if is_date else []
        return cls(
            median, spread, low, high, values.has_nulls(), cycles, _knots(x) if ranked else []
        )

    @property
    def origin(self) -> float:
        """The value that becomes 0."""
        return self.centre if self.shift is None else self.shift

    @property
    def reach(self) -> float:
        return BENT if self.shift is None else PLAIN

    def undo(self, scaled: NDArray[np.float64]) -> NDArray[np.float64]:
        """The values, in the column's own units, that were scaled to these."""
        z = scaled / np.sqrt(np.maximum(1 - (scaled / self.reach) ** 2, 1e-12))
        return np.asarray(self.origin + self.spread * z)

    @property
    def width(self) -> int:
        return 1 + self.flag + 2 * len(self.periods)

    def names(self, column: str) -> list[str]:
        """A name for each input."""
        waves = [f"{wave}({column}/{p:.0f})" for p in self.periods for wave in ("cos", "sin")]
        return [column, *waves] + [f"{column} = ∅"] * self.flag


def _knots(x: NDArray[np.float64]) -> list[float]:
    """A repeated value counts by the root of its count, so a tail beside zeros keeps detail."""
    distinct, counts = np.unique(x, return_counts=True)
    shares = np.sqrt(counts).cumsum()
    chosen = np.searchsorted(shares, np.linspace(0, shares[-1], KNOTS))
    return list(distinct[np.unique(chosen)].tolist()) if len(distinct) > 2 else []


@record("levels flag kind")
@dataclass(frozen=True)
class OneHot:
    """One input for each category, and one for empty cells. An unknown category sets none."""

    levels: list[str]
    flag: bool
    kind: Literal["one-hot"] = "one-hot"

    def __post_init__(self) -> None:
        if not 0 < len(self.levels) == len(set(self.levels)):
            raise ValueError("categories are missing or repeated")

    @classmethod
    def fit(cls, values: pl.Series) -> "OneHot":
        counts = values.drop_nulls().rename("level").value_counts()
        often = min(int((counts["count"] >= 5).sum()), MOST_LEVELS, CELLS_IN_COLUMN // len(values))
        commonest = counts.sort("count", "level", descending=[True, False]).head(
            max(FEWEST_LEVELS, often)
        )
        return cls(sorted(commonest["level"]), values.has_nulls())

    @property
    def width(self) -> int:
        return len(self.levels) + self.flag

    def names(self, column: str) -> list[str]:
        """A name for each input."""
        return [f"{column} = {level}" for level in self.levels + ["∅"] * self.flag]


def cycles_in(days: NDArray[np.float64]) -> list[float]:
    """The periods that these dates cover, and within which they vary."""
    return [period for period in PERIODS if np.ptp(days) > period and np.ptp(days % period) > 0]


def waves(days: NDArray[np.float64], periods: list[float]) -> NDArray[np.float64]:
    """Each date's place in each period, as a cosine and a sine."""
    # The real and imaginary parts of e^(iφ) lie side by side: cos φ, sin φ.
    turns = np.array([2j * np.pi / period for period in periods], complex)
    points: NDArray[np.complex128] = np.exp(days[:, None] * turns)
    return points.view(np.float64)


def place_among(values: pl.Series, levels: list[str]) -> pl.Series:
    """The index of each value in `levels`, or null."""
    return values.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int64)
