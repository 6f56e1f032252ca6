import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tanul

pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).uniform(-1, 1, (200, 3))
Y = 3 * X[:, 0] + X[:, 1] ** 2
LABELS = np.where(X[:, 0] > 0, "NA", "na")  # a table would read these as empty, or as one class


def regressor(**options):
    return tanul.NetRegressor(effort="quick", random_state=0, **options)


def classifier(**options):
    return tanul.NetClassifier(effort="quick", random_state=0, **options)


def test_it_is_the_model_that_train_gives():
    model = tanul.train(X, Y, effort="quick", seed=0)
    np.testing.assert_array_equal(regressor().fit(X, Y).predict(X), model.predict(X))


def test_a_second_fit_a_clone_and_a_pickle_agree():
    first = regressor().fit(X[:, :2], -Y).fit(X, Y)
    for other in clone(first).fit(X, Y), pickle.loads(pickle.dumps(first)):
        np.testing.assert_array_equal(other.predict(X), first.predict(X))


def test_no_seed_gives_another_fit_each_time():
    estimator = tanul.NetRegressor(effort="quick")
    assert (estimator.fit(X, Y).predict(X) != estimator.fit(X, Y).predict(X)).any()


def test_a_parallel_search_over_chosen_layers():
    line, curve = [tanul.Dense(1)], [tanul.Dense(16, "tanh"), tanul.Dense(1)]
    pipeline = make_pipeline(StandardScaler(), tanul.NetRegressor(random_state=0))
    search = GridSearchCV(pipeline, {"netregressor__network": [line, curve]}, cv=2, n_jobs=-1)
    assert search.fit(X, Y).best_params_ == {"netregressor__network": curve}
    assert search.score(X, Y) > 0.99


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_with_text_and_empty_cells(frame):
    cells = {"a": np.where(X[:, 2] > 0.8, np.nan, X[:, 0]), "city": ["Győr", "Pécs"] * 100}
    y = np.nan_to_num(cells["a"], nan=4) + np.tile([0, 5], 100)
    fitted = regressor().fit(frame(cells), y)
    assert fitted.feature_names_in_.tolist() == ["a", "city"]
    assert fitted.score(frame(cells), y) > 0.98
    with pytest.warns(tanul.DataWarning, match="eger"):
        fitted.predict(frame({"a": [0.0], "city": ["Eger"]}))
    with pytest.raises(ValueError, match="'a' holds infinity"):
        fitted.predict(frame({"a": [np.inf], "city": ["Pécs"]}))
    with pytest.raises(ValueError, match="feature names should match"):
        fitted.predict(frame({"a": [0.0], "town": ["Pécs"]}))


def test_a_column_that_counts_up_is_used():
    x = np.column_stack([np.arange(200), X[:, 0], np.ones(200)])
    assert regressor().fit(x, 2.0 * x[:, 0]).score(x, 2.0 * x[:, 0]) > 0.99


def test_several_targets_of_which_one_is_constant():
    y = np.column_stack([Y, np.full(200, 7.0), 1000 * X[:, 2]])
    predicted = regressor().fit(X, y).predict(X)
    assert (predicted[:, 1] == 7).all()
    assert ((predicted - y).std(axis=0) <= 0.1 * y.std(axis=0)).all()
    assert regressor().fit(X, Y[:, None]).predict(X).shape == (200, 1)


def test_with_nothing_to_learn_it_gives_the_mean():
    assert regressor().fit([[1, 2]], [3]).predict([[5, 6]]).tolist() == [3]
    assert regressor().fit([[1], [1]], [0, 4], [3, 1]).predict([[1]]).tolist() == [1]
    assert classifier().fit(X, ["a"] * 200).predict_proba(X[:1]).tolist() == [[1]]


def test_labels_come_back_as_given():
    fitted = classifier().fit(X, LABELS)
    assert fitted.classes_.tolist() == ["NA", "na"]
    assert fitted.score(X, LABELS) > 0.95


def test_a_class_of_weight_0_keeps_its_column():
    y = np.digitize(X[:, 0], [-0.3, 0.3])
    chances = classifier(class_weight={1: 0}).fit(X, y).predict_proba(X)
    assert not chances[:, 1].any()
    assert (chances.argmax(axis=1) == y)[y != 1].all()


def test_balanced_weights_lift_a_rare_class():
    y = np.arange(200) % 10 == 0
    plain, balanced = (
        classifier(class_weight=weights).fit(X > 0, y).predict_proba(X > 0)[:, 1].mean()
        for weights in (None, "balanced")
    )
    assert plain < 0.25 and balanced > 0.35


@pytest.mark.parametrize(
    ("estimator", "weights", "message"),
    [
        (classifier(class_weight={"NA": 1, "na": 1, "no": 2}), None, "names 'no'"),
        (classifier(class_weight={"NA": -1}), None, "class_weight of .NA. must be a number"),
        (classifier(), -np.ones(200), "not negative"),
        (tanul.NetClassifier(effort="huge"), None, "no effort 'huge'"),
        (tanul.NetClassifier([tanul.Dense(5)]), None, r"to \(2,\)"),
    ],
)
def test_mistakes_are_named(estimator, weights, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, LABELS, weights)


def test_only_the_estimators_import_scikit_learn():
    code = "import sys, tanul; tanul.train; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
