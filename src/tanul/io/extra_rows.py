"""Rows that people put into a table but that are not data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from tanul.io import numbers
from tanul.io.cells import each_distinct, tidy
from tanul.messages import Count, Message, quoted

_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|average|mean|(mind)?összesen|átlag|summe|gesamt|totale?):?",
    re.IGNORECASE,
)
MAX_FOOTER_ROWS = 5
CELLS_TO_JUDGE = 20
RECENT_ROWS = 10_000  # of earlier blocks, with which a remark is compared
_UNITS = "a row of units below the header"


def data_rows(
    cells: pl.DataFrame, headings: Sequence[str] | None, notes: list[Message]
) -> pl.Series:
    """Mark the rows that are data. What else is found, except empty rows, goes to `notes`."""
    extra = ExtraRows(headings)
    remarks: list[Message] = []
    is_data, repeated = extra.mark(cells, remarks)
    notes += _repeats(repeated) + remarks
    return is_data


class ExtraRows:
    """Finds them block by block. A row that would be a total if it were the last is held back."""

    def __init__(self, headings: Sequence[str] | None, holds_numbers: bool = False) -> None:
        self.headings, self.holds_numbers = headings, holds_numbers
        self.rows_above = 0  # of data
        self._sums: dict[int, float] = {}
        self._words: Counter[int] = Counter()  # seen in each column, before any number
        self._recent: pl.DataFrame | None = None

    def blocks(
        self, pieces: Iterable[pl.DataFrame], notes: list[Message]
    ) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        """Yield all rows, with a mark on those that are data."""
        held = None
        for piece in pieces:
            cells = piece if held is None or held.is_empty() else pl.concat([held, piece])
            remarks: list[Message] = []
            is_data, repeated = self.mark(cells, remarks)
            end = is_data.arg_true()[-1] + 1 if is_data.any() else 0
            if self._may_be_units(cells, is_data):
                end = 0
            held = cells[end:]
            if end:
                notes += _repeats(repeated[:end]) + [one for one in remarks if _UNITS in one]
                self._remember(cells.filter(is_data))
                yield cells[:end], is_data[:end]
        if held is not None and not held.is_empty():
            remarks = []
            is_data, repeated = self.mark(held, remarks)
            notes += _repeats(repeated) + remarks
            self.rows_above += int(is_data.sum())
            if self.rows_above:
                yield held, is_data

    def mark(self, cells: pl.DataFrame, notes: list[Message]) -> tuple[pl.Series, pl.Series]:
        """Which rows are data if the table ends here, and which repeat the header."""
        blank = _all_equal(cells, [""] * cells.width)
        repeated = _all_equal(cells, self.headings or [""] * cells.width) & ~blank
        is_data = ~(blank | repeated)

        def skip(place: int, what: str) -> None:
            is_data[place] = False
            shown = quoted(filter(None, _text(cells[place]).row(0)), most=3)
            notes.append(Message(f"Skipped {what}: {shown}."))

        places = is_data.arg_true()
        is_top = not self.rows_above and len(places) > 1
        if is_top and _starts_with_units(_text(cells[places.head(CELLS_TO_JUDGE)])):
            skip(places[0], _UNITS)
        most = min(MAX_FOOTER_ROWS, max(self.rows_above + len(places) - 2, 0))
        for place in places.tail(most).reverse():
            last = [cell.strip() for cell in _text(cells[place]).row(0)]
            if not (self._is_remark(last, cells, is_data) or self._is_sums(last, cells, is_data)):
                break
            skip(place, "a total or a remark below the data")
        return is_data, repeated

    def _may_be_units(self, cells: pl.DataFrame, is_data: pl.Series) -> bool:
        """A first row with no number cannot be judged before the second has come."""
        if self.rows_above or not self.holds_numbers or is_data.sum() != 1:
            return False
        return not _numbers(pl.Series(cells.filter(is_data).row(0))).count()

    def _remember(self, data: pl.DataFrame) -> None:
        self.rows_above += data.height
        recent = data if self._recent is None else pl.concat([self._recent, data])
        self._recent = recent.tail(RECENT_ROWS).rechunk()
        for place, column in enumerate(data):
            # Reading all of a column of words or dates would be slow, and add nothing.
            if place not in self._sums and self._words[place] < CELLS_TO_JUDGE:
                top = column.filter(column != "").head(CELLS_TO_JUDGE)
                self._words[place] += len(top)
                if _numbers(top).count():
                    self._sums[place] = 0
            if place in self._sums:
                self._sums[place] += float(_numbers(column).sum())

    def _is_remark(self, last: list[str], cells: pl.DataFrame, is_data: pl.Series) -> bool:
        """The last row starts with a word like Total, or is one lone remark, unlike any above."""
        place = next(i for i, cell in enumerate(last) if cell)
        is_alone = len(last) > 2 and not any(last[1:])
        is_lone_text = is_alone and not numbers.parse(pl.Series(last), ".").count()
        if not (is_lone_text or _TOTAL.fullmatch(last[place])):
            return False
        column = cells.to_series(place).filter(is_data).cast(pl.String)
        if self._recent is not None:
            column = pl.concat([self._recent.to_series(place), column])
        return bool((column.str.strip_chars() == last[place]).sum() == 1)

    def _is_sums(self, last: list[str], cells: pl.DataFrame, is_data: pl.Series) -> bool:
        """Each number in the last row, and there are several, is the sum of its column."""
        if self.rows_above + is_data.sum() < 6:
            return False
        totals = _numbers(pl.Series(last))
        if (totals.abs() > 0).sum() < 2:
            return False
        for place in totals.is_not_null().arg_true():
            column = _numbers(cells.to_series(place).filter(is_data))
            above = self._sums.get(place, 0) + float(column[:-1].sum())
            if not abs(above - column[-1]) <= 1e-4 * abs(column[-1]):
                return False
        return True


def _repeats(repeated: pl.Series) -> list[Message]:
    return (
        [Message("Skipped ", Count(int(repeated.sum()), "repeated header"), ".")]
        if repeated.any()
        else []
    )


def _text(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.cast(pl.String).fill_null("")


def _all_equal(cells: pl.DataFrame, row: Sequence[str]) -> pl.Series:
    """Mark the rows that equal `row`. Few are left to look at after the first column."""
    places = pl.int_range(cells.height, eager=True)
    for column, cell in zip(cells, row, strict=True):
        text = column[places].cast(pl.String).fill_null("")
        places = places.filter(text.str.strip_chars() == cell.strip())
        if places.is_empty():
            break
    return pl.repeat(False, cells.height, eager=True).scatter(places, True)


def _starts_with_units(top: pl.DataFrame) -> bool:
    """The first row has no number, and has words on top of several columns of numbers."""
    first = tidy(pl.Series(top.row(0)))
    if numbers.parse(first, ".").count():
        return False
    below = (tidy(top.to_series(place)[1:]) for place in first.is_not_null().arg_true())
    return sum(0 < numbers.parse(cells, ".").count() == cells.count() for cells in below) >= 2


def _numbers(cells: pl.Series) -> pl.Series:
    values = numbers.finite(cells.cast(pl.Float64, strict=False))
    others = values.is_null().arg_true()  # only these need the slow way
    if others.is_empty():
        return values
    return values.scatter(others, each_distinct(cells[others], _spelled_numbers))


def _spelled_numbers(cells: pl.Series) -> pl.Series:
    return numbers.parse(tidy(cells), ".")
