"""Numbers, with their decimal mark and their unit."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from tanul.errors import TanulError
from tanul.io import durations, numbers
from tanul.io.cells import each_distinct, name_words, tidy
from tanul.io.other_blocks import Votes
from tanul.io.table import ROWS_FOR_MARK, Table
from tanul.messages import Count, Message, Option, Quotes
from tanul.preprocessing.columns import missing_codes
from tanul.preprocessing.columns.base import Candidate, Column, Field, Row, plain_numbers
from tanul.storage.records import record

NUMBER_TYPES = {float, int, np.float64, np.float32, np.int64, np.int32}
_NUMBER = re.compile(r"-?[0-9]{1,15}([.,][0-9]+)?([eE][-+]?[0-9]{1,2})?")
_TWO_WAYS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}([eE].*)?")  # 1.234 may be a thousand
_ID_NAME = re.compile(r"\b(id|uuid)$|^(unnamed: 0|(row )?index|row|no\.?|#)$")
_TIME_NAME = re.compile(
    r"^t$|\b(time|second|minute|hour|day|week|month|quarter|year|period|step|cycle|epoch|age"
    r"|nap|hét|hónap|év|tag|woche|monat|jahr|jour|día|dia)s?\b"
)
MISSING_CODE = "missing code"  # the topic of a note


@record("name missing decimal unit currency bounds", {"kind": "number"})
@dataclass(frozen=True)
class NumberColumn(Column):
    decimal: numbers.Mark | None = None
    unit: str = ""
    currency: str = ""  # if training had one, any other is refused
    bounds: bool = True  # whether <0.5 is a value, and no stray word

    kind, plural = "number", "numbers"
    is_quantity = True

    @classmethod
    def recognise(cls, candidate: Candidate) -> Self | None:
        cells, table = candidate.cells, candidate.table
        if (values := candidate.plain_numbers) is None:
            return cls._of_text(candidate) if candidate.has_digits else None
        if candidate.date_count and not candidate.is_declared:
            return None
        # A frame's numbers say nothing of how a later file will spell them.
        was_text = table.separator or cells.dtype == pl.String
        return cls(cells.name, table.decimal_mark if was_text else None)._with_codes(values, table)

    @classmethod
    def _of_text(cls, candidate: Candidate) -> Self | None:
        cells, table, text = candidate.cells, candidate.table, candidate.text
        values = numbers.parse(text, ".", unit := numbers.common_unit(text))
        if values.drop_nulls().n_unique() > 1:  # bounds alone, as in <=50K and >50K, are categories
            values = values.fill_null(numbers.parse_bounds(text, ".", unit))
        if not candidate.is_mostly(values):
            return None
        distinct, named = tidy(cells.unique()), numbers.currencies(text).drop_nulls().mode().sort()
        column = cls(cells.name, _decimal_mark(distinct, table, cls(cells.name, None, unit)), unit)
        if len(named) and not candidate.is_declared:
            column = replace(column, currency=named[0])
        if not missing_codes.may_hold_codes(numbers.parse(distinct, column.decimal or ".", unit)):
            return column
        return column._with_codes(column.read(cells, table), table)

    def _with_codes(self, values: pl.Series, table: Table) -> Self:
        if table.reading.missing is not None or not (codes := missing_codes.find_codes(values)):
            return self
        missing = tuple(map(missing_codes.spelled, codes))
        count = Count(int(values.is_in(codes).sum()), "cell")
        told = f" of {' or '.join(missing)}, far from the rest and so read as empty; "
        parts = f"Column {self.name!r} has ", count, told, Option("missing"), " overrides this."
        table.notes.append(Message(*parts, topic=MISSING_CODE))
        return replace(self, missing=missing)

    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        if cells.dtype == pl.Duration:  # as models of format version 1 have learned them
            is_counted = cells.dtype == pl.Duration("ns")
            return cells.to_physical().cast(float) if is_counted else durations.from_typed(cells)
        values = plain_numbers(cells, table)
        if values is None or (table.other_blocks and not self._agrees_on_points(cells, table)):
            values = each_distinct(cells, lambda distinct: self._parse(tidy(distinct), table))
        return numbers.finite(values)

    def _agrees_on_points(self, plain: pl.Series, table: Table) -> bool:
        """Plain numbers, too, say something of the decimal mark, and other blocks must hear it."""
        others = table.other_blocks
        if plain.dtype != pl.String or not others or "." in others.votes.get(plain.name, ()):
            return True
        some = plain.filter(plain.str.contains(".", literal=True)).head(ROWS_FOR_MARK)
        return some.is_empty() or _decimal_mark(some, table, self) == "."

    def _parse(self, text: pl.Series, table: Table) -> pl.Series:
        if self.currency and len(other := text.filter(numbers.currencies(text) != self.currency)):
            raise TanulError(
                f"Column {self.name!r} is in {self.currency}, but holds ",
                Quotes.of(other.sort(), 3),
                ". Convert all amounts to that currency.",
            )
        mark = _decimal_mark(text, table, self) or "."
        values = numbers.parse(text, mark, self.unit)
        if self.bounds and len(odd := (values.is_null() & text.is_not_null()).arg_true()):
            words = text[odd]
            if self.unit.isalpha() and len(self.unit) > 3:  # 1 day among 2 days
                words = words.str.replace(f"{self.unit.removesuffix('s')}$", self.unit)
            return values.scatter(odd, numbers.parse_bounds(words, mark, self.unit))
        return values

    def read_cell(self, cell: Any, rows: list[Row]) -> Any:
        kind = type(cell)
        if kind in NUMBER_TYPES:
            return cell if -1e18 < cell < 1e18 or cell != cell else None
        if kind is str and _NUMBER.fullmatch(text := cell.removesuffix(self.unit).rstrip(" ")):
            is_plain = not _TWO_WAYS.fullmatch(text) or (
                "." in text and self.decimal != "," and not _may_show_a_comma(rows)
            )
            if is_plain and abs(value := float(text.replace(",", "."))) < numbers.LARGEST:
                return value
        return None

    def is_ambiguous(self, cells: pl.Series, is_only_row: bool) -> bool:
        """Even in one row, another column may show the decimal mark."""
        return cells.dtype == pl.String and bool(numbers.evidence(tidy(cells), self.unit)[1])

    def why_identifier(self, values: pl.Series, total_rows: int) -> str | None:
        x = values.drop_nulls().to_numpy()
        if (x % 1).any():
            return None
        if _ID_NAME.search(name := name_words(self.name)):
            return "an ID"
        if _TIME_NAME.search(name):  # then 1, 2, 3 is what the target changes with
            return None
        distinct = np.unique(x)
        if total_rows > len(values) and len(distinct) == len(x) >= 20:
            fills_the_range = 0 <= x.min() < total_rows / 10 and 0.9 < x.max() / total_rows < 1.25
            return "a row number" if fills_the_range else None
        starts_a_count = len(distinct) >= max(20, 0.95 * len(x)) and x.min() in (0, 1)
        # Most steps are 1, even if some rows were deleted.
        return "a row number" if starts_a_count and np.mean(np.diff(distinct) == 1) > 0.8 else None

    def field(self) -> Field:
        meaning = f"a number, in {self.currency}" if self.currency else "a number"
        # The program has parse_number in any case, since arrays need it too.
        parser, sources = ("parse_bound", _bound_sources()) if self.bounds else ("parse_number", [])
        mark, codes = self.decimal or "", self.coded_values
        return Field(self.name, meaning, parser, sources, "a plain number", mark, codes=codes)


@cache
def _bound_sources() -> list[str]:
    def string(words: str) -> str:
        return '"' + "".join(chr(b) if b < 128 else f"\\{b:o}" for b in words.encode()) + '"'

    before = ", ".join(f"{{{string(w)}, {side}}}" for w, side in numbers.BEFORE_BOUNDS.items())
    after = ", ".join(map(string, numbers.AFTER_BOUNDS))
    return [
        f"static const struct {{ const char *words; int side; }} before_bounds[] = {{{before}}};",
        f"static const char *const after_bounds[] = {{{after}}};\n",
        Path(__file__).with_name("bound.c").read_text("utf-8"),
    ]


def _decimal_mark(text: pl.Series, table: Table, column: NumberColumn) -> numbers.Mark | None:
    marks, doubtful = numbers.evidence(text, column.unit)
    if (others := table.other_blocks) is None or table.reading.decimal:
        return _choose_mark(marks, doubtful, table, column)

    def vote(cells: pl.Series) -> Votes:
        return Counter(numbers.evidence(cells, column.unit)[0])

    is_open = doubtful and not (table.sure_mark and table.sure_mark in doubtful[0])
    votes = others.all_votes(text.name, Counter(marks), vote if is_open else None)
    mark = _choose_mark({m for m in numbers.OTHER_MARK if m in votes}, doubtful, table, column)
    others.keep_to(text.name, mark, bool(doubtful), Option("decimal"))
    return mark


def _choose_mark(
    marks: set[numbers.Mark], doubtful: list[str], table: Table, column: NumberColumn
) -> numbers.Mark | None:
    """Ask the option, the column, the table and the model, in that order."""
    mark = table.reading.decimal or (marks.pop() if len(marks) == 1 else table.decimal_mark)
    if mark or not doubtful:
        return mark
    # No price has three decimals, so the point of 2.280 € is not taken on trust.
    has_point = "." in doubtful[0] and (table.separator == "," or "€" not in doubtful[0])
    if has_point and (table.separator == "," or not (column.decimal or table.separator == ";")):
        return "."
    if column.decimal:
        return column.decimal
    raise TanulError(
        f"Column {column.name!r} holds ", Quotes(doubtful), ", which can be read in two ways. "
        "Say which mark is the decimal one: ",
        Option("decimal", "."), " or ", Option("decimal", ","),
    )  # fmt: skip


def _may_show_a_comma(rows: list[Row]) -> bool:
    """Whether some cell might prove that the decimal mark is the comma."""
    for cell in (cell for row in rows for cell in row if isinstance(cell, str)):
        if "," in cell or not _NUMBER.fullmatch(cell):
            text = unicodedata.normalize("NFKC", cell)
            if ("," in text or "." in text) and re.search(r"\d", text):
                return True
    return False
