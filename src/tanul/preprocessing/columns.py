"""How a column is read: as numbers, dates or categories.

`recognise` decides this once, in training. The model keeps the result, so a file of one row is
not guessed afresh.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import polars as pl

from tanul.errors import TanulError
from tanul.io import dates, numbers
from tanul.io.cells import each_distinct, sample, tidy
from tanul.io.other_blocks import Votes
from tanul.io.table import ROWS_FOR_MARK, Table
from tanul.messages import Count, Message, Quotes, quoted
from tanul.storage.records import record


@record("name decimal unit kind")
@dataclass(frozen=True)
class NumberColumn:
    name: str
    decimal: numbers.Mark | None = None
    unit: str = ""
    kind: Literal["number"] = "number"

    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        """Return float64 values, null where a cell is empty or no number."""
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


@record("name order kind")
@dataclass(frozen=True)
class DateColumn:
    name: str
    order: dates.Order | None = None
    kind: Literal["date"] = "date"

    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        """Return days since 1970, null where a cell is empty or no date."""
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


@record("name keep_case keep_marks kind")
@dataclass(frozen=True)
class CategoryColumn:
    name: str
    keep_case: bool = False
    keep_marks: bool = True  # if not, "yes." is "yes"
    kind: Literal["category"] = "category"

    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        """Return one spelling for each category, null where a cell is empty."""
        return each_distinct(numbers.finite(cells) if cells.dtype.is_float() else cells, self.spell)

    def spell(self, cells: pl.Series) -> pl.Series:
        text = tidy(cells).str.replace(r"^(-?\d+)[.,]0+$", "${1}")  # 2.0 is the category 2
        text = text if self.keep_case else text.str.to_lowercase()
        return text if self.keep_marks else unmarked(text)


def unmarked(text: pl.Series) -> pl.Series:
    """Without a full stop, a comma or the like after the last letter or digit."""
    return text.str.replace(r"([\p{L}\d]) ?[.,;:!]+$", "${1}")


Column = NumberColumn | DateColumn | CategoryColumn


def recognise(cells: pl.Series, table: Table, keep_case: bool) -> Column:
    """Decide what a column holds. A few stray words do not turn numbers into categories."""
    name = cells.name
    if cells.dtype.is_temporal():
        return DateColumn(name)
    if cells.dtype == pl.Boolean:
        return CategoryColumn(name)
    if _plain_numbers(cells, table) is not None:
        # A frame's numbers say nothing of how a later file will spell them.
        was_text = table.separator or cells.dtype == pl.String
        return NumberColumn(name, table.decimal_mark if was_text else None)
    text = sample(cells)
    if text.str.contains(r"\d").any():
        unit = numbers.common_unit(text)
        if _mostly_readable(text, numbers.parse(text, ".", unit)):
            mark = _decimal_mark(tidy(cells.unique()), table, NumberColumn(name, None, unit))
            return NumberColumn(name, mark, unit)
        if any(_mostly_readable(text, dates.parse(text, order)) for order in dates.ORDERS):
            return DateColumn(name, _date_order(tidy(cells.unique()), table, DateColumn(name)))
    return CategoryColumn(name, keep_case)


def unreadable(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The cells that hold something, but were read as empty."""
    return tidy(cells.filter(values.is_null())).drop_nulls()


def read_column(column: Column, cells: pl.Series, table: Table, strict: bool = True) -> pl.Series:
    """Read a column, and tell of any cell that could not be read. If none could, `strict` fails."""
    values, others = column.read(cells, table), table.other_blocks
    if others and values.count():
        others.filled.add(cells.name)
    if values.has_nulls() and len(strays := unreadable(cells, values)):
        examples = strays.unique(maintain_order=True).head(3)
        if strict and not values.count() and (strays != "-").any():
            refusal = f"Column {column.name!r} should hold {column.kind}s, not {quoted(examples)}."
            if others is None:
                raise TanulError(refusal)
            others.refusals.setdefault(cells.name, refusal)
        about = f" with no {column.kind}, read as empty: "
        has = f"Column {column.name!r} has "
        table.notes.append(
            Message(has, Count(len(strays), "cell"), about, Quotes.of(examples, 3), ".")
        )
        empty = values.is_null().arg_true()
        table.odd_rows.append(empty.filter(tidy(cells[empty]).ne("-")).cast(pl.Int64).to_numpy())
    return values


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


def _mostly_readable(text: pl.Series, values: pl.Series) -> bool:
    words = text.filter(values.is_null()).n_unique()
    return values.count() >= 0.75 * len(text) or values.drop_nulls().n_unique() >= 10 * words


def _decimal_mark(text: pl.Series, table: Table, column: NumberColumn) -> numbers.Mark | None:
    marks, doubtful = numbers.evidence(text, column.unit)
    if (others := table.other_blocks) is None or table.reading.decimal:
        return _choose_mark(marks, doubtful, table, column)

    def vote(cells: pl.Series) -> Votes:
        return Counter(numbers.evidence(cells, column.unit)[0])

    is_open = doubtful and not (table.sure_mark and table.sure_mark in doubtful[0])
    votes = others.all_votes(text.name, Counter(marks), vote if is_open else None)
    mark = _choose_mark({m for m in numbers.OTHER_MARK if m in votes}, doubtful, table, column)
    others.keep_to(text.name, mark, bool(doubtful), "--decimal")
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
        f"Column {column.name!r} holds {doubtful[0]!r}, which can be read in two ways. "
        "Say which mark is the decimal one: --decimal . or --decimal ,"
    )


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
        others.keep_to(text.name, order, by_day.ne_missing(by_month).any(), "--date-order")
    doubtful = text.filter(by_day != by_month)
    if order or doubtful.is_empty():
        return order
    raise TanulError(
        f"Column {column.name!r} holds {doubtful[0]!r}, where either the day or the month comes "
        "first. Say which: --date-order dmy or --date-order mdy"
    )
