"""Tables as programs and people lay them out give the model and the answers of the clean one."""

from datetime import date, time, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from scipy.io import savemat

import tanul
from tanul.cli import main
from tanul.errors import TanulError
from tanul.io import parsing
from tanul.io.files import read_blocks, read_sheet
from tanul.io.formats import delimited
from tanul.io.table import Reading

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
NUMBERS = np.random.default_rng(0).uniform(1, 9, (30, 2)).round(2)
ROWS = [(a, b, round(a + b, 2)) for a, b in NUMBERS.tolist()]
SECTIONS = [ROWS[:10], ROWS[10:20], ROWS[20:]]
WORDS = np.random.default_rng(0).choice(["low", "high"], (30, 3)).tolist()
NAMED = [(f"s{i % 10}", *row) for i, row in enumerate(ROWS)]
ABY, NUMBERED = ["a", "b", "y"], ["column_1", "column_2", "column_3"]


def lines(rows, form="{},{},{}"):
    return "".join(form.format(*row) + "\n" for row in rows)


def totals(label):
    return lines([("shop", *ABY)], "{},{},{},{}") + "".join(
        lines([*NAMED[10 * i : 10 * i + 10], (label.format(i), *np.sum(part, 0))], "{},{},{},{}")
        for i, part in enumerate(SECTIONS)
    )


LABELLED = [(i + 1, *row) for i, row in enumerate(ROWS)]
SURVEY = [(500 + 7 * i, *row[:2]) for i, row in enumerate(WORDS)]
CARS = [(*row, f"car {i % 3}") for i, row in enumerate(ROWS)]
# The text, and the names and rows that it holds.
TEXTS = {
    "comments": ('# Means, "made" so\n#\n' * 150 + lines(ROWS, "{:8} {:8} {:8}"), NUMBERED, ROWS),
    "savetxt": ("# Run 5\n# a b y\n" + lines(ROWS, "{} {} {}") + "# end\n", ABY, ROWS),
    "savetxt with commas": ("# a,b,y\n" + lines(ROWS), ABY, ROWS),
    "a name with #": ("# of rooms,b,y\n" + lines(ROWS), ["# of rooms", "b", "y"], ROWS),
    "spaces and a tab": (lines(CARS, '{}   {}   {}\t"{}"'), [*NUMBERED, "column_4"], CARS),
    "R": ('"a" "b" "y"\n' + lines(LABELLED, '"{}" {} {} {}'), ["column_1", *ABY], LABELLED),
    "R, commas": ('"a","b","y"\n' + lines(LABELLED, '"{}",{},{},{}'), ["column_1", *ABY], LABELLED),
    "only words": (lines(WORDS), NUMBERED, WORDS),
    "a header with gaps": (",,y\nI,II,Response\n" + lines(ROWS), [*NUMBERED[:2], "y"], ROWS),
    "subtotals": (totals("Total") + "Grand total,1,2,3\n", ["shop", *ABY], NAMED),
    "named subtotals": (totals("Total of town {}"), ["shop", *ABY], NAMED),
    "sections": ("a,b,y\n" + "".join("North,,\n" + lines(part) for part in SECTIONS), ABY, ROWS),
    "survey": ("a,b,y\n,Response,Response\n" + lines(SURVEY), ABY, SURVEY),
    "questions": ("a,b,y\nWho?,Smokes?,Drinks?\n" + lines(SURVEY), ABY, SURVEY),
}


def command(*words):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, words)))
    assert not stop.value.code


def spelled(rows):
    return [tuple(map(str, row)) for row in rows]


def check_both_doors(path, clean, target, *options, **reading):
    """The command line learns from the file what Python does, and both answer as for `clean`."""
    model = tanul.train(path, target=target, effort="quick", **reading)
    saved, out = path.with_name("m.tanul"), path.with_name("out.csv")
    command("train", path, "-t", target, "--effort", "quick", "-o", saved, *options)
    command("predict", saved, path, "-o", out)
    written = (
        pl.read_csv(out, separator=reading.get("separator", ","))["prediction"]
        .drop_nulls()
        .to_list()
    )
    expected = model.predict(clean).tolist()
    assert model.predict(path).tolist() == expected
    assert written == (
        expected if isinstance(expected[0], str) else pytest.approx(expected, rel=1e-4)
    )


