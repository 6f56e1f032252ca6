import datetime
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tanul
from tanul.errors import TanulError
from tanul.io.table import Reading, Table
from tanul.preprocessing.columns import DateColumn, NumberColumn, read_column, recognise
from tanul.preprocessing.encoders import FEWEST_LEVELS, OneHot
from tanul.preprocessing.encoding import encode
from tanul.preprocessing.inputs import Input

DAY = (datetime.date(2024, 1, 31) - datetime.date(1970, 1, 1)).days
HUNGARIAN = (
    "január február március április május június "
    "július augusztus szeptember október november december"
)


def read(cells, column=None, beside=None, separator=",", **reading):
    frame = pl.DataFrame({"a": cells, "b": beside or [""] * len(cells)})
    table = Table(frame, Reading(**reading), separator)
    return read_column(column or recognise(frame["a"], table, False), frame["a"], table).to_list()


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[(cell, 1234.5) for cell in ["1,234.5", "1.234,5", "1\xa0234,5", "1'234.5", "1.2345E3"]],
        *[(cell, -12.5) for cell in ["−12.5", "(12.50)", "12.5-", "-$12.50", "-12,5 €"]],
        *[(cell, None) for cell in ["", " ", "NA", "?", "n/a", "NaN", "#DIV/0!", "-", "inf"]],
        ("１２", 12),
        ("12%", 0.12),
        ("0,125", 0.125),
        ("1,23,456.5", 123456.5),
        ("1,234,567", 1234567),
        ("about 5", None),
        ("1e300", None),
    ],
)
def test_spellings_of_numbers(cell, value):
    assert read([cell, "1", "2", "3"]) == [value, 1, 2, 3]


def test_a_unit_beside_each_number():
    assert read(["3 kg", "4.5kg", "12 kg"]) == [3, 4.5, 12]
    assert read(["3A", "3B", "4A"]) == ["3a", "3b", "4a"]


@pytest.mark.parametrize(
    ("cell", "context", "value"),
    [
        ("1,234", {"decimal": ","}, 1.234),
        ("1,234", {"decimal": "."}, 1234),
        ("1,234", {"beside": ["0.5"]}, 1234),
        ("1.234", {"beside": ["0,5"], "separator": ";"}, 1234),
        ("1.234", {}, 1.234),
        ("1,234", {"column": NumberColumn("a", ",")}, 1.234),
        ("1.234", {"column": NumberColumn("a", ","), "separator": ";"}, 1234),
        ("1.234", {"column": NumberColumn("a", ",")}, 1.234),
    ],
)
def test_what_settles_a_doubtful_number(cell, context, value):
    assert read([cell], **context) == [value]


@pytest.mark.parametrize(
    ("cell", "separator", "option"),
    [("1,234", ",", "decimal="), ("1.234", ";", "decimal="), ("03/04/2024", ",", "date_order=")],
)
def test_true_doubt_names_the_column_the_cell_and_the_option(cell, separator, option):
    with pytest.raises(TanulError, match=f"'a' holds '{cell}'.*{option}"):
        read([cell], separator=separator)


@pytest.mark.parametrize(
    ("cell", "days"),
    [
        *[(cell, DAY) for cell in ["2024-01-31", "2024/1/31", "2024. 01. 31.", "31.01.2024"]],
        *[(cell, DAY) for cell in ["31/01/24", "1/31/2024", "31-Jan-24", "January 31, 2024"]],
        ("2024-01-31T06:00:00Z", DAY + 0.25),
        ("1/31/2024 6:00 PM", DAY + 0.75),
        ("31 Jan 2024 12:00 am", DAY),
        ("01.02.2024", DAY + 1),
        (datetime.date(2024, 1, 31), DAY),
        (datetime.datetime(2024, 1, 31, 12, tzinfo=datetime.UTC), DAY + 0.5),
    ],
)
def test_spellings_of_dates(cell, days):
    assert read([cell]) == [days]


