"""Read a CSV or TSV file into cells of text, changing none of them."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import polars as pl

from tanul.data.cells import counted
from tanul.data.extra_rows import data_rows
from tanul.data.layout import Layout, find_layout
from tanul.data.table import Reading, Table, distinct_names
from tanul.data.text import open_text
from tanul.errors import TanulError

LINES_TO_JUDGE = 200
CELLS_AT_ONCE = 50_000  # Python's strings are large, so only a few exist at a time


@dataclass(frozen=True)
class Sheet:
    """Everything in a file from its header down. `table` is the part that is data."""

    headings: list[str] | None  # as they were typed
    cells: pl.DataFrame
    is_data: pl.Series
    table: Table


def read_sheet(path: Path, expected: Sequence[str], reading: Reading) -> Sheet:
    """Read a file whose header should hold the `expected` column names."""
    with open_text(path, reading.encoding) as text:
        try:
            head = [text.readline().removeprefix("\ufeff"), *islice(text, LINES_TO_JUDGE)]
            layout = find_layout(head, expected)
            headings, cells = _read_cells(chain(head, text), layout)
        except UnicodeError as error:
            raise TanulError(
                f"{path} is not {text.encoding} text. If it is a table, give its --encoding."
            ) from error
        except csv.Error as error:
            raise TanulError(f"Cannot read {path} as a table: {error}.") from error
    notes = _notes(layout, None if reading.encoding else text.encoding)
    is_data = data_rows(cells, headings, notes)
    if not is_data.any():
        raise TanulError(f"{path} has no rows of data.")
    table = Table(cells.filter(is_data), reading, layout.separator, notes)
    return Sheet(headings, cells, is_data, table)


def _read_cells(lines: Iterable[str], layout: Layout) -> tuple[list[str] | None, pl.DataFrame]:
    rows = _rows(lines, layout)
    first = next(rows, [])
    if not any(first):
        raise csv.Error("it is empty")
    names = distinct_names(first if layout.has_header else [""] * len(first))
    rows = rows if layout.has_header else chain([first], rows)
    pieces = [pl.DataFrame(schema=dict.fromkeys(names, pl.String))]
    while batch := list(islice(rows, max(CELLS_AT_ONCE // len(names), 1000))):
        columns = zip(names, zip(*batch, strict=False), strict=False)
        pieces.append(pl.DataFrame([pl.Series(name, cells, pl.String) for name, cells in columns]))
    return first if layout.has_header else None, pl.concat(pieces)


def _rows(lines: Iterable[str], layout: Layout) -> Iterator[list[str]]:
    """Yield the table's rows, each at least as long as the first."""
    # Python's reader, unlike the faster ones, takes a stray quote (a 5" pipe) as Excel does.
    reader = csv.reader(
        lines, delimiter=layout.separator, skipinitialspace=layout.padded, strict=True
    )
    width = line = 0
    try:
        for row in islice(reader, layout.above, None):
            width = width or len(row)
            if len(row) != width and "".join(row[width:]).strip():
                raise csv.Error(
                    f"it has {len(row)} cells, but the first row has {width}. "
                    f"Put quotes around a cell that holds {layout.separator!r}"
                )
            yield row if len(row) >= width else row + [""] * (width - len(row))
            line = reader.line_num
    except csv.Error as error:
        cause = str(error).replace("unexpected end of data", "a quote is never closed")
        raise csv.Error(f"line {line + 1}: {cause}") from error


def _notes(layout: Layout, guessed_encoding: str | None) -> list[str]:
    notes = []
    if guessed_encoding and not guessed_encoding.startswith("utf"):
        notes.append(
            f"The text was read as {guessed_encoding}. If accents look wrong, give --encoding, "
            "such as cp1252 for Western Europe."
        )
    if layout.above:
        notes.append(f"Skipped {counted(layout.above, 'row')} above the table.")
    if not layout.has_header:
        notes.append("The file has no header, so its columns are column_1, column_2 and so on.")
    return notes
