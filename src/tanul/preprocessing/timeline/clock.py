"""The columns that tell the time: one, or a coarse one with finer ones, like Date and Time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tanul.io import dates, zones
from tanul.io.cells import each_distinct, name_words, tidy
from tanul.io.table import Table
from tanul.preprocessing import series
from tanul.preprocessing.columns import (
    CategoryColumn,
    Column,
    DateColumn,
    DurationColumn,
    NumberColumn,
    read_column,
    recognise,
)
from tanul.preprocessing.columns.duration import DAY
from tanul.storage.records import record
from tanul.typing import Floats

TIME_WORDS = re.compile(
    r"\b(year|yr|quarter|qtr|month|week|weekday|dow|day|hour|hr|minute|second|time|period|ds)s?\b"
)
_DATE_WORDS = r"date|month|week|period|time|yy|^(ym|yw|ds)$"
_SECONDS = {"hour": 3600, "hr": 3600, "minute": 60}


class Times(NamedTuple):
    """Days since 1970, or plain numbers. They are NaN where a row has none."""

    local: Floats
    instants: Floats  # which go on evenly where the clocks change


@record("column parts spelling")
@dataclass(frozen=True)
class Clock:
    column: series.Clock
    parts: list[Column]  # the time of day; before that, a year's month or quarter, and day
    spelling: str = ""  # of a year with its month or week in one cell, such as 202451

    @property
    def names(self) -> list[str]:
        return [one.name for one in (self.column, *self.parts)]

    @property
    def has_dates(self) -> bool:
        return isinstance(self.column, DateColumn) or bool(self.parts or self.spelling)

    @property
    def zone(self) -> str:
        return getattr(self.column, "zone", None) or ""

    def read(self, table: Table) -> Times:
        cells = table.column(self.column.name)
        days = cells if "W" in self.spelling else read_column(self.column, cells, table)
        days = _spelled(days, self.spelling) if self.spelling else days
        if self.parts and not isinstance(self.column, DateColumn):
            days = self._first_days(days, table)
        local = days.to_numpy()
        for part in self.parts:
            if unit := _seconds_in(part):
                local = (
                    local
                    + unit * read_column(part, table.column(part.name), table).to_numpy() / DAY
                )
        if not (self.zone and isinstance(self.column, DateColumn)) or self.parts:
            return Times(local, local)
        utc = replace(self.column, zone="+00:00").read(cells, replace(table, notes=[])).to_numpy()
        # A cell that names no zone reads the same in both.
        return Times(local, np.where(np.abs(utc - local) < 1e-8, self.instants(local), utc))

    def instants(self, local: Floats) -> Floats:
        if not self.zone:
            return local
        offset = zones.clock_of(self.zone).local
        near = 2 * local - offset(local)
        return local - (offset(near) - near)

    def local(self, instants: Floats) -> Floats:
        return zones.clock_of(self.zone).local(instants) if self.zone else instants

    @property
    def _has_weeks(self) -> bool:
        return any(_word(part.name) == "week" for part in self.parts)

    def _first_days(self, years: pl.Series, table: Table) -> pl.Series:
        words = {"year": years.cast(pl.Int64, strict=False).cast(pl.String), "day": pl.lit("1")}
        if self._has_weeks:
            weeks = read_column(self.parts[0], table.column(self.parts[0].name), table)
            return _spelled((100 * years + weeks).cast(pl.Int64, strict=False), "%G%V")
        for part in (one for one in self.parts if not _seconds_in(one)):
            text = CategoryColumn(part.name).read(table.column(part.name), table)
            is_quarter = _word(part.name) == "quarter"
            text = "q" + text.str.strip_chars_start("q") if is_quarter else text
            words["month" if is_quarter else _word(part.name)] = text
        joined = pl.select(
            pl.concat_str([words[k] for k in ("year", "month", "day")], separator=" ")
        )
        return each_distinct(joined.to_series(), lambda text: dates.parse(text, "ymd", 1970))

    def columns(self, times: Times) -> list[pl.Series]:
        """These times, in columns like the table's own."""
        if not self.has_dates:
            numbers = pl.Series(self.column.name, times.local.round(9))
            return [numbers.cast(pl.Int64) if (numbers % 1 == 0).all() else numbers]
        is_zoned = self.zone and not self.parts and np.any(times.local % 1)
        ticks = np.round((times.instants if is_zoned else times.local) * DAY * 1000)
        moments = pl.Series(ticks.astype(np.int64)).cast(pl.Datetime("ms"))
        if self.spelling:
            text = moments.dt.strftime(self.spelling).alias(self.column.name)
            return [text if "W" in self.spelling else text.cast(pl.Int64)]
        if self._has_weeks:
            year, week = self.names
            return [moments.dt.iso_year().alias(year), moments.dt.week().alias(week)]
        if is_zoned:
            named = self.zone if self.zone[0] not in "+-" else "UTC"
            moments = moments.dt.replace_time_zone("UTC").dt.convert_time_zone(named)
        elif self.parts or not np.any(ticks % (DAY * 1000)):
            return [_part_of(moments, one) for one in (self.column, *self.parts)]
        return [moments.alias(self.column.name)]


