"""Very many categories as a few numbers: each one's mean of the target, shrunk if it is rare.

That is target encoding (Micci-Barreca, 2001). The network learns from means that each leave out
the row's own fold.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tanul.preprocessing.encoders import UNKNOWN, Encoder, Feature, codes_of
from tanul.preprocessing.formulas import Ragged, Tensor, look_up
from tanul.storage.records import record
from tanul.typing import Floats, Indices

MOST_LEVELS, MOST_INDICATED, MOST_MEANS = 100_000, 32, 6


def statistic(code: Tensor, table: Ragged) -> Tensor:
    return look_up(code - UNKNOWN, table)


def is_common_one(code: Tensor, own: Tensor) -> Tensor:
    return np.equal(code, own)


@record("levels indicated tables flag", {"kind": "statistics"})
@dataclass(frozen=True)
class TargetStatistics(Encoder):
    levels: list[str] = field()  # the commonest first
    indicated: int  # so many of them also have an input of their own
    tables: list[list[float]]  # for each feature: an unknown category's value, and each level's
    flag: bool

    def __post_init__(self) -> None:
        sizes = {len(set(self.levels)), *(len(table) - 1 for table in self.tables)}
        if (
            sizes != {len(self.levels)}
            or not self.tables
            or not 0 <= self.indicated <= len(self.levels)
        ):
            raise ValueError("categories and their statistics differ in number")

    @property
    def fill(self) -> float:
        return UNKNOWN

    def features(self, name: str) -> list[Feature]:
        titles = [f"mean {k}({name})" for k in range(1, len(self.tables))] + [f"count({name})"]
        common = enumerate(self.levels[: self.indicated])
        return [
            *(
                Feature(t, statistic, (table,))
                for t, table in zip(titles, self.tables, strict=True)
            ),
            *(Feature(f"{name} = {level}", is_common_one, (code,)) for code, level in common),
        ]

    def decode(self, features: Floats) -> pl.Series:
        """Only the commonest can be told from their features."""
        ones = np.column_stack(
            [features[:, len(self.tables) :][:, : self.indicated], np.full(len(features), 0.5)]
        )
        return pl.Series([*self.levels[: self.indicated], "…"], dtype=pl.String).gather(
            ones.argmax(axis=1)
        )


def learn_statistics(
    values: pl.Series, y: Floats, folds: Indices
) -> tuple[TargetStatistics, Floats]:
    """The encoder, and each row's means, in the units of `y`, from the other folds."""
    counts = values.drop_nulls().rename("level").value_counts().filter(pl.col("count") > 1)
    counts = counts.sort("count", "level", descending=[True, False]).head(MOST_LEVELS)
    levels, sizes = counts["level"].to_list(), np.append(0, counts["count"].cast(pl.Int64))
    codes, y = codes_of(values, levels).fill_null(UNKNOWN).to_numpy() - UNKNOWN, y - y.mean(axis=0)
    prior = _prior_rows(codes[folds >= -1], y[folds >= -1], len(sizes))

    def means(rows: np.ndarray) -> Floats:
        totals = np.column_stack([np.bincount(codes[rows], own, len(sizes)) for own in y[rows].T])
        return np.asarray(
            totals / (np.bincount(codes[rows], minlength=len(sizes))[:, None] + prior)
        )

    every = means(folds >= -1)
    held_out = every[codes]
    for k in np.unique(folds[folds >= 0]):
        held_out[folds == k] = means((folds != k) & (folds >= -1))[codes[folds == k]]
    frequency = np.log1p(sizes) - np.log1p(sizes[codes]).mean()
    tables = [*(every / scale_of(held_out)).T.round(3).tolist(), (frequency / 2).round(2).tolist()]
    indicated = min(MOST_INDICATED, int((sizes >= len(values) / 100).sum()))
    return TargetStatistics(levels, indicated, tables, values.has_nulls()), held_out


def scale_of(means: Floats) -> Floats:
    """Noise alone gives small means, which should stay small."""
    return np.asarray(np.maximum(means.std(axis=0), 0.1))


def _prior_rows(codes: Indices, y: Floats, count: int) -> Floats:
    """The noise's variance over that between categories: so many rows' worth goes to the mean."""
    sizes = np.maximum(np.bincount(codes, minlength=count), 1)[:, None]
    means = np.column_stack([np.bincount(codes, own, count) for own in y.T]) / sizes
    noise = ((y - means[codes]) ** 2).sum(axis=0) / max(len(y) - count, 1) + 1e-12
    between = (y**2).mean(axis=0) - noise
    return np.asarray(noise / np.maximum(between, noise / 200))
