"""Tell whether data are too large to be held whole, and how large a sample of them can be."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import polars as pl
from numpy.typing import NDArray

from tanul.io import array_files, files, streams
from tanul.io.files import read_blocks
from tanul.io.formats import parquet
from tanul.io.limits import MAX_NUMBERS
from tanul.io.memory import room_for_data
from tanul.io.table import MAX_CELLS, Reading
from tanul.io.text import as_path, is_gzipped, is_pipe, reading_errors
from tanul.preprocessing.encoders import FEWEST_LEVELS
from tanul.preprocessing.encoding import MAX_INPUT_CELLS

# Bytes that training in memory takes at its peak, for each of these. Measured, with a margin.
PER_ROW, PER_CELL, PER_INPUT, PER_LETTER = 300, 40, 14, 6
# The most that a byte of a file is taken to grow, so that small files need no look.
GROWTH_OF_TEXT, GROWTH_OF_PACKED = 400, 40_000
SAMPLE_BYTES, FEWEST_DRAWN, MOST_DRAWN = 160 * 2**20, 200, 100_000


def is_large(source: object, expected: Sequence[str], reading: Reading, processes: int) -> bool:
    """Whether this can be read in blocks, and would not fit comfortably if it were read whole."""
    if (x := array_files.memory_map(source)) is not None:
        return x.ndim > 1 and _is_large_array(x, room_for_data(processes))
    path = as_path(source)
    if not (path and path.is_file()) or is_pipe(path):
        return False
    is_parquet = path.suffix.lower() in files.PARQUET
    if not (is_parquet or files.is_delimited(path)):
        return False
    room, is_packed = room_for_data(processes), is_parquet or is_gzipped(path)
    if path.stat().st_size * (GROWTH_OF_PACKED if is_packed else GROWTH_OF_TEXT) < room:
        return False
    most = _rows_that_fit(_top(path, expected, reading), room)
    return parquet.parquet_rows(path) > most if is_parquet else _has_more_lines(path, most)


def _is_large_array(x: NDArray[Any], room: float) -> bool:
    if x.ndim == 2:
        each, most = PER_CELL + 2 * PER_INPUT, MAX_CELLS
    else:  # pixels stay bytes
        each, most = 3 * x.itemsize + PER_INPUT * (x.itemsize > 1), MAX_NUMBERS
    return x.size > most or each * x.size + PER_ROW * len(x) > room


def _has_more_lines(path: Path, most: float) -> bool:
    with reading_errors(path):
        lines = (chunk.count(b"\n") or chunk.count(b"\r") for chunk in streams.file_chunks(path))
        return any(so_far > most for so_far in accumulate(lines))


def _top(path: Path, expected: Sequence[str], reading: Reading) -> pl.DataFrame:
    tables = (sheet.table.cells for sheet in read_blocks(path, expected, reading))
    return next((cells.head(1000) for cells in tables if cells.height), pl.DataFrame())


def _rows_that_fit(top: pl.DataFrame, room: float) -> float:
    """Judged by the first rows. A number takes two inputs, and a category one for each value."""
    inputs, letters = 2 * top.width, 0.0
    for column in top.select(pl.col(pl.String)):
        if column.str.replace(",", ".").cast(pl.Float64, strict=False).count() < len(column) / 2:
            inputs += min(FEWEST_LEVELS, column.n_unique())
            letters += float(column.str.len_bytes().sum()) / len(column)
    row = PER_ROW + PER_CELL * top.width + PER_INPUT * inputs + PER_LETTER * letters
    return min(room / row, MAX_CELLS / max(top.width, 1), MAX_INPUT_CELLS / max(inputs, 1))


def sample_size(arrays: NDArray[Any] | None, top: pl.DataFrame) -> int:
    """How many rows to draw from these large arrays, or else from a table with these first rows."""
    if arrays is None:
        fitting = _rows_that_fit(top.head(1000), SAMPLE_BYTES)
    else:  # pixels stay bytes, and other numbers are copied as float32
        fitting = SAMPLE_BYTES / (arrays[0].size * (arrays.itemsize + 4 * (arrays.itemsize > 1)))
    return int(min(MOST_DRAWN, max(FEWEST_DRAWN, fitting)))
