"""Odd tables and damaged files give a result or a TanulError, and all readers give the same one."""

import gzip
import io
from datetime import date, timedelta
from random import Random

import numpy as np
import polars as pl
import pytest

from tanul.errors import TanulError
from tanul.io import decoding, parsing
from tanul.io.files import read_blocks, read_sheet
from tanul.io.formats import delimited
from tanul.io.sources import read_table
from tanul.io.table import Reading
from tanul.preprocessing.columns import (
    CategoryColumn,
    DateColumn,
    NumberColumn,
    read_column,
    recognise,
)
from tanul.preprocessing.few_rows import NeedsTable, RowReader

PIECES = [*"0123.,-/:e %$(é\t", "2024", "45322", "2024-01-31", "NA", "Total", "kg", "\u00a0", "１"]
COLUMNS = [NumberColumn("a"), NumberColumn("a", ",", "kg"), DateColumn("a"), CategoryColumn("a")]


def odd_text(random):
    return "".join(random.choices(PIECES, k=random.randrange(5)))


def rows_of(sheets):
    try:
        return [row for sheet in sheets for row in sheet.table.cells.rows()]
    except TanulError:
        return "refused"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_blocks_hold_the_rows_of_the_whole_file(end, tmp_path, monkeypatch):
    monkeypatch.setattr(parsing, "BLOCK_LETTERS", 16)
    monkeypatch.setattr(decoding, "SAMPLE_BYTES", 24)
    monkeypatch.setattr(delimited, "HEAD_ROWS", 3)
    random, path, accepted = Random(0), tmp_path / "t.csv", 0
    for _ in range(20):
        cells = ['"', '"a\nb"', *(odd_text(random) for _ in range(20))]
        rows = [random.choices(cells, k=random.randrange(4)) for _ in range(random.randrange(10))]
        lines = [["a", "b", "c"], ["1", "2", "3"], ["4", "5", "7"], *rows]
        path.write_bytes(end.join(map(random.choice(";|").join, lines)).encode())
        whole = rows_of(map(read_sheet, [path], [["a", "b"]], [Reading()], strict=True))
        assert rows_of(read_blocks(path, ["a", "b"], Reading())) == whole
        accepted += whole != "refused"
    assert accepted == 13


@pytest.mark.parametrize(("column", "count"), [*zip(COLUMNS, [14, 15, 12, 38], strict=True)])
def test_one_row_is_read_as_in_a_table(column, count):
    random, accepted = Random(0), 0
    cells = [odd_text(random) for _ in range(30)] + [-0.0, 0.1, 1e300, np.nan, np.inf, 7, 2**70]
    cells += [date(1, 1, 1) + timedelta(random.randrange(10**6)) for _ in range(3)]
    for cell in cells:
        try:
            ((alone,),) = RowReader([column]).read([(cell,)], [0])
        except NeedsTable:
            continue
        table = read_table({"a": cell}, (), Reading())
        in_table = read_column(column, table.cells["a"], table)[0]
        assert in_table == (alone if alone == alone else None)
        accepted += 1
    assert accepted == count


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


TABLE = pl.DataFrame({"a": [1.5, None, 3], "b": ["é", "x", "y"]}).with_columns(
    c=pl.date(2024, 1, 1)
)
FILES = {
    "t.csv.gz": gzip.compress(saved(TABLE.write_csv), mtime=0),
    "t.jsonl": saved(TABLE.write_ndjson),
    "t.parquet": saved(TABLE.write_parquet),
    "t.npy": saved(lambda file: np.save(file, [["a", "1"], ["b", "2"]])),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "expected"), [*zip(FILES, [3, 4, 15, 2], strict=True)])
def test_a_damaged_file_is_read_or_refused(name, expected, tmp_path):
    random, accepted = np.random.default_rng(0), 0
    for _ in range(40):
        content = bytearray(FILES[name])
        content[random.integers(len(content))] = random.integers(256)
        (tmp_path / name).write_bytes(content)
        try:
            table = read_table(tmp_path / name, (), Reading())
            for cells in table.cells:
                read_column(recognise(cells, table, False), cells, table)
        except TanulError:
            continue
        accepted += 1
    # The bytes that the libraries write differ a little between their versions.
    assert accepted == pytest.approx(expected, rel=0.5)


def test_an_array_that_is_cut_short_gets_no_memory(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**28, 3)}
    with (path := tmp_path / "t.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(TanulError, match="cut short"):
        read_table(path, (), Reading())


def test_the_arrays_of_an_archive_are_found_by_their_names(tmp_path):
    x, path = np.eye(3), tmp_path / "t.npz"
    np.savez(path, anything=x)
    assert read_table(path, (), Reading()).cells.columns == ["x0", "x1", "x2"]
    np.savez(path, X=x, Y=[1, 2, 3])
    assert read_table(path, (), Reading()).cells["y"].to_list() == [1, 2, 3]
    np.savez(path, x=x, z=x)
    with pytest.raises(TanulError, match="is no table"):
        read_table(path, (), Reading())


def test_what_polars_cannot_hold_is_escaped_or_refused(tmp_path):
    (path := tmp_path / "t.jsonl").write_text('{"a\\ud800": "b\\ud800"}')
    assert read_table(path, (), Reading()).cells.to_dicts() == [{"a\\ud800": "b\\ud800"}]
    with pytest.raises(TanulError, match="10,000 years"):
        read_table(pl.DataFrame({"a": [2**30]}).cast(pl.Date), (), Reading())
    np.save(path := tmp_path / "t.npy", np.array([[2**30]], np.uint32).view("U1"))
    with pytest.raises(TanulError, match="not Unicode"):
        read_table(path, (), Reading())
