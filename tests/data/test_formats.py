import gzip
import json
import zipfile
from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import tanul
from tanul.errors import TanulError
from tanul.io import table, text
from tanul.io.files import read_sheet
from tanul.io.sources import read_table
from tanul.io.table import Reading
from tanul.io.writing import sheet_text, sheet_workbook
from tanul.preprocessing.columns import recognise

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
HOUSES = pl.DataFrame(
    {
        "size": [None, *(1.234 + i * i / 8 for i in range(29))],
        "city": ["Győr", "Pécs", "Eger"] * 10,
        "sold": [date(2024, 1 + i % 12, 1 + i * 7 % 28) for i in range(30)],
        "new": [True, False] * 15,
        "price": [10.5 + i * 3 % 17 for i in range(30)],
    }
)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            page = book.add_worksheet(name)
            for index, row in enumerate(rows):
                page.write_row(index, 1, row)
            page.write_blank(len(rows) + 5, 1, None, book.add_format({"bold": True}))
    return path


def test_every_form_gives_the_same_model_and_the_same_answers(tmp_path):
    HOUSES.write_csv(tmp_path / "a.csv")
    HOUSES.write_csv(tmp_path / "a.txt", separator=" ", null_value="NA")
    HOUSES.write_parquet(tmp_path / "[a].parquet")
    HOUSES.write_ndjson(tmp_path / "a.jsonl")
    HOUSES.write_json(tmp_path / "a.json")
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(HOUSES.write_ndjson().encode()))
    rows = [["Sales"], [], HOUSES.columns, *HOUSES.rows(), [], ["Total", None, None, None, 550]]
    workbook(tmp_path / "a.xlsx", empty=[], notes=[["By"], ["Anna"]], sales=rows)
    forms = [*tmp_path.iterdir(), HOUSES.to_dicts(), HOUSES.to_dict(as_series=False)]

    model = tanul.train(tmp_path / "a.csv", target="price", effort="quick")
    expected = model.predict(HOUSES)
    for form in forms:
        assert model.predict(form).tolist() == expected.tolist(), form
        read = read_table(form, ["price"], Reading())
        kinds = [recognise(cells, read, False).kind for cells in read.cells]
        assert kinds == ["number", "category", "date", "category", "number"], form
    from_excel = tanul.train(tmp_path / "a.xlsx", target="PRICE", effort="quick")
    assert from_excel.predict(tmp_path / "a.csv").tolist() == expected.tolist()
    assert model.predict(HOUSES.row(3, named=True)) == pytest.approx(expected[3:4], rel=1e-5)


def test_excel_numbers_keep_their_digits_among_typed_commas(tmp_path):
    cells = [1.25e-12, 1.234, "2,5", "3,125", "#DIV/0!", 7]
    path = workbook(tmp_path / "a.xlsx", one=[["x", "y"], *([x, "a"] for x in cells)])
    read = read_table(path, ["y"], Reading())
    values = recognise(read.cells["x"], read, False).read(read.cells["x"], read)
    assert values.to_list() == [1.25e-12, 1.234, 2.5, 3.125, None, 7]


@pytest.mark.parametrize(("sheet", "first"), [(None, "1"), ("NEW", "2"), (2, "2"), ("2", "2")])
def test_a_sheet_is_chosen_by_name_or_number(tmp_path, sheet, first):
    path = workbook(tmp_path / "a.xlsx", old=[["y"], [1]], new=[["y"], [2]])
    read = read_table(path, ["y"], Reading(sheet=sheet))
    assert (read.cells["y"][0], bool(read.notes)) == (first, sheet is None)


def written(tmp_path, source):
    """The first row of data, once written to Excel, with the types of its cells."""
    sheet = read_sheet(source, ["a"], Reading())
    (tmp_path / "out.xlsx").write_bytes(sheet_workbook(sheet, pl.DataFrame({"prediction": ["=B"]})))
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")
    return list(pl.read_excel(tmp_path / "out.xlsx").row(0))


def test_text_from_csv_stays_text_in_excel(tmp_path):
    words = [
        "=1+1",
        "{=A1}",
        "007",
        "+3612",
        "1234567890123456789",
        "http://a.b",
        "<r>x</r>",
        "1e5",
    ]
    (tmp_path / "a.csv").write_text("a;b;c;d;e;f;g;h;i;j\n" + ";".join(words) + ";-1,5;12\n")
    assert written(tmp_path, tmp_path / "a.csv") == [*words, -1.5, 12, "=B"]


def test_typed_cells_keep_their_types_in_excel(tmp_path):
    row = ["12", 12, 0.125, True, "true", date(2024, 1, 31), datetime(2024, 1, 31, 8, 30)]
    pl.DataFrame([row], list("abcdefg"), orient="row").write_parquet(tmp_path / "a.parquet")
    workbook(tmp_path / "a.xlsx", one=[list("abcdefg"), row])
    assert written(tmp_path, tmp_path / "a.parquet") == [*row, "=B"]
    assert written(tmp_path, tmp_path / "a.xlsx") == [*row, "=B"]


def test_odd_columns_pass_through_as_text(tmp_path):
    odd = {"a": [[1, 2]], "b": [{"c": "ő"}], "t": [time(8, 30)], "__index_level_0__": [7]}
    pl.DataFrame(odd).write_parquet(tmp_path / "a.parquet")
    sheet = read_sheet(tmp_path / "a.parquet", ["a"], Reading())
    assert sheet.table.cells.columns == ["a", "b", "t"]
    assert sheet_text(sheet, pl.DataFrame({"p": [1]}), ";").splitlines()[1] == (
        '[1, 2];"{""c"": ""ő""}";08:30:00;7;1'
    )


def test_dicts_may_lack_keys_and_mix_types():
    rows = [{"a": 1, "b": 2**70}, {"a": np.float32(2.5), "c": "x"}, {"a": "NA", "c": 3}]
    read = read_table(rows, [], Reading())
    values = [recognise(cells, read, False).read(cells, read).to_list() for cells in read.cells]
    assert values == [[1, 2.5, None], [2**70, None, None], [None, "x", "3"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", "a,b\n1,2\n", "not an Excel workbook"),
        ("a.parquet", "a,b\n1,2\n", "not a Parquet file"),
        ("a.jsonl", '{"a": 1}\n{"a": }\n', "line 2"),
        ("a.jsonl", '{"a": 1}\n[2]\n', "Row 2"),
        ("a.jsonl", "\n", "no rows"),
        ("a.json", "[" * 100_000, "as JSON"),
        ("a.txt", "a b c\n" + "1 2 3\n" * 9 + "1 3\n", "line 11"),
    ],
    ids=range(7),
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(TanulError, match=message):
        read_table(tmp_path / name, ["a"], Reading())


def test_small_files_that_unpack_to_huge_tables_are_refused(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        page = book.add_worksheet()
        page.write("A1", 1)
        page.write("XFD1048576", 1)
    with pytest.raises(TanulError, match="row 1,048,576 and column 16,384"):
        read_table(tmp_path / "far.xlsx", [], Reading())
    HOUSES.write_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.json").write_text(json.dumps([{str(i): 1} for i in range(20)]))
    long = workbook(tmp_path / "a.xlsx", one=[["a"], ["x" * 30_000]])
    monkeypatch.setattr(table, "MAX_CELLS", 100)
    monkeypatch.setattr(text, "MAX_BYTES", 20_000)
    for path in (tmp_path / "a.parquet", tmp_path / "a.json", long):
        with pytest.raises(TanulError, match="too large"):
            read_table(path, [], Reading())
