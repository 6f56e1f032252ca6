"""Dates, with or without a time. Their values are days since 1970."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from tanul.errors import TanulError
from tanul.io import dates
from tanul.io.cells import each_distinct, tidy
from tanul.io.table import Table
from tanul.messages import Message, Option, Quotes
from tanul.preprocessing.columns.base import Candidate, Column, Field, Row
from tanul.preprocessing.encoders import Scaled
from tanul.storage.records import record
from tanul.typing import Floats

PERIODS = (1.0, 7.0, 365.2425)  # a day, a week and a year
_MOMENT = re.compile(
    r"([0-9]{4}-[0-9]{2}-[0-9]{2})"
    r"(?:[T ]([0-9]{2}):([0-9]{2})(?::([0-9]{2}(?:\.[0-9]+)?))?(?:Z|[-+][0-9]{2}:[0-9]{2})?)?"
)
_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)


@record("name order", {"kind": "date"})
@dataclass(frozen=True)
class DateColumn(Column):
    order: dates.Order | None = None

    kind, plural = "date", "dates"
    is_bounded = False  # time goes on, however short the training was

    @classmethod
    def recognise(cls, candidate: Candidate) -> Self | None:
        cells, name = candidate.cells, candidate.cells.name
        if cells.dtype.is_temporal():
            return cls(name)
        readings = (dates.parse(candidate.text, order) for order in dates.ORDERS)
        if candidate.has_digits and any(map(candidate.is_mostly, readings)):
            return cls(name, _date_order(tidy(cells.unique()), candidate.table, cls(name)))
        return None

    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        if cells.dtype.is_temporal():
            return dates.from_temporal(cells)
        return each_distinct(cells, lambda distinct: self._parse(tidy(distinct), table))

    def _parse(self, text: pl.Series, table: Table) -> pl.Series:
        days = dates.parse(text, _date_order(text, table, self) or "dmy")
        if not days.has_nulls() or not (numbered := dates.from_numbers(text)).count():
            return days
        table.notes.append(
            Message(
                f"Column {self.name!r} has numbers in place of dates. Both 45322, as Excel counts "
                "days, and 20240131 are read as 31 January 2024."
            )
        )
        return days.fill_null(numbered)

    def read_cell(self, cell: Any, rows: list[Row]) -> Any:
        kind = type(cell)
        if kind is date:
            return cell.toordinal() - _EPOCH.toordinal()
        if kind is datetime and cell.tzinfo is None:
            return (cell - _EPOCH) // _MILLISECOND / 86_400_000
        if kind is str and (parts := _MOMENT.fullmatch(cell)):
            day, hours, minutes, seconds = parts.groups("0")
            try:
                days = date.fromisoformat(day).toordinal() - _EPOCH.toordinal()
            except ValueError:
                return None
            return days + (int(hours) * 3600 + int(minutes) * 60 + float(seconds)) / 86_400
        return None

    def is_ambiguous(self, cells: pl.Series, is_only_row: bool) -> bool:
        """Other rows may show the order of day and month."""
        return not is_only_row and dates.need_order(tidy(cells))

    def fit_encoder(self, values: pl.Series, quantiles: bool) -> Scaled:
        return Scaled.fit(values, quantiles, cycles_in(values.drop_nulls().to_numpy()))

    def field(self) -> Field:
        return Field(
            self.name,
            "days since 1970-01-01, the time as a fraction",
            parser="parse_date",
            source=Path(__file__).with_name("date.c").read_text("utf-8"),
            expected="a date like 2024-03-31 14:30",
            custom=(self.order or "")[:1],
        )

    def shown(self, value: float) -> str:
        return str(np.datetime64(int(np.floor(value)), "D"))


def cycles_in(days: Floats) -> list[float]:
    """The periods that these dates cover, and within which they vary."""
    return [period for period in PERIODS if np.ptp(days) > period and np.ptp(days % period) > 0]


def _date_order(text: pl.Series, table: Table, column: DateColumn) -> dates.Order | None:
    """Ask the option, the column and the model, in that order."""
    if table.reading.date_order or not dates.need_order(text):
        return table.reading.date_order or column.order
    votes, others = dates.votes(text), table.other_blocks
    if others:
        votes = others.all_votes(text.name, votes, dates.votes)
    order = column.order
    if votes["dmy"] != votes["mdy"]:
        order = max(dates.ORDERS, key=votes.__getitem__)
    by_day, by_month = dates.parse(text, "dmy"), dates.parse(text, "mdy")
    if others:
        others.keep_to(text.name, order, by_day.ne_missing(by_month).any(), Option("date_order"))
    doubtful = text.filter(by_day != by_month)
    if order or doubtful.is_empty():
        return order
    raise TanulError(
        f"Column {column.name!r} holds ", Quotes([doubtful[0]]),
        ", where either the day or the month comes first. Say which: ",
        Option("date_order", "dmy"), " or ", Option("date_order", "mdy"),
    )  # fmt: skip