def test_what_settles_a_doubtful_date():
    assert read(["01/02/2024", "31/01/2024"]) == [DAY + 1, DAY]
    assert read(["01/02/2024"], date_order="dmy") == [DAY + 1]
    assert read(["02/01/2024"], DateColumn("a", "mdy")) == [DAY + 1]


def test_spellings_of_categories():
    cells = ["Pécs", " PÉCS ", "Pe\u0301cs", "?", "none", "-"]
    assert read(cells) == ["pécs", "pécs", "pécs", None, "none", "-"]


def test_a_column_of_another_kind_is_refused():
    with pytest.raises(TanulError, match="should hold dates, not '12'"):
        read(["12"], DateColumn("a"))


def test_dates_that_became_numbers_are_still_dates():
    cells = ["45322", "45322,5", "20240131", "2024-01-31", "20241331"]
    assert read(cells, DateColumn("a")) == [DAY, DAY + 0.5, DAY, DAY, None]
    assert read([45322], DateColumn("a")) == [DAY]


def test_a_stray_mark_makes_no_class_of_its_own():
    rows = {"x": [0.5, 1.5, 2.5, 7.5, 8.5, 9.5], "y": ["No", "No", "no.", "Inc.", "Inc.", "Inc"]}
    rows["town"] = ["a", "a", "a", "a", "a.", "a."]
    with warnings.catch_warnings(action="ignore"):
        model = tanul.train(rows, target="y", method="minimum-distance")
    assert model.classes_.tolist() == ["Inc.", "No"]
    assert "'no. = No'" in str(model.run.notes) and "apart: 'a', 'a.'" in str(model.run.notes)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=4), st.booleans())
def test_money_in_either_style_is_read_exactly(cents, european):
    cells = [f"{cent / 100:,.2f}" for cent in cents]
    cells = [cell.translate(str.maketrans(".,", ",.")) for cell in cells] if european else cells
    assert read(cells) == [cent / 100 for cent in cents]


def test_timestamps_that_differ_by_seconds_stay_apart_in_float32():
    values = pl.Series(1.7e9 + np.arange(50))
    x = encode([Input.fit(NumberColumn("a"), values)], [values], 50)
    assert (np.diff(x[:, 0]) > 0.01).all()


def test_an_outlier_neither_squashes_the_rest_nor_stays_huge():
    values = pl.Series([*range(20), 1e90, None], dtype=pl.Float64)
    x = encode([Input.fit(NumberColumn("a"), values)], [values], 22)
    assert np.ptp(x[:20, 0]) > 1
    assert x[20:].tolist() == [[3, 0], [0, 1]]


def test_many_categories_take_bounded_room():
    encoder = OneHot.fit(pl.Series([f"c{i}" for i in range(1000)] + ["c999"]))
    assert len(encoder.levels) == FEWEST_LEVELS
    assert "c999" in encoder.levels


@pytest.mark.parametrize(
    ("cell", "month", "day"),
    [
        ("Wednesday, January 31st, 2024", 1, 31),
        ("Wed 31/01/2024", 1, 31),
        ("2 Sept 2024", 9, 2),
        ("2 September 2024", 9, 2),
        ("1st August 2024", 8, 1),
        ("2024-03", 3, 1),
        ("Mar 2024", 3, 1),
        ("2024. febr. 9.", 2, 9),
        *((f"2024. {name} 5.", month, 5) for month, name in enumerate(HUNGARIAN.split(), 1)),
    ],
)
def test_dates_in_words(cell, month, day):
    cells = pl.Series("a", [cell])
    table = Table(cells.to_frame())
    days = recognise(cells, table, False).read(cells, table)
    assert days.cast(pl.Int32).cast(pl.Date).item() == datetime.date(2024, month, day)


def test_currencies_in_letters():
    cells = pl.Series("a", ["EUR 12.5", "1 200 Ft", "$3", "4"])
    assert NumberColumn("a").read(cells, Table(cells.to_frame())).to_list() == [12.5, 1200, 3, 4]
