"""Read a sheet of an Excel workbook into cells of text, like those of a CSV file."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import polars as pl

from tanul.errors import TanulError
from tanul.io.cells import name_key
from tanul.io.formats.extra_rows import mark_data
from tanul.io.formats.layout import HEAD_ROWS, Top, find_top, given_header
from tanul.io.formats.request import Request
from tanul.io.sheet import Sheet
from tanul.io.table import GUESS, Table, distinct_names
from tanul.io.text import check_bytes, open_bytes
from tanul.messages import Message, Option, quoted

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

MAX_SHEET_CELLS = 2**26
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br=["\']([A-Za-z]+)(\d{1,10})["\'][^<>/]*>')


@dataclass(frozen=True)
class _Page:
    """A sheet of the workbook, from its first filled row and column."""

    source: CalamineSheet
    rows: list[list[Any]]
    top: Top


def read_excel(request: Request) -> Iterator[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook

    path, notes = request.path, list[Message]()
    try:
        with open_bytes(path) as file:
            if zipfile.is_zipfile(file):
                _check_size(path, file)
            file.seek(0)
            page = _choose_page(CalamineWorkbook.from_filelike(file), request, notes)
    except (CalamineError, zipfile.BadZipFile, RuntimeError) as error:
        raise TanulError(
            f"{path} is not an Excel workbook, or it is damaged or has a password."
        ) from error
    top = page.top
    _fill_merged(page)
    cells, is_text = _cells(page.rows[top.above :])
    headings = list(cells.row(0)) if top.is_header else None
    cells, is_text = cells[int(top.is_header) :], is_text[int(top.is_header) :]
    cells.columns = is_text.columns = distinct_names(headings or [""] * cells.width)
    sheet = Sheet.joined(list(mark_data([cells], headings, request, notes + top.notes())))
    yield replace(sheet, table=_unmistakable(sheet, is_text), is_text=is_text)


def _choose_page(book: CalamineWorkbook, request: Request, notes: list[Message]) -> _Page:
    """The wanted sheet, or else the first with the expected columns, or the first with data.

    A hidden sheet is taken only if no visible one has data.
    """
    from python_calamine import SheetVisibleEnum

    wanted, names = request.reading.sheet, book.sheet_names
    if wanted is None:
        shown = [
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        ]
        chosen = _best_page(book, shown, request) or _best_page(book, names, request)
    else:
        chosen = _best_page(book, [_sheet_name(names, wanted)], request)
    if chosen is None:
        where = "The workbook" if wanted is None else f"Sheet {wanted!r}"
        header = request.reading.header
        under = Message(" under ", Option("header", header)) if header else ""
        raise TanulError(f"{where} has no rows of data", under, ".")
    if wanted is None and len(names) > 1:
        read = f"Read sheet {chosen.source.name!r} of {quoted(names)}; "
        notes.append(Message(read, Option("sheet"), " chooses.", topic=GUESS))
    return chosen


def _best_page(book: CalamineWorkbook, names: list[str], request: Request) -> _Page | None:
    found, given = [], given_header(request.reading)
    for name in names:
        source = book.get_sheet_by_name(name, load_merged_cells=True)
        rows, first = source.to_python(), (source.start or (0, 0))[0]
        header = given - first if given else given
        if len(rows) <= (1 if header is None else header) or (given and given <= first):
            continue
        head = _cells(rows[: HEAD_ROWS + (header or 0)])[0].rows()
        found.append(_Page(source, rows, top := find_top(head, request.expected, header)))
        if top.hits or not request.expected:
            break
    return max(found, key=lambda page: page.top.hits, default=None)


def _sheet_name(names: list[str], wanted: str | int) -> str:
    choices = {str(number): name for number, name in enumerate(names, 1)}
    if isinstance(wanted, str):  # a sheet that is called 2 comes before the second sheet
        choices |= {name_key(name): name for name in names} | {name: name for name in names}
    if name := choices.get(str(wanted)) or choices.get(name_key(str(wanted))):
        return name
    raise TanulError(f"There is no sheet {wanted!r}. The sheets are {quoted(names, most=40)}.")


def _fill_merged(page: _Page) -> None:
    """Give each merged cell below the header the value that the first of its range holds."""
    rows, (down, across) = page.rows, page.source.start or (0, 0)
    for first, last in page.source.merged_cell_ranges or ():
        top, left = first[0] - down, first[1] - across
        bottom, right = last[0] - down, last[1] - across
        if not (page.top.above + page.top.is_header <= top < len(rows)):
            continue
        filled = [index for index, cell in enumerate(rows[top]) if cell != ""]
        # Alone in its row, a wide range is a heading or a remark.
        if left in filled and (len(filled) > 1 or left == right):
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])


def _cells(rows: Sequence[Sequence[Any]]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cells as text, and which of them are text in the workbook."""
    cells, is_text = {}, {}
    for index, column in enumerate(zip(*rows, strict=True)):
        values = pl.Series(
            [one if type(one) is float else None for one in column], dtype=pl.Float64
        )
        others = [None if type(one) is float else _spelled(one) for one in column]
        digits = values.cast(pl.String).str.strip_suffix(".0")
        cells[str(index)] = digits.fill_null(pl.Series(others, dtype=pl.String))
        is_text[str(index)] = [type(one) is str for one in column]
    return pl.DataFrame(cells), pl.DataFrame(is_text)


def _spelled(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, timedelta):  # with hours that go on beyond 24
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        sign = "-" if cell.days < 0 else ""
        return f"{sign}{hours:02}{_spelled((datetime.min + rest).time())[2:]}"
    if isinstance(cell, time):
        return cell.isoformat("milliseconds" if cell.microsecond else "seconds")
    if isinstance(cell, datetime):
        return f"{cell.date()} {_spelled(cell.time())}".removesuffix(" 00:00:00")
    return str(cell).lower()  # a date, a truth value or a whole number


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
