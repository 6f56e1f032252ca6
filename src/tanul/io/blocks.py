"""Read a table of any length a block of rows at a time, from a file or a pipe.

The layout and the encoding are settled once. `ExtraRows` and `OtherBlocks` carry the rest from
block to block, so that the rows mean what they would in a table that is read whole.
"""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from tanul.errors import TanulError
from tanul.io import files, parsing, streams, typed_files
from tanul.io.extra_rows import ExtraRows
from tanul.io.layout import ROWS_TO_JUDGE, Layout, find_layout
from tanul.io.other_blocks import OtherBlocks
from tanul.io.sheet import Sheet
from tanul.io.table import ROWS_FOR_MARK, Reading, Table
from tanul.io.text import ending, is_gzipped, is_pipe, reading_errors
from tanul.messages import Message


def read_blocks(
    path: Path,
    expected: Sequence[str],
    reading: Reading,
    holds_numbers: bool = False,
    when_slow: Callable[[], None] = lambda: None,
) -> Iterator[Sheet]:
    """Yield the rows in order. Read the columns of each block before you ask for the next.

    Delimited text and Parquet files take bounded memory. Other forms come as one block.

    Args:
        expected: The column names that the header should hold.
        holds_numbers: Whether several of those hold numbers, so that a row of units may follow.
        when_slow: Called when a pipe keeps the reader waiting.
    """
    if not _comes_in_blocks(path):
        yield files.read_sheet(path, expected, reading)
        return

    def sheets() -> Iterator[Sheet]:
        if files.is_delimited(path):
            return _delimited(path, expected, reading, holds_numbers, when_slow)
        return typed_files.parquet_blocks(path, reading)

    def column(name: str) -> Iterator[pl.Series]:
        return (sheet.table.cells[name] for sheet in sheets())

    others = OtherBlocks(None if is_pipe(path) else column)
    top, mark = None, None
    for sheet in sheets():
        cells = sheet.table.cells
        if top is None or top.height < ROWS_FOR_MARK:
            top = (cells if top is None else pl.concat([top, cells])).head(ROWS_FOR_MARK)
            mark = Table(top, reading).decimal_mark
        table = replace(sheet.table, other_blocks=others)
        table.decimal_mark = mark
        yield replace(sheet, table=table)
    others.check_filled()


def _comes_in_blocks(path: Path) -> bool:
    if not path.is_file() or is_pipe(path):
        return is_pipe(path) and files.is_delimited(path)
    if files.is_delimited(path):
        return is_gzipped(path) or path.stat().st_size > parsing.BLOCK_LETTERS
    return ending(path) in files.PARQUET and not is_gzipped(path)


def _delimited(
    path: Path,
    expected: Sequence[str],
    reading: Reading,
    holds_numbers: bool,
    when_slow: Callable[[], None],
) -> Iterator[Sheet]:
    notes: list[Message] = []
    chunks = streams.pipe_chunks(path, when_slow) if is_pipe(path) else streams.file_chunks(path)
    lines = streams.Lines(streams.decoded(path, chunks, reading.encoding, notes))
    try:
        with reading_errors(path):
            head, layout = _head(lines, expected)
            parser = parsing.Parser(head, lines, layout)
            notes += layout.top.notes()
            extra = ExtraRows(parser.headings, holds_numbers)
            for cells, is_data in extra.blocks(parser.pieces(), notes):
                whole = Table(cells, reading, layout.separator, notes.copy())
                notes.clear()
                yield Sheet(parser.headings, cells, is_data, whole.rows(is_data))
    except csv.Error as error:
        raise TanulError(f"Cannot read {path} as a table: {error}.") from error
    if not extra.rows_above:
        raise TanulError(f"{path} has no rows of data.")


def _head(lines: streams.Lines, expected: Sequence[str]) -> tuple[list[str], Layout]:
    """The first lines. A pipe need not send them all, once its header and a row have come."""
    head: list[str] = []
    while True:
        more = lines.at_hand(ROWS_TO_JUDGE + 1 - len(head))
        head = [*head, *more] or [""]
        head[0] = head[0].removeprefix("\ufeff")
        layout = find_layout(head, expected)
        has_header = 0 < len(expected) <= layout.top.hits
        if not more or len(head) > ROWS_TO_JUDGE or (has_header and layout.regular > 1):
            return head, layout
