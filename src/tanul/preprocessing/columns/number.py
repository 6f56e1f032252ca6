"""Numbers, with their decimal mark and their unit."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from tanul.errors import TanulError
from tanul.io import numbers
from tanul.io.cells import each_distinct, tidy
from tanul.io.other_blocks import Votes
from tanul.io.table import ROWS_FOR_MARK, Table
from tanul.messages import Option, Quotes
from tanul.preprocessing.columns.base import Candidate, Column, Field, Row
from tanul.storage.records import record

NUMBER_TYPES = {float, int, np.float64, np.float32, np.int64, np.int32}
_NUMBER = re.compile(r"-?[0-9]{1,15}([.,][0-9]+)?([eE][-+]?[0-9]{1,2})?")
_TWO_WAYS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}([eE].*)?")  # 1.234 may be a thousand
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|uuid)$|^(unnamed: 0|row|no\.?|#)$)|[a-z]I[dD]$")


@record("name decimal unit", {"kind": "number"})
@dataclass(frozen=True)
class NumberColumn(Column):
    decimal: numbers.Mark | None = None
    unit: str = ""

    kind, plural = "number", "numbers"
    is_quantity = True

    @classmethod
    def recognise(cls, candidate: Candidate) -> Self | None:
        cells, table = candidate.cells, candidate.table
        if _plain_numbers(cells, table) is not None:
            # A frame's numbers say nothing of how a later file will spell them.
            was_text = table.separator or cells.dtype == pl.String
            return cls(cells.name, table.decimal_mark if was_text else None)
        if not candidate.has_digits:
            return None
        unit = numbers.common_unit(candidate.text)
        if not candidate.is_mostly(numbers.parse(candidate.text, ".", unit)):
            return None
        mark = _decimal_mark(tidy(cells.unique()), table, cls(cells.name, None, unit))
        return cls(cells.name, mark, unit)

    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        values = _plain_numbers(cells, table)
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
        return numbers.parse(text, _decimal_mark(text, table, self) or ".", self.unit)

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
        if _ID_NAME.search(self.name):
            return "an ID"
        distinct = np.unique(x)
        if total_rows > len(values) and len(distinct) == len(x) >= 20:
            fills_the_range = 0 <= x.min() < total_rows / 10 and 0.9 < x.max() / total_rows < 1.25
            return "a row number" if fills_the_range else None
        starts_a_count = len(distinct) >= max(20, 0.95 * len(x)) and x.min() in (0, 1)
        # Most steps are 1, even if some rows were deleted.
        return "a row number" if starts_a_count and np.mean(np.diff(distinct) == 1) > 0.8 else None

    def field(self) -> Field:
        # The program has this parser in any case, since arrays need it too.
        return Field(
            self.name, "a number", "parse_number", "", "a plain number", self.decimal or ""
        )


def _plain_numbers(cells: pl.Series, table: Table) -> pl.Series | None:
    """The quick way, for a column of nothing but 12, 3.5 and empty cells."""
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64) if cells.dtype.is_numeric() else None
    values = cells.cast(pl.Float64, strict=False)
    if values.has_nulls() and (cells.filter(values.is_null()) != "").any():
        return None
    # Where commas may be decimal marks, 1.234 may be a thousand and more.
    sure = table.sure_mark == "."
    return values if sure or not cells.str.contains(".", literal=True).any() else None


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
    has_point = "." in doubtful[0]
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
