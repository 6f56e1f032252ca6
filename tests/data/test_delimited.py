import csv
import gzip
import io
from random import Random
from unittest.mock import Mock

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tanul.errors import TanulError
from tanul.io import decoding, parsing, text
from tanul.io.files import read_sheet
from tanul.io.formats import delimited
from tanul.io.table import Reading
from tanul.io.writing import sheet_text
from tanul.preprocessing.columns import recognise

HEADER = "size,city,price\n"
BODY = "1.5,Győr,10\n2.25,Pécs,20\n3,Győr,35\n4,Pécs,41\n5.5,Győr,52\n"
CLEAN = HEADER + BODY
EXCEL = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "semicolons and decimal commas": EXCEL,
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": "Prices, by city\n" + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "spaces and decimal commas": EXCEL.replace(";", " "),
    "bars": CLEAN.replace(",", "|"),
    "windows-1250": EXCEL.encode("cp1250"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + EXCEL,
    "title": "Prices, by city\n\n" + CLEAN,
    "padded details": "Report,,\nExported,2024-01-31,\n,,\n" + CLEAN,
    "group names": "House,,Money\n" + CLEAN,
    "units": HEADER + "m2,,EUR\n" + BODY,
    "empty rows": CLEAN.replace("20\n", "20\n\n,,\n  \n") + ",,\n\n",
    "repeated header": CLEAN.replace("20\n", "20\n" + HEADER),
    "labelled total": CLEAN + ",Total,158\n",
    "bare sums": CLEAN + "16.25,,158\n",
    "remark": CLEAN + "\nSource: the land registry\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",Pécs", ', "Pécs"'),
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "capitals": CLEAN.upper(),
    "pandas index": "".join(f"{i or ''},{row}\n" for i, row in enumerate(CLEAN.splitlines())),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", expected=("price",), **reading):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_sheet(tmp_path / name, expected, Reading(**reading))

    return read


def values(sheet):
    table = sheet.table
    columns = (table.cells[name] for name in table.find(["size", "city", "price"]))
    return [recognise(cells, table, False).read(cells, table).to_list() for cells in columns]


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_values(read, form):
    cities = ["győr", "pécs", "győr", "pécs", "győr"]
    assert values(read(SAVED[form])) == [[1.5, 2.25, 3, 4, 5.5], cities, [10, 20, 35, 41, 52]]


def test_gzip(read):
    assert values(read(gzip.compress(CLEAN.encode()), "t.CSV.GZ")) == values(read(CLEAN))


@pytest.mark.parametrize(
    ("form", "note"),
    [("title", "2 rows above"), ("bare sums", "158"), ("units", "EUR"), ("windows-1250", "cp1250")],
)
def test_what_was_skipped_or_guessed_is_said(read, form, note):
    assert note in " ".join(read(SAVED[form]).table.notes)


def test_a_category_named_total_is_data(read):
    assert read(CLEAN.replace("1.5,Győr", "1.5,Total") + ",Total,7\n").table.cells.height == 6


@pytest.mark.parametrize("word", ["Bülî-Niçbâmü", "互沸慌爆", "5 €", "é\0", '5" pipe'])
def test_odd_text_is_read_as_it_stands(read, word):
    assert read(f"a,price\n{word},1\nb,2\n").table.cells["a"].to_list() == [word, "b"]


def test_the_encoding_can_be_given(read):
    sheet = read("a,price\ncrème,1\n".encode("cp1252"), encoding="cp1252")
    assert (sheet.table.cells["a"][0], sheet.table.notes) == ("crème", [])


@pytest.mark.parametrize(
    ("word", "encoding"), [("crème", "cp1252"), ("Põe pão", "cp1252"), ("Gdańsk", "cp1250")]
)
def test_letters_that_depend_on_the_encoding_are_not_guessed(read, word, encoding):
    with pytest.raises(TanulError, match=f"'{word.split()[-1]}' if .* encoding='{encoding}'"):
        read(f"a,price\n{word},1\n".encode(encoding))


def test_letters_that_both_encodings_share_need_no_option(read):
    assert read("a,price\nGröße €,1\n".encode("cp1252")).table.cells["a"][0] == "Größe €"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1250"])
@pytest.mark.parametrize("size", [60, 62, 64, 66, 68, 70])
def test_the_start_of_a_file_may_end_within_a_letter(read, monkeypatch, encoding, size):
    monkeypatch.setattr(decoding, "SAMPLE_BYTES", size)
    monkeypatch.setattr(parsing, "BLOCK_LETTERS", size)
    cells = read(("a,price\n" + "őűőűőűá,1\n" * 20).encode(encoding)).table.cells
    assert set(cells["a"]) == {"őűőűőűá"}


def test_a_row_may_be_longer_than_a_cell(read):
    long = "x" * 100_000
    assert read(f"a,b,price\n{long},{long},1\n").table.cells.row(0) == (long, long, "1")


def test_names_are_made_distinct(read):
    assert read("a,a,,price\n1,2,3,4\n").table.cells.columns == ["a", "a_2", "column_3", "price"]


def test_a_file_without_a_header_keeps_its_first_row(read):
    assert read(BODY, expected=["column_3"]).table.cells["column_3"][0] == "10"


def test_one_column_of_decimal_commas(read):
    assert read("price\n1,5\n2,5\n").table.cells["price"].to_list() == ["1,5", "2,5"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        (HEADER, {}, "no rows"),
        (CLEAN + "1,5,Győr,3\n", {}, "line 7: it has 4 cells"),
        (CLEAN.replace("2.25,", '2.25,"'), {}, "line 3: a quote is never closed"),
        (CLEAN + "x" * 200_000, {}, "limit"),
        (CLEAN, {"encoding": "ascii"}, "encoding="),
        (CLEAN, {"encoding": "klingon"}, "no encoding"),
        (CLEAN, {"decimal": ";"}, "decimal mark"),
        (CLEAN, {"date_order": "ydm"}, "dmy, mdy or ymd"),
        (CLEAN, {"name": "t.ods"}, "as CSV first"),
        (gzip.compress(CLEAN.encode())[:30], {"name": "t.csv.gz"}, "Cannot read"),
        ("price" + ",a" * 20_000, {}, "limit is 20,000"),
    ],
    ids=range(12),
)
def test_a_broken_file_is_refused_with_the_cause(read, content, options, message):
    with pytest.raises(TanulError, match=message):
        read(content, **options)


