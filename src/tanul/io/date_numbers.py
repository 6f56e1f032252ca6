"""Dates that became numbers: Excel's 45322, 20240131, or Unix time."""

import re
from typing import Literal

import numpy as np
import polars as pl

from tanul.io.cells import evaluate, name_words

Count = Literal["excel", "digits", "seconds", "milliseconds"]
# The ranges, which do not overlap, cover the years from 1954, 1900 or 1980 to 2099.
RANGES: dict[Count, tuple[float, float]] = {
    "excel": (20_000, 73_050),
    "digits": (19_000_101, 20_991_231),
    "seconds": (3e8, 4.1e9),
    "milliseconds": (3e11, 4.1e12),
}
# The number on 1 January 1970, and how much a day adds.
SCALES = {"excel": (25_569, 1), "seconds": (0, 86_400), "milliseconds": (0, 86_400_000)}
_DATE_NAME = re.compile(
    r"(?<!to )\b(date|datetime|timestamp|datum|dátum|fecha|dob|born|birthday)\b"
)
_TIME_NAME = re.compile(r"\b(day|week|month|time|ts|dt|epoch|created|updated)\b")
_STEPS = 1 / 1440, 1 / 288, 1 / 144, 1 / 96, 1 / 48, 1 / 24, 1, 7, 31


def days_of(numbers: pl.Series, counts: tuple[Count, ...]) -> pl.Series:
    """Days since 1970, and null for a number that is no date in these ways of counting."""

    def days(count: Count) -> pl.Expr:
        number = pl.when(pl.first().is_between(*RANGES[count])).then(pl.first())
        if count != "digits":
            return (number - SCALES[count][0]) / SCALES[count][1]
        digits = number.cast(pl.String).str.strip_suffix(".0")
        return digits.str.to_date("%Y%m%d", strict=False).cast(pl.Int32).cast(pl.Float64)

    return evaluate(numbers, pl.coalesce(map(days, counts)))


def count_of(numbers: pl.Series, are_dates: bool = False) -> Count | None:
    """How these numbers count dates, if their name or their run shows that they do."""
    low, high = numbers.min(), numbers.max()
    if not (isinstance(low, float) and isinstance(high, float)):
        return None
    count = next((c for c, (a, b) in RANGES.items() if a <= low <= high <= b), None)
    if count is None or days_of(distinct := numbers.drop_nulls().unique(), (count,)).has_nulls():
        return None
    name = name_words(numbers.name)
    if are_dates or _DATE_NAME.search(name):
        return count
    if re.search(r"\b(id|no|number|code)\b", name):
        return None
    if count == "digits":  # by chance, one number in thirty would be a date
        return count if len(distinct) >= 5 else None
    if count == "excel":
        return count if _is_run(distinct.sort().to_numpy()) else None
    return count if _TIME_NAME.search(name) else None


def _is_run(days: np.ndarray) -> bool:
    """Whether they go from 1990 on by a step of the calendar."""
    steps = np.diff(days)
    if len(days) < 20 or not 32_874 < days[0] < days[-1] < 50_000:
        return False
    return any(np.isclose(steps, step, 0.1 if step == 31 else 0.01).mean() > 0.7 for step in _STEPS)
