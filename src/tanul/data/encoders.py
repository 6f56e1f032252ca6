"""From a column's values to inputs of the network. Each encoder is fitted on training rows only.

`encode` fills `out`, of shape (rows, width), and returns what the user should hear, if anything.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.data.cells import counted, quoted

# Rarer categories count as unknown, which bounds the memory. A long table keeps the fewest.
FEWEST_LEVELS, MOST_LEVELS, CELLS_IN_COLUMN = 64, 256, 20_000_000
KNOTS = 97
PERIODS = (1.0, 7.0, 365.2425)  # a day, a week and a year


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
    kind: Literal["scaled"] = "scaled"

    def __post_init__(self) -> None:
        if min([self.spread, *self.periods]) <= 0:
            raise ValueError("a scale is not positive")

    @classmethod
    def fit(cls, values: pl.Series, is_date: bool, ranked: bool = False) -> "Scaled":
        x = values.drop_nulls().to_numpy()
        low, first, median, third, high = np.quantile(x, [0, 0.25, 0.5, 0.75, 1]).tolist()
        # The quartiles meet in a column that is nearly all one value.
        spread = third - first or float(np.abs(x[x != median] - median).mean())
        cycles = cycles_in(x) if is_date else []
        return cls(
            median, spread, low, high, values.has_nulls(), cycles, _knots(x) if ranked else []
        )

    @property
    def width(self) -> int:
        return 1 + self.flag + 2 * len(self.periods)

    def rank(self, values: pl.Series) -> NDArray[np.float64]:
        """Where each value lies among the training values, from 0 to 1."""
        x = values.fill_null(self.centre).to_numpy()
        return np.asarray(np.interp(x, self.knots, np.linspace(0, 1, len(self.knots))))

    def names(self, column: str) -> list[str]:
        """A name for each input."""
        waves = [f"{wave}({column}/{p:.0f})" for p in self.periods for wave in ("cos", "sin")]
        return [column, *waves] + [f"{column} = ∅"] * self.flag

    def encode(self, values: pl.Series, out: NDArray[np.float32]) -> str | None:
        empty = values.is_null().to_numpy()
        x = np.where(empty, self.centre, values.to_numpy())
        z = (x - self.centre) / self.spread  # in float64, so that large offsets cancel exactly
        out[:, 0] = z / np.hypot(1, z / 3)
        if self.flag:
            out[:, -1] = empty
        out[:, 1 : 1 + 2 * len(self.periods)] = waves(x, self.periods)
        reach = 2 * (self.high - self.low)
        if far := int(np.sum((x < self.low - reach) | (x > self.high + reach))):
            return f"has {counted(far, 'value')} far outside the range seen in training"
        if values.has_nulls() and not self.flag:
            return f"has {counted(values.null_count(), 'empty cell')}, filled with the median"
        return None


def _knots(x: NDArray[np.float64]) -> list[float]:
    """A repeated value counts by the root of its count, so a tail beside zeros keeps detail."""
    distinct, counts = np.unique(x, return_counts=True)
    shares = np.sqrt(counts).cumsum()
    chosen = np.searchsorted(shares, np.linspace(0, shares[-1], KNOTS))
    return list(distinct[np.unique(chosen)].tolist()) if len(distinct) > 2 else []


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

    def encode(self, values: pl.Series, out: NDArray[np.float32]) -> str | None:
        places = place_among(values, self.levels)
        known = places.is_not_null()
        out[known.arg_true().to_numpy(), places.drop_nulls().to_numpy()] = 1
        if self.flag:
            out[:, -1] = values.is_null().to_numpy()
        unknown = values.filter(~known).drop_nulls().unique(maintain_order=True)
        if unknown.is_empty():
            return None
        return f"has categories that the model did not learn, read as unknown: {quoted(unknown)}"


def cycles_in(days: NDArray[np.float64]) -> list[float]:
    """The periods that these dates cover, and within which they vary."""
    return [period for period in PERIODS if np.ptp(days) > period and np.ptp(days % period) > 0]


def waves(days: NDArray[np.float64], periods: list[float]) -> NDArray[np.float64]:
    """Each date's place in each period, as a cosine and a sine."""
    angles = 2 * np.pi * days[:, None] / np.array(periods)
    return np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(len(days), 2 * len(periods))


def place_among(values: pl.Series, levels: list[str]) -> pl.Series:
    """The index of each value in `levels`, or null."""
    return values.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int64)
