"""Read files whose cells have types: Parquet and JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from tanul.errors import TanulError
from tanul.io.frames import from_records, nested_as_text, to_frame
from tanul.io.sheet import Sheet
from tanul.io.table import Reading, Table, check_cells
from tanul.io.text import open_bytes, open_text, reading_errors
from tanul.messages import Message

BLOCK_CELLS = 2**20
_SPACE = re.compile(r"[\s\ufeff]*")


def read_parquet(path: Path, reading: Reading) -> Sheet:
    with _as_parquet(path), open_bytes(path) as file:
        stored = pl.scan_parquet(file)
        check_cells(*_shape(stored))
        return _parquet_sheet(path, stored, reading)


def parquet_blocks(path: Path, reading: Reading) -> Iterator[Sheet]:
    with _as_parquet(path), reading_errors(path):
        stored = _scan(path)
        rows, columns = _shape(stored)
        step = max(1, BLOCK_CELLS // max(1, columns))
        for first in range(0, max(1, rows), step):
            yield _parquet_sheet(path, stored.slice(first, step), reading)


def parquet_rows(path: Path) -> int:
    with _as_parquet(path), reading_errors(path):
        return _shape(_scan(path))[0]


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


@contextmanager
def _as_parquet(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TanulError(f"{path} is not a Parquet file, or it is damaged.") from error


def _shape(stored: pl.LazyFrame) -> tuple[int, int]:
    return stored.select(pl.len()).collect().item(), len(stored.collect_schema())


def _parquet_sheet(path: Path, stored: pl.LazyFrame, reading: Reading) -> Sheet:
    cells = pl.DataFrame([nested_as_text(column) for column in stored.collect()])
    return _sheet(path, cells, reading, [])


def read_json(path: Path, reading: Reading) -> Sheet:
    """Read an object on each line, or one list of objects."""
    notes: list[Message] = []
    with open_text(path, reading.encoding, notes) as file:
        text = file.read()
    try:
        rows = list(_json_values(text))
    except (ValueError, RecursionError) as error:
        raise TanulError(f"Cannot read {path} as JSON: {error}.") from error
    if len(rows) == 1 and isinstance(rows[0], list):
        rows = rows[0]
    return _sheet(path, from_records(rows), reading, notes)


def _json_values(text: str) -> Iterator[object]:
    decoder, place = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, place)) and space.end() < len(text):
        value, place = decoder.raw_decode(text, space.end())
        yield value


def _sheet(path: Path, cells: pl.DataFrame, reading: Reading, notes: list[Message]) -> Sheet:
    if cells.is_empty():
        raise TanulError(f"{path} has no rows of data.")
    data = cells.drop("__index_level_0__", strict=False)  # the row labels that pandas saves
    return Sheet.of_table(Table(to_frame(data, "x"), reading, None, notes), cells)
