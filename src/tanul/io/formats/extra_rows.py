"""Rows that people put into a table but that are not data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from tanul.io import numbers
from tanul.io.cells import tidy
from tanul.io.formats.request import Request
from tanul.io.formats.sections import (
    MEAN,
    RECENT_ROWS,
    SUM,
    Sections,
    as_numbers,
    as_text,
    holds_summaries,
)
from tanul.io.sheet import Sheet
from tanul.io.table import Table
from tanul.messages import Count, Message, Quotes

_TOTAL = re.compile(f"({SUM}):?", re.IGNORECASE)
_AVERAGE = re.compile(f"({MEAN}):?", re.IGNORECASE)
# What SurveyMonkey and Qualtrics put below the header.
_SURVEY = r'^((Open-Ended )?Response$|\{"ImportId")'
MAX_FOOTER_ROWS = 5
TOP_CELLS = 20  # of a column, which show whether it holds numbers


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
        table = Table(rows.cells, request.reading, separator, notes + rows.notes(), is_typed=False)
        notes.clear()
        yield Sheet(headings, rows.cells, rows.is_data, table.rows(rows.is_data))
    if not has_data:
        raise request.no_rows()


@dataclass(frozen=True)
class _Marked:
    cells: pl.DataFrame
    is_data: pl.Series
    counted: dict[int, str]  # by row: repeated headers, section headings and subtotals
    skipped: dict[int, Message]  # by row: units, totals and remarks

    def split(self, end: int) -> tuple[_Marked, _Marked]:
        return self._part(0, end), self._part(end, self.cells.height)

    def _part(self, start: int, end: int) -> _Marked:
        counted = {row - start: what for row, what in self.counted.items() if start <= row < end}
        skipped = {row - start: note for row, note in self.skipped.items() if start <= row < end}
        return _Marked(self.cells[start:end], self.is_data[start:end], counted, skipped)

    def notes(self) -> list[Message]:
        """All that was skipped, except empty rows."""
        counts = Counter(self.counted.values()).items()
        counted = [Message("Skipped ", Count(count, what), ".") for what, count in counts]
        return [*counted, *self.skipped.values()]


class _ExtraRows:
    """Finds them block by block, and keeps what it needs of the rows above."""

    def __init__(self, headings: Sequence[str] | None, request: Request) -> None:
        self.headings, self.request = headings, request
        self.rows_above = 0  # of data
        self._sums: dict[int, float] = {}
        self._counts: Counter[int] = Counter()  # of the numbers in those sums
        self._sections = Sections()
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
            filled = [cell for cell in as_text(cells[row]).row(0) if cell]
            skipped[row] = Message(f"Skipped {what}: ", Quotes(filled[:3]), ".")

        rows = is_data.arg_true()
        if not self.rows_above and len(rows) > 1:
            for index in _more_headers(as_text(cells[rows.head(TOP_CELLS)])):
                skip(rows[index], "a row of units or names below the header")
        most = min(MAX_FOOTER_ROWS, max(self.rows_above + len(rows) - 2, 0))
        for row in rows.tail(most).reverse():
            last = [cell.strip() for cell in as_text(cells[row]).row(0)]
            if not (self._is_remark(last, cells, is_data) or self._is_sums(last, cells, is_data)):
                break
            skip(row, "a total or a remark below the data")
        recent = cells.clear() if self._recent is None else self._recent
        counted = dict.fromkeys(is_header.arg_true(), "repeated header")
        counted |= self._sections.mark(cells, is_data, recent, self.rows_above)
        return _Marked(cells, is_data, counted, skipped)

    def _may_be_units(self, rows: _Marked) -> bool:
        """A first row with no number cannot be told from units before the second has come."""
        if not (self.rows_above or self.request.is_live):  # a file keeps nobody waiting
            return rows.is_data.sum() < TOP_CELLS
        if self.rows_above or not self.request.holds_numbers or rows.is_data.sum() != 1:
            return False
        return not as_numbers(pl.Series(rows.cells.filter(rows.is_data).row(0))).count()

    def _remember(self, data: pl.DataFrame) -> None:
        self.rows_above += data.height
        recent = data if self._recent is None else pl.concat([self._recent, data])
        self._recent = recent.tail(RECENT_ROWS).rechunk()
        for index, column in enumerate(data):
            # Reading all of a column of words or dates would be slow, and add nothing.
            if index not in self._sums and self._words[index] < TOP_CELLS:
                top = column.filter(column != "").head(TOP_CELLS)
                self._words[index] += len(top)
                if as_numbers(top).count():
                    self._sums[index] = 0
            if index in self._sums:
                values = as_numbers(column)
                self._sums[index] += float(values.sum())
                self._counts[index] += values.count()

    def _is_remark(self, last: list[str], cells: pl.DataFrame, is_data: pl.Series) -> bool:
        """The last row starts with a word like Total, or is one lone remark, unlike any above."""
        index = next(i for i, cell in enumerate(last) if cell)
        is_alone = len(last) > 2 and not any(last[1:])
        is_lone_text = is_alone and not numbers.parse(pl.Series(last), ".").count()
        is_average = _AVERAGE.fullmatch(last[index])
        if not (is_lone_text or is_average or _TOTAL.fullmatch(last[index])):
            return False
        column = cells.to_series(index).filter(is_data).cast(pl.String)
        if self._recent is not None:
            column = pl.concat([self._recent.to_series(index), column])
        if (column.str.strip_chars() == last[index]).sum() != 1:
            return False
        # Among words, Average may be a category, so its numbers must show that it is not.
        may_be_data = is_average and not as_numbers(column.head(TOP_CELLS)).count()
        return self._is_means(last, cells, is_data) if may_be_data else True

    def _is_means(self, last: list[str], cells: pl.DataFrame, is_data: pl.Series) -> bool:
        def mean(index: int) -> float:
            above = as_numbers(cells.to_series(index).filter(is_data))[:-1]
            count = self._counts[index] + above.count()
            return (self._sums.get(index, 0) + float(above.sum())) / max(count, 1)

        return holds_summaries(as_numbers(pl.Series(last)), mean, is_mean=True)

    def _is_sums(self, last: list[str], cells: pl.DataFrame, is_data: pl.Series) -> bool:
        """Each number in the last row, and there are several, is the sum of its column."""
        if self.rows_above + is_data.sum() < 6:
            return False
        totals = as_numbers(pl.Series(last))
        if (totals.abs() > 0).sum() < 2:
            return False
        for index in totals.is_not_null().arg_true():
            column = as_numbers(cells.to_series(index).filter(is_data))
            above = self._sums.get(index, 0) + float(column[:-1].sum())
            if not abs(above - column[-1]) <= 1e-4 * abs(column[-1]):
                return False
        return True


def _all_equal(cells: pl.DataFrame, row: Sequence[str]) -> pl.Series:
    """Mark the rows that equal `row`. Few are left to look at after the first column."""
    rows = pl.int_range(cells.height, eager=True)
    for column, cell in zip(cells, row, strict=True):
        text = column[rows].cast(pl.String).fill_null("")
        rows = rows.filter(text.str.strip_chars() == cell.strip())
        if rows.is_empty():
            break
    return pl.repeat(False, cells.height, eager=True).scatter(rows, True)


def _more_headers(top: pl.DataFrame) -> range:
    """Which of the first rows hold units, or the questions of a survey."""
    if top.height > 2 and top.row(1)[0].startswith('{"ImportId"'):
        return range(2)
    return range(_is_second_header(top))


def _is_second_header(top: pl.DataFrame) -> bool:
    """The first row has no number, and several of its words are foreign to their columns."""
    first = tidy(pl.Series(top.row(0)))
    if numbers.parse(first, ".").count():
        return False
    below = {index: tidy(top.to_series(index)[1:]) for index in first.is_not_null().arg_true()}
    units = sum(0 < numbers.parse(cells, ".").count() == cells.count() for cells in below.values())
    if units >= 2 or any(first[index] in cells for index, cells in below.items()):
        return units >= 2
    has_categories = any(0 < 3 * cells.n_unique() <= cells.count() for cells in below.values())
    return bool(first.str.contains(_SURVEY).any() or (units and has_categories))
