"""The table of formats, and the one way to a file's rows: in blocks, or whole, by joining them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from tanul.errors import TanulError
from tanul.io import parsing
from tanul.io.array_files import ENDINGS, read_array_table
from tanul.io.formats.arff import read_arff
from tanul.io.formats.delimited import read_delimited
from tanul.io.formats.excel import read_excel
from tanul.io.formats.json_rows import read_json
from tanul.io.formats.parquet import read_parquet
from tanul.io.formats.request import Reader, Request
from tanul.io.formats.unread import UNREAD
from tanul.io.other_blocks import OtherBlocks
from tanul.io.sheet import Sheet
from tanul.io.table import ROWS_FOR_MARK, Reading, Table
from tanul.io.text import ending, is_gzipped, is_pipe

PARQUET = (".parquet", ".pq")
# A file with any other ending is delimited text.
READERS: dict[str, Reader] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), read_excel),
    **dict.fromkeys(PARQUET, read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    **dict.fromkeys(ENDINGS, read_array_table),
    ".arff": read_arff,
}


def is_delimited(path: Path) -> bool:
    return ending(path) not in READERS | UNREAD


def read_sheet(
    path: Path, expected: Sequence[str], reading: Reading, compact: bool = False
) -> Sheet:
    """All the blocks of a file, joined. `Request` explains the arguments."""
    return Sheet.joined(list(_sheets(Request(path, expected, reading, compact=compact))))


def read_blocks(
    path: Path,
    expected: Sequence[str],
    reading: Reading,
    holds_numbers: bool = False,
    when_slow: Callable[[], None] = lambda: None,
) -> Iterator[Sheet]:
    """Yield the rows in order. Read the columns of each block before you ask for the next.

    Delimited text and Parquet files take bounded memory. Other formats, and short texts, come as
    one block. `Request` explains the arguments.
    """
    whole = not _comes_in_blocks(path)
    request = Request(path, expected, reading, whole, holds_numbers, when_slow)
    return _sheets(request) if whole else _agreeing(request)


def _sheets(request: Request) -> Iterator[Sheet]:
    path, form = request.path, ending(request.path)
    if form in UNREAD:
        raise TanulError(
            f"Tables are not read from {UNREAD[form]} files ({form}). Save {path} as CSV first."
        )
    yield from READERS.get(form, read_delimited)(request)


def _agreeing(request: Request) -> Iterator[Sheet]:
    """Blocks that share a decimal mark and an `OtherBlocks`, and so mean what the whole would."""

    def column(name: str) -> Iterator[pl.Series]:
        return (sheet.table.cells[name] for sheet in _sheets(request))

    others = OtherBlocks(None if request.is_live else column)
    top, mark = None, None
    for sheet in _sheets(request):
        cells = sheet.table.cells
        if top is None or top.height < ROWS_FOR_MARK:
            top = (cells if top is None else pl.concat([top, cells])).head(ROWS_FOR_MARK)
            mark = Table(top, request.reading).decimal_mark
        table = replace(sheet.table, other_blocks=others)
        table.decimal_mark = mark
        yield replace(sheet, table=table)
    others.check_filled()


def _comes_in_blocks(path: Path) -> bool:
    if is_pipe(path):
        return is_delimited(path)
    if is_delimited(path):
        return is_gzipped(path) or (path.is_file() and path.stat().st_size > parsing.BLOCK_LETTERS)
    return ending(path) in PARQUET and not is_gzipped(path)
