"""Read a CSV, TSV or other delimited file."""

import csv
import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from tanul.errors import TanulError
from tanul.io.cells import EMPTY, name_key
from tanul.io.layout import ROWS_TO_JUDGE, Layout, find_layout
from tanul.io.numbers import Mark
from tanul.io.parsing import LONGEST_LINE, Parser, check_line
from tanul.io.sheet import Sheet
from tanul.io.table import Reading, Table, check_cells
from tanul.io.text import open_text
from tanul.messages import Message

MAX_TEXT_CELLS = 2**20  # above this, numbers are worth holding as numbers: half the memory


def read_delimited(path: Path, expected: Sequence[str], reading: Reading, compact: bool) -> Sheet:
    notes: list[Message] = []
    with open_text(path, reading.encoding, notes) as text:
        try:
            layout = find_layout(_head(text), expected)
            parser = _from_start(text, layout)
            start = Table(next(parser.pieces()), reading, layout.separator)
            keys = set(map(name_key, expected))
            others = [name for name in parser.names if compact and name_key(name) not in keys]
            cells = _read_cells(text, layout, start.sure_mark, others)
        except csv.Error as error:
            raise TanulError(f"Cannot read {path} as a table: {error}.") from error
    whole = Table(cells, reading, layout.separator, notes + layout.top.notes())
    sheet = Sheet.of_grid(path, parser.headings, whole)
    if any(kind != pl.String for kind in cells.dtypes):  # those columns no longer show their mark
        sheet.table.decimal_mark = start.decimal_mark
    return sheet


def _head(text: io.TextIOWrapper) -> list[str]:
    text.seek(0)
    lines = iter(lambda: check_line(text.readline(LONGEST_LINE + 1)), "")
    return [next(lines, "").removeprefix("\ufeff"), *islice(lines, ROWS_TO_JUDGE)]


def _from_start(text: io.TextIOWrapper, layout: Layout) -> Parser:
    return Parser(_head(text), text, layout)


def _read_cells(
    text: io.TextIOWrapper, layout: Layout, mark: Mark | None, numeric: list[str]
) -> pl.DataFrame:
    """In a large file, those of the columns `numeric` that hold only numbers become float64."""
    pieces: list[pl.DataFrame] = []
    rows = done = 0
    for piece in _from_start(text, layout).pieces():
        pieces.append(piece)
        rows += piece.height
        check_cells(rows, piece.width)
        while numeric and rows * piece.width > MAX_TEXT_CELLS and done < len(pieces):
            values = _plain_columns(pieces[done][numeric], mark)
            numeric = [column.name for column in values]
            pieces[done] = pieces[done].with_columns(values)
            done += 1
    if pieces[0].dtypes == pieces[-1].dtypes:
        return pl.concat(pieces)
    pieces.clear()  # a column held text after all, so its earlier spellings matter
    return _read_cells(text, layout, mark, numeric)


def _plain_columns(cells: pl.DataFrame, mark: Mark | None) -> list[pl.Series]:
    """The columns of nothing but plain numbers, with null for "" and NaN for words like NA."""
    text = pl.all().str.replace(",", ".", literal=True) if mark == "," else pl.all()
    parsed = cells.select(text.cast(pl.Float64, strict=False))
    plain = []
    for column, values in zip(cells, parsed, strict=True):
        if mark != "." and column.str.contains(".", literal=True).any():
            continue  # 1.234 may be a thousand and more
        if (abs(values.to_numpy()) >= 2**53).any():
            continue  # a long ID would lose its last digits
        if not values.has_nulls():
            plain.append(values)
        elif column.filter(values.is_null()).str.contains(EMPTY).all():
            plain.append(values.set(values.is_null() & (column != ""), float("nan")))
    return plain
