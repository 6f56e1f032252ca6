"""The default forecaster: times, series, what is known ahead, intervals, and the command."""

import json
from datetime import date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tanul
from tanul import TanulError
from tanul.cli.app import run
from tanul.preprocessing.timeline.clock import Times
from tanul.preprocessing.timeline.panel import Panel
from tanul.preprocessing.timeline.step import Step
from tanul.program import math
from tanul.recipes import smoothing

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
DAYS = pd.date_range("2021-01-01", periods=207)
LEVELS = {"A": 10, "B": 100, "C": 1000}


def noise(count, size=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, size, count)


def shop(name, level, days=DAYS):
    sales = level * (1 + 0.3 * (days.day_of_week == 5) + noise(len(days), 0.02, level))
    return pd.DataFrame({"day": days, "shop": name, "sales": sales})


SHOPS = pd.concat([shop(*one) for one in LEVELS.items()], ignore_index=True)
PAST, COMING = SHOPS[SHOPS["day"] < DAYS[200]], SHOPS[SHOPS["day"] >= DAYS[200]]


@pytest.fixture(scope="module")
def shops(train):
    return train(PAST, target="sales", forecast=7)


def test_each_shop_gets_its_own_week(shops):
    future = shops.forecast(PAST)
    assert future.columns == ["shop", "day", "prediction", "lower", "upper"]
    assert future["day"].to_list() == COMING["day"].dt.date.tolist()
    np.testing.assert_allclose(future["prediction"], COMING["sales"], rtol=0.07)
    np.testing.assert_allclose(shops.predict(PAST)[199::200], future["prediction"][6::7], 1e-6)
    np.testing.assert_allclose(shops.predict_interval(PAST)[-1], future.row(-1)[-2:], 1e-6)
    assert all(np.less(shops.run.steps["mae"], shops.run.steps["baseline_mae"]))
    assert "told apart by 'shop'" in shops.summary()


def test_order_and_saving_change_nothing(shops, tmp_path):
    shops.save(tmp_path / "m")
    mixed = tanul.load(tmp_path / "m").forecast(PAST.sample(frac=1, random_state=0))
    assert mixed.sort("shop", "day").equals(shops.forecast(PAST))


@pytest.mark.parametrize("days", [1, 3, 20])
def test_a_new_short_series_gets_a_forecast(shops, days):
    future = shops.forecast(shop("new", 5000, DAYS[:days]))
    assert (abs(future["prediction"] / 5000 - 1.1) < 0.3).all()
    assert (future["upper"] - future["lower"] > 100).all()


def test_a_gap_is_a_gap(shops):
    holed = PAST[~PAST["day"].between(DAYS[190], DAYS[197])]
    np.testing.assert_allclose(shops.forecast(holed)["prediction"], COMING["sales"], rtol=0.08)


def test_rows_at_another_step_are_refused(shops):
    with pytest.raises(TanulError, match="step is 1 day, but these rows are further apart"):
        shops.predict(PAST[::7])
    hourly = shop("A", 10, pd.date_range("2021-01-01", periods=99, freq="h"))
    with pytest.raises(TanulError, match="closer together"):
        shops.forecast(hourly)


def test_series_are_found_in_two_columns_and_repeats_refused_without_them():
    pairs = [(s, k) for s in "AB" for k in (1, 2)]
    table = pd.concat(shop(s, 10 * k, DAYS[:30]).assign(item=k, price=k + 0.5) for s, k in pairs)
    future = tanul.train(table, target="sales", forecast=2).forecast(table)
    assert future.select("shop", "item").rows()[::2] == pairs
    with pytest.raises(TanulError, match=r"more than once in 90 rows.*series="):
        tanul.train(table[["day", "sales"]], target="sales", forecast=2)


def test_a_column_for_each_series():
    wide = PAST[-440:].pivot(index="day", columns="shop", values="sales")
    future = tanul.train(wide, forecast=7).forecast(wide)
    assert future["series"].to_list() == COMING["shop"].tolist()
    np.testing.assert_allclose(future["prediction"], COMING["sales"], rtol=0.08)


def stamps(start, step, **options):
    return pd.date_range(start, periods=48, freq=step, **options)


HOURS, MONTHS = stamps("2024-01-01", "h"), stamps("2020-01-01", "MS")
AUTUMN = stamps("2023-10-28 14:45", "15min", tz="Europe/Budapest")
SPELLINGS = {
    "year": ({"Year": np.arange(1960, 2008)}, [2008]),
    "digits": (
        {"d": stamps("2024-01-01", "D").strftime("%Y%m%d").astype(int)},
        [date(2024, 2, 18)],
    ),
    "quarter": ({"q": [f"{2000 + k // 4}-Q{k % 4 + 1}" for k in range(48)]}, [date(2012, 1, 1)]),
    "month ends": ({"d": stamps("2020-02-29", "ME")}, [date(2024, 2, 29)]),
    "business days": ({"d": stamps("2024-01-03", "B")}, [date(2024, 3, 11)]),
    "four weeks": ({"d": stamps("2024-01-01", "28D")}, [date(2027, 9, 6)]),
    "year and month": ({"Year": MONTHS.year, "Month": MONTHS.month_name()}, [2024, 1]),
    "date and time": (
        {"Date": HOURS.strftime("%d.%m.%Y"), "Time": HOURS.strftime("%H:%M")},
        [date(2024, 1, 3), time(0)],
    ),
    "wavering": (
        {"t": HOURS + pd.to_timedelta(np.r_[noise(47, 20), 0].round(), "s")},
        [date(2024, 1, 3)],
    ),
    "clock change": ({"t": AUTUMN}, [AUTUMN[-1] + pd.Timedelta("15min")]),
    "offsets": ({"t": AUTUMN.astype(str)}, [AUTUMN[-1] + pd.Timedelta("15min")]),
}


