"""What the page is sent, with no browser."""

import json
import re
import shutil
import subprocess
from base64 import b64decode, b64encode
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from threading import Event

import numpy as np
import onnxruntime
import polars as pl
import pytest

import tanul
from tanul.model.methods import METHODS
from tanul.model.sandbox import Problem, toy_table
from tanul.playground.session import Session

EXAMPLE = json.loads((Path(__file__).parents[1] / "worked-example.json").read_text())


class Tab:
    def __init__(self, table=None, name="rows.csv", **settings):
        self.session = Session()
        if table is not None:
            self.ask("upload", name=name, content=b64encode(table.write_csv().encode()).decode())
            settings["data"] = "file"
        self.settings = settings
        self.first = self.set()

    def ask(self, name, /, **details):
        return json.loads(
            json.dumps(self.session.answer({"ask": name, **details}), allow_nan=False)
        )

    def set(self, **changes):
        self.settings |= changes
        return self.ask("set", settings=self.settings)

    def learn(self, frames):
        return [self.ask("learn") for _ in range(frames)][-1]

    def download(self, form, folder):
        reply = self.ask("take", form=form)
        (path := folder / reply["name"]).write_bytes(b64decode(reply["content"]))
        return path


def test_the_course_preset_gives_the_numbers_of_the_course():
    tab = Tab(data="course")
    x, y = (
        np.array(tab.first["scene"]["dots"]) / [10, 8],
        np.array(tab.first["scene"]["truth"]) / 93,
    )
    w1, w2 = map(np.array, tab.first["frame"]["weights"])
    y_hat = 1 / (1 + np.exp(-(1 / (1 + np.exp(-x @ w1))) @ w2))
    assert tab.first["frame"]["losses"] == pytest.approx([((y - y_hat[:, 0]) ** 2).sum()], 1e-5)
    assert tab.ask("learn", once=True)["losses"] == pytest.approx(
        [EXAMPLE["J_after_steps"]["1"]], 1e-5
    )

    stages = tab.ask("walk", row=0)["stages"]
    assert [(stage["way"], stage["column"]) for stage in stages] == [
        ("forward", 0), ("forward", 1), ("forward", 2),
        ("cost", 2), ("backward", 2), ("backward", 1),
    ]  # fmt: skip
    (said,), (delta,) = stages[2]["values"], stages[4]["values"]
    assert delta == pytest.approx(-2 * (y[0] - said) * said * (1 - said), 1e-5)


@pytest.mark.parametrize("scaling", ["standard", "minmax", "max"])
def test_scaling_is_the_courses_and_sees_only_training_rows(scaling):
    table = toy_table("blobs")
    problem = Problem(table, "class", scaling=scaling, test=0.2)
    x = table.drop("class").to_numpy()[problem.training]
    wanted = {
        "standard": (x - x.mean(0)) / x.std(0, ddof=1),
        "minmax": (x - x.min(0)) / np.ptp(x, axis=0),
        "max": x / abs(x).max(0),
    }
    assert len(problem.test) == 80
    np.testing.assert_allclose(problem.x, wanted[scaling], atol=1e-6)