@pytest.fixture
def read(tmp_path):
    def read(text, expected=("y",), **reading):
        (tmp_path / "t.txt").write_text(text)
        return read_sheet(tmp_path / "t.txt", expected, Reading(**reading)).table.cells

    return read


@pytest.mark.parametrize("form", TEXTS)
def test_text_gives_its_rows_whole_and_in_blocks(form, read, tmp_path, monkeypatch):
    text, names, rows = TEXTS[form]
    cells = read(text, names[-1:])
    assert (cells.columns, cells.rows()) == (names, spelled(rows))
    monkeypatch.setattr(delimited, "HEAD_ROWS", 12)
    monkeypatch.setattr(parsing, "BLOCK_LETTERS", 40)
    blocks = read_blocks(tmp_path / "t.txt", names, Reading())
    assert pl.concat(block.table.cells for block in blocks).rows() == spelled(rows)


@pytest.mark.parametrize("form", TEXTS)
def test_text_is_learned_and_answered(form, tmp_path):
    text, names, rows = TEXTS[form]
    (tmp_path / "t.txt").write_text(text)
    check_both_doors(tmp_path / "t.txt", pl.DataFrame(rows, names, orient="row"), names[-1])


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("state,y\nGood,50\nPoor,60\nGood,70\nAverage,80\n", 4),
        ("state,y\nGood,50\nPoor,60\nGood,72\nAverage,60.7\n", 3),
        ("state,y\nGood,1\nPoor,2\nGood,3\nAverage,2\nPoor,1\n", 5),
        ("sex,a,y\nTotal,5,7\nMen,2,3\nWomen,3,4\nTotal,5,7\nMen,1,1\n", 5),
        ("film,a,y\nUp,1,2\nJaws,3,4\nTotal Recall,5,7\nRan,1,1\n", 4),
        ("city,a,y\nEger,1,2\nEger,,\nAjka,3,4\n", 3),
        ("city,a,y\nNorth,,\nEger,1,2\nSouth,,\nAjka,3,4\n", 2),
        ("day,a,y\n1 May,1,2\n2 May,,\n3 May,3,4\n", 3),
        ("#,a,y\n#1,1,2\n#2,3,4\n", 2),
        ('a,b,y\nWhen?,Who?,Why?\n"{""ImportId"":""a""}",,\n1,x,3\n', 1),
    ],
)
def test_a_row_that_only_looks_like_no_data_stays(read, text, count):
    assert read(text).height == count


def test_the_options_overrule_the_guess(read):
    assert read("a,b:y\n1,5:2\n", separator=":").rows() == [("1,5", "2")]
    assert read("a;b\ty\n1;2\t3\n", (), separator="tab").columns == ["a;b", "y"]
    assert read('a,b\n"open\n400,500\n1,2\n', (), header=3).columns == ["400", "500"]
    assert read("title\n" * 300 + "a,y\n1,2\n", header=301).rows() == [("1", "2")]
    assert read(lines(WORDS), (), header=0).rows() == spelled(WORDS)
    for wrong, cause in [
        ({"header": 9}, "no line 9"),
        ({"header": -1}, "0 for none"),
        ({"separator": "::"}, "one mark"),
    ]:
        with pytest.raises(TanulError, match=cause):
            read("a,y\n1,2\n", **wrong)


def test_a_model_without_a_header_needs_the_option_only_once(tmp_path):
    (tmp_path / "t.txt").write_text(lines(WORDS, "{};{};{}"))
    clean, options = (
        pl.DataFrame(WORDS, NUMBERED, orient="row"),
        ("--header", 0, "--separator", ";"),
    )
    check_both_doors(tmp_path / "t.txt", clean, "column_3", *options, header=0, separator=";")


def test_a_cell_that_names_a_charset_does_not_choose_it(tmp_path):
    (tmp_path / "t.csv").write_text("a,y\ncharset=cp1252,1\nPécs,2\n", encoding="utf-8")
    assert read_sheet(tmp_path / "t.csv", ["y"], Reading()).table.cells["a"][1] == "Pécs"


