"""Cells are read as their owner meant them, and the model remembers how."""

import warnings
from datetime import UTC, date, datetime, time, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import tanul
from tanul.cli import main
from tanul.io.sources import read_table
from tanul.io.table import Reading
from tanul.preprocessing.columns import read_column, recognise

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(0, 10, 200).round(2)


def read(cells, name="x", new=None, **options):
    """The column that training would find, its values or those of `new`, and the notes."""
    table = read_table({name: cells}, (), Reading(**options))
    column = recognise(table.cells[name], table, keep_case=False)
    if new is not None:
        table = read_table({name: new}, (), Reading())
    return column, read_column(column, table.cells[name], table).to_list(), " ".join(table.notes)


def moments(days):
    return [datetime(1970, 1, 1) + timedelta(milliseconds=round(day * 864e5)) for day in days]


def line(*data, **options):
    return tanul.train(*data, **{"method": "linear", **options})


@pytest.mark.parametrize(
    "cells",
    [
        pd.Categorical(np.arange(40) % 8 + 1000),
        pl.Series(np.arange(40) % 8).cast(pl.String).cast(pl.Categorical),
        pl.Series(["1", "2"] * 20, dtype=pl.Enum(["1", "2"])),
        pd.cut(X[:40], 8),
    ],
)
def test_a_categorical_is_categories(cells):
    column, values, _ = read(pd.Series(cells) if isinstance(cells, pd.Categorical) else cells)
    assert column.kind == "category" and len(set(values)) == len(set(cells))


@pytest.mark.parametrize(
    ("y", "labels"),
    [
        (np.where(X > 5, "1", "0"), ["0", "1"]),
        (np.where(X > 5, "NA", "EU"), ["EU", "NA"]),
        (pd.Series(np.where(X > 5, 20, 3), dtype="category"), [3, 20]),
        (pd.Series(np.where(X > 5, 0.5, 3), dtype="category"), [0.5, 3.0]),
        (pd.Series(np.where(X > 5, "20", "3"), dtype="category"), ["20", "3"]),
        (pd.Series(X > 5, dtype="category"), [False, True]),
    ],
)
def test_labels_come_back_as_they_were_given(y, labels):
    for model in (line(X[:, None], y), line(pd.DataFrame({"x0": X, "y": y}), target="y")):
        assert repr(model.classes_.tolist()) == repr(labels)
        assert model.evaluate(X[:, None], y)["accuracy"] > 0.95


