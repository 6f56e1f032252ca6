"""Cut delimited text into cells, a block at a time.

Polars is quick, but reads odd quotes in its own way. Python's reader takes a stray quote, as in
5" pipe, like Excel, and can name a faulty line. So Polars gets only strictly regular blocks.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import polars as pl

from tanul.io.formats.layout import Layout
from tanul.io.formats.opening import COMMENT, between_spaces
from tanul.io.table import distinct_names

BLOCK_LETTERS = 2**22  # or rather bytes: so many are read, decoded and parsed at a time
LONGEST_LINE = 2**27  # letters
_LINE = re.compile(r"[^\r\n]*\r?\n?")


class Lines:
    """Gives out text in whole lines, and waits for more only when none is at hand."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._blocks, self._held, self._offset = _whole_lines(texts), "", 0

    def block(self) -> str:
        """All lines that are at hand, or else the next block of them. "" is the end."""
        rest, self._held, self._offset = self._held[self._offset :], "", 0
        return rest or next(self._blocks, "")

    def readline(self) -> str:
        if self._offset == len(self._held):
            self._held, self._offset = next(self._blocks, ""), 0
        return "".join(self.at_hand(1))

    def at_hand(self, most: int) -> list[str]:
        matches = islice(_LINE.finditer(self._held, self._offset), most)
        lines = [line for match in matches if (line := match[0])]
        self._offset += sum(map(len, lines))
        return lines


def _whole_lines(texts: Iterable[str]) -> Iterator[str]:
    rest = ""
    for text in texts:
        rest += text
        del text  # a block is large, so only one copy of it is kept
        # A \r at the very end may be the first half of \r\n.
        if end := rest.rfind("\n") + 1 or rest.rfind("\r", 0, -1) + 1:
            lines, rest = rest[:end], rest[end:]
            yield lines
            del lines
        elif len(rest) > LONGEST_LINE:
            raise csv.Error(f"a line has more than {LONGEST_LINE:,} characters")
    if rest:
        yield rest


class Parser:
    """Reads the `head` at once, and the `rest` of the rows when `blocks` is asked for them."""

    def __init__(self, head: list[str], rest: Lines, layout: Layout) -> None:
        self.rest, self.layout = rest, layout
        self.line = self.width = 0
        head = [*layout.opening, *head[len(layout.opening) :]]
        rows = list(self._rows(head, layout.top.above))
        if not (rows and any(rows[0])):
            above = layout.top.above
            raise csv.Error(f"line {above + 1} is empty" if above else "it is empty")
        self.headings = rows.pop(0) if layout.top.is_header else None
        self.names = distinct_names(self.headings or [""] * self.width)
        self.top = self._frame(rows)

    def blocks(self) -> Iterator[pl.DataFrame]:
        """Yield all rows as text, with "" in the empty cells."""
        yield self.top
        while block := self.rest.block():
            cells = self._quickly(block)
            if cells is None:
                cells = self._frame(list(self._rows(io.StringIO(block, newline="").readlines())))
            yield cells

    def _quickly(self, block: str) -> pl.DataFrame | None:
        separator = self.layout.separator
        if self.layout.padded or not _is_regular(block, separator):
            return None
        # After a header of its own, Polars finds nothing special in the block's first line.
        schema = {str(index): pl.String for index in range(self.width)}
        data = f"{separator.join(schema)}\n{block}".encode()
        try:
            cells = pl.read_csv(data, separator=separator, schema=schema)
        except pl.exceptions.PolarsError:  # a row is too long
            return None
        self.line += block.count("\n") if '"' in block else cells.height
        return cells.fill_null("").rename(dict(zip(schema, self.names, strict=True)))

    def _rows(self, lines: list[str], skip: int = 0) -> Iterator[list[str]]:
        """Yield the rows that start in `lines`, each as long as the table's first."""
        separator, before = self.layout.separator, self.line
        # The last row may go on in a quoted cell.
        source: Iterator[str] = chain(lines, iter(self.rest.readline, ""))
        if separator == " ":
            source = map(self._spaced, source)
        reader = csv.reader(
            source, delimiter=separator, skipinitialspace=self.layout.padded, strict=True
        )
        try:
            for row in islice(reader, skip, None):
                self.width = self.width or len(row)
                # Between spaces, a short row does not show which of its cells is missing.
                is_short = separator == " " and 1 < len(row) < self.width
                if is_short or "".join(row[self.width :]).strip():
                    empty = ", and NA in an empty one" if is_short else ""
                    raise csv.Error(
                        f"it has {len(row)} cells, but the first row has {self.width}. "
                        f"Put quotes around a cell that holds {separator!r}{empty}"
                    )
                yield row[: self.width] + [""] * (self.width - len(row))
                self.line = before + reader.line_num
                if reader.line_num >= len(lines):
                    return
        except csv.Error as error:
            cause = str(error).replace("unexpected end of data", "a quote is never closed")
            raise csv.Error(f"line {self.line + 1}: {cause}") from error

    def _spaced(self, line: str) -> str:
        is_comment = self.width and COMMENT.match(line)  # below the first row
        return "\n" if is_comment else between_spaces(line)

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
    mark = rf"\x{ord(separator):02x}"
    cell = rf'(?:"(?:[^"\r]|"")*"|[^"\r\n{mark}]*)'
    return bool(pl.Series([block]).str.contains(rf"\A(?:{cell}(?:{mark}|\r?\n))*\z").item())