@pytest.mark.parametrize("name", [*SPELLINGS, "index"])
def test_time_is_read_and_goes_on(name):
    times, following = SPELLINGS.get(name, ({}, [date(2024, 1, 1)]))
    table = pd.DataFrame({**times, "y": 100 + 2 * np.arange(48)})
    table = (table if times else table.set_index(MONTHS.to_period())).sample(frac=1, random_state=0)
    future = tanul.train(table, target="y", forecast=1).forecast(table)
    moment = [pd.Timestamp(k).timestamp() if isinstance(k, datetime) else k for k in following]
    got = [k.timestamp() if isinstance(k, datetime) else k for k in future.row(0)[:-3]]
    assert got == moment
    assert future["prediction"][0] == pytest.approx(196, abs=0.7)


def test_a_row_with_no_time_is_left_out_and_quoted():
    table = pd.DataFrame({"date": ["15:42", *DAYS[:47].astype(str)], "y": noise(48)})
    model = tanul.train(table, target="y", forecast=1)
    assert "15:42" in " ".join(model.run.notes)
    assert model.forecast(table)["date"].to_list() == [DAYS[47].date()]


@pytest.fixture(scope="module")
def promoted():
    promotion, rain = np.random.default_rng(1).random((2, 207)) < 0.25
    sales = 100 + 40 * promotion + 20 * np.roll(rain, 7) + noise(207)
    return pd.DataFrame({"day": DAYS, "promotion": promotion, "rain": 1.0 * rain, "sales": sales})


def test_only_what_is_known_ahead_comes_from_the_future(promoted):
    asked = promoted.assign(sales=promoted["sales"][:200])
    model = tanul.train(asked, target="sales", forecast=7, known="promotion")
    future = model.forecast(asked)
    assert model.run.scores["sales"]["rmse"] < 9  # the promotions alone would leave 17
    assert model.schema.input_names == ["promotion", "rain"]
    flooded = asked.assign(rain=asked["rain"].where(asked.index < 200, 0.5))
    assert model.forecast(flooded).equals(future)
    again = tanul.train(flooded, target="sales", forecast=7, known="promotion")
    assert again.forecast(flooded).equals(future)
    with pytest.raises(TanulError, match="needs 'promotion' for the next 7 steps"):
        model.forecast(asked[:200])


def test_filled_last_rows_say_what_is_known(promoted):
    asked = promoted.assign(sales=promoted["sales"][:200], rain=promoted["rain"][:200])
    assert "Known ahead 'promotion'\n" in tanul.train(asked, target="sales", forecast=7).summary()


def test_intervals_widen_and_cover_and_nothing_is_negative():
    walks = abs(30 + noise(900 * 66).reshape(900, 66).cumsum(axis=1) * 3)
    table = pl.DataFrame({"id": np.arange(900).repeat(60), "t": np.tile(range(60), 900)})
    table = table.with_columns(y=walks[:, :60].ravel())
    future = tanul.train(table, target="y", forecast=6).forecast(table)
    low, high = (future[end].to_numpy().reshape(900, 6) for end in ("lower", "upper"))
    covered = ((low <= walks[:, 60:]) & (walks[:, 60:] <= high)).mean(axis=0)
    assert (abs(covered - 0.9) < 0.04).all()
    assert low.min() == 0
    assert 2 < np.median((high - low)[:, -1] / (high - low)[:, 0]) < 3  # a walk's is √6


class Holt(tanul.Layer):
    def forward(self, x, scope):
        y, ahead = math.view(x, {x.axes[2]: 0}), tanul.math.Axis("ahead", 3)
        return smoothing.smoothed(y, 0 * y + 1, ahead, scope).smoothing


def test_smoothing_is_holts_recursion(monkeypatch):
    monkeypatch.setattr(smoothing, "LEVEL_GAINS", [0.5])
    monkeypatch.setattr(smoothing, "TRENDS", [(0.2, 0.9, 0, 0)])
    y = noise(20).cumsum()
    level, trend = y[0], 0
    for value in y[1:]:
        new = 0.5 * value + 0.5 * (level + 0.9 * trend)
        level, trend = new, 0.2 * (new - level) + 0.8 * 0.9 * trend
    found = tanul.Network([Holt()], (20, 1)).predict(y[None, :, None])
    np.testing.assert_allclose(found[0], level + trend * np.cumsum([0.9, 0.81, 0.729]), 1e-4)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), min_size=1, unique=True))