def test_in_a_file_na_is_empty_and_digits_are_numbers_unless_told(tmp_path):
    pl.DataFrame({"x": X, "y": np.array(["NA", "0", "1"])[(X // 3.4).astype(int)]}).write_csv(
        path := tmp_path / "t.csv"
    )
    assert line(path, target="y").classes_.tolist() == [0, 1]
    assert line(path, target="y", missing=[]).classes_.tolist() == ["0", "1", "NA"]


def test_masked_values_and_pandas_na_are_empty():
    hidden = np.arange(200) % 9 == 0
    for y in (
        np.ma.masked_array(np.where(hidden, 777.5, 2 * X), hidden),
        np.where(hidden, pd.NA, 2 * X),
    ):
        model = line(X[:, None], y)
        assert model.predict([[3.0]]) == pytest.approx(6, abs=0.05)
    empty = model.predict([[np.nan]])
    for rows in (np.ma.masked_array([[2]], [[True]]), [[pd.NA]], {"x0": pd.NA}):
        assert model.predict(rows) == empty


def test_pandas_rows_are_matched_by_their_labels():
    x = pd.DataFrame({"a": X})
    y, shuffled = 2 * x["a"], x.sample(frac=1, random_state=0)
    model = line(shuffled, y)
    assert "matched by" in " ".join(model.run.notes) and model.evaluate(shuffled, y)["rmse"] < 0.05
    assert tanul.NetRegressor([tanul.Dense(1)]).fit(shuffled, y).score(x, y) > 0.9
    assert (
        line(x, y.set_axis(y.index + 500)).evaluate(x, y)["rmse"] < 0.05
    )  # other labels: by order


@pytest.mark.parametrize("form", ["objects", "sparse"])
def test_what_scikit_learns_steps_give_fits(form):
    words = np.where(X > 5, "high", "low")
    x = np.array([X % 1, words], object).T if form == "objects" else sparse.csr_array(X[:, None])
    assert tanul.NetClassifier([tanul.Dense(2)], random_state=0).fit(x, X > 5).score(x, X > 5) > 0.9


TAIL = np.exp(RANDOM.normal(8, 1, 200)).round()


@pytest.mark.parametrize(
    ("rest", "extra", "codes"),
    [
        (X, [-200] * 9, ["-200"]),
        (150 * X, [-200] * 9, ["-200"]),
        (X - 4, [-999, -999, 9999, 9999], ["-999", "9999"]),
        (X.round() // 2 + 1, [99] * 4, ["99"]),
        (X, [-999.9, -999.9, 1e30, 1e30], ["-999.9", "1e+30"]),
        (X.round() // 2 + 1, [77, 77, 98, 98, 99, 99], ["77", "98", "99"]),
        (X + 18, [-9, -9, -1, -1], ["-9", "-1"]),
        (X.round() - 9, [-9, -9], []),
        (X, [-999], []),  # it may be an outlier
        (X + 50, [0] * 90, []),
        (9 * X, [99] * 30, []),
        (TAIL, [99999] * 9, []),  # a cap
        (50 * X, [-100] * 50, []),  # a lost stake
        (100 * X - 500, [-999] * 3, []),
        (X > 5, [9, 9], []),
    ],
)
def test_codes_for_missing_are_told_from_true_spikes(rest, extra, codes):
    cells = np.append(rest, extra).astype(float)
    for spelled in (cells, [repr(x).replace(".", ",") for x in cells.tolist()]):
        column, values, told = read(spelled)
        assert list(column.missing) == codes and all(code in told for code in codes)
        assert values.count(None) == len(extra) * bool(codes)
    assert None not in read(cells, missing=[])[1]


@pytest.mark.parametrize("options", [{}, {"bands": [10]}, {"forecast": 1, "window": 3}])
def test_a_code_in_the_target_is_not_learned(options):
    table = {"x": X, "y": np.where(np.arange(200) % 10, 2 * X, -999)}
    coded, empty = (
        tanul.train(table | change, target="y", **options or {"method": "linear"})
        for change in ({}, {"y": np.where(table["y"] < 0, np.nan, table["y"])})
    )
    assert coded.run.scores == empty.run.scores


def test_bounds_are_values_at_their_end():
    plain = ["0.7", "1", "2", "3"] * 9
    bounds = {
        "<0.5": 0.45, "< 1": 0.5, "≤0,3": 0.3, "5 or more": 5, "5+": 5, "Over 4": 4.5,
        ">=7": 7, "less than 0.25": 0.245, "6 and above": 6, "<-2": -2.5,
    }  # fmt: skip
    assert read([*bounds, *plain])[1][: len(bounds)] == pytest.approx([*bounds.values()])
    assert read(["<5%", ">1,000 %", *["7.5%", "9%"] * 9])[1][:2] == pytest.approx([0.045, 10.005])
    for words in (["<=50K", ">50K"], ["<30", ">30", "NO"], ["<5", "5-10", ">10"]):
        assert read(words * 9)[0].kind == "category"


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["14:35", "2:35 PM", "12:05 am", "18.00.00"], [52_500, 52_500, 300, 64_800]),
        (["1:02:03", "59:30", "-0:00:05"], [3723, 3570, -5]),
        (["1:23.45", "0:59"], [83.45, 59]),
        (["2 days 03:00:00", "-1 days +23:00:00", "26:03:00"], [183_600, -3600, 93_780]),
        (["1h 30m", "PT1H2M3S", "45 s", "P1DT2H"], [5400, 3723, 45, 93_600]),
        ([time(14, 35), time(0, 0, 1)], [52_500, 1]),
        ([timedelta(seconds=90.5), timedelta(days=2)], [90.5, 172_800]),
        *((np.array([90, 5], "m8[s]").astype(f"m8[{u}]"), [90, 5]) for u in ("s", "ms", "ns")),
        (pl.Series([90_000, 5000]).cast(pl.Duration("ms")), [90, 5]),
    ],
)
def test_times_of_day_and_durations_are_seconds(cells, seconds):
    column, values, _ = read(cells)
    assert column.kind == "duration" and values == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        ("2024/01/31 2:05:09 PM EST", "2024-01-31 14:05:09"),
        ("2024/01/31 2:05:09 AM GMT+2", "2024-01-31 02:05:09"),
        ("2024-01-31 14:05:09+00", "2024-01-31 14:05:09"),
        ("2024-01-31 14:05:09,123", "2024-01-31 14:05:09.123"),
        ("31/Jan/2024:14:05:09 -0700", "2024-01-31 14:05:09"),
        ("Mar-24", "2024-03-01"),
        ("03/2024", "2024-03-01"),
        ("2024-Q3", "2024-07-01"),
        ("Q2 2024", "2024-04-01"),
        (pd.Period("2024-03"), "2024-03-01"),
    ],
)
def test_more_spellings_of_dates(cell, meant):
    assert moments(read(pd.Series([cell]))[1]) == [datetime.fromisoformat(meant)]


