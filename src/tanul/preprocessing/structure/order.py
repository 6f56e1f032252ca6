"""An order in time: a clock among the columns, or a log in which each row resembles the last."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from tanul.io.cells import name_words
from tanul.preprocessing.columns import Column, DateColumn
from tanul.preprocessing.columns.date_spelling import BIRTH
from tanul.typing import Floats, Indices

STRETCHES, STRETCHES_OF_TIME = 10, 20
FEWEST_ROWS, FEWEST_TIMES, MOST_ROWS = 40, 20, 20_000
_COUNTS_TIME = re.compile(
    r"^t$|\b(time|second|minute|hour|day|week|month|quarter|year|period)\b|^(seconds|days)$"
)


def find_clock(values: Mapping[Column, pl.Series]) -> Column | None:
    """Dates, or else a count under a name like "day" that never falls. Birthdays are no clock."""

    def is_clock(column: Column) -> bool:
        name, own = name_words(column.name), values[column]
        if BIRTH.search(name) or own.dtype == pl.String or own.count() < 0.9 * len(own):
            return False
        counts = _COUNTS_TIME.search(name) and own.is_sorted()
        return bool(isinstance(column, DateColumn) or counts) and own.n_unique() >= FEWEST_TIMES

    clocks = [
        column for column in values if len(values[column]) >= FEWEST_ROWS and is_clock(column)
    ]
    return max(clocks, key=lambda c: (c.kind == "date", values[c].is_sorted()), default=None)


def later_words(clock: Column, times: Floats) -> str:
    return "for later days" if clock.kind == "date" and np.ptp(times) > 2 else "for later times"


def neighbours_resemble(inputs: Sequence[pl.Series], answer: pl.Series) -> bool:
    """Whether most measurements, and the answer, change far less from row to row than over many.

    In a table that is only sorted, by a class or by a column, the others jump about as ever.
    """
    if len(answer) < 2 * FEWEST_ROWS:
        return False
    numbers = [column for column in inputs if column.dtype.is_float()][:50]
    measured = [x for column in numbers if (x := _measurements(column)) is not None]
    if not measured or np.median([_roughness(x) for x in measured]) > 0.4:
        return False
    if answer.dtype == pl.String:
        classes = answer.rank("dense").to_numpy().astype(np.intp)
        return bool(
            np.mean(np.diff(classes) != 0)
            < 0.5 * (1 - ((np.bincount(classes) / len(classes)) ** 2).sum())
        )
    return _roughness(answer.head(MOST_ROWS).to_numpy()) < 0.6


def _measurements(column: pl.Series) -> Floats | None:
    """Not what was sorted, and not the steps of a grid or a counter."""
    x = column.head(MOST_ROWS).drop_nulls().to_numpy()
    steps = np.diff(x)
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    return None if is_sorted or len(np.unique(steps.astype(np.float32))) < FEWEST_TIMES else x


def _roughness(x: Floats) -> float:
    """The change from one row to the next, over that between rows far apart. It is 1 for noise."""
    lag = int(np.clip(len(x) // 30, 4, 300))
    far = np.mean([np.abs(x[k:] - x[:-k]).mean() for k in (lag, 17 * lag // 10, 3 * lag + 1)])
    return float(np.abs(np.diff(x)).mean() / far) if far else 1


def has_few_runs(strata: Indices) -> bool:
    """Whether the classes come one after another."""
    classes = len(np.unique(strata))
    return classes > 1 and int(np.count_nonzero(np.diff(strata))) < 2 * classes


def stretches(positions: Floats, strata: Indices, count: int) -> Indices:
    """Number so many stretches of equal length. Classes that come in runs each get their own."""
    rows = pl.DataFrame({"position": positions, "class": strata})
    if not has_few_runs(strata[np.argsort(positions, kind="stable")]):
        rows = rows.with_columns(pl.lit(0).alias("class"))
    share = ((pl.col("position").rank("min") - 1) / pl.len()).over("class")
    numbers = pl.col("class") * count + (share * count).floor().cast(pl.Int64)
    return rows.select(numbers).to_series().to_numpy()
