"""Read a few rows of Python values without building a table, which takes milliseconds.

Only cells whose meaning is plain are read here. Any other is read once as a table of one cell,
and remembered. Whatever is left, such as an error, raises `NeedsTable`.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from math import nan
from typing import Any

import numpy as np
import polars as pl

from tanul.errors import TanulError
from tanul.io import dates, numbers
from tanul.io.cells import tidy
from tanul.io.forks import check_tables_work
from tanul.io.frames import from_records, is_pandas, to_frame
from tanul.io.table import Reading, Table
from tanul.preprocessing.columns import Column, DateColumn, NumberColumn, read_column

FEW_ROWS = 64
REMEMBERED = 4096  # cells of a column
Row = Sequence[Any]

_NUMBERS = {float, int, np.float64, np.float32, np.int64, np.int32}
_SIMPLE = {*_NUMBERS, str, np.str_, bool, np.bool_, type(None), date, datetime}
_NUMBER = re.compile(r"-?[0-9]{1,15}([.,][0-9]+)?([eE][-+]?[0-9]{1,2})?")
_TWO_WAYS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}([eE].*)?")  # 1.234 may be a thousand
_MOMENT = re.compile(
    r"([0-9]{4}-[0-9]{2}-[0-9]{2})"
    r"(?:[T ]([0-9]{2}):([0-9]{2})(?::([0-9]{2}(?:\.[0-9]+)?))?(?:Z|[-+][0-9]{2}:[0-9]{2})?)?"
)
_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)


class NeedsTable(Exception):
    """These rows must go the long way."""


def few_rows(source: Any) -> tuple[tuple[Any, ...] | None, list[Row]]:
    """The names of the columns, if they have any, and each row's cells."""
    kind, names = type(source), None
    if kind is dict:
        names, rows = tuple(source), [tuple(source.values())]
    elif kind is list and 0 < len(source) <= FEW_ROWS:
        if type(source[0]) is dict:
            names = tuple(source[0])
            if any(type(row) is not dict or row.keys() != source[0].keys() for row in source):
                raise NeedsTable
            rows = [tuple(map(row.get, names)) for row in source]
        elif all(type(row) in (list, tuple) and len(row) == len(source[0]) for row in source):
            rows = source
        else:
            raise NeedsTable
    elif kind is np.ndarray and source.ndim == 2 and source.dtype.kind in "biufOU":
        rows = source.tolist() if len(source) <= FEW_ROWS else []
    elif _is_frame(source) and len(source) <= FEW_ROWS:
        names = tuple(source.columns)
        rows = source.rows() if kind is pl.DataFrame else source.to_numpy(object).tolist()
    else:
        raise NeedsTable
    if not rows or not all(_SIMPLE.issuperset(map(type, row)) for row in rows):
        raise NeedsTable
    if len(rows) > 1 and any(map(_is_mixed, zip(*rows, strict=True))):
        raise NeedsTable
    return names, list(rows)


def few_targets(y: Any, width: int) -> list[Row]:
    """The cells of a plain list or array `y`, as rows of `width`."""
    cells = y.tolist() if type(y) is np.ndarray and y.size <= FEW_ROWS else y
    if type(cells) is not list or (type(y) is np.ndarray and y.dtype.kind in "mM"):
        raise NeedsTable
    _, rows = few_rows([cell if type(cell) is list else [cell] for cell in cells])
    if len(rows[0]) != width:
        raise NeedsTable
    return rows


def _is_frame(source: Any) -> bool:
    return isinstance(source, pl.DataFrame) or (is_pandas(source) and source.ndim == 2)


def _is_mixed(cells: Row) -> bool:
    """A table gives the cells of a column one type, which may change what they say."""
    kinds = {type(cell) for cell in cells if cell is not None and cell == cell}
    return len(kinds) > 1 and not kinds <= _NUMBERS