DAYS = pd.date_range("2022-01-01", periods=60)
SERIALS = (DAYS - pd.Timestamp("1899-12-30")).days.to_numpy()


@pytest.mark.parametrize(
    ("name", "cells", "is_date"),
    [
        ("OrderDate", RANDOM.permutation(SERIALS), True),
        ("x", SERIALS, True),
        ("x", DAYS.strftime("%Y%m%d").astype(int).to_numpy(), True),
        ("timestamp", (SERIALS - 25_569) * 86_400, True),
        ("salary", RANDOM.integers(30_000, 60_000, 60), False),
        ("invoice no", SERIALS, False),
        ("x", RANDOM.integers(20_200_000, 20_240_000, 60), False),
        ("bytes", (SERIALS - 25_569) * 86_400, False),
    ],
)
def test_numbers_with_a_dates_name_or_run_are_dates(name, cells, is_date):
    column, values, told = read(cells, name)
    assert (column.kind == "date") == is_date == ("as dates" in told)
    assert not is_date or sorted(moments(values)) == list(DAYS)
    assert read(cells, name, types={name: "number"})[1] == cells.tolist()


@pytest.mark.parametrize(
    ("name", "form", "start", "count", "step"),
    [
        ("when", "%d-%b-%y", "1950-01-01", 600, "MS"),
        ("when", "%d/%m/%y", "1940-01-15", 66, "365D"),
        ("when", "%y.%m.%d", "2021-01-01", 600, "D"),
        ("when", "%d.%m.%y", "2010-01-01", 150, "MS"),
        ("due", "%d/%m/%y", "2024-01-15", 15, "365D"),
        ("birth date", "%m/%d/%y", "1931-01-15", 20, "100D"),
    ],
)
def test_two_digit_years_fall_where_they_make_sense(name, form, start, count, step):
    meant = pd.date_range(start, periods=count, freq=step)
    cells = list(meant.strftime(form))
    assert moments(read(cells, name)[1]) == list(meant)
    assert moments(read(cells, name, new=cells[:1])[1]) == [meant[0]]


def test_one_odd_row_does_not_turn_the_order_but_a_whole_file_does():
    known, april = ["13/04/2023", "01/02/2023"], [datetime(2023, 4, day) for day in (7, 8, 13, 14)]
    _, values, told = read(known, new=["07/04/2023", "08/04/2023", "04/13/2023"])
    assert moments(values) == april[:3] and "only be mdy: '04/13/2023'" in told
    _, values, told = read(known, new=[day.strftime("%m/%d/%Y") for day in april])
    assert moments(values) == april and "was read as mdy" in told


HOURS = pd.date_range("2024-03-20", periods=500, freq="h", tz="Europe/Budapest")


@pytest.mark.parametrize("trained", [pd.Series(HOURS), [one.isoformat() for one in HOURS]])
def test_an_instant_gives_one_answer_in_any_zone(trained):
    model = tanul.train({"t": trained, "y": HOURS.hour + 0.5}, target="y", network=[tanul.Dense(1)])
    summer = datetime(2024, 7, 1, 10, tzinfo=UTC)
    spellings = [
        summer, summer.astimezone(timezone(timedelta(hours=5.5))), datetime(2024, 7, 1, 12),
        pd.Timestamp(summer).tz_convert("America/New_York"), "2024-07-01T10:00:00Z",
        "2024-07-01T05:00:00-05:00", "2024/07/01 6:00:00 AM EDT", "2024-07-01 12:00",
    ]  # fmt: skip
    answers = [model.predict({"t": cell})[0] for cell in spellings]
    answers += [model.predict({"t": [cell] * 70})[0] for cell in spellings]
    assert answers == pytest.approx([answers[0]] * 16, abs=1e-5)
    assert abs(model.predict({"t": "2024-07-01 10:00"})[0] - answers[0]) > 0.5


def test_a_zone_that_training_did_not_have_is_told():
    assert "had none in training" in read(["2024-01-31 10:00"], new=["2024-01-31 10:00Z"])[2]


def test_another_currency_is_refused():
    dollars = ["$5.50", "$7.00"]
    assert read(dollars, new=["USD 500", "500", "$1,200.00"])[1] == [500, 500, 1200]
    for other in ("500 Ft", "¥500", "EUR 500"):
        with pytest.raises(tanul.TanulError, match=f"is in USD, but holds '{other}'"):
            read(dollars, new=[other])
    with pytest.raises(tanul.TanulError, match="is in USD"):
        read([*dollars, "€3"])


