"""Read a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from tanul.errors import TanulError
from tanul.io.formats.request import Request
from tanul.io.frames import nested_as_text
from tanul.io.sheet import Sheet
from tanul.io.table import check_cells
from tanul.io.text import is_gzipped, is_pipe, open_bytes

BLOCK_CELLS = 2**20  # in a block of typed rows


def read_parquet(request: Request) -> Iterator[Sheet]:
    with _scanned(request.path, request.whole) as stored:
        rows, columns = _shape(stored)
        if not rows * columns:
            raise request.no_rows()
        if request.whole:
            check_cells(rows, columns)
        # Each slice decodes every row group that it touches, so one slice is quickest.
        step = rows if request.whole else max(1, BLOCK_CELLS // columns)
        for first in range(0, rows, step):
            block = stored.slice(first, step).collect()
            cells = pl.DataFrame([nested_as_text(column) for column in block])
            yield Sheet.of_typed(cells, request.reading)


def parquet_rows(path: Path) -> int:
    with _scanned(path, whole=False) as stored:
        return _shape(stored)[0]


@contextmanager
def _scanned(path: Path, whole: bool) -> Iterator[pl.LazyFrame]:
    try:
        with open_bytes(path, whole) as file:
            # Given its name, Polars reads only the parts of a file that it needs.
            source = file if is_pipe(path) or is_gzipped(path) else path.absolute()
            yield pl.scan_parquet(source, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TanulError(f"{path} is not a Parquet file, or it is damaged.") from error


def _shape(stored: pl.LazyFrame) -> tuple[int, int]:
    return stored.select(pl.len()).collect().item(), len(stored.collect_schema())
