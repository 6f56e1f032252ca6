"""What does not fit in a workbook is refused, for the writer would cut it off without a word."""

import fastexcel
import polars as pl
import pytest

from tanul.errors import TanulError
from tanul.io.files import read_sheet
from tanul.io.table import Reading
from tanul.io.writing import check_fits_excel, sheet_workbook

# Each takes 32,767 units of UTF-16, which is all that a cell holds.
FULL_CELLS = {
    "letters": "x" * 32_767,
    "accents": "ő" * 32_767,
    "emoji": "😀" * 16_383 + "x",
    "markup": "<r>" + "😀" * 16_380 + "</r>",
}


def workbook_with(note, folder):
    pl.DataFrame({"size": [1, 2], "note": ["short", note]}).write_csv(folder / "in.csv")
    sheet = read_sheet(folder / "in.csv", ["size"], Reading())
    return sheet_workbook(sheet, pl.DataFrame({"prediction": [0.5, 1.5]}))


@pytest.mark.parametrize("note", FULL_CELLS.values(), ids=FULL_CELLS)
def test_a_full_cell_is_written_whole(note, tmp_path):
    written = fastexcel.read_excel(workbook_with(note, tmp_path)).load_sheet(0).to_polars()
    assert written["note"].to_list() == ["short", note]


@pytest.mark.parametrize("note", FULL_CELLS.values(), ids=FULL_CELLS)
def test_one_more_letter_is_refused(note, tmp_path):
    with pytest.raises(TanulError, match="Row 3 has a cell that is too long"):
        workbook_with(note[:3] + "x" + note[3:], tmp_path)


@pytest.mark.parametrize(("rows", "columns"), [(1_048_576, 1), (1, 16_385)])
def test_one_more_row_or_column_is_refused(rows, columns):
    check_fits_excel(1_048_575, 16_384)  # the header takes a row
    with pytest.raises(TanulError, match="more rows or columns"):
        check_fits_excel(rows, columns)
