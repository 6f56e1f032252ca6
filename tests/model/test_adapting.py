import copy
import warnings

import numpy as np
import polars as pl
import pytest

import tanul
from tanul import DataWarning
from tanul.errors import TanulError

ROW = {"size": 70.0, "city": "Pécs", "price": 150.0}


def weights(model):
    return np.concatenate([array.ravel() for array in model.network.get_weights()])


@pytest.fixture(params=["ensemble", "own layers", "classes"])
def case(request, regression, classifier, houses, sorted_classes, train):
    if request.param == "own layers":
        return train(houses, target="price", network=[tanul.Dense(1)]), houses
    model, rows = (
        (classifier, sorted_classes) if request.param == "classes" else (regression, houses)
    )
    return copy.deepcopy(model), rows


def test_dicts_a_table_and_a_save_in_between_give_the_same_bits(case, tmp_path):
    model, rows = case
    twin, before, scales = copy.deepcopy(model), weights(model), repr(model.schema)
    for row in rows[:70].to_dicts():
        model.partial_fit(row)
    twin.partial_fit(rows[:1].drop("price"), rows[:1]["price"].to_list()).save(tmp_path / "m")
    twin = tanul.load(tmp_path / "m")
    for row in rows[1:70].to_dicts():
        twin.partial_fit(row, sheet=None)  # any option asks for a table
    np.testing.assert_array_equal(weights(model), weights(twin))
    assert (weights(model) != before).any()
    assert repr(model.schema) == scales
    assert "learned from 70 rows" in twin.summary()
    assert "from before it adapted" in twin.summary()
    with pytest.raises(TanulError, match="adapted since"):
        model.importance()


@pytest.mark.parametrize(
    "fault", [{"price": None}, {"price": "ask"}, {"price": 1e9}, {"price": np.inf}, {"size": 1e9}]
)
def test_a_bad_row_changes_nothing_and_is_counted(regression, fault):
    model, clean = copy.deepcopy(regression), copy.deepcopy(regression)
    with pytest.warns(DataWarning) as told:
        model.partial_fit(ROW | fault)
        np.testing.assert_array_equal(weights(model), weights(regression))
        model.partial_fit([ROW, ROW | fault, ROW | {"size": "big"}, ROW])
    assert any("Did not learn from 1 row" in str(one.message) for one in told)
    np.testing.assert_array_equal(weights(model), weights(clean.partial_fit([ROW, ROW])))
    assert (model.adapted.learned, model.adapted.refused) == (2, 3)


def test_an_unknown_class_is_named(classifier):
    model = copy.deepcopy(classifier)
    with pytest.warns(DataWarning) as told:
        model.partial_fit(ROW | {"price": "free"})
    assert "cannot learn new classes: 'free'" in str(told[0].message)
    np.testing.assert_array_equal(weights(model), weights(classifier))


def test_a_classic_method_refuses(houses, train):
    with pytest.raises(TanulError, match="'linear' cannot learn row by row"):
        train(houses, target="price", method="linear").partial_fit(ROW)


def test_the_class_weights_of_training_still_hold(sorted_classes, train):
    model = train(sorted_classes, target="price", effort="quick", class_weight={"dear": 9})
    for _ in range(600):
        model.partial_fit([ROW | {"price": "dear"}, ROW | {"price": "Cheap"}])
    assert model.predict_proba(ROW)[0, 1] == pytest.approx(0.9, abs=0.07)


def test_signals_learn_new_labels(waves, train):
    x, y = waves
    layers = [
        tanul.Conv(8, 5, "relu"),
        tanul.BatchNorm(),
        tanul.GlobalAveragePool(),
        tanul.Dense(2),
    ]
    model, swapped = train(x, y, network=layers), np.roll(y, 1)
    assert model.evaluate(x, swapped)["accuracy"] < 0.1
    for _ in range(10):
        model.partial_fit(x, swapped, learning_rate=0.01)
    assert model.evaluate(x, swapped)["accuracy"] > 0.9


def test_a_forecast_never_learns_a_value_before_it_has_come(train):
    steps = np.sin(np.arange(150) / 3)
    layers = [tanul.Flatten(), tanul.Dense(1)]
    model = train(pl.DataFrame({"v": steps}), forecast=3, window=4, network=layers)

    def answers(values):
        twin = copy.deepcopy(model)
        with warnings.catch_warnings(action="ignore"):
            batch = twin.learner.read(pl.DataFrame({"v": values}), None, {}, None)
        return twin.learner.predict_and_learn(batch)[:, 0]

    usual, changed = answers(steps), answers(np.concatenate([steps[:100], steps[100:] + 5]))
    np.testing.assert_array_equal(usual[:100], changed[:100])
    assert np.abs(changed - model.predict(np.r_[steps[:100], steps[100:] + 5]))[-1] > 1e-3
