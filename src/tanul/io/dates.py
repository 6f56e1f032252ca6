"""Dates as people write them, with or without a time, read as days since 1970."""

from collections import Counter
from typing import Literal

import polars as pl

from tanul.io import zones
from tanul.io.cells import evaluate

Order = Literal["dmy", "mdy", "ymd"]
ORDERS: tuple[Order, ...] = ("dmy", "mdy", "ymd")
_TIME = rf"(?i)[T :](\d{{1,2}}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)?{zones.PATTERN}$"

# What a date looks like once its separators are spaces. Those of the first kind need no order.
_DAY, _NAME = r"(?<day>\d\d?)", r"(?<month>\p{L}+)"
_MONTH, _YEAR, _SHORT_YEAR = r"(?<month>\d\d?)", r"(?<year>\d{4})", r"(?<year>\d\d)"
_ANY_YEAR = r"(?<year>\d{4}|\d\d)"
_PLAIN_FORMS = [
    rf"{_YEAR} (?<month>\d\d?|q\d|\p{{L}}+) {_DAY}",
    f"{_DAY} {_NAME} {_ANY_YEAR}",
    f"{_NAME} {_DAY} {_YEAR}",
]
_ORDERED_FORMS = {
    "dmy": f"{_DAY} {_MONTH} {_ANY_YEAR}",
    "mdy": f"{_MONTH} {_DAY} {_ANY_YEAR}",
    "ymd": f"{_SHORT_YEAR} {_MONTH} {_DAY}",
}
MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_HUNGARIAN_MONTHS = (
    "január", "február", "március", "április", "május", "június", "július", "augusztus",
    "szeptember", "október", "november", "december",
)  # fmt: skip
_MONTH_NUMBERS = {
    word: number
    for number, names in enumerate(zip(MONTHS, _HUNGARIAN_MONTHS, strict=True), 1)
    for name in names
    for word in (name, name[:3], name[:4], name[:5], str(number), f"{number:02}")
} | {f"q{quarter}": 3 * quarter - 2 for quarter in range(1, 5)}


def parse(cells: pl.Series, order: Order, first_year: int) -> pl.Series:
    """Read tidy text as days by the clock as written, and as null where it is no date.

    `order` settles dates like 03/04/24. A year of two digits is `first_year` or later.
    """
    return _days(_words(cells), order, first_year) + _share_of_day(cells)


def offsets(cells: pl.Series) -> pl.Series:
    """How far each cell's zone is ahead of UTC, in days. It is null where none is written."""
    return zones.offsets_of(*cells.str.extract_groups(_TIME).struct.unnest().get_columns()[4:])


def from_typed(cells: pl.Series) -> pl.Series:
    """Days for a frame's own dates, by the clock on the wall."""
    moments = cells.cast(pl.Datetime) if cells.dtype == pl.Date else cells
    return moments.dt.replace_time_zone(None).dt.epoch("ms") / 86_400_000


def need_order(cells: pl.Series) -> bool:
    """Whether any cell starts with two small numbers."""
    return bool(cells.str.contains(r"(^|[A-Za-z][., ]+)\d\d?[-/., ]+\d\d?[-/., ]").any())


def votes(cells: pl.Series) -> Counter[str]:
    """How many cells can be read only day first ("dmy"), only month first, or "either" way."""
    words = _words(cells)
    by_day, by_month = _days(words, "dmy", 1970), _days(words, "mdy", 1970)
    return +Counter(
        dmy=int((by_day.is_not_null() & by_month.is_null()).sum()),
        mdy=int((by_day.is_null() & by_month.is_not_null()).sum()),
        either=int((by_day != by_month).sum()),
    )


def are_dotted(cells: pl.Series) -> bool:
    """Nobody puts the month first in 3.4.2024."""
    return bool(cells.str.contains(r"^\d\d?\. ?\d").any() and not cells.str.contains("/").any())


def _days(words: pl.Series, order: Order, first_year: int) -> pl.Series:
    forms = [*_PLAIN_FORMS, _ORDERED_FORMS[order]]
    found = [pl.first().str.extract_groups(f"^{form}$").struct for form in forms]
    parts = words.to_frame().lazy()
    parts = parts.select(pl.coalesce(one[k] for one in found) for k in ("year", "month", "day"))
    year = pl.col("year").cast(pl.Int32, strict=False)
    is_short = pl.col("year").str.len_chars() == 2
    year = pl.when(is_short).then((year - first_year) % 100 + first_year).otherwise(year)
    month = pl.col("month").replace_strict(_MONTH_NUMBERS, default=None, return_dtype=pl.Int32)
    spelled = pl.concat_str(year.cast(pl.String).str.zfill(4), month, "day", separator="-")
    days = spelled.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32).cast(pl.Float64)
    return parts.select(days.alias(words.name)).collect().to_series()


def _words(cells: pl.Series) -> pl.Series:
    """The day, the month and the year, in their own order. A month counts as its first day."""
    words = (
        pl.first()
        .str.replace(_TIME, "")
        .str.to_lowercase()
        .str.replace(r"^(\d{4})(?:-(\d\d)|[- ]?(q[1-4]))$", "${1} ${2}${3} 1")
        .str.replace(r"^(\d\d?)/((?:19|20)\d\d)$", "${2} ${1} 1")
        .str.replace(r"^([a-z]{3,}) ?[-/'](\d\d)$", "1 ${1} ${2}")  # Excel's Jan-24
        .str.replace_all(r"[-/., ]+", " ")
        .str.strip_chars()
        .str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]* ", "")
        .str.replace(r"(\d)(st|nd|rd|th)\b", "${1}")
        .str.replace(r"^(\p{L}+|q[1-4]) (\d{4})$", "${2} ${1} 1")
    )
    return evaluate(cells, words)


def _share_of_day(cells: pl.Series) -> pl.Series:
    *parts, half = cells.str.extract_groups(_TIME).struct.unnest().get_columns()[:4]
    hours, minutes, seconds = (
        part.str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0) for part in parts
    )
    afternoon = (half.str.to_lowercase() == "pm").cast(pl.Float64)
    hours = (hours % 12 + 12 * afternoon).fill_null(hours)
    return (hours * 3600 + minutes * 60 + seconds) / 86_400
