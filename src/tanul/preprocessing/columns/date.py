"""Dates, with or without a time. Their values are days since 1970, by the clock of one zone."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any, Self

import numpy as np
import polars as pl

from tanul.io import date_numbers, dates, zones
from tanul.io.cells import each_distinct, tidy
from tanul.io.table import Table
from tanul.messages import Count, Message, Option, Quotes
from tanul.preprocessing.columns import date_exports, date_spelling
from tanul.preprocessing.columns.base import Candidate, Column, Field, Row, without_codes
from tanul.preprocessing.encoders import Feature, Scaled
from tanul.preprocessing.scaling import to_scale
from tanul.storage.records import record
from tanul.typing import Floats

PERIODS = (1.0, 7.0, date_spelling.YEAR)
_MOMENT = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?", re.ASCII
)
_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)
_CODES = {
    "0001-01-01": -719_162,
    "1899-12-30": -25_569,
    "1900-01-01": -25_567,
    "9999-12-31": 2_932_896,
}
_EXAMPLES = {"excel": "45322", "digits": "20240131", "seconds": "1706659200"}


@record("name missing order first_year zone count", {"kind": "date"})
@dataclass(frozen=True)
class DateColumn(Column):
    order: dates.Order | None = None
    first_year: int = 1970  # that two digits can stand for
    zone: str | None = ""  # "" if training named none. With None, zones are passed over in silence
    count: date_numbers.Count | None = None  # if training had the dates as numbers

    kind, plural = "date", "dates"
    is_bounded = False  # time goes on, however short the training was

    def __post_init__(self) -> None:
        if not -100 < self.first_year < 10_000 or (self.zone and not zones.clock_of(self.zone)):
            raise ValueError("a date's century is not valid")

    @classmethod
    def recognise(cls, candidate: Candidate) -> Self | None:
        cells, table, name = candidate.cells, candidate.table, candidate.cells.name
        if cells.dtype in (pl.Date, pl.Datetime):
            column = cls(name, zone=getattr(cells.dtype, "time_zone", None) or "")
            return column._with_codes(cells, table)
        if (numbers := candidate.plain_numbers) is not None:
            return cls._of_numbers(numbers, candidate)
        if date_spelling.only_look_like_dates(candidate.text) and not candidate.is_declared:
            return None
        readings = (dates.parse(candidate.text, order, 1970) for order in dates.ORDERS)
        if not (candidate.has_digits and any(map(candidate.is_mostly, readings))):
            return None
        text = tidy(cells.unique(maintain_order=True)).drop_nulls()
        order = date_spelling.first_order(without_codes(text, table.reading.codes), table)
        text = candidate.text
        first_year = date_spelling.first_year(text, order or "dmy")
        zone = zones.zone_of(dates.parse(text, order or "dmy", first_year), dates.offsets(text))
        return cls(name, order, first_year, zone)._with_codes(text, table)

    @classmethod
    def _of_numbers(cls, numbers: pl.Series, candidate: Candidate) -> Self | None:
        if (count := candidate.date_count) is None:
            return None
        if not candidate.is_declared:
            example = _EXAMPLES.get(count, "1706659200000")
            told = f"Column {numbers.name!r} is read as dates, in which {example} is 2024-01-31; "
            candidate.table.notes.append(Message(told, Option("types"), " overrides this."))
        is_unix_time = count.endswith("seconds")
        return cls(numbers.name, zone="+00:00" if is_unix_time else "", count=count)

    def _with_codes(self, cells: pl.Series, table: Table) -> Self:
        """Databases write such a date for "none" or "never"."""
        days = self.read(cells, replace(table, notes=[])).drop_nulls().to_numpy()
        rest = days[~np.isin(days, [*_CODES.values()])]
        missing = tuple(
            code for code, day in _CODES.items()
            if (days == day).sum() > 1 and len(rest) and np.abs(rest - day).min() > 3652
        )  # fmt: skip
        if table.reading.missing is not None or not missing:
            return self
        told = f"In {self.name!r}, {' and '.join(missing)} is read as empty; "
        table.notes.append(Message(told, Option("missing"), " overrides this."))
        return replace(self, missing=missing)

    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        if cells.dtype not in (pl.Date, pl.Datetime):
            return each_distinct(cells, lambda distinct: self._parse(tidy(distinct), table))
        days = dates.from_typed(cells)
        if getattr(cells.dtype, "time_zone", None) in (None, self.zone):
            return days
        return self._in_own_zone(days, days - cells.dt.epoch("ms") / 86_400_000, table)

    def _parse(self, text: pl.Series, table: Table) -> pl.Series:
        order = date_spelling.order_of(text, table, self.order) or "dmy"
        days = dates.parse(text, order, self.first_year)
        if days.count() < text.count():
            days = self._with_odd_ones(days, text, order, table)
        return self._in_own_zone(days, dates.offsets(text), table)

    def _with_odd_ones(
        self, days: pl.Series, text: pl.Series, order: dates.Order, table: Table
    ) -> pl.Series:
        """Cells that can be read only in the other order, or that are numbers."""
        has, other = f"Column {self.name!r} has ", date_spelling.OTHER_ORDER.get(order)
        if other and not table.reading.date_order:
            turned = dates.parse(text, other, self.first_year)
            if len(odd := text.filter(days.is_null() & turned.is_not_null()).sort()):
                about = Count(len(odd), "date"), f" that can only be {other}: ", Quotes.of(odd, 3)
                table.notes.append(Message(has, *about, "."))
            days = days.fill_null(turned)
        numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        numbered = date_numbers.days_of(
            numbers, (self.count,) if self.count else ("excel", "digits")
        )
        if numbered.count() and not self.count:
            how = "Both 45322, as Excel counts days, and 20240131 are read as 31 January 2024."
            table.notes.append(Message(has, f"numbers in place of dates. {how}"))
        return days.fill_null(numbered)

    def _in_own_zone(self, days: pl.Series, offsets: pl.Series, table: Table) -> pl.Series:
        """A time with no zone is taken to be in that of training."""
        if self.zone is None or not offsets.count():
            return days
        if not self.zone:
            told = "has time zones, but had none in training. Its clock times are read as written."
            table.notes.append(Message(f"Column {self.name!r} {told}"))
            return days
        local = zones.clock_of(self.zone).local((days - offsets).to_numpy())
        return pl.Series(days.name, _to_milliseconds(local), nan_to_null=True).fill_null(days)

    def read_cell(self, cell: Any, rows: list[Row]) -> Any:
        kind = type(cell)
        if kind is date:
            return cell.toordinal() - _EPOCH.toordinal()
        if kind is str and _MOMENT.fullmatch(cell):
            try:
                cell = datetime.fromisoformat(cell)
            except ValueError:
                return None
        elif kind is not datetime or (cell.tzinfo and not self.zone):
            return None
        if cell.tzinfo is None or self.zone is None:
            return (cell.replace(tzinfo=None) - _EPOCH) // _MILLISECOND / 86_400_000
        utc = (cell - _EPOCH.replace(tzinfo=UTC)) // _MILLISECOND / 86_400_000
        return float(_to_milliseconds(zones.clock_of(self.zone).local(utc))) if self.zone else None

    def is_ambiguous(self, cells: pl.Series, is_only_row: bool) -> bool:
        """Other rows may show the order of day and month."""
        return not is_only_row and dates.need_order(tidy(cells))

    def fit_encoder(self, values: pl.Series, quantiles: bool) -> Scaled:
        return Scaled.fit(values, quantiles, cycles_in(values.drop_nulls().to_numpy()))

    def field(self) -> Field:
        if self.count:
            meaning = f"a date as in training, like {_EXAMPLES.get(self.count, '1706659200000')}"
            return Field(self.name, meaning, "parse_number", (), meaning)
        meaning = "days since 1970-01-01, the time as a fraction"
        meaning += f", by the clock of {self.zone}" if self.zone else ""
        parser, sources = date_exports.c_parser(self.first_year, self.zone)
        expected, order = "a date like 2024-03-31 14:30", (self.order or "")[:1]
        return Field(self.name, meaning, parser, sources, expected, order)

    def conversions(self) -> list[Feature]:
        if self.count == "digits":
            return [Feature(self.name, date_exports.from_digits)]
        return [Feature(self.name, to_scale, date_numbers.SCALES[self.count])] if self.count else []

    def shown(self, value: float) -> str:
        return str(np.datetime64(int(np.floor(value)), "D"))


def cycles_in(days: Floats) -> list[float]:
    """The periods that these dates cover, and within which they vary."""
    return [period for period in PERIODS if np.ptp(days) > period and np.ptp(days % period) > 0]


def _to_milliseconds(days: Floats) -> Floats:
    """So that the same instant is the same number, whatever offsets were added and taken off."""
    return np.asarray(np.round(days * 86_400_000) / 86_400_000)
