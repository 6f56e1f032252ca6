"""Write a file's rows again, with new columns beside them, as delimited text or for Excel."""

import io
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from itertools import chain, count
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from tanul.errors import TanulError
from tanul.io import numbers
from tanul.io.cells import name_key, tidy
from tanul.io.sheet import Sheet

_FORMULA = r"^[\s\x00]*[=+\-@＝＋－＠]\s*\S|^[\t\r]"
_PLAIN_NEGATIVE = r"^-[0-9]+([.,][0-9]+)?([eE][-+]?[0-9]{1,2})?$"
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_LETTERS = 1_048_576, 16_384, 32_767


def sheet_text(
    sheet: Sheet, added: pl.DataFrame, separator: str, first: Sheet | None = None
) -> str:
    """`added` has a row for each row of data; other rows get empty cells.

    A block that follows the `first` gets no header, and the same decimal mark.
    """
    headings, old, new = _side_by_side(sheet, added)
    mark = (first or sheet).table.decimal_mark if sheet.table.separator else None
    texts = [*(_as_text(cells, None) for cells in old), *(_as_text(cells, mark) for cells in new)]
    if first is None:
        texts = [pl.concat([pl.Series([h]), one]) for h, one in zip(headings, texts, strict=True)]
    # As one long column, which is quicker for a few rows and no slower for many.
    cells, height = _keep_as_text(pl.concat(texts)), len(texts[0])
    columns = {str(index): cells.slice(index * height, height) for index in range(len(texts))}
    return pl.DataFrame(columns).write_csv(include_header=False, separator=separator)


def check_fits_excel(rows: int, columns: int) -> None:
    if rows >= EXCEL_ROWS or columns > EXCEL_COLUMNS:
        raise TanulError("The table has more rows or columns than Excel can hold. Write a .csv.")


def sheet_workbook(sheet: Sheet, added: pl.DataFrame) -> bytes:
    """The same as an .xlsx file, in which text is a string cell, and so never a formula."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    headings, old, new = _side_by_side(sheet, added)
    check_fits_excel(len(old[0]), len(headings))
    columns = [*(_typed(cells, sheet) for cells in old), *(cells.to_list() for cells in new)]
    file = io.BytesIO()
    # The rows pass through temporary files, which must not be left behind.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = Workbook(file, {"constant_memory": True, "remove_timezone": True, "tmpdir": scratch})
        try:
            _fill(book, chain([headings], zip(*columns, strict=True)), len(headings))
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    return file.getvalue()


def _fill(book: Any, rows: Iterable[Sequence[object]], width: int) -> None:
    page = book.add_worksheet("predictions")
    page.freeze_panes(1, 0)
    page.set_column(0, width - 1, 18)  # or Excel shows #### for dates
    page.add_write_handler(str, _write_text)
    formats: dict[type, object] = {
        date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            page.write(row, column, cell, formats.get(type(cell)))


def _write_text(page: Any, row: int, column: int, text: str, style: object) -> Any:
    if len(text.encode("utf-16-le")) // 2 > EXCEL_LETTERS:  # Excel counts an emoji as two
        raise TanulError(f"Row {row + 1:,} has a cell that is too long for Excel. Write a .csv.")
    return page.write_string(row, column, text) if text else 0


def _side_by_side(
    sheet: Sheet, added: pl.DataFrame
) -> tuple[list[str], list[pl.Series], list[pl.Series]]:
    """The headings, the old columns and the new ones, down to the last row that holds anything."""
    filled = sheet.cells.select(pl.any_horizontal(pl.all().cast(pl.String) != "")).to_series()
    kept = (filled | sheet.is_data).arg_true()
    height = kept[-1] + 1 if len(kept) else 0
    rows = (sheet.is_data.cast(pl.Int64).cum_sum() - 1).set(~sheet.is_data, None)[:height]
    headings = sheet.headings or sheet.cells.columns
    headings = [*headings, *(_unused(name, headings) for name in added.columns)]
    return headings, sheet.cells[:height].get_columns(), [one.gather(rows) for one in added]


def _as_text(values: pl.Series, decimal: numbers.Mark | None) -> pl.Series:
    if values.dtype == pl.Duration:
        return values.dt.to_string("iso")
    text = values.cast(pl.String)
    if values.dtype == pl.Datetime:
        return text.str.replace(r"\.0+($|[-+])", "${1}")
    return text.str.replace(".", decimal or ".", literal=True) if values.dtype.is_float() else text


def _typed(cells: pl.Series, sheet: Sheet) -> list[object]:
    """Each cell as a number, a date or a truth value if it surely is one, and else as text."""
    text = _as_text(cells, None)
    if sheet.is_text is None:
        choices = [_sure_numbers(text, sheet.table.sure_mark)]
    else:
        typed = text.set(sheet.is_text[cells.name][: len(cells)], None)
        modern = typed.set(typed < "1900-03", None)  # Excel's calendar starts there
        choices = [
            numbers.finite(typed.cast(pl.Float64, strict=False))
            if not cells.dtype.is_integer()
            else _sure_numbers(typed, "."),
            modern.str.to_date("%Y-%m-%d", strict=False),
            modern.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False),
            typed.replace_strict({"true": True, "false": False}, default=None),
        ]
    readings = zip(*(one.to_list() for one in [*choices, text]), strict=True)
    return [next((value for value in cell if value is not None), None) for cell in readings]


def _sure_numbers(text: pl.Series, mark: numbers.Mark | None) -> pl.Series:
    """Codes like 007 and +3612, and more digits than Excel keeps, are not among them."""
    fraction = rf"([{mark}][0-9]+([eE][-+]?[0-9]+)?)?" if mark else ""
    is_plain = text.str.contains(rf"^-?(0|[1-9][0-9]{{0,14}}){fraction}$")
    plain = text.set(~is_plain.fill_null(False), None).str.replace(",", ".", literal=True)
    return numbers.finite(plain.cast(pl.Float64, strict=False))


def _unused(name: str, headings: list[str]) -> str:
    """prediction, or else prediction_2, prediction_3 and so on."""
    taken = set(map(name_key, headings))
    choices = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(choice for choice in choices if name_key(choice) not in taken)


def _keep_as_text(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before what a spreadsheet would run. A negative number is no formula."""
    rows = cells.str.contains(_FORMULA).arg_true()
    rows = rows.filter(~cells[rows].str.contains(_PLAIN_NEGATIVE))  # they need no parsing
    if len(rows):
        rows = rows.filter(numbers.parse(tidy(cells[rows]), ".").is_null())
        cells = cells.scatter(rows, "'" + cells[rows])
    return cells.set(cells == "", None)  # Polars would write empty text as ""
