"""Rows that people put into a table but that are not data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from tanul.io import numbers
from tanul.io.cells import each_distinct, tidy
from tanul.io.formats.request import Request
from tanul.io.sheet import Sheet
from tanul.io.table import Table
from tanul.messages import Count, Message, Quotes

_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|average|mean|(mind)?összesen|átlag|summe|gesamt|totale?):?",
    re.IGNORECASE,
)
MAX_FOOTER_ROWS = 5
TOP_CELLS = 20  # of a column, which show whether it holds numbers
RECENT_ROWS = 10_000  # of earlier blocks, with which a remark is compared


def mark_data(
    blocks: Iterable[pl.DataFrame],
    headings: list[str] | None,
    request: Request,
    notes: list[Message],
    separator: str | None = None,
) -> Iterator[Sheet]:
    """For rows that people typed, among which may be empty ones, units and totals.

    Each sheet takes the `notes` that have gathered since the one before.
    """
    has_data = False
    for rows in _ExtraRows(headings, request).marked(blocks):
        if not (has_data := has_data or rows.is_data.any()):
            break
        table = Table(rows.cells, request.reading, separator, notes + rows.notes())
        notes.clear()
        yield Sheet(headings, rows.cells, rows.is_data, table.rows(rows.is_data))
    if not has_data:
        raise request.no_rows()


@dataclass(frozen=True)
class _Marked:
    cells: pl.DataFrame
    is_data: pl.Series
    is_header: pl.Series
    skipped: dict[int, Message]  # by row: units, totals and remarks

    def split(self, end: int) -> tuple["_Marked", "_Marked"]:
        above = {row: note for row, note in self.skipped.items() if row < end}
        below = {row - end: note for row, note in self.skipped.items() if row >= end}
        return (
            _Marked(self.cells[:end], self.is_data[:end], self.is_header[:end], above),
            _Marked(self.cells[end:], self.is_data[end:], self.is_header[end:], below),
        )

    def notes(self) -> list[Message]:
        """All that was skipped, except empty rows."""
        count = int(self.is_header.sum())
        headers = [Message("Skipped ", Count(count, "repeated header"), ".")] if count else []
        return [*headers, *self.skipped.values()]


class _ExtraRows:
    """Finds them block by block, and keeps what it needs of the rows above."""

    def __init__(self, headings: Sequence[str] | None, request: Request) -> None:
        self.headings, self.request = headings, request
        self.rows_above = 0  # of data
        self._sums: dict[int, float] = {}
        self._words: Counter[int] = Counter()  # seen in each column, before any number
        self._recent: pl.DataFrame | None = None

    def marked(self, blocks: Iterable[pl.DataFrame]) -> Iterator[_Marked]:
        """All rows. One that would be a total if it were the last waits for the next block."""
        held = None
        for block in blocks:
            cells = pl.concat([held.cells, block]) if held and held.cells.height else block
            held = self._mark(cells)
            # A whole file is one block, so nothing need be kept for a next one.
            if not self.request.whole and held.is_data.any() and not self._may_be_units(held):
                settled, held = held.split(held.is_data.arg_true()[-1] + 1)
                self._remember(settled.cells.filter(settled.is_data))
                yield settled
        if held and held.cells.height:
            yield held

    def _mark(self, cells: pl.DataFrame) -> _Marked:
        """Which rows are data, if the table ends here."""
        blank = _all_equal(cells, [""] * cells.width)
        is_header = _all_equal(cells, self.headings or [""] * cells.width) & ~blank
        is_data, skipped = ~(blank | is_header), {}

        def skip(row: int, what: str) -> None:
            is_data[row] = False
            filled = [cell for cell in _text(cells[row]).row(0) if cell]
            skipped[row] = Message(f"Skipped {what}: ", Quotes(filled[:3]), ".")

        rows = is_data.arg_true()
        is_top = not self.rows_above and len(rows) > 1
        if is_top and _starts_with_units(_text(cells[rows.head(TOP_CELLS)])):
            skip(rows[0], "a row of units below the header")
        most = min(MAX_FOOTER_ROWS, max(self.rows_above + len(rows) - 2, 0))
        for row in rows.tail(most).reverse():
            last = [cell.strip() for cell in _text(cells[row]).row(0)]
            if not (self._is_remark(last, cells, is_data) or self._is_sums(last, cells, is_data)):
                break
            skip(row, "a total or a remark below the data")
        return _Marked(cells, is_data, is_header, skipped)

    def _may_be_units(self, rows: _Marked) -> bool:
        """A first row with no number cannot be told from units before the second has come."""
        if self.rows_above or not self.request.holds_numbers or rows.is_data.sum() != 1:
            return False
        return not _numbers(pl.Series(rows.cells.filter(rows.is_data).row(0))).count()

    def _remember(self, data: pl.DataFrame) -> None:
        self.rows_above += data.height
        recent = data if self._recent is None else pl.concat([self._recent, data])
        self._recent = recent.tail(RECENT_ROWS).rechunk()
        for index, column in enumerate(data):
            # Reading all of a column of words or dates would be slow, and add nothing.
            if index not in self._sums and self._words[index] < TOP_CELLS:
                top = column.filter(column != "").head(TOP_CELLS)
                self._words[index] += len(top)
                if _numbers(top).count():
                    self._sums[index] = 0
            if index in self._sums:
                self._sums[index] += float(_numbers(column).sum())

    def _is_remark(self, last: list[str], cells: pl.DataFrame, is_data: pl.Series) -> bool:
        """The last row starts with a word like Total, or is one lone remark, unlike any above."""
        index = next(i for i, cell in enumerate(last) if cell)
        is_alone = len(last) > 2 and not any(last[1:])
        is_lone_text = is_alone and not numbers.parse(pl.Series(last), ".").count()
        if not (is_lone_text or _TOTAL.fullmatch(last[index])):
            return False
        column = cells.to_series(index).filter(is_data).cast(pl.String)
        if self._recent is not None:
            column = pl.concat([self._recent.to_series(index), column])
        return bool((column.str.strip_chars() == last[index]).sum() == 1)

    def _is_sums(self, last: list[str], cells: pl.DataFrame, is_data: pl.Series) -> bool:
        """Each number in the last row, and there are several, is the sum of its column."""
        if self.rows_above + is_data.sum() < 6:
            return False
        totals = _numbers(pl.Series(last))
        if (totals.abs() > 0).sum() < 2:
            return False
        for index in totals.is_not_null().arg_true():
            column = _numbers(cells.to_series(index).filter(is_data))
            above = self._sums.get(index, 0) + float(column[:-1].sum())
            if not abs(above - column[-1]) <= 1e-4 * abs(column[-1]):
                return False
        return True


def _text(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.cast(pl.String).fill_null("")


def _all_equal(cells: pl.DataFrame, row: Sequence[str]) -> pl.Series:
    """Mark the rows that equal `row`. Few are left to look at after the first column."""
    rows = pl.int_range(cells.height, eager=True)
    for column, cell in zip(cells, row, strict=True):
        text = column[rows].cast(pl.String).fill_null("")
        rows = rows.filter(text.str.strip_chars() == cell.strip())
        if rows.is_empty():
            break
    return pl.repeat(False, cells.height, eager=True).scatter(rows, True)


def _starts_with_units(top: pl.DataFrame) -> bool:
    """The first row has no number, and has words on top of several columns of numbers."""
    first = tidy(pl.Series(top.row(0)))
    if numbers.parse(first, ".").count():
        return False
    below = (tidy(top.to_series(index)[1:]) for index in first.is_not_null().arg_true())
    return sum(0 < numbers.parse(cells, ".").count() == cells.count() for cells in below) >= 2


def _numbers(cells: pl.Series) -> pl.Series:
    values = numbers.finite(cells.cast(pl.Float64, strict=False))
    others = values.is_null().arg_true()  # only these need the slow way
    if others.is_empty():
        return values
    spelled = each_distinct(cells[others], lambda distinct: numbers.parse(tidy(distinct), "."))
    return values.scatter(others, spelled)
