"""An order in time: a clock among the columns, or a log in which each row resembles the last."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from tanul.io.cells import name_words
from tanul.preprocessing.columns import Column
from tanul.preprocessing.columns.date_spelling import BIRTH
from tanul.typing import Floats, Indices

STRETCHES, STRETCHES_OF_TIME = 10, 20
FEWEST_ROWS, FEWEST_TIMES, FEWEST_DATES, MOST_ROWS = 40, 20, 6, 20_000
_CALENDAR = "year", "quarter", "month", "week", "day", "hour"
_COUNTS_TIME = re.compile(
    r"^t$|\b(time|second|minute|hour|day|week|month|quarter|year|period)\b|^(seconds|days)$"
)


def find_clock(values: Mapping[Column, pl.Series]) -> tuple[Column, Floats] | None:
    """The column that tells the time, and each row's. Birthdays are no clock."""
    usable = {
        column: own
        for column, own in values.items()
        if own.dtype != pl.String and own.count() >= max(FEWEST_ROWS, 0.7 * len(own))
        if not BIRTH.search(name_words(column.name))
    }
    dates = [c for c in usable if c.kind == "date" and usable[c].n_unique() >= FEWEST_DATES]
    if dates:
        clock = max(dates, key=lambda column: usable[column].drop_nulls().is_sorted())
        return clock, filled(usable[clock])
    counts = {c: own for c, own in usable.items() if _COUNTS_TIME.search(name_words(c.name))}
    others = [own for column, own in values.items() if column not in counts]
    for clock, times in [*_calendar(counts), *counts.items()]:
        is_long = times.n_unique() >= FEWEST_TIMES
        if is_long and (times.drop_nulls().is_sorted() or _is_panel(times, others)):
            return clock, filled(times)
    return None


def filled(times: pl.Series) -> Floats:
    """A row with no time counts as one of the earliest, unless the table's order tells more."""
    if times.drop_nulls().is_sorted():
        times = times.forward_fill()
    return times.fill_null(strategy="min").to_numpy()


def _calendar(counts: Mapping[Column, pl.Series]) -> list[tuple[Column, pl.Series]]:
    """The time that columns like year, month and day tell together, with the first of them."""
    named = {name_words(column.name).strip(): column for column in counts}
    parts = [named[word] for word in _CALENDAR if word in named]
    if len(parts) < 2:
        return []
    together = pl.DataFrame([counts[column] for column in parts]).to_struct()
    return [(parts[0], together.rank("dense").cast(pl.Float64))]


def _is_panel(times: pl.Series, others: Sequence[pl.Series]) -> bool:
    """Whether each of some shops, say, has one row for each time."""
    moments = times.n_unique()
    return any(
        len(times) <= own.n_unique() * moments <= 1.25 * len(times)
        and pl.DataFrame({"time": times, "own": own}).n_unique() == len(times)
        for own in others[:50]
    )


def later_words(clock: Column, times: Floats) -> str:
    return "for later days" if clock.kind == "date" and np.ptp(times) > 2 else "for later times"


def is_log(inputs: Sequence[pl.Series], answer: pl.Series) -> bool:
    """Of one source, or of several, such as machines, that take turns."""
    inputs, answer = [own.head(MOST_ROWS) for own in inputs[:100]], answer.head(MOST_ROWS)
    sources = [own for own in inputs if _takes_turns(own)][:3]
    orders = [np.argsort(own.rank("dense").to_numpy(), kind="stable") for own in sources]
    return _neighbours_resemble(inputs, answer) or any(
        _neighbours_resemble([own[order] for own in inputs], answer[order]) for order in orders
    )


def _takes_turns(names: pl.Series) -> bool:
    first = names.head(1000)
    return (
        1 < first.n_unique() <= len(first) / 30 and (first == first.shift()).sum() < len(first) / 2
    )


def _neighbours_resemble(inputs: Sequence[pl.Series], answer: pl.Series) -> bool:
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
    return _roughness(answer.to_numpy()) < 0.6


def _measurements(column: pl.Series) -> Floats | None:
    """Not what was sorted, and not the steps of a grid or a counter."""
    x = column.drop_nulls().to_numpy()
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
