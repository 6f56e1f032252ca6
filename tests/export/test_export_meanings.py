"""Codes, bounds, durations, zones and numbered dates mean the same by every way to an answer."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tanul
from tanul.cli import main
from tanul.io import parsing

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
RANDOM = np.random.default_rng(0)
ROWS = 90
WHEN = pd.Timestamp("1999-01-01") + pd.to_timedelta(np.sort(RANDOM.integers(0, 10**9, ROWS)), "s")
SECONDS = RANDOM.integers(60, 86_400, ROWS)
THERE = WHEN.tz_localize("UTC").tz_convert("America/New_York")


def mixed(*columns):
    return [list(columns[k % len(columns)])[k] for k in range(ROWS)]


def spelled(moments, *forms):
    return mixed(*(moments.strftime(form) for form in forms))


TABLE = pl.DataFrame(
    {
        "coded": np.where(np.arange(ROWS) % 7, RANDOM.uniform(0, 9, ROWS).round(2), -999),
        "bounded": ["<0.5", "1", "2.5", "5 or more", "Over 7", "≥3", "3", "4", "5+"] * 10,
        "region": ["NA", "EU", "none given", None, "AS"] * 18,
        "lasted": mixed(
            [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}.5" for s in SECONDS],
            [f"{s // 3600}h {s // 60 % 60}min" for s in SECONDS],
            [f"{s % 12 + 1}:{s % 60:02} PM" for s in SECONDS],
            [f"-1 days +{s // 3600:02}:00:00" for s in SECONDS],
            [f"P1DT{s // 3600}H{s % 60}S" for s in SECONDS],
        ),
        "zoned": spelled(THERE, "%Y-%m-%d %H:%M:%S%z", "%Y/%m/%d %I:%M:%S %p %Z"),
        "short": spelled(WHEN, "%d/%m/%y", "%d-%b-%y", "%b-%y", "%m/%Y", "%B %d, %Y", "%Y-Q3"),
        "digits": WHEN.strftime("%Y%m%d").astype(int).to_numpy(),
        "date": (WHEN - pd.Timestamp("1899-12-30")).days.to_numpy(),
        "y": RANDOM.normal(size=ROWS),
    }
)
ELSEWHERE = spelled(THERE.tz_convert("Asia/Kolkata"), "%Y-%m-%dT%H:%M:%S+05:30")


def test_one_row_blocks_c_and_onnx_agree(tools, tmp_path, monkeypatch, capsys):
    options = {"network": [tanul.Dense(1)], "missing": [-999, "None given"]}
    model, rows = (
        tanul.train(TABLE, target="y", **options),
        TABLE.with_columns(zoned=pl.Series(ELSEWHERE)),
    )
    kinds = [one.column.kind for one in model.schema.inputs]
    assert kinds == ["number"] * 2 + ["category", "duration"] + ["date"] * 4
    assert model.schema.inputs[2].encoder.levels == ["as", "eu", "na"]
    wanted, program = model.predict(TABLE), tools.program(model, tmp_path)
    for table in (TABLE, rows):
        tools.agree([model.predict(row) for row in table.to_dicts()], wanted)
        tools.agree(tools.numbers(program, table.write_csv()), wanted)

    model.save(tmp_path / "m.tanul")
    rows.write_csv(tmp_path / "rows.csv")
    monkeypatch.setattr(parsing, "BLOCK_LETTERS", 2000)
    with pytest.raises(SystemExit):
        main(["predict", str(tmp_path / "m.tanul"), str(tmp_path / "rows.csv")])
    tools.agree(
        pl.read_csv(capsys.readouterr().out.encode(), infer_schema=False)["prediction"].cast(float),
        wanted,
    )

    # ONNX takes numbers, which stand as in the table if they were numbers there.
    table = model.schema.rows(TABLE, tanul.io.table.Reading())
    read = {
        i.column.name: i.column.read(table.cells[i.column.name], table) for i in model.schema.inputs
    }
    feed = {name: values.to_numpy() for name, values in read.items()}
    feed |= {name: TABLE[name].cast(float).to_numpy() for name in ("coded", "digits", "date")}
    feed["region"] = TABLE["region"].fill_null("").to_numpy()
    tools.agree(tools.session(model, tmp_path).run(None, feed)[0], wanted)


def test_a_forecast_keeps_its_code_and_its_numbered_dates(tools, tmp_path):
    days = pd.date_range("2023-12-01", periods=120).strftime("%Y%m%d").astype(int).to_numpy()
    level = np.where(np.arange(120) % 17 == 5, -200, 3 + np.sin(np.arange(120) * 0.9))
    table = pl.DataFrame({"date": days, "level": level})
    model = tanul.train(table, target="level", forecast=1, window=4)
    tools.agree(
        tools.numbers(tools.program(model, tmp_path), table.write_csv()), model.predict(table)
    )


@pytest.mark.parametrize("positive", ["low", "middle"])
def test_a_threshold_is_exported(tools, tmp_path, positive):
    x = np.random.default_rng(0).normal(size=200)
    table = pl.DataFrame({"x": x, "y": np.array(["low", "middle", "top"])[np.digitize(x, [-1, 1])]})
    options = {"network": [tanul.Dense(3)], "positive": positive, "threshold": 0.02}
    model = tanul.train(table, target="y", **options)
    wanted, chances = model.predict(table), model.predict_proba(table)
    assert ((wanted == positive) == (chances[:, model.classes_ == positive].ravel() >= 0.02)).all()
    assert (wanted != model.classes_[chances.argmax(axis=1)]).any()
    in_c = [row[0] for row in tools.rows(tools.program(model, tmp_path), table.write_csv())[1:]]
    assert in_c == wanted.tolist() == tools.session(model, tmp_path).run(None, {"x": x})[0].tolist()


def test_a_trend_and_a_floor_are_exported(tools, tmp_path):
    x = np.random.default_rng(0).uniform(0, 10, 300)
    model = tanul.train({"x": x, "y": np.maximum(x - 3, 0)}, target="y", effort="quick")
    rows = pl.DataFrame({"x": np.linspace(-20, 30, 51)})
    wanted = model.predict(rows)
    assert wanted.min() == 0 and wanted[-1] == pytest.approx(27, rel=0.1)
    tools.agree(tools.numbers(tools.program(model, tmp_path), rows.write_csv()), wanted)
    tools.agree(tools.session(model, tmp_path).run(None, {"x": rows["x"].to_numpy()})[0], wanted)
