"""`search=`: what it keeps, its honesty, and the same results on any workers."""

import subprocess
from dataclasses import replace

import joblib
import numpy as np
import onnxruntime
import pytest
from distributed import Client, get_task_stream

import tanul
from tanul.model.fitting.ensemble import Ensemble
from tanul.recipes import search
from tanul.recipes.search import settings as drawn_settings

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
OPTIONS = {"search": 5, "effort": "quick"}


def wavy(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(-2, 2, size=(rows, 2))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] ** 2 + random.normal(0, 0.3, rows)


def assert_same(model, other):
    for ours, theirs in zip(model.network.get_weights(), other.network.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert model.run == other.run


@pytest.fixture(scope="module")
def reports():
    return []


@pytest.fixture(scope="module")
def model(reports):
    def watch(history, planned):
        reports.append((len(history.loss), planned, history.seconds_left))

    return tanul.train(*wavy(600), **OPTIONS, progress=watch)


def test_it_says_what_won_and_how_long_is_left(model, reports):
    assert "The search tried 5 settings, and kept: (1)" in model.run.notes[0]
    assert model.run.members == 2 * 5
    assert len(reports) == 5 + 3 + 2 + 2 * 5
    assert all(done < planned and left > 0 for done, planned, left in reports[:-1])
    assert reports[-1] == (reports[-1][1], reports[-1][1], 0)


def test_the_error_and_the_intervals_hold_on_new_rows(model):
    x, y = wavy(5000, seed=1)
    error = model.evaluate(x, y)["rmse"]
    assert error < 0.34  # the noise alone gives 0.3
    assert model.run.scores["y"]["rmse"] == pytest.approx(error, rel=0.12)
    low, high = model.predict_interval(x).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.05)


def test_no_setting_is_judged_on_a_row_that_is_reported_on(monkeypatch):
    judged, loss = set(), Ensemble.loss

    def spy(self, members, *factor):
        judged.update(row for member in members for row in member.candidate.held_out.tolist())
        return loss(self, members, *factor)

    monkeypatch.setattr(Ensemble, "loss", spy)
    x, y = wavy(102)
    model = tanul.train(x, y > 1, search=2, effort="quick")
    assert (len(judged), len(model.test_rows)) == (62, 20)
    assert not judged & set(model.test_rows.tolist())


def test_unlike_members_join_save_export_explain_and_adapt(monkeypatch, tmp_path):
    monkeypatch.setattr(search, "winners_among", lambda count: count)
    monkeypatch.setattr(search, "settings", lambda default, *_: drawn_settings(default, 5, 0)[3:])
    model, (x, y) = tanul.train(*wavy(600), search=2, effort="quick"), wavy(20, seed=1)
    members = [network for network, _ in model.held_out.members]
    assert len({member.parameter_count for member in members}) == 2
    assert model.evaluate(*wavy(500, seed=2))["rmse"] < 0.36

    model.save(tmp_path / "m.tanul")
    answers = tanul.load(tmp_path / "m.tanul").predict(x)
    np.testing.assert_array_equal(answers, model.predict(x))
    model.export(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    feed = {"x0": x[:, 0], "x1": x[:, 1]}
    np.testing.assert_allclose(session.run(["prediction"], feed)[0].ravel(), answers, atol=1e-4)
    model.export(tmp_path / "m.c", main=True)
    subprocess.run(["gcc", "m.c", "-o", "m", "-lm"], cwd=tmp_path, check=True)
    rows = "x0,x1\n" + "".join(f"{a},{b}\n" for a, b in x)
    printed = subprocess.check_output([tmp_path / "m"], input=rows, text=True).splitlines()[1:]
    np.testing.assert_allclose([float(row.split(",")[-1]) for row in printed], answers, atol=1e-4)
    assert "relu" in tanul.explain(model, x, y).text()
    model.partial_fit(x, y + 1)
    assert np.mean(model.predict(x) - answers) > 0.2


def test_a_setting_that_diverges_only_loses(monkeypatch):
    def with_wild_rates(wild):
        def settings(*given):
            found = enumerate(drawn_settings(*given))
            return [replace(one, rate=1e30) if k in wild else one for k, one in found]

        monkeypatch.setattr(search, "settings", settings)
        return tanul.train(*wavy(600), search=2, effort="quick")

    assert with_wild_rates({0}).evaluate(*wavy(500, seed=1))["rmse"] < 0.4
    with pytest.raises(tanul.TanulError, match="diverged with each setting"):
        with_wild_rates({0, 1})


def test_ctrl_c_keeps_the_best_so_far_and_tests_them_on_the_sealed_fold():
    calls = iter(range(4))

    def press(history, planned):
        if next(calls) == 3:
            raise KeyboardInterrupt

    model = tanul.train(*wavy(600), **OPTIONS, progress=press)
    assert model.run.interrupted and model.run.members == 2 and model.run.test_rows == 120
    assert "tried 4 settings" in model.run.notes[0]
    assert model.evaluate(*wavy(500, seed=1))["rmse"] < 0.45


def test_with_time_the_winner_is_tested_on_later_rows_too():
    x, y = wavy(600)
    rows = [
        {"a": a, "day": k + 0.5, "y": t} for k, (a, t) in enumerate(zip(x[:, 0], y, strict=True))
    ]
    run = tanul.train(rows, target="y", time="day", search=2, effort="quick").run
    assert run.tests["for later times"]["y"]["rows"] == 240 and run.members == 5
    assert sum("The search tried" in note for note in run.notes) == 1


@pytest.mark.parametrize(
    ("rows", "count", "message"),
    [(20, 5, "too few rows"), (99, -1, "search"), (99, 2.5, "search"), (99, 10**6, "up to 1,000")],
)
def test_mistakes_are_named(rows, count, message):
    with pytest.raises(tanul.TanulError, match=message):
        tanul.train(*wavy(rows), search=count)


def test_the_estimators_search():
    fitted = tanul.NetRegressor(search=2, effort="quick", random_state=0).fit(*wavy(600))
    assert "tried 2 settings" in fitted.model_.run.notes[0]


def test_one_thread_and_a_dask_cluster_give_the_same_results(model):
    assert_same(model, tanul.train(*wavy(600), **OPTIONS, threads=1))
    small = {"search": 2, "effort": "quick"}  # each worker has to compile
    methods = ["linear", "neighbours"]
    local, here = tanul.train(*wavy(600), **small), tanul.compare(*wavy(600), methods=methods)
    cluster = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        Client(n_workers=2, threads_per_worker=1, **cluster),
        joblib.parallel_config(backend="dask"),
        get_task_stream() as stream,
    ):
        assert_same(local, tanul.train(*wavy(600), **small))
        there = tanul.compare(*wavy(600), methods=methods)
    assert len({task["worker"] for task in stream.data}) == 2
    assert sum("learn" in str(task["key"]) for task in stream.data) == 9
    for name in methods:
        answers = (each.predictions[name].answers for each in (here, there))
        np.testing.assert_array_equal(*answers)


def test_a_joblib_back_end_that_gives_all_results_at_once():
    small = {"search": 2, "effort": "quick"}
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        there = tanul.train(*wavy(600), **small)
        assert tanul.compare(*wavy(100), methods=["linear", "neighbours"]).winner == "neighbours"
    assert_same(there, tanul.train(*wavy(600), **small))