def test_a_report_in_a_workbook(tmp_path):
    rows = [("ABC"[i // 10], *row) for i, row in enumerate(ROWS)]
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        old, page = book.add_worksheet("old"), book.add_worksheet("new")
        old.write_column(0, 0, ["y", 1, 2])
        page.activate()
        old.hide()
        page.merge_range("B2:E2", "Sites")
        page.write_row("B3", ["site", *ABY])
        page.merge_range("B4:E4", "First quarter")
        for i, row in enumerate(rows):
            page.write_row(4 + i, 2, row[1:])
            if i % 10 == 0:
                page.merge_range(4 + i, 1, 13 + i, 1, row[0])
        book.add_worksheet("empty")
    for reading in Reading(), Reading(header=3):
        assert read_sheet(path, ["y"], reading).table.cells.rows() == spelled(rows)
    assert read_sheet(path, (), Reading(sheet="old", header=0)).table.cells.height == 3
    with pytest.raises(TanulError, match="no rows of data under header=99"):
        read_sheet(path, (), Reading(header=99))
    check_both_doors(path, pl.DataFrame(rows, ["site", *ABY], orient="row"), "y")


@pytest.mark.parametrize("is_1904", [False, True])
def test_excel_dates_and_times(tmp_path, is_1904):
    cells = {
        "2024-01-31": (date(2024, 1, 31), "yyyy-mm-dd"),
        "14:35:00": (time(14, 35), "h:mm"),
        "00:00:00": (0, "h:mm"),
        "26:03:00": (timedelta(hours=26, minutes=3) / timedelta(days=1), "[h]:mm:ss"),
        "2412:00:00": (100.5, "[h]:mm"),
        "-12:00:00": (-0.5, "[h]:mm"),
        "00:01:01.250": (61.25 / 86400, "[mm]:ss.00"),
    }
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"date_1904": is_1904}) as book:
        page = book.add_worksheet()
        page.write(0, 0, "y")
        for row, (value, form) in enumerate(cells.values(), 1):
            page.write(row, 0, value, book.add_format({"num_format": form}))
    assert read_sheet(tmp_path / "t.xlsx", ["y"], Reading()).table.cells["y"].to_list() == [*cells]


ARFF = "% Made up\n@relation toy\n@attribute a numeric\n@attribute 'b c' {Győr ,Eger}\n"
ARFF += "@attribute y real\n@data\n"


def test_arff(tmp_path):
    rows = [(None, None, 1.0), *((a, "Győr" if b > 5 else "Eger", y) for a, b, y in ROWS)]
    (path := tmp_path / "t.arff").write_text(ARFF + lines(rows).replace("None", "?"), "utf-8")
    cells = read_sheet(path, ["y"], Reading()).table.cells
    assert (cells.columns, cells.rows()) == (["a", "b c", "y"], rows)
    check_both_doors(path, pl.DataFrame(rows, cells.columns, orient="row"), "y")


def test_matlab(tmp_path):
    savemat(path := tmp_path / "t.mat", {"X": NUMBERS, "y": [y for *_, y in ROWS], "note": "hi"})
    assert read_sheet(path, ["y"], Reading()).table.cells.rows() == ROWS
    check_both_doors(path, NUMBERS, "y")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.arff", ARFF + "{0 1.5, 2 3}\n", "sparse rows"),
        ("t.arff", ARFF.replace("real", "string"), "string or relational"),
        ("t.arff", ARFF + "1,Ajka,2\n", "ARFF: Ajka"),
        ("t.arff", ARFF + "1,Eger\n", "too few cells"),
        ("t.arff", "a,y\n1,2\n", "no @data"),
        ("t.mat", "a,y\n1,2\n" * 30, "not a MATLAB file"),
        ("t.ts", "let a = 1", "not a UCR"),
        ("t.ts", "@classLabel true a\n@data\n1,2:a\n1,2:3,4:a\n", "line 4"),
        ("t.sav", "$FL2", "SPSS"),
    ],
    ids=range(9),
)
def test_a_refusal_names_the_format(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(TanulError, match=cause):
        tanul.train(tmp_path / name, target="y")
