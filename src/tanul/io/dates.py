"""Dates as people write them, with or without a time, read as days since 1970."""

from collections import Counter
from typing import Literal

import polars as pl

from tanul.io.cells import evaluate, keep_if

Order = Literal["dmy", "mdy"]
ORDERS: tuple[Order, ...] = ("dmy", "mdy")
_EXCEL_1970 = 25_569  # the number that Excel gives to 1 January 1970
_TIME = r"(?i)[T ](\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:Z|UTC|[-+]\d\d:?\d\d)?$"

# Each is (what it looks like once its separators are spaces, its format).
_PLAIN_FORMS = [
    (r"^\d{4} \d\d? \d\d?$", "%Y %m %d"),
    (r"^\d\d? [A-Za-z]+ \d{4}$", "%d %B %Y"),
    (r"^\d\d? [A-Za-z]+ \d\d$", "%d %B %y"),
    (r"^[A-Za-z]+ \d\d? \d{4}$", "%B %d %Y"),
    (r"^\d{4} [A-Za-z]+ \d\d?$", "%Y %B %d"),
]
# The short forms that differ from the English ones.
_HUNGARIAN_MONTHS = {
    "febr ": "feb ", "márc ": "mar ", "ápr ": "apr ", "máj ": "may ", "jún ": "jun ",
    "júl ": "jul ", "szept ": "sep ", "okt ": "oct ",
}  # fmt: skip


def parse(cells: pl.Series, order: Order) -> pl.Series:
    """Read tidy text as days, null where it is no date. `order` settles dates like 03/04/2024."""
    first_two = {"dmy": "%d %m", "mdy": "%m %d"}[order]
    forms = [
        *_PLAIN_FORMS,
        (r"^\d\d? \d\d? \d{4}$", f"{first_two} %Y"),
        (r"^\d\d? \d\d? \d\d$", f"{first_two} %y"),
    ]
    dates = pl.coalesce(
        keep_if(pl.first().str.contains(shape)).str.to_date(form, strict=False)
        for shape, form in forms
    )
    return evaluate(_words(cells), dates.cast(pl.Int32)).cast(pl.Float64) + _share_of_day(cells)


def from_numbers(cells: pl.Series) -> pl.Series:
    """Days for dates that became numbers: 20240131, or Excel's 45322, from 1954 to 2099."""
    serial = pl.first().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    digits = keep_if(pl.first().str.contains(r"^(19|20)[0-9]{6}$"))
    days = pl.coalesce(
        pl.when(serial.is_between(20_000, 73_050)).then(serial - _EXCEL_1970),
        digits.str.to_date("%Y%m%d", strict=False).cast(pl.Int32),
    )
    return evaluate(cells, days)


def from_temporal(cells: pl.Series) -> pl.Series:
    """Days for a frame's own dates. Like text, they count by the clock on the wall."""
    moments = cells.cast(pl.Datetime) if cells.dtype == pl.Date else cells
    return moments.dt.replace_time_zone(None).dt.epoch("ms") / 86_400_000


def need_order(cells: pl.Series) -> bool:
    """Whether any cell starts with two small numbers, which are a day and a month."""
    return bool(cells.str.contains(r"(^|[A-Za-z][., ]+)\d\d?[-/., ]+\d\d?[-/., ]").any())


def votes(cells: pl.Series) -> Counter[str]:
    """The order of day and month that reads more cells, and how many more. None on a tie."""
    lead = parse(cells, "dmy").count() - parse(cells, "mdy").count()
    dotted = cells.str.contains(r"^\d\d?\. ?\d").any()  # nobody puts the month first in 3.4.2024
    return +Counter({"dmy": lead or int(dotted), "mdy": -lead})


def _words(cells: pl.Series) -> pl.Series:
    """The day, the month and the year, in their own order, with a space between them."""
    words = (
        pl.first()
        .str.replace(_TIME, "")
        .str.to_lowercase()
        .str.replace(r"^(\d{4})-(\d\d)$", "${1} ${2} 1")  # a month counts as its first day
        .str.replace_all(r"[-/., ]+", " ")
        .str.strip_chars()
        .str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]* ", "")
        .str.replace(r"(\d)(st|nd|rd|th)\b", "${1}")
        .str.replace(r"\bsept\b", "sep")
        .str.replace(r"^([a-z]+ \d{4})$", "1 ${1}")
        .str.replace(r"(uár|i?us|ilis|usztus|óber) |(szept)ember ", "${2} ")  # to their short forms
        .str.replace_many(_HUNGARIAN_MONTHS)
    )
    return evaluate(cells, words)


def _share_of_day(cells: pl.Series) -> pl.Series:
    hour, minute, second, half = cells.str.extract_groups(_TIME).struct.unnest()
    hours, minutes, seconds = (
        part.cast(pl.Float64, strict=False).fill_null(0) for part in (hour, minute, second)
    )
    afternoon = (half.str.to_lowercase() == "pm").cast(pl.Float64)
    hours = (hours % 12 + 12 * afternoon).fill_null(hours)
    return (hours * 3600 + minutes * 60 + seconds) / 86_400
