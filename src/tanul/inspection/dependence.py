"""Partial dependence: the mean answer, had every row the same value in one column."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.inspection.held_out import HeldOut
from tanul.typing import Floats

MOST_ROWS, POINTS, MOST_LEVELS = 200, 24, 12


@dataclass(frozen=True)
class Dependence:
    values: pl.Series
    answers: Floats  # (values, targets or classes)
    usual: Floats  # the mean answer with the rows as they are


def partial_dependence(
    rows: HeldOut, features: list[int], values: pl.Series, encoded: NDArray[np.float32]
) -> Dependence:
    """`encoded` holds the column's `features` for each of its `values`."""
    rows = rows.at_most(MOST_ROWS)
    answers = [rows.predicted_with(features, inputs).mean(axis=0) for inputs in encoded]
    return Dependence(values, np.array(answers), rows.predicted.mean(axis=0))


def value_grid(seen: pl.Series) -> pl.Series:
    """The commonest categories, or numbers from all but the rare ends of the range."""
    seen = seen.drop_nulls().rename("value")
    if seen.dtype == pl.String:
        counts = seen.value_counts().sort("count", "value", descending=[True, False])
        return counts["value"].head(MOST_LEVELS)
    if seen.n_unique() <= POINTS:
        return seen.unique().sort()
    shares = np.linspace(0.02, 0.98, POINTS)
    values = np.unique(np.quantile(seen.to_numpy(), shares, method="nearest"))
    return pl.Series(values) if len(values) > 1 else pl.Series([seen.min(), seen.max()])
