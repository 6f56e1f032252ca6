"""Odd tables and damaged files give a result or a TanulError, and all readers give the same one."""

import gzip
import io
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tanul.errors import TanulError
from tanul.io import parsing, text
from tanul.io.blocks import read_blocks
from tanul.io.files import read_sheet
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

QUICKLY = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
PIECES = [*"0123.,-/:e %$(é\t", "2024", "45322", "2024-01-31", "NA", "Total", "kg", "\u00a0", "１"]
CELLS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
COLUMNS = [NumberColumn("a"), NumberColumn("a", ",", "kg"), DateColumn("a"), CategoryColumn("a")]


def rows_of(sheets):
    try:
        return [row for sheet in sheets for row in sheet.table.cells.rows()]
    except TanulError:
        return "refused"


@QUICKLY
@given(
    rows=st.lists(st.lists(CELLS | st.sampled_from(['"', '"a\nb"']), max_size=3), max_size=9),
    separator=st.sampled_from(";|"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_blocks_hold_the_rows_of_the_whole_file(rows, separator, end, tmp_path, monkeypatch):
    monkeypatch.setattr(parsing, "BLOCK_LETTERS", 16)
    monkeypatch.setattr(text, "BYTES_TO_JUDGE", 24)
    lines = [["a", "b", "c"], ["1", "2", "3"], ["4", "5", "7"], *rows]
    (path := tmp_path / "t.csv").write_bytes(end.join(map(separator.join, lines)).encode())
    whole = map(read_sheet, [path], [["a", "b"]], [Reading()])
    assert rows_of(read_blocks(path, ["a", "b"], Reading())) == rows_of(whole)


@QUICKLY
@given(cell=CELLS | st.floats() | st.integers() | st.dates(), column=st.sampled_from(COLUMNS))
def test_one_row_is_read_as_in_a_table(cell, column):
    with suppress(NeedsTable):
        ((alone,),) = RowReader([column]).read([(cell,)], [0])
        table = read_table({"a": cell}, (), Reading())
        assert read_column(column, table.cells["a"], table)[0] == (
            alone if alone == alone else None
        )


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
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    random, refused = np.random.default_rng(0), 0
    for _ in range(40):
        content = bytearray(FILES[name])
        content[random.integers(len(content))] = random.integers(256)
        (tmp_path / name).write_bytes(content)
        try:
            table = read_table(tmp_path / name, (), Reading())
            for cells in table.cells:
                read_column(recognise(cells, table, False), cells, table)
        except TanulError:
            refused += 1
    assert refused


def test_an_array_that_is_cut_short_gets_no_memory(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**28, 3)}
    with (path := tmp_path / "t.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(TanulError, match="cut short"):
        read_table(path, (), Reading())


def test_what_polars_cannot_hold_is_escaped_or_refused(tmp_path):
    (path := tmp_path / "t.jsonl").write_text('{"a\\ud800": "b\\ud800"}')
    assert read_table(path, (), Reading()).cells.to_dicts() == [{"a\\ud800": "b\\ud800"}]
    with pytest.raises(TanulError, match="10,000 years"):
        read_table(pl.DataFrame({"a": [2**30]}).cast(pl.Date), (), Reading())
    np.save(path := tmp_path / "t.npy", np.array([[2**30]], np.uint32).view("U1"))
    with pytest.raises(TanulError, match="not Unicode"):
        read_table(path, (), Reading())