class RowReader:
    """Reads some columns: numbers and days as floats or NaN, categories as text or None."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self._readers = [_reader(column) for column in columns]
        self.find = lru_cache(64)(self._find)

    def __reduce__(self) -> tuple[Any, ...]:
        return RowReader, (self.columns,)  # without the user's cells

    def _find(self, names: tuple[Any, ...]) -> list[int] | None:
        """Where the columns are among these names."""
        try:
            table = Table(from_records([dict.fromkeys(names)]))
            found = table.find([column.name for column in self.columns])
        except TanulError:
            return None
        is_whole = table.cells.width == len(names)
        return [table.cells.get_column_index(name) for name in found] if is_whole else None

    def read(self, rows: list[Row], places: Sequence[int] | None) -> list[list[Any]]:
        """The values of each row, whose cells are at `places`."""
        if places is None:
            raise NeedsTable
        pairs = list(zip(self._readers, places, strict=True))
        return [[read(row[place], rows) for read, place in pairs] for row in rows]


Remembered = Callable[[Any, str], tuple[Any, bool]]


def _reader(column: Column) -> Callable[[Any, list[Row]], Any]:
    remembered = lru_cache(REMEMBERED, typed=True)(partial(_alone, column))
    if type(column) is NumberColumn:
        return partial(_number, column, remembered)
    return partial(_date if isinstance(column, DateColumn) else _other, remembered)


def _number(column: NumberColumn, remembered: Remembered, cell: Any, rows: list[Row]) -> Any:
    kind = type(cell)
    if kind in _NUMBERS:
        if -1e18 < cell < 1e18 or cell != cell:
            return cell
    elif kind is str and _NUMBER.fullmatch(text := cell.removesuffix(column.unit).rstrip(" ")):
        is_plain = not _TWO_WAYS.fullmatch(text) or (
            "." in text and column.decimal != "," and not _may_show_a_comma(rows)
        )
        if is_plain and abs(value := float(text.replace(",", "."))) < numbers.LARGEST:
            return value
    return _other(remembered, cell, rows)


def _may_show_a_comma(rows: list[Row]) -> bool:
    """Whether some cell might prove that the decimal mark is the comma."""
    for cell in (cell for row in rows for cell in row if isinstance(cell, str)):
        if "," in cell or not _NUMBER.fullmatch(cell):
            text = unicodedata.normalize("NFKC", cell)
            if ("," in text or "." in text) and re.search(r"\d", text):
                return True
    return False


def _date(remembered: Remembered, cell: Any, rows: list[Row]) -> Any:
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
            raise NeedsTable from None
        return days + (int(hours) * 3600 + int(minutes) * 60 + float(seconds)) / 86_400
    value, is_sure = remembered(cell, str(cell))
    if value is NeedsTable or not (is_sure or len(rows) == 1):
        raise NeedsTable  # other rows may show the order of day and month
    return value


def _other(remembered: Remembered, cell: Any, rows: list[Row]) -> Any:
    value, is_sure = remembered(None, "") if cell != cell else remembered(cell, str(cell))
    if not is_sure:
        raise NeedsTable
    return value


def _alone(column: Column, cell: Any, spelling: str) -> tuple[Any, bool]:
    """A cell's value in a table of its own, and whether no other cell could change it.

    The spelling keeps apart what Python takes for equal, such as 0.0 and -0.0.
    """
    check_tables_work()
    try:
        table = Table(to_frame(from_records([{"cell": cell}]), "x"), Reading())
        cells = table.cells.to_series()
        values = read_column(column, cells, table)
    except TanulError:
        return NeedsTable, False
    if table.notes:
        return NeedsTable, False
    if isinstance(column, NumberColumn):
        is_open = cells.dtype == pl.String and bool(numbers.evidence(tidy(cells), column.unit)[1])
    else:
        is_open = isinstance(column, DateColumn) and dates.need_order(tidy(cells))
    return nan if values.has_nulls() and values.dtype != pl.String else values[0], not is_open