def test_downloads_predict_what_the_page_shows(messy, tmp_path):
    tab = Tab(messy.drop("kind"), scaling="minmax", rate="0.03")
    frame = tab.learn(30)
    assert {tab.first["scene"]["inputs"][k]["kind"] for k in tab.first["scene"]["axes"]} > {
        "number"
    }
    shown = tab.ask("look", typed={"0": None, "1": 19750, "2": 5100, "3": 2})["recall"]["value"]
    row = dict(zip(messy.columns, [None, "2024-01-28", 5100, "red"], strict=False))

    model = tanul.load(tab.download("model", tmp_path))
    assert model.predict(row) == pytest.approx([shown], 1e-5)
    assert next(iter(model.run.scores.values()))["rmse"] == pytest.approx(frame["scores"][1], 1e-3)
    assert frame["scores"][1] < 0.5 * messy[:, -1].std()

    assert model.partial_fit(messy.head(20)).predict(row) == pytest.approx([shown], 0.05)

    session = onnxruntime.InferenceSession(tab.download("onnx", tmp_path))
    cells = zip(session.get_inputs(), [np.nan, 19750, 5100, "red"], strict=True)
    kinds = {"tensor(float)": np.float32, "tensor(double)": np.float64}
    feed = {one.name: np.full([1] * len(one.shape), v, kinds.get(one.type)) for one, v in cells}
    assert session.run(None, feed)[0].item() == pytest.approx(shown, 1e-4)

    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    shutil.unpack_archive(tab.download("c", tmp_path), tmp_path)
    subprocess.run(["gcc", "model.c", "-o", "model", "-lm"], cwd=tmp_path, check=True)
    text = pl.DataFrame([row]).write_csv()
    printed = subprocess.check_output([tmp_path / "model"], input=text, text=True)
    assert float(printed.split()[-1]) == pytest.approx(shown, 1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"data": "course"},
        {"data": "drawn", "points": "-1_-1_0,1.5_2_1,3_-2.25_3", "hidden": ""},
        {"data": "file", "target": "kind", "activation": "relu", "seed": "3", "decimal": "."},
    ],
)
def test_the_python_lines_repeat_the_run(settings, messy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    messy.write_csv(name := "it's a file.csv")
    tab = Tab(messy if settings["data"] == "file" else None, name, **settings)
    tab.learn(25)
    tab.set(optimiser="momentum", rate="0.01", decay="0.01")
    assert tab.learn(5)["epoch"] > 30  # it went on, and did not start afresh
    exec(tab.ask("take", form="python")["text"], made := {})
    taken = tanul.load(tab.download("model", tmp_path)).network.get_weights()
    for ours, theirs in zip(taken, made["model"].network.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_wide_table_with_many_classes_is_drawn_over_the_columns_that_tell():
    x = np.random.default_rng(0).random((400, 60))
    label = [f"c{int(4 * a)}{int(3 * b)}" for a, b in x[:, [41, 17]]]
    tab = Tab(pl.DataFrame(x).with_columns(label=pl.Series(label)))
    scene = tab.first["scene"]
    assert (sorted(scene["axes"]), len(scene["labels"]), len(scene["units"])) == ([17, 41], 12, 8)
    assert tab.set(across="column_3", up="column_3")["scene"]["axes"][0] == 3
    assert len(tab.ask("walk", row=0)["stages"]) == 8


@pytest.mark.parametrize("activation", ["sigmoid", "relu", "saturating_linear", "step", "linear"])
@pytest.mark.parametrize("course", ["no", "yes"])
def test_the_walk_ends_where_recall_does(activation, course):
    tab = Tab(data="curve", activation=activation, course=course, hidden="3", scaling="none")
    walk = tab.ask("walk", row=5)
    recalled = tab.ask("look", typed={"0": walk["place"][0]})["recall"]["value"]
    assert walk["stages"][2]["values"] == pytest.approx([recalled], abs=1e-5)
    assert [len(stage["values"]) for stage in walk["stages"]] == [1, 3, 1, 1, 1, 3]


def test_each_other_classifier_solves_the_blobs():
    tab = Tab(data="blobs", noise="0")
    for name in set(tab.first["scene"]["rivals"]) - {"svm"}:  # that one's search is slow
        tab.set(rival=name)
        rival = fitted_rival(tab)
        assert (rival["name"], min(rival["scores"]) > 0.9) == (name, True)


def fitted_rival(tab):
    while "fitting" in (rival := tab.ask("rival")):
        pass
    return rival


def test_the_network_learns_while_another_method_is_fitted(monkeypatch):
    tab, may_end = Tab(data="blobs"), Event()
    bayes = METHODS["bayes"]
    slow = replace(bayes, fit=lambda examples: may_end.wait(30) and bayes.fit(examples))
    monkeypatch.setitem(METHODS, "bayes", slow)
    assert tab.ask("rival") == {"fitting": True}
    assert tab.ask("learn", once=True)["epoch"] == 1
    tab.set(rival="box")
    may_end.set()
    assert fitted_rival(tab)["name"] == "box"


def test_divergence_is_told_and_a_lower_rate_starts_afresh():
    tab = Tab(data="curve", activation="linear", optimiser="sgd", rate="10")
    assert tab.learn(5)["diverged"]
    frame = tab.set(rate="0.01")["frame"]
    assert (frame["diverged"], frame["epoch"]) == (False, 0)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hidden", "17"), ("hidden", "1,1,1,1,1,1,1"), ("rate", "nan"), ("test", "0.95"),
        ("seed", "-1"), ("points", "9_9_0"), ("data", "../x"), ("lang", "de"), ("colour", "red"),
    ],
)  # fmt: skip
def test_a_bad_setting_is_named(name, text):
    with pytest.raises(tanul.TanulError, match=name):
        Tab(**{name: text})


