"""Choose the reader for a file, by the ending of its name."""

from collections.abc import Sequence
from pathlib import Path

from tanul.errors import TanulError
from tanul.io import array_files, delimited, excel, typed_files
from tanul.io.frames import to_frame
from tanul.io.sheet import Sheet
from tanul.io.table import Reading, Table
from tanul.io.text import ending

EXCEL, PARQUET = (".xlsx", ".xlsm", ".xls"), (".parquet", ".pq")
JSON, ARRAYS = (".jsonl", ".ndjson", ".json"), (".npy", ".npz")
NOT_READ = (".ods", ".xlsb", ".numbers", ".zip", ".feather", ".arrow", ".pkl", ".tanul")


def read_sheet(
    path: Path, expected: Sequence[str], reading: Reading, compact: bool = False
) -> Sheet:
    """Read a file whose header should hold the `expected` column names.

    With `compact`, the other columns may forget how their numbers were spelled, to save memory.
    """
    if is_delimited(path):
        return delimited.read_delimited(path, expected, reading, compact)
    form = ending(path)
    if form in EXCEL:
        return excel.read_excel(path, expected, reading)
    if form in PARQUET:
        return typed_files.read_parquet(path, reading)
    if form in JSON:
        return typed_files.read_json(path, reading)
    if form in ARRAYS:
        return _read_array(path, reading)
    raise TanulError(f"Tables are not read from {form} files. Save {path} as CSV first.")


def is_delimited(path: Path) -> bool:
    return ending(path) not in (*EXCEL, *PARQUET, *JSON, *ARRAYS, *NOT_READ)


def _read_array(path: Path, reading: Reading) -> Sheet:
    if not array_files.holds_table(path):
        raise TanulError(f"{path} is no table: that needs one array x of shape (rows, columns).")
    arrays, _ = array_files.read_arrays(path, "train")
    cells = to_frame(arrays["x"], "x")
    if "y" in arrays:
        array_files.check_answers(arrays["x"], arrays["y"])
        cells = cells.hstack(to_frame(arrays["y"], "y"))
    return Sheet.of_table(Table(cells, reading), cells)
