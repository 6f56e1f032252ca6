"""What the rows of each group are like, in the table's own units."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tanul.preprocessing import blurring
from tanul.preprocessing.columns import Column
from tanul.report.figures import printable, rounded
from tanul.storage.records import record
from tanul.typing import Floats, Indices


@record("name kind typical shares explained")
@dataclass(frozen=True)
class Profile:
    """One column, with an entry for each group and a last one for all rows."""

    name: str
    kind: str
    typical: list[float | str | None]  # the median, or the commonest category
    shares: list[float]  # of the rows that have that category; none for numbers and dates
    explained: float  # the share of the column's variation that lies between the groups

    def __post_init__(self) -> None:
        if len(self.shares) not in (0, len(self.typical)):
            raise ValueError("a column's values and shares differ in number")

    @classmethod
    def of(cls, column: Column, values: pl.Series, x: Floats, groups: Indices) -> Profile:
        """`x` holds the column's inputs."""
        masks = [groups == group for group in range(groups.max() + 1)]
        within = sum(x[mask].var(axis=0).sum() * mask.mean() for mask in masks)
        explained = float(1 - within / (x.var(axis=0).sum() or 1))
        parts = [*(values.filter(mask) for mask in masks), values]
        typical = [_typical(column, part, values) for part in parts]
        pairs = zip(parts, typical, strict=True) if values.dtype == pl.String else ()
        shares = [float(part.eq_missing(value).sum() / len(part)) for part, value in pairs]
        return cls(column.name, column.kind, typical, shares, explained)

    def cells(self) -> list[str]:
        cells = [_spelled(value) for value in self.typical]
        shared = [f"{cell} {share:.0%}" for cell, share in zip(cells, self.shares, strict=False)]
        return shared or cells


def _typical(column: Column, values: pl.Series, every: pl.Series) -> float | str | None:
    if values.dtype == pl.String:
        commonest: str | None = values.mode().sort(nulls_last=True)[0]
        return commonest
    if not values.count():
        return None
    # A median is some row's own value, so it is rounded to a small share of the column's spread.
    median, spread = np.median(values.drop_nulls()), np.std(every.drop_nulls().to_numpy())
    return column.shown(float(blurring.rounded(median, spread / 20)))


def _spelled(value: float | str | None) -> str:
    if value is None:
        return "∅"
    return printable(value, 18) if isinstance(value, str) else rounded(value)