def test_a_table_that_cannot_be_learned_is_explained():
    tab = Tab(pl.DataFrame({"a": [1, 2, 4], "b": [2.5, 1, 3], "same": [1, 1, 1]}))
    assert "never varies" in tab.first["trouble"]
    assert "scene" in tab.set(target=tab.first["columns"][1])
    assert "50,000 rows" in Tab(pl.DataFrame(np.zeros((50_001, 2)))).first["trouble"]


@pytest.mark.parametrize(
    ("lang", "control"), [("en", "“Date order: day first”"), ("hu", "“Dátumsorrend: elöl a nap”")]
)
def test_an_error_names_the_control_that_settles_it(lang, control):
    days = [f"{day:02}/04/2024" for day in range(1, 13)]
    tab = Tab(pl.DataFrame({"day": days, "y": range(12)}), lang=lang)
    assert f"Say which: {control} or " in tab.first["trouble"]
    assert "“" in tab.set(date_order="dmy")["scene"]["notes"][0]  # on the guessed task


def test_the_languages_have_the_same_keys_and_gaps():
    def gaps(lang):
        text = (files("tanul.playground") / f"static/words/{lang}.js").read_text("utf-8")
        return {key: {*re.findall(r"{\w+}", s)} for key, s in re.findall('"(.+?)": (.*)', text)}

    assert gaps("en") == gaps("hu") != {}


def test_recall_has_reasons_that_add_up_and_an_interval_from_the_test_rows(messy):
    tab = Tab(messy)
    usual = tab.ask("learn")["recall"]
    found = tab.ask("look", typed={"0": "0.9", "2": "5030"})["recall"]
    assert sum(move for _, move in found["reasons"]) == pytest.approx(
        found["value"] - usual["value"]
    )
    practice, (low, high) = tab.session.ready[0], found["interval"]
    errors = practice.model().held_out.predicted - practice.problem.truth[practice.problem.test]
    assert 0.9 <= np.mean(abs(errors) <= (high - low) / 2 + 1e-4) < 0.97


def test_a_files_subjects_are_tested_whole():
    random, patients = np.random.default_rng(0), np.repeat(np.arange(40), 6)
    x, y = random.normal(size=(2, 40))[:, patients] + random.normal(0, 0.1, (2, 240))
    problem = Tab(pl.DataFrame({"patient_id": patients, "x": x, "y": y})).session.ready[0].problem
    assert len(problem.test) and not {*patients[problem.test]} & {*patients[problem.training]}


def test_recall_beyond_the_rows_has_no_interval_and_bad_text_stops_no_training(messy):
    tab = Tab(messy)
    far = tab.ask("look", typed={"2": "9000"})["recall"]
    assert (far["beyond"], far["interval"]) == ([2], None)
    frame = tab.ask("learn", once=True, typed={"2": "xx"})
    assert (frame["epoch"], frame["recall"]) == (1, None) and "'xx'" in frame["unread"]
    with pytest.raises(tanul.TanulError, match="no table"):
        tab.ask("upload", name="letter.txt", content=b64encode(b"Hello\nGoodbye\n").decode())
    assert tab.set()["frame"]["epoch"] == 1
