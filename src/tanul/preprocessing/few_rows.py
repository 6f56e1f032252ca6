"""Read a few rows of Python values without building a table, which takes milliseconds.

A column's `read_cell` takes the cells whose meaning is plain. Any other is read once as a table of
one cell, and remembered. Whatever is left, such as an error, raises `NeedsTable`.
"""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache, partial
from math import nan
from typing import Any

import numpy as np
import polars as pl

from tanul.errors import TanulError
from tanul.io.forks import check_tables_work
from tanul.io.frames import from_records, is_pandas, to_frame
from tanul.io.table import Reading, Table
from tanul.preprocessing.columns.base import Column, Row, read_column
from tanul.preprocessing.columns.number import NUMBER_TYPES

FEW_ROWS = 64
REMEMBERED = 4096  # cells of a column
_SIMPLE = {*NUMBER_TYPES, str, np.str_, bool, np.bool_, type(None), date, datetime, time, timedelta}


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
    return len(kinds) > 1 and not kinds <= NUMBER_TYPES


class RowReader:
    """Reads some columns: each value is a float or NaN, or else text or None."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self._readers = [
            (_short_cut(column), lru_cache(REMEMBERED, typed=True)(partial(_read_alone, column)))
            for column in columns
        ]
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

    def read(self, rows: list[Row], indices: Sequence[int] | None) -> list[list[Any]]:
        """The values of each row, whose cells are at `indices`."""
        if indices is None:
            raise NeedsTable
        found, is_only_row = [], len(rows) == 1
        for row in rows:
            values = []
            for (read_cell, read_alone), index in zip(self._readers, indices, strict=True):
                if (value := read_cell(cell := row[index], rows)) is None:
                    cell = cell if cell == cell else None  # no two NaNs are the same key
                    if (value := read_alone(cell, str(cell), is_only_row)) is NeedsTable:
                        raise NeedsTable
                values.append(value)
            found.append(values)
        return found


def _short_cut(column: Column) -> Callable[[Any, list[Row]], Any]:
    def unless_coded(cell: Any, rows: list[Row]) -> Any:
        return None if (value := column.read_cell(cell, rows)) in column.coded_values else value

    return unless_coded if column.missing else column.read_cell


def _read_alone(column: Column, cell: Any, spelling: str, is_only_row: bool) -> Any:
    """A cell's value in a table of its own, or `NeedsTable` if that may not be the whole story.

    The spelling keeps apart what Python takes for equal, such as 0.0 and -0.0.
    """
    check_tables_work()
    try:
        table = Table(to_frame(from_records([{"cell": cell}]), "x"), Reading())
        cells = table.cells.to_series()
        values = read_column(column, cells, table)
    except TanulError:
        return NeedsTable
    if table.notes or column.is_ambiguous(cells, is_only_row):
        return NeedsTable
    return nan if values.has_nulls() and values.dtype != pl.String else values[0]
