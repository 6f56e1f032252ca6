"""The methods that are not networks, through `train`."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import tanul
from tanul.errors import TanulError
from tanul.model.methods import CONTENDERS
from tanul.storage import read_file

FOR_TABLES = [name for name, one in CONTENDERS.items() if one.fit and "table" in one.kinds]
FOR_NUMBERS = [name for name in FOR_TABLES if "regression" in CONTENDERS[name].tasks]


def reloaded(model, folder):
    model.save(folder / "m.tanul")
    loaded = tanul.load(folder / "m.tanul")
    assert (loaded.method, loaded.summary()) == (model.method, model.summary())
    return loaded


def check_damage_is_refused(path):
    _, description, arrays = read_file(path)
    for name, array in arrays.items():
        for bad in (array[None], array[..., :-1], array * np.nan, array.astype(np.int64)):
            with pytest.raises(TanulError, match="valid model"):
                tanul.Model.restore(description, {**arrays, name: bad})
    for key in description["method"]:
        for bad in (None, "x", {"x": 1}):
            changed = {**description, "method": {**description["method"], key: bad}}
            with pytest.raises(TanulError, match="valid model"):
                tanul.Model.restore(changed, arrays)


@pytest.mark.parametrize(
    ("method", "settings"),
    [*((name, {}) for name in FOR_TABLES), ("minimum-distance", {"metric": "mahalanobis"})],
)
def test_classes_are_learned_saved_and_judged(train, sorted_classes, tmp_path, method, settings):
    rows = sorted_classes
    model = train(rows, target="price", method=method, settings=settings)
    assert model.run.scores["price"]["accuracy"] > 0.8
    assert model.evaluate(rows)["accuracy"] == np.mean(
        model.predict(rows) == rows["price"].to_numpy()
    )
    assert next(iter(model.importance())) == "size"
    loaded = reloaded(model, tmp_path)
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows))
    check_damage_is_refused(tmp_path / "m.tanul")
    if model.has_probabilities:
        np.testing.assert_allclose(loaded.predict_proba(rows).sum(axis=1), 1)
    else:
        assert "log_loss" not in model.evaluate(rows)
        with pytest.raises(TanulError, match="no probabilities"):
            model.predict_proba(rows)
    with pytest.raises(TanulError, match="no network to explain"):
        tanul.explain(model)


@pytest.mark.parametrize("method", FOR_NUMBERS)
@pytest.mark.parametrize("target", [["price"], ["price", "tax"]])
def test_numbers_are_learned_saved_and_bounded(train, houses, tmp_path, method, target):
    rows = houses.with_columns(tax=1e9 - pl.col("price")).select("size", "city", *target)
    model = train(rows, target=target, method=method)
    assert all(one["rmse"] < 0.2 * one["baseline_rmse"] for one in model.run.scores.values())
    limits = reloaded(model, tmp_path).predict_interval(rows)
    np.testing.assert_array_equal(limits, model.predict_interval(rows))
    truth = rows[target].to_numpy().squeeze()
    assert np.mean((limits[..., 0] <= truth) & (truth <= limits[..., 1])) > 0.8


def test_markov_models_learn_signals_and_long_tables(train, waves, tmp_path):
    pytest.importorskip("hmmlearn")
    x, y = waves
    model = train(x, y, method="hmm")
    assert model.evaluate(x, y)["accuracy"] > 0.9
    np.testing.assert_array_equal(
        reloaded(model, tmp_path).predict_proba(x), model.predict_proba(x)
    )
    check_damage_is_refused(tmp_path / "m.tanul")
    assert [len(path) for path in model.paths(x)] == [len(one) for one in x]
    assert model.predict([np.tile(x[0], 3)])[0] == y[0]  # longer than any in training
    table = pl.DataFrame({"who": range(40), "value": x, "speed": y}).explode("value")
    model = train(table, target="speed", sequence="who", method="hmm", test=False)
    assert model.evaluate(table)["accuracy"] > 0.9


def test_unclassified_rows_are_none_and_count_as_misses(train, tmp_path):
    x, y = [[0.5], [1.5], [5.5], [6.5]], ["a", "a", "b", "b"]
    model = train(x, y, method="box", settings={"outside": "unclassified"})
    assert reloaded(model, tmp_path).predict([[1], [3]]).tolist() == ["a", None]
    assert model.evaluate([[1], [3]], ["a", "a"])["accuracy"] == 0.5
    model.report(tmp_path / "r.html", [[1], [3]], ["a", "a"])
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "(unclassified)" in page and "share of mistakes" in page


def test_costs_change_decisions_and_scores_but_not_probabilities(train, sorted_classes):
    rows = sorted_classes
    plain = train(rows, target="price", method="bayes")
    wary = train(rows, target="price", method="bayes", settings={"costs": [[0, 1], [1000, 0]]})
    np.testing.assert_array_equal(plain.predict_proba(rows), wary.predict_proba(rows))
    assert sum(wary.predict(rows) == "dear") > sum(plain.predict(rows) == "dear")
    assert wary.evaluate(rows)["accuracy"] < plain.evaluate(rows)["accuracy"]


@pytest.mark.parametrize("method", ["svm", "linear"])
def test_class_weights_shift_the_decisions(train, sorted_classes, method):
    rows = sorted_classes.drop("city")
    counts = [
        sum(train(rows, target="price", method=method, class_weight=w).predict(rows) == "dear")
        for w in (None, {"dear": 20})
    ]
    assert counts[1] > counts[0]


def test_the_reported_error_is_that_of_unseen_rows(train):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(600, 3)), random.choice(["a", "b"], 600)
    model = train(x, y, method="neighbours")
    assert model.run.scores["y"]["accuracy"] < 0.65 < model.evaluate(x, y)["accuracy"]
    untested = train(x, y, method="neighbours", test=False).run
    assert (untested.training_rows, untested.refit_rows, untested.scores) == (600, 0, {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "forest"}, "Choose from: network"),
        ({"method": "box"}, "network, svm, linear, neighbours"),
        ({"method": "hmm"}, "'sequences', 'signals'"),
        ({"method": "svm", "settings": {"c": 1}}, "'C', 'gamma'"),
        ({"method": "svm", "effort": "quick"}, "for networks"),
        ({"method": "neighbours", "settings": {"count": 500}}, "500 neighbours"),
        ({"method": "neighbours", "sample_weight": range(1, 121)}, "weights"),
    ],
)
def test_what_a_method_cannot_do_is_refused(train, houses, options, message):
    with pytest.raises(TanulError, match=message):
        train(houses, target="price", **options)


def test_networks_and_saved_svms_need_no_scikit_learn(train, houses, tmp_path):
    train(houses, target="price", method="svm").save(tmp_path / "m.tanul")
    code = (
        "import sys, tanul; tanul.load('m.tanul').predict([[80, 'Pécs']]);"
        "tanul.train([[0.5], [1.5]], ['a', 'b'], effort='quick'); print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"False"


def test_linear_regression_is_straight_also_beyond_its_rows(train, tmp_path):
    size, is_big = np.arange(200.0) % 97, np.arange(200) % 3 == 0
    rows = pl.DataFrame({"size": size, "big": is_big, "y": 2 * size + 30.5 * is_big})
    model = reloaded(train(rows, target="y", method="linear"), tmp_path)
    new = pl.DataFrame({"size": [0, 50, -150, 250], "big": [False, True, False, True]})
    np.testing.assert_allclose(model.predict(new), [0, 130.5, -300, 530.5], atol=0.01)
    assert tanul.compare(rows, target="y", methods="linear").results[0].error < 0.01
