"""Trained models: raw values go in, and Python's answers come out."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import tanul
from tanul.cli import main
from tanul.errors import TanulError

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")

ODD_NAMES = ["*/ int", 'a"b\\', "??/", "%s\nméret", "prediction", "t3"]
LABELS = ["*/ \\", '"%s%n", ??/', "=1+1", "két\nsor"]
TOWNS = ["Győr", "New York", "m²", "2", "ΟΔΟΣ", "a.b(c"]


def make_table(rows, seed):
    random = np.random.default_rng(seed)
    size, town = random.lognormal(3, 1, rows).round(1), random.integers(len(TOWNS), size=rows)
    stamp, hours = random.integers(60, size=rows), random.integers(20_000, size=rows)
    table = {
        "size": np.where(random.random(rows) < 0.1, np.nan, size),
        "town": [None if random.random() < 0.1 else TOWNS[k] for k in town],
        "stamp": 1.7e9 + stamp + 0.5,
        "day": [datetime(2023, 1, 1) + timedelta(hours=int(h)) for h in hours],
        "price": 1e9 + np.log(size) + town / 2 + stamp / 30 + np.sin(hours * 2 * np.pi / 24),
    }
    return pl.DataFrame(table).fill_nan(None)


@pytest.fixture(scope="module")
def prices():
    return tanul.train(make_table(200, 0), target="price", effort="quick")


@pytest.fixture(scope="module")
def program(prices, tools, tmp_path_factory):
    return tools.program(prices, tmp_path_factory.mktemp("prices"))


@pytest.fixture(scope="module")
def new_rows():
    others = [
        " GYŐR ",
        "Gyo\u030br",
        "new \u00a0york",
        "M2",
        "2.00",
        "οδος",
        "Pécs",
        "N/A",
        "aXb(c",
    ]
    rows = make_table(40, 1).drop("price").with_columns(town=pl.Series((TOWNS + others) * 3)[:40])
    return rows.with_columns(size=rows["size"].scatter([0, 1, 2], [-50.0, 1e30, float("inf")]))


def feed(session, columns):
    """Each input as the manual says: text, days since 1970, or float64."""
    given = {}
    for name in (one.name for one in session.get_inputs() if one.name in columns):
        cells = columns[name]
        cells = cells.dt.epoch("s") / 86_400 if cells.dtype.is_temporal() else cells
        cells = cells.fill_null("") if cells.dtype == pl.String else cells.cast(pl.Float64)
        given[name] = cells.to_numpy()
    return given


def test_the_default_ensemble_from_raw_rows(prices, program, new_rows, tools, tmp_path):
    wanted, session = prices.predict(new_rows), tools.session(prices, tmp_path)
    assert [one.name for one in session.get_inputs()] == new_rows.columns
    tools.agree(session.run(["prediction"], feed(session, new_rows))[0], wanted)
    text = new_rows.write_csv().replace("inf", "1e999")
    tools.agree(tools.numbers(program, text), wanted)


def test_csv_as_people_save_it(program, new_rows, tools):
    rows = new_rows[3:].with_columns(pl.col("day").dt.to_string("%Y-%m-%d %H:%M"))
    clean = tools.rows(program, rows.write_csv())
    shuffled = rows.select("day", pl.lit('x,"y"\nz').alias("note"), "town", "stamp", "size")
    for text in (
        shuffled.write_csv(quote_style="always", line_terminator="\r\n", include_bom=True),
        rows.write_csv(separator="\t", line_terminator="\r", null_value="NA").rstrip(),
        rows.write_csv(separator=";").replace(".5;", ",5;"),
        "\n" + rows.rename({"size": " SIZE "}).write_csv() + ",,,\n\n",
    ):
        assert tools.rows(program, text) == clean
    header, first, rest = rows.write_csv().split("\n", 2)
    assert tools.rows(program, f"{header}\n{first}\n,,,\n{rest}") == [*clean[:2], [], *clean[2:]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3 kg,m2,1,", "Line 2: Expected a plain number, not '3 kg' in column 'size'"),
        ('"1,234",m2,1,', "not '1,234'"),
        ("1" * 500 + ",m2,1,", "Expected a plain number"),
        ("1,m2,1,2023-02-29", "Expected a date"),
        ("1,m2,1,03/04/2023", "Expected a date"),
        ("1,m2,1,40544", "Expected a date"),
        ("1,m2,1,,5", "more cells than in the header"),
        ('1,"m2,1,', "quote is never closed"),
        ("1," + "x" * 2**20, "too long"),
        ("," * 30_000, "too many cells"),
        ("1,Gy\udcf5r,1,", "not UTF-8"),
        ("1,\0,1,", "not UTF-8"),
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_bad_rows_are_named(row, message, program, tools):
    done = tools.run(program, f"size,town,stamp,day\n{row}".encode(errors="surrogateescape"))
    assert (done.returncode, done.stdout) == (2, b"prediction\n")
    assert message in done.stderr.decode()


def test_a_missing_column_is_named(program, tools):
    done = tools.run(program, "size,town,day\n1,2,\n")
    assert (done.returncode, done.stderr) == (2, b"Line 1: There is no column 'stamp'.\n")


def test_names_and_labels_stay_text(tools, tmp_path):
    x = np.random.default_rng(0).normal(size=(120, len(ODD_NAMES)))
    rows = pl.DataFrame(x, schema=ODD_NAMES).with_columns(**{"/*": pl.Series(LABELS * 30)})
    labelled = rows.with_columns(y=pl.Series(np.array(LABELS)[x[:, :4].argmax(axis=1)]))
    model = tanul.train(labelled, target="y", network=[tanul.Dense(6, "tanh"), tanul.Dense(4)])
    printed = tools.rows(tools.program(model, tmp_path), rows.write_csv())[1:]
    labels = model.predict(rows).tolist()
    assert set(labels) == set(LABELS)
    assert [row[0] for row in printed] == [label.replace("=", "'=") for label in labels]
    tools.agree(np.array([row[1:] for row in printed], float), model.predict_proba(rows))
    session = tools.session(model, tmp_path)
    chosen, shares = session.run(["prediction_", "probabilities"], feed(session, rows))
    assert chosen.tolist() == labels
    tools.agree(shares, model.predict_proba(rows))


@pytest.mark.parametrize("last", ["sigmoid", None])
def test_one_unit_for_two_classes(last, tools, tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 2))
    network = tanul.Network([tanul.Dense(1, last)], (2,))
    model = tanul.train(x, x[:, 0] > 0, network=network)
    session = tools.session(model, tmp_path)
    names = [one.name for one in session.get_inputs()]
    chosen, shares = session.run(None, dict(zip(names, x.T.copy(), strict=True)))
    assert chosen.tolist() == model.predict(x).tolist()
    tools.agree(shares, model.predict_proba(x))


def test_images_with_two_targets(tools, tmp_path):
    x = np.random.default_rng(0).integers(256, size=(40, 6, 5, 3), dtype=np.uint8)
    y = x.mean(axis=(1, 2))[:, :2]
    model = tanul.train(
        x, y, network=[tanul.Conv(3, 3, "relu"), tanul.MaxPool(), tanul.Flatten(), tanul.Dense(2)]
    )
    tools.agree(tools.numbers(tools.program(model, tmp_path), tools.lines(x)), model.predict(x))
    got = tools.session(model, tmp_path).run(None, {"input": x.astype(np.float32)})[0]
    tools.agree(got, model.predict(x))


def test_signals_far_from_zero_and_of_unequal_length(tools, tmp_path):
    random = np.random.default_rng(0)
    x = [1e9 + random.normal(size=(n, 2)) for n in random.integers(3, 9, 30)]
    model = tanul.train(
        x, np.array([one[-1, 0] - 1e9 for one in x]), network=[tanul.LSTM(4), tanul.Dense(1)]
    )
    tools.agree(tools.numbers(tools.program(model, tmp_path), tools.lines(x)), model.predict(x))
    padded = np.array([np.pad(v, [(0, 8 - len(v)), (0, 0)], constant_values=np.nan) for v in x])
    tools.agree(tools.session(model, tmp_path).run(None, {"input": padded})[0], model.predict(x))


STEPS = """
#include <stdio.h>
#include "steps.h"
int main(void) {
  steps_memory memory; steps_state state; double row[STEPS_COLUMNS], answer;
  steps_reset(&state);
  for (int t = 0; t < 4; t++) {
    row[STEPS_IN_SIZE] = 10 + 7 * t;
    row[STEPS_IN_TOWN] = steps_category(STEPS_IN_TOWN, t % 2 ? "new york" : "2");
    steps_step(&state, row, &answer, &memory);
    printf("%.17g\\n", answer);
  }
  return 0;
}
"""


def test_sequences_in_a_long_table(tools, tmp_path):
    lengths = np.tile([5, 3, 4], 10)
    runs = np.repeat(np.arange(30), lengths)
    rows = make_table(120, 2).select("size", "town", run=runs, time=np.arange(120))
    rows = rows.with_columns(y=pl.col("size").fill_null(9).log().mean().over("run"))
    model = tanul.train(rows, target="y", sequence="run", network=[tanul.LSTM(4), tanul.Dense(1)])
    wanted, binary = model.predict(rows), tools.program(model, tmp_path)
    tools.agree(tools.numbers(binary, rows.write_csv(), skip=1), wanted)
    assert b"stand together" in tools.run(binary, rows[[0, 5, 1]].write_csv()).stderr
    assert b"order of time" in tools.run(binary, rows[[1, 0]].write_csv()).stderr

    session = tools.session(model, tmp_path)
    places = np.minimum((lengths.cumsum() - lengths)[:, None] + np.arange(5), 119)
    given = {name: cells[places] for name, cells in feed(session, rows).items()}
    tools.agree(session.run(None, {**given, "lengths": lengths})[0], wanted)

    model.export(tmp_path / "steps.c")
    (tmp_path / "user.c").write_text(STEPS)
    got = tools.call(tools.build(tmp_path / "user.c", tmp_path / "steps.c")).split()
    so_far = [
        (10.0 + 7 * t, ["2", "New York"][t % 2], n, t) for n in range(4) for t in range(n + 1)
    ]
    wanted = model.predict(pl.DataFrame(so_far, rows.columns[:4], orient="row"))
    tools.agree(np.array(got, float), wanted)


def test_a_forecast(tools, tmp_path):
    days = pl.Series([datetime(2024, 2, 1) + timedelta(k) for k in range(90)])
    series = pl.Series(1e9 + np.sin(np.arange(90) * 0.9)).scatter([20, 21, 70], None)
    rows = make_table(90, 3).select("size", "town", day=days, y=series)
    model = tanul.train(rows, target="y", forecast=2, window=6)
    wanted = model.predict(rows)
    tools.agree(tools.numbers(tools.program(model, tmp_path), rows.write_csv()), wanted)
    session, ends = tools.session(model, tmp_path), np.array([5, 21, 22, 71, 89])
    windows = {k: v[ends[:, None] + np.arange(-5, 1)] for k, v in feed(session, rows).items()}
    tools.agree(session.run(None, windows)[0], wanted[ends])


def test_a_classic_method_is_refused_by_name(tmp_path):
    model = tanul.train(make_table(60, 0), target="price", method="linear")
    with pytest.raises(TanulError, match="'linear' cannot be exported"):
        model.export(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.tanul -o out.c --main", None),
        ("net.onnx -o out.onnx", None),
        ("net.onnx -o net.onnx", "is an input"),
        ("model.tanul -o out.onnx --main", "is for C"),
        ("model.tanul -o out.txt", "in .c or .onnx"),
        ('model.tanul -o a"b.c', "cannot include"),
    ],
)
def test_the_command(arguments, message, prices, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    prices.save("model.tanul")
    tanul.Network([tanul.Dense(1)], (2,)).save("net.onnx")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(SystemExit) as stop:
        main(["export", *arguments.split()])
    assert (stop.value.code or 0) == (2 if message else 0)
    assert (message or "Saved out.") in "".join(capsys.readouterr())
    assert all(path.read_bytes() == data for path, data in before.items())
    assert bool(list(tmp_path.glob("out.*"))) == (message is None)


@pytest.mark.parametrize("keep_case", [False, True])
def test_random_spellings_fall_into_pythons_categories(keep_case, tools, tmp_path):
    random = np.random.default_rng(0)
    letters = [*"aAnN2²0.,-?#!/ éÉµμ™\u00a0\t*\\|Ａ𝐚𝐍𐐀𐐨😀", "e\u0301", "TM"]
    words = ["".join(random.choice(letters, random.integers(1, 4))) for _ in range(1500)]
    known = pl.DataFrame({"word": words[:100] * 5, "y": random.normal(size=500)})
    model = tanul.train(known, target="y", keep_case=keep_case, network=[tanul.Dense(1)])
    rows = pl.DataFrame({"word": words, "other": 1})
    wanted, session = model.predict(rows), tools.session(model, tmp_path)
    tools.agree(tools.numbers(tools.program(model, tmp_path), rows.write_csv()), wanted)
    tools.agree(session.run(None, feed(session, rows))[0], wanted)


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m/%d/%Y %H:%M:%S", "%Y-%m-%dT%H:%M:%S%.3f+02:00"])
def test_dates_as_training_wrote_them(form, tools, tmp_path):
    rows = make_table(80, 4).select(pl.col("day").dt.to_string(form), "price")
    model = tanul.train(rows, target="price", network=[tanul.Dense(1)])
    got = tools.numbers(tools.program(model, tmp_path), rows.write_csv())
    tools.agree(got, model.predict(rows))


def test_trees_a_log_link_and_hundreds_of_categories_are_exported(tools, tmp_path):
    random = np.random.default_rng(0)
    shop, x = random.integers(0, 400, 4000), random.normal(size=(4000, 3))
    rises = (x > 0.3).all(axis=1) + random.normal(0, 0.5, 400)[shop] + x[:, 0] / 2
    rows = pl.DataFrame(x, [*"abc"]).with_columns(shop=np.char.add("s", shop.astype(str)))
    model = tanul.train(rows, np.exp(rises), effort="quick")
    assert model.run.trees and len(model.schema.inputs[-1].encoder.levels) > 390
    new = rows[:200].with_columns(pl.col("shop").replace(["s1", "s2"], ["unknown", None]))
    wanted = model.predict(new)
    tools.agree(tools.numbers(tools.program(model, tmp_path), new.write_csv()), wanted)
    feeds = {name: new[name].to_numpy() for name in "abc"}
    feeds["shop"] = new["shop"].fill_null("").to_numpy()
    tools.agree(tools.session(model, tmp_path).run(None, feeds)[0], wanted)
