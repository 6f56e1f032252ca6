"""Durations and times of day. Their values are seconds."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import polars as pl

from tanul.io import durations, numbers
from tanul.io.cells import each_distinct, tidy
from tanul.io.table import Table
from tanul.messages import Message
from tanul.preprocessing.columns.base import Candidate, Column, Field, Row
from tanul.preprocessing.encoders import Scaled
from tanul.storage.records import record

DAY = 86_400.0


@record("name missing minutes_first", {"kind": "duration"})
@dataclass(frozen=True)
class DurationColumn(Column):
    minutes_first: bool = False  # whether 14:35 is minutes and seconds

    kind, plural = "duration", "durations"
    is_quantity = True

    @classmethod
    def recognise(cls, candidate: Candidate) -> Self | None:
        cells, text = candidate.cells, candidate.text
        if cells.dtype in (pl.Duration, pl.Time):
            return cls(cells.name)
        if not (candidate.has_digits and (candidate.is_declared or durations.are_clear(text))):
            return None
        column = cls(cells.name, durations.has_minutes_first(text))
        found = column.parse(text) if candidate.is_declared else durations.parse(text, False)
        if not candidate.is_mostly(found):
            return None
        if column.minutes_first:
            candidate.table.notes.append(
                Message(f"In {cells.name!r}, 14:35 is minutes and seconds.")
            )
        return column

    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        if cells.dtype in (pl.Duration, pl.Time):
            return durations.from_typed(cells)
        return each_distinct(cells, lambda distinct: self._read_text(tidy(distinct), table))

    def _read_text(self, text: pl.Series, table: Table) -> pl.Series:
        if text.cast(pl.Float64, strict=False).count() and not table.reading.kind_of(self.name):
            told = "has plain numbers in place of durations, which are read as seconds."
            table.notes.append(Message(f"Column {self.name!r} {told}"))
        return self.parse(text)

    def parse(self, text: pl.Series) -> pl.Series:
        """A plain number is seconds, as predictions are."""
        seconds = durations.parse(text, self.minutes_first)
        return numbers.finite(seconds.fill_null(text.cast(pl.Float64, strict=False)))

    def read_cell(self, cell: Any, rows: list[Row]) -> Any:
        return cell.total_seconds() if type(cell) is timedelta else None

    def fit_encoder(self, values: pl.Series, quantiles: bool) -> Scaled:
        """Times of day also go round a circle, on which 23:59 lies beside 00:00."""
        x = values.drop_nulls().to_numpy()
        goes_round = 0 <= x.min() < DAY / 12 and DAY * 11 / 12 < x.max() < DAY
        return Scaled.fit(values, quantiles, [DAY] if goes_round else [])

    def field(self) -> Field:
        source = Path(__file__).with_name("duration.c").read_text("utf-8")
        expected, custom = "a duration like 1:02:03", "m" * self.minutes_first
        return Field(self.name, "seconds", "parse_duration", [source], expected, custom)