def test_useful_columns_stay_and_an_empty_category_is_told():
    count, town = np.arange(200) + 1, np.where(X > 5, "Eger", "Vác")
    columns = {"price index": RANDOM.permutation(count) * 7, "day": count, "index": count}
    model = line({**columns, "userId": count * 3, "n": count, "town": town, "y": X}, target="y")
    assert model.run.left_out.keys() == {"index", "userId", "n"}
    for rows in (1, 70):
        with warnings.catch_warnings(record=True, action="always") as heard:
            model.predict({"price index": [7] * rows, "day": [1] * rows, "town": [""] * rows})
        assert f"'town' has {rows} empty" in str(heard[0].message)


def test_every_guess_can_be_overruled_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    zips, level = 1000 + np.arange(200) % 5, np.where(X > 1, X.astype(str), "n.d.")
    level[:9] = "0"
    pl.DataFrame({"zip": zips, "level": level, "y": zips % 2 + 3}).write_csv("t.csv")

    def run(command):
        with pytest.raises(SystemExit):
            main(command.split())
        return capsys.readouterr().err

    told = "--type Zip=category --type y=number --missing n.d. --missing 0 --method linear"
    assert "n.d." not in run(f"train t.csv -t y {told}") + run("predict t.tanul t.csv")
    model = tanul.load("t.tanul")
    assert [one.column.kind for one in model.schema.inputs] == ["category", "number"]
    answers = model.predict([{"zip": 1001, "level": cell} for cell in (None, "n.d.", "0.0")])
    assert model.task == "regression" and np.ptp(answers) == 0
    assert "no column 'code'" in run("train t.csv -t y --type code=category")
    assert "no type 'word'" in run("train t.csv -t y --type zip=word")
    assert "no cell holds one" in run("train t.csv -t y --type zip=date")
    assert "--type cannot change" in run("predict t.tanul t.csv --type zip=number")


CELLS = {
    "number": st.floats(-1e4, 1e4).map(lambda x: round(x, 4) + 0.5),
    "category": st.sampled_from(["red", "green", "Győr"]),
    "date": st.dates(date(1950, 1, 1), date(2060, 1, 1)),
    "moment": st.integers(0, 10**9).map(lambda s: datetime(1990, 1, 1) + timedelta(seconds=s)),
    "time": st.integers(1, 86_399).map(lambda s: time(s // 3600, s // 60 % 60, s % 60)),
}


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.data())
def test_one_table_in_any_format_gives_the_same_columns_and_answers(tmp_path_factory, data):
    kinds = data.draw(st.lists(st.sampled_from([*CELLS]), min_size=1, max_size=4, unique=True))
    drawn = {k: data.draw(st.lists(CELLS[k], min_size=3, max_size=3, unique=True)) for k in kinds}
    columns = {kind: [*cells, None, *cells[:2]] * 4 for kind, cells in drawn.items()}
    table, folder = pl.DataFrame(columns | {"y": X[:24]}), tmp_path_factory.mktemp("forms")
    table.write_csv(folder / "t.csv")
    table.write_parquet(folder / "t.parquet")
    table.write_excel(folder / "t.xlsx")
    forms = [table, pd.DataFrame(columns | {"y": X[:24]}), *sorted(folder.iterdir())]
    first = line(table, target="y")
    for form in forms:
        model = line(form, target="y")
        assert [i.column.kind for i in model.schema.inputs] == [
            i.column.kind for i in first.schema.inputs
        ]
        for answers in (model.predict(table), first.predict(form)):
            np.testing.assert_allclose(answers, first.predict(table), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("tenor", ["1D", "7D", "1M", "6M"]),
        ("version", ["1.4.11", "2.7.12", "3.7.10"]),
        ("season", ["2008-09", "2009-10", "2010-11", "2011-12", "2012-13"]),
    ],
)
def test_what_only_looks_like_a_time_is_categories(name, cells):
    assert read(cells * 5, name)[0].kind == "category"


def test_odd_cells_of_real_tables():
    single = np.append(X, [-999.9] * 3).astype(np.float32)
    assert read(single)[1].count(None) == read(single, missing=-999.9)[1].count(None) == 3
    assert read(["2024-01-31", "2024-02-01", "9999-12-31", "9999-12-31"])[1].count(None) == 2
    assert read(["1 day", *(f"{n} days" for n in range(2, 30))])[1][0] == 1
    assert read(["37:30", "40:00", "7:30:00"])[1][0] == 37.5 * 3600
    assert "read as seconds" in read(["14:35"], new=[1000])[2]
    assert read([pd.Period("2024-03")])[1] == read(["2024-03-01"])[1]
    with pytest.raises(tanul.TanulError, match="two ways"):
        read(["900 €", "2.280 €"])
    with pytest.raises(tanul.TanulError, match="for all columns"):
        read(X, missing={"x": [-1]})