def test_the_size_limit_holds_for_what_gzip_unpacks(read, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 1000)
    with pytest.raises(TanulError, match="too large"):
        read(gzip.compress(CLEAN.encode() * 100), "t.csv.gz")


def test_formulas_are_written_as_text_and_numbers_as_they_were(read):
    sheet = read("=1+1,price\n@SUM(A1),-5\n-2+3,+1.50\n-,007\n")
    assert sheet_text(sheet, pl.DataFrame({"prediction": ["=A1", "b", "c"]}), ",") == (
        "'=1+1,price,prediction\n'@SUM(A1),-5,'=A1\n'-2+3,+1.50,b\n-,007,c\n"
    )


def test_rows_that_are_not_data_stay_in_place_with_no_prediction(read):
    sheet = read("prediction;price\na;1,5\n;\nb;2\nTotal;3,5\n;\n")
    assert sheet_text(sheet, pl.DataFrame({"prediction": [0.5, 7.0]}), ";") == (
        "prediction;price;prediction_2\na;1,5;0,5\n;;\nb;2;7,0\nTotal;3,5;\n"
    )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.text('aé1 ,;"\n\t', max_size=6), min_size=1, max_size=6), st.sampled_from(",;\t")
)
def test_any_cells_come_back_unchanged(tmp_path_factory, words, separator):
    rows = [["note", "price"], *(["x" + word, str(i)] for i, word in enumerate(words))]
    path = tmp_path_factory.mktemp("cells") / "t.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    sheet = read_sheet(path, ["price"], Reading())
    written = sheet_text(sheet, pl.DataFrame({"prediction": range(len(words))}), separator)
    assert [row[:2] for row in csv.reader(io.StringIO(written), delimiter=separator)] == rows


def outcome(path, block_letters, read_csv):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "HEAD_ROWS", 2)
        patch.setattr(parsing, "BLOCK_LETTERS", block_letters)
        patch.setattr(pl, "read_csv", read_csv)
        try:
            return read_sheet(path, ["price"], Reading()).cells.rows()
        except TanulError as error:
            return str(error)


def test_polars_and_python_read_any_block_alike(tmp_path):
    parts = [*'a ,,\n\n\r"#\ufeff', "\r\n", '""', '"b,\n"', '"c"']
    # Python's reader takes each block that Polars refuses.
    polars, refusing = Mock(wraps=pl.read_csv), Mock(side_effect=pl.exceptions.ComputeError)
    random, path, accepted = Random(0), tmp_path / "t.csv", 0
    for _ in range(200):
        rows = "".join(random.choices(parts, k=random.randrange(15)))
        path.write_bytes(f"a,b,price\n1,2,3\n4,5,6\n{rows}\n".encode())
        found = outcome(path, random.randint(1, 30), polars)
        assert found == outcome(path, 1000, refusing), rows
        accepted += isinstance(found, list)
    assert accepted == 105
    assert polars.call_count > 100


def test_a_missing_column_is_told_with_the_guess_that_may_have_hidden_it(read):
    table = read(("Prices\n" + CLEAN).encode("cp1250")).table
    with pytest.raises(TanulError, match=r"no column 'ár'.* read as cp1250") as refusal:
        table.find(["ár"])
    assert "Skipped" in " ".join(table.notes)
    assert "Skipped" not in str(refusal.value)


@pytest.fixture
def large(monkeypatch):
    """Make a few rows count as a large file."""
    monkeypatch.setattr(delimited, "HEAD_ROWS", 6)
    monkeypatch.setattr(delimited, "MAX_TEXT_CELLS", 5)
    monkeypatch.setattr(parsing, "BLOCK_LETTERS", 5)


@pytest.mark.parametrize("form", SAVED)
def test_a_large_file_gives_the_same_values(read, tmp_path, large, form):
    small = read(SAVED[form])
    assert values(read_sheet(tmp_path / "t.csv", ["price"], Reading(), True)) == values(small)


def test_a_large_file_holds_only_plain_numbers_as_numbers(read, tmp_path, large):
    read("x;code;id;price\n" + "1,5;007;12345678901234567891;1\n" * 9 + "NA;A1;5;2\n;B;6;3\n")
    table = read_sheet(tmp_path / "t.csv", ["price"], Reading(), compact=True).table
    assert table.cells.row(0) == (1.5, "007", "12345678901234567891", "1")
    column = recognise(table.cells["x"], table, False)
    assert (column.decimal, column.read(table.cells["x"], table).count()) == (",", 9)
