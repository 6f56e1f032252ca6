"""Long tables of sequences, and forecasts."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import tanul
from tanul import TanulError
from tanul.preprocessing.split import split_in_time

RANDOM = np.random.default_rng(0)


@pytest.fixture(scope="module")
def steps(waves):
    rows = [
        (f"run {number}", step, value, label if step == 3 else None)
        for number, (sequence, label) in enumerate(zip(*waves, strict=True))
        for step, value in enumerate(sequence)
    ]
    return pl.DataFrame(rows, ["run", "time", "level", "pace"], orient="row")


@pytest.fixture(scope="module")
def sales():
    t = np.arange(400)
    days = [date(2020, 1, 1) + timedelta(day) for day in range(400)]
    amounts = 1e6 + 0.5 * t + 9 * np.sin(t / 2) + RANDOM.normal(size=400)
    return pl.DataFrame({"day": days, "rain": RANDOM.random(400), "sales": amounts})


@pytest.fixture(scope="module")
def forecaster(sales, train):
    return train(sales, target="sales", forecast=3)


ONE_DISTANCE = {"target": "sales", "forecast": 3, "network": [tanul.LSTM(4), tanul.Dense(1)]}


@pytest.fixture(scope="module")
def recurrent(sales, train):
    return train(sales, **ONE_DISTANCE)


def test_a_long_table_gives_one_answer_for_each_sequence(steps, waves, train, tmp_path):
    train(steps, target="pace", sequence="run").save(tmp_path / "m")
    model = tanul.load(tmp_path / "m")
    assert (model.schema.input_names, model.run.scores["pace"]["rows"]) == (["level"], 6)
    np.testing.assert_array_equal(model.predict(steps.drop("pace")), waves[1])
    mixed = steps.sample(fraction=1, shuffle=True, seed=0)
    assert model.evaluate(mixed) == pytest.approx(model.evaluate(steps))


def test_a_forecast_follows_a_trend_and_is_compared_with_the_last_season(forecaster, sales):
    scores, values = forecaster.run.scores["sales"], sales["sales"].to_numpy()
    rows = forecaster.test_rows
    assert rows.tolist() == list(range(397 - len(rows), 397))
    assert scores["baseline_mae"] == pytest.approx(abs(values[rows + 3] - values[rows - 4]).mean())
    assert scores["rmse"] < 0.25 * scores["baseline_rmse"]
    assert "repeating the last season" in forecaster.summary()


def test_a_forecast_sees_no_later_row_and_goes_by_the_dates(forecaster, recurrent, sales, tmp_path):
    forecaster.save(tmp_path / "m")
    whole = forecaster.predict(sales)
    np.testing.assert_allclose(tanul.load(tmp_path / "m").predict(sales[:99]), whole[:99], 1e-9)
    np.testing.assert_allclose(forecaster.predict(sales.reverse()), whole[::-1], 1e-9)
    misses = whole[47:-3] - sales["sales"].to_numpy()[50:]
    with pytest.warns(tanul.DataWarning, match="50 rows with little history"):
        assert forecaster.evaluate(sales)["mae"] == pytest.approx(abs(misses).mean())
    with pytest.raises(TanulError, match="needs the last 48 rows"):
        recurrent.predict(sales[:9])
    with pytest.raises(TanulError, match="gives one distance"):
        recurrent.forecast(sales)


def test_scaling_never_sees_the_future(recurrent, sales, train):
    late = pl.int_range(pl.len()) > 300
    changed = sales.with_columns(pl.col("sales", "rain") * (1 + late))
    assert train(changed, **ONE_DISTANCE).schema == recurrent.schema


def test_no_answer_lies_after_the_start_of_the_next_part():
    split = split_in_time(200, ahead=5, validate=True)
    assert split.training[-1] + 5 == split.validation[0]
    assert (split.validation[-1] + 5, split.test[-1]) == (split.test[0], 199)


def test_a_plain_series_with_gaps(train):
    values = np.sin(np.arange(200.0))
    values[[0, 70]] = np.nan
    model = train(values, forecast=1, window=8)
    assert model.predict(values[-8:])[-1] == pytest.approx(np.sin(200), abs=0.1)
    assert any("no value at 2 steps" in note for note in model.run.notes)


def test_explain_shows_a_forecasts_gates(forecaster, recurrent, sales):
    answer = tanul.explain(forecaster, sales, row=100).facts["answer"]["sales"]
    assert answer == pytest.approx(forecaster.predict(sales)[99])
    explanation = tanul.explain(recurrent, sales, row=100, lang="hu")
    gates = {item.title: item.tiles[0] for item in explanation.document.sections[2].blocks[1]}
    assert set(gates) == {"forget_gate", "input_gate", "candidate", "cell", "output_gate"}
    np.testing.assert_array_equal(gates["cell"], explanation.facts["cell"][0].T)
    assert explanation.facts["answer"]["sales"] == pytest.approx(recurrent.predict(sales)[99])
    assert explanation.html().count("data:image/png") == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "level", "sequence": "run"}, "changes within 'run 0'"),
        ({"target": "run", "sequence": "pace"}, "Row 1 .* no sequence's name"),
        ({"target": "pace", "sequence": "run", "drop": "level"}, "No column is left"),
        ({"target": "run", "forecast": 1}, "needs numbers"),
        ({"target": "level", "forecast": 0}, "forecast"),
        ({"target": "level", "forecast": 500}, "too few"),
        ({"target": "level", "forecast": 1, "time": "run"}, "dates or numbers"),
        ({"target": "level", "forecast": 1, "sequence": "run"}, "no use for sequence"),
        ({"target": "level", "sequence": "run", "window": 5}, "no use for"),
        ({"forecast": 1}, "which column to forecast"),
    ],
)
def test_mistakes_are_named(steps, options, message):
    with pytest.raises(TanulError, match=message):
        tanul.train(steps, **options)
