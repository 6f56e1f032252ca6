"""Read a CSV, TSV or other delimited file: bytes, text, lines, cells, and then rows of data."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl

from tanul.errors import TanulError
from tanul.io import streams
from tanul.io.cells import EMPTY, name_key
from tanul.io.decoding import decoded
from tanul.io.formats.extra_rows import mark_data
from tanul.io.formats.layout import HEAD_ROWS, Layout, find_layout, given_header
from tanul.io.formats.opening import COMMENT
from tanul.io.formats.request import Request
from tanul.io.numbers import Mark
from tanul.io.parsing import Lines, Parser
from tanul.io.sheet import Sheet
from tanul.io.table import Table, check_cells
from tanul.io.text import open_bytes, reading_errors
from tanul.messages import Message

MAX_TEXT_CELLS = 2**20  # above this, numbers are worth holding as numbers: half the memory
MAX_COMMENTS = 10_000  # lines above a table


def read_delimited(request: Request) -> Iterator[Sheet]:
    path, reading, notes = request.path, request.reading, list[Message]()
    with _opened(request) as chunks:

        def parse(notes: list[Message], layout: Layout | None = None) -> Parser:
            lines = Lines(decoded(path, chunks(), reading.encoding, notes, request.is_live))
            head = _head(lines, request)
            return Parser(head, lines, layout or find_layout(head, request.expected, reading))

        parser = parse(notes)
        layout, blocks = parser.layout, parser.blocks()
        notes += layout.top.notes()
        top = Table(parser.top, reading, layout.separator)
        if request.whole:
            keys = set(map(name_key, request.expected))
            others = [n for n in parser.names if request.compact and name_key(n) not in keys]
            blocks = iter([_joined(blocks, lambda: parse([], layout).blocks(), others, top)])
        for sheet in mark_data(blocks, parser.headings, request, notes, layout.separator):
            if any(kind != pl.String for kind in sheet.cells.dtypes):  # those show no mark now
                sheet.table.decimal_mark = top.decimal_mark
            yield sheet


@contextmanager
def _opened(request: Request) -> Iterator[Callable[[], Iterator[bytes]]]:
    """A function that gives the bytes from their start."""
    path = request.path
    try:
        if request.is_live:
            with reading_errors(path):
                yield lambda: streams.pipe_chunks(path, request.when_slow)
        else:
            with open_bytes(path, request.whole) as file:
                yield lambda: streams.chunks_of(file)
    except csv.Error as error:
        raise TanulError(f"Cannot read {path} as a table: {error}.") from error


def _head(lines: Lines, request: Request) -> list[str]:
    """The lines that show the layout. For a first block, a header and a row at hand will do."""
    head, header = [lines.readline().removeprefix("\ufeff")], given_header(request.reading) or 0
    while len(head) < header or (COMMENT.match(head[-1]) and len(head) < MAX_COMMENTS):
        if not (line := lines.readline()):
            break
        head.append(line)
    if len(head) < header:
        raise csv.Error(f"it has no line {header} to be the header")
    most = len(head) - 1 + HEAD_ROWS
    head += lines.at_hand(HEAD_ROWS)
    while len(head) <= most:
        if not request.whole:
            layout = find_layout(head, request.expected, request.reading)
            if 0 < len(request.expected) <= layout.top.hits and layout.regular > 1:
                break
        if not (line := lines.readline()):
            break
        head += [line, *lines.at_hand(most - len(head))]
    return head


def _joined(
    blocks: Iterator[pl.DataFrame],
    read_again: Callable[[], Iterator[pl.DataFrame]],
    numeric: list[str],
    top: Table,
) -> pl.DataFrame:
    """In a large file, those of the columns `numeric` that hold only numbers become float64."""
    held: list[pl.DataFrame] = []
    rows = done = 0
    for block in blocks:
        held.append(block)
        rows += block.height
        check_cells(rows, block.width)
        while numeric and rows * block.width > MAX_TEXT_CELLS and done < len(held):
            values = _plain_columns(held[done][numeric], top.sure_mark)
            numeric = [column.name for column in values]
            held[done] = held[done].with_columns(values)
            done += 1
    if held[0].dtypes == held[-1].dtypes:
        return pl.concat(held)
    held.clear()  # a column held text after all, so its earlier spellings matter
    return _joined(read_again(), read_again, numeric, top)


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
