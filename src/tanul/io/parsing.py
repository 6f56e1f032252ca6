"""Cut delimited text into cells, a block at a time.

Polars is quick, but reads odd quotes in its own way. Python's reader takes a stray quote, as in
5" pipe, like Excel, and can name a faulty line. So Polars gets only strictly regular blocks.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Protocol

import polars as pl

from tanul.io.layout import Layout
from tanul.io.table import distinct_names

BLOCK_LETTERS = 2**22
LONGEST_LINE = 2**27  # letters


def check_line(line: str) -> str:
    if len(line) > LONGEST_LINE:
        raise csv.Error(f"a line has more than {LONGEST_LINE:,} characters")
    return line


class Text(Protocol):
    def read(self, size: int, /) -> str: ...

    def readline(self) -> str: ...


class Parser:
    """Reads the header at once, and the rows when `pieces` is asked for them."""

    def __init__(self, head: list[str], rest: Text, layout: Layout) -> None:
        self.rest, self.layout = rest, layout
        self.line = self.width = 0
        self.first_rows = list(self._rows(head, layout.top.above))
        if not (self.first_rows and any(self.first_rows[0])):
            raise csv.Error("it is empty")
        self.headings = self.first_rows.pop(0) if layout.top.is_header else None
        self.names = distinct_names(self.headings or [""] * self.width)

    def pieces(self) -> Iterator[pl.DataFrame]:
        """Yield all rows as text, with "" in the empty cells."""
        yield self._frame(self.first_rows)
        while block := self.rest.read(BLOCK_LETTERS):
            block += "" if block.endswith("\n") else self.rest.readline()
            piece = self._quickly(block)
            if piece is None:
                piece = self._frame(list(self._rows(io.StringIO(block, newline="").readlines())))
            yield piece

    def _quickly(self, block: str) -> pl.DataFrame | None:
        separator = self.layout.separator
        if self.layout.padded or not _is_regular(block, separator):
            return None
        # After a header of its own, Polars finds nothing special in the block's first line.
        schema = {str(place): pl.String for place in range(self.width)}
        data = f"{separator.join(schema)}\n{block}".encode()
        try:
            piece = pl.read_csv(data, separator=separator, schema=schema)
        except pl.exceptions.PolarsError:  # a row is too long
            return None
        self.line += block.count("\n") if '"' in block else piece.height
        return piece.fill_null("").rename(dict(zip(schema, self.names, strict=True)))

    def _rows(self, lines: list[str], skip: int = 0) -> Iterator[list[str]]:
        """Yield the rows that start in `lines`, each as long as the table's first."""
        separator, before = self.layout.separator, self.line
        # The last row may go on in a quoted cell.
        source: Iterator[str] = chain(lines, iter(self.rest.readline, ""))
        if separator == " ":
            source = (line.rstrip() + "\n" for line in source)
        reader = csv.reader(
            source, delimiter=separator, skipinitialspace=self.layout.padded, strict=True
        )
        try:
            for row in islice(reader, skip, None):
                self.width = self.width or len(row)
                # Between spaces, a short row does not show which of its cells is missing.
                is_short = separator == " " and 1 < len(row) < self.width
                if is_short or "".join(row[self.width :]).strip():
                    raise csv.Error(
                        f"it has {len(row)} cells, but the first row has {self.width}. "
                        f"Put quotes around a cell that holds {separator!r}"
                        + ", and NA in an empty one"
                        * is_short
                    )
                yield row[: self.width] + [""] * (self.width - len(row))
                self.line = before + reader.line_num
                if reader.line_num >= len(lines):
                    return
        except csv.Error as error:
            cause = str(error).replace("unexpected end of data", "a quote is never closed")
            raise csv.Error(f"line {self.line + 1}: {cause}") from error

    def _frame(self, rows: Sequence[Sequence[str]]) -> pl.DataFrame:
        columns = zip(*rows, strict=True) if rows else [()] * self.width
        named = dict(zip(self.names, columns, strict=True))
        return pl.DataFrame(named, schema=dict.fromkeys(self.names, pl.String))


def _is_regular(block: str, separator: str) -> bool:
    """Whether all quotes stand around whole cells, and every line ends in \\n or \\r\\n."""
    if not block.endswith("\n"):
        return False
    if '"' not in block and "\r" not in block:
        return True
    mark = re.escape(separator) if separator == "|" else separator
    cell = rf'(?:"(?:[^"\r]|"")*"|[^"\r\n{mark}]*)'
    return bool(pl.Series([block]).str.contains(rf"\A(?:{cell}(?:{mark}|\r?\n))*\z").item())