def _spelled(cells: pl.Series, spelling: str) -> pl.Series:
    """The first day of each month or ISO week, from numbers or from text."""
    text = cells.cast(pl.Int64, strict=False).cast(str) if cells.dtype.is_numeric() else tidy(cells)
    day = "%d" if "%m" in spelling else "%u"
    days = (text.str.to_uppercase() + " 1").str.to_date(f"{spelling} {day}", strict=False)
    return days.cast(pl.Int64).cast(pl.Float64)


def _year_with_part(table: Table, names: Sequence[str]) -> Clock | None:
    quiet = replace(table, notes=[], odd_rows=[])
    for name in names:
        column = recognise(cells := table.cells[name], quiet, keep_case=False)
        spellings = ["%Y%m"] * ("week" not in _word(name)) + ["%G%V"]
        if isinstance(column, NumberColumn):
            cells = column.read(cells, quiet)
            cells = cells.set(~cells.is_between(190001, 209953), None)
        elif cells.dtype == pl.String and not isinstance(column, DateColumn):
            column, spellings = NumberColumn(name), ["%G-W%V", "%GW%V"]
        else:
            continue
        for spelling in spellings:
            days = _spelled(cells, spelling)
            if days.count() > 0.9 * table.cells[name].count() and days.n_unique() > 3:
                return Clock(column, [], spelling)
    return None


def _part_of(moments: pl.Series, column: Column) -> pl.Series:
    part = {"date": "date", "duration": "time"}.get(column.kind) or _word(column.name)
    values: pl.Series = getattr(moments.dt, {"hr": "hour"}.get(part, part))()
    return values.alias(column.name)


def _word(name: str) -> str:
    return name_words(name).strip()


def _seconds_in(part: Column) -> int:
    return 1 if isinstance(part, DurationColumn) else _SECONDS.get(_word(part.name), 0)


def find_clocks(table: Table, named: str | None, candidates: Sequence[str]) -> list[Clock]:
    """The one that is sure, or else each whose name, like "week", may mean a clock."""
    timed = table.find([named] if named else []) or [
        n for n in candidates if re.search(_DATE_WORDS, _word(n))
    ]
    if packed := _year_with_part(table, timed):
        return [packed]
    first = series.find_clock(table, named, candidates)
    by_word = {_word(name): name for name in candidates}
    timely = [
        recognise(table.cells[name], table, keep_case=False)
        for name in candidates
        if TIME_WORDS.search(_word(name)) or _looks_like_times_of_day(table.cells[name])
    ]
    hours: list[Column] = [one for one in timely if one.kind == "duration"][:1]
    hours = hours or [one for one in timely if _seconds_in(one) and one.kind == "number"]
    if isinstance(first, DateColumn):
        days = first.read(table.cells[first.name], replace(table, notes=[]))
        return [Clock(first, hours if (days % 1 == 0).all() and days.is_duplicated().any() else [])]
    numbers = [one for one in timely if isinstance(one, NumberColumn)]
    year = next((one for one in numbers if _word(one.name) == "year"), None)
    month = by_word.get("month") or by_word.get("quarter")
    if year and month and first in (None, year):
        day = [by_word["day"]] if "day" in by_word and "month" in by_word else []
        parts: list[Column] = [CategoryColumn(name) for name in (month, *day)]
        return [Clock(year, parts + hours * len(day))]
    week = next((one for one in numbers if _word(one.name) == "week"), None)
    if year and week and first in (None, year):
        return [Clock(year, [week])]
    return [Clock(one, []) for one in ([first] if first else numbers)]


def _looks_like_times_of_day(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype == pl.Time
    return bool(tidy(cells.head(20)).str.contains(r"^\d\d?:\d\d").mean() == 1)