def test_each_value_lands_at_its_own_step(rows):
    series, t = np.array(sorted({*rows, (0, 0), (0, 1)}, key=lambda row: row[::-1])).T
    panel = Panel.of(series, Times(1.0 * t, 1.0 * t), 10.0 * series + t, Step("number", 1), [])
    first = np.array([t[series == one].min() for one in series])
    assert panel.ages[panel.steps].tolist() == (t - first).tolist()
    assert panel.values[panel.steps].tolist() == (10 * series + t).tolist()
    assert np.count_nonzero(~np.isnan(panel.values)) == len(t)


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    PAST[PAST["day"] > DAYS[150]].to_csv("s.csv", index=False, sep=";", decimal=",")
    command = [
        "forecast",
        "s.csv",
        "-t",
        "sales",
        "--horizon",
        "7",
        "-o",
        "f.csv",
        "--report",
        "p.html",
        "--save",
        "m.tanul",
    ]
    assert not run(command) and not run(command)
    written = pl.read_csv("f.csv", separator=";", decimal_comma=True)
    np.testing.assert_allclose(written["prediction"], COMING["sales"], rtol=0.08)
    assert "7 steps ahead" in capsys.readouterr().out
    assert (tmp_path / "p.html").read_text("utf-8").count("90% interval") == 3
    assert not run(["forecast", "m.tanul", "s.csv", "--json", "--report", "p.html"])
    again = json.loads(capsys.readouterr().out)["forecast"]
    assert again["day"] == written["day"].to_list()
    np.testing.assert_allclose(again["upper"], written["upper"])
    assert run(["forecast", "m.tanul", "s.csv", "-o", "s.csv"]) == run(["forecast", "s.csv"]) == 2


WEEKS = pd.date_range(end="2024-12-23", periods=30, freq="W-MON")
LAST_MONTHS = pd.date_range(end="2024-12-01", periods=30, freq="MS")


@pytest.mark.parametrize(
    ("clock", "following"),
    [
        ({"month": LAST_MONTHS.strftime("%Y%m").astype(int)}, [202501]),
        ({"month": LAST_MONTHS.strftime("%Y%m.0")}, [202501]),
        ({"week": WEEKS.strftime("%G%V").astype(int)}, [202501]),
        ({"date": WEEKS.strftime("%G-W%V")}, ["2025-W01"]),
        ({"year": WEEKS.year, "week": WEEKS.isocalendar().week.to_numpy(int)}, [2025, 1]),
        ({"date": pd.date_range(end="2024-02-29", periods=30, freq="BME")}, [date(2024, 3, 29)]),
        ({"date": pd.date_range(end="2024-05-01", periods=30, freq="BMS")}, [date(2024, 6, 3)]),
    ],
)
def test_the_next_time_is_spelled_like_the_last(clock, following, tmp_path):
    table = pl.DataFrame({k: np.array(v) for k, v in clock.items()})
    table = table.with_columns(y=noise(30))
    tanul.train(table, target="y", forecast=1).save(tmp_path / "model")
    assert list(tanul.load(tmp_path / "model").forecast(table).row(0)[:-3]) == following


def test_a_mistyped_year_is_refused():
    table = pd.DataFrame({"day": DAYS.where(DAYS != "2021-02-01", "2201-02-01"), "y": noise(207)})
    with pytest.raises(TanulError, match=r"Row 32 .* mistyped"):
        tanul.train(table, target="y", forecast=3)


def test_occasional_demand_is_forecast_by_its_mean_and_two_points_are_no_trend():
    days, items = np.meshgrid(range(100), range(18))
    sold = np.random.default_rng(0).poisson(0.3, days.size)
    table = pl.DataFrame({"t": days.ravel(), "item": items.ravel(), "sold": sold})
    model = tanul.train(table, target="sold", series="item", forecast=14)
    assert model.forecast(table)["prediction"].mean() == pytest.approx(0.3, rel=0.25)
    new = pl.DataFrame({"t": [0, 1], "item": 99, "sold": [100, 110]})
    assert 95 < model.forecast(new)["prediction"][-1] < 115


def test_a_cheap_products_price_counts_as_much_as_a_dear_ones():
    random, days = np.random.default_rng(0), np.tile(np.arange(120), 3)
    usual, share = np.repeat([2, 20, 200], 120), random.choice([1, 1, 0.8], 360)
    sold = np.where(days < 110, 100 / share**2 + noise(360, 3), np.nan)
    table = pl.DataFrame({"t": days, "item": usual, "price": usual * share, "sold": sold})
    model = tanul.train(table, target="sold", series="item", known="price", forecast=10)
    wanted = 100 / share[days >= 110] ** 2
    np.testing.assert_allclose(model.forecast(table)["prediction"], wanted, rtol=0.08)
