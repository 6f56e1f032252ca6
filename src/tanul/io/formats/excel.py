"""Read a sheet of an Excel workbook into cells of text, like those of a CSV file."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal

import polars as pl

from tanul.errors import TanulError
from tanul.io.cells import name_key
from tanul.io.formats.extra_rows import mark_data
from tanul.io.formats.layout import HEAD_ROWS, Top, find_top
from tanul.io.formats.request import Request
from tanul.io.sheet import Sheet
from tanul.io.table import GUESS, Table, distinct_names
from tanul.io.text import check_bytes, open_bytes
from tanul.messages import Message, Option, quoted

if TYPE_CHECKING:
    from fastexcel import ExcelReader

MAX_SHEET_CELLS = 2**26
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br=["\']([A-Za-z]+)(\d{1,10})["\'][^<>/]*>')
_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"


def read_excel(request: Request) -> Iterator[Sheet]:
    import fastexcel

    path, notes = request.path, list[Message]()
    try:
        with open_bytes(path) as file:
            if zipfile.is_zipfile(file):
                _check_size(path, file)
            file.seek(0)
            book = fastexcel.read_excel(file.read())
        name, text, top = _choose_sheet(book, request.reading.sheet, request.expected, notes)
        cells, is_text = _exact_cells(book, name, text)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, RuntimeError) as error:
        raise TanulError(
            f"{path} is not an Excel workbook, or it is damaged or has a password."
        ) from error
    headings = list(cells.row(top.above)) if top.is_header else None
    names = distinct_names(headings or [""] * cells.width)
    cells, is_text = cells[top.above + top.is_header :], is_text[top.above + top.is_header :]
    cells.columns = is_text.columns = names
    sheet = Sheet.joined(list(mark_data([cells], headings, request, notes + top.notes())))
    yield replace(sheet, table=_unmistakable(sheet, is_text), is_text=is_text)


def _choose_sheet(
    book: "ExcelReader", wanted: str | int | None, expected: Sequence[str], notes: list[Message]
) -> tuple[str, pl.DataFrame, Top]:
    """The wanted sheet, or else the first with the expected columns, or the first with data."""
    found = []
    for name in book.sheet_names if wanted is None else [_sheet_name(book.sheet_names, wanted)]:
        text = _load(book, name, "string").fill_null("")
        if text.height > 1:
            found.append((name, text, top := find_top(text.head(HEAD_ROWS).rows(), expected)))
            if top.hits or not expected:
                break
    if not found:
        where = "The workbook" if wanted is None else f"Sheet {wanted!r}"
        raise TanulError(f"{where} has no rows of data.")
    chosen = max(found, key=lambda one: one[2].hits)
    if wanted is None and len(book.sheet_names) > 1:
        read = f"Read sheet {chosen[0]!r} of {quoted(book.sheet_names)}; "
        notes.append(Message(read, Option("sheet"), " chooses.", topic=GUESS))
    return chosen


def _sheet_name(names: list[str], wanted: str | int) -> str:
    choices = {str(number): name for number, name in enumerate(names, 1)}
    if isinstance(wanted, str):  # a sheet that is called 2 comes before the second sheet
        choices |= {name_key(name): name for name in names} | {name: name for name in names}
    if name := choices.get(str(wanted)) or choices.get(name_key(str(wanted))):
        return name
    raise TanulError(f"There is no sheet {wanted!r}. The sheets are {quoted(names, most=40)}.")


def _load(
    book: "ExcelReader", name: str, kind: Literal["string", "float", "boolean"]
) -> pl.DataFrame:
    return book.load_sheet(name, header_row=None, dtypes=kind).to_polars()


def _exact_cells(
    book: "ExcelReader", name: str, text: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cells, and which of them are text in the workbook.

    The reader gives one type a column, and its text rounds numbers to nine decimals. So the sheet
    is read as numbers too, and as truth values, which only numbers and booleans have.
    """
    cells, is_text = [], []
    views = text, _load(book, name, "float"), _load(book, name, "boolean")
    for shown, values, truth in zip(*views, strict=True):
        is_number = truth.is_not_null() & ~shown.is_in(["true", "false"])
        digits = values.cast(pl.String).str.strip_suffix(".0")
        is_moment = shown.str.contains(_MOMENT)
        # A time of day is stored as a moment on Excel's day zero.
        moments = shown.str.strip_suffix(" 00:00:00").str.replace(r"^1899-12-31$", "00:00:00")
        moments = moments.str.strip_prefix("1899-12-31 ")
        cells.append(digits.zip_with(is_number, moments.zip_with(is_moment, shown)))
        is_text.append(truth.is_null() & ~is_moment)
    return pl.DataFrame(cells), pl.DataFrame(is_text)


def _unmistakable(sheet: Sheet, is_text: pl.DataFrame) -> Table:
    """Spell a true number 1.234 as 1.2340, which no decimal mark can turn into a thousand."""
    columns = [
        cells.zip_with(text, cells.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0"))
        for cells, text in zip(sheet.table.cells, is_text.filter(sheet.is_data), strict=True)
    ]
    table = replace(sheet.table, cells=pl.DataFrame(columns))
    # Only what was typed as text shows which mark its author uses.
    typed = sheet.cells.head(HEAD_ROWS).with_columns(
        pl.when(text.head(HEAD_ROWS)).then(pl.nth(index)) for index, text in enumerate(is_text)
    )
    table.decimal_mark = replace(table, cells=typed).decimal_mark
    return table


def _check_size(path: Path, file: IO[bytes]) -> None:
    """The reader spends memory on the whole rectangle out to the farthest filled cell."""
    with zipfile.ZipFile(file) as archive:
        check_bytes(path, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as part:
                rows, columns = _extent(part)
            if rows * columns > MAX_SHEET_CELLS:
                raise TanulError(
                    f"A sheet of {path} reaches row {rows:,} and column {columns:,}; the limit is "
                    f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save the table as CSV."
                )


def _extent(part: IO[bytes]) -> tuple[int, int]:
    names: set[bytes] = set()
    rows, block = 0, b""
    while more := part.read(2**22):
        block = block[-1000:] + more  # a tag may lie across two reads
        if addresses := _FILLED_CELL.findall(block):
            letters, digits = zip(*addresses, strict=True)
            rows = max(rows, *map(int, set(digits)))
            names.update(letters)
    return rows, max(map(_column_number, names), default=0)


def _column_number(letters: bytes) -> int:
    """A is 1, Z is 26, and AA is 27."""
    return sum((letter - 64) * 26**i for i, letter in enumerate(letters[:8].upper()[::-1]))
