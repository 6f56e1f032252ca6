from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tanul
from tanul.errors import DataWarning, TanulError
from tanul.layers import Dense
from tanul.network import Network


def notes(model):
    return " ".join(model.run.notes)


def same_weights(one, other):
    pairs = zip(one.network.get_weights(), other.network.get_weights(), strict=True)
    return all(np.array_equal(a, b) for a, b in pairs)


def first_network(model):
    """The one that was tested, before a second learned from all rows."""
    return replace(model, predictor=model.held_out.members[0][0])


def own_layers():
    return [Dense(32, "silu"), Dense(1)]


def test_your_own_network_beats_the_mean_and_reports_its_test_rows(houses, train):
    regression = train(houses, target="price", network=own_layers())
    scores = regression.run.scores["price"]
    assert scores["rmse"] < scores["baseline_rmse"] / 8
    assert first_network(regression).evaluate(houses[regression.test_rows]) == pytest.approx(scores)
    assert "guessing the mean" in regression.summary()


def test_test_rows_take_no_part(houses, train):
    regression = train(houses, target="price", network=own_layers())
    spoiled = pl.when(pl.int_range(pl.len()).is_in(regression.test_rows.tolist())).then(9.5)
    other = houses.with_columns(
        price=spoiled.otherwise("price"), size=spoiled.otherwise(0) * 1000 + pl.col("size")
    )
    assert same_weights(
        first_network(train(other, target="price", network=own_layers())), first_network(regression)
    )


def test_rows_sorted_by_class(classifier):
    assert classifier.classes_.tolist() == ["Cheap", "dear"]
    assert classifier.run.scores["price"]["accuracy"] > 0.85
    assert "guessing the commonest class" in classifier.summary()


def test_a_file_a_pandas_frame_and_arrays_give_the_same_bits(regression, houses, train, tmp_path):
    houses.write_csv(tmp_path / "t.csv", separator=";", decimal_comma=True)
    frame = pd.DataFrame(houses.to_dict(as_series=False)).convert_dtypes()
    # Columns enter the network in the order of their names, which for an array is its own.
    x, y = houses.select("city", "size").rows(), houses["price"].to_numpy()
    assert same_weights(train(tmp_path / "t.csv", target="PRICE"), regression)
    assert same_weights(train(frame.astype({"city": "category"}), target="price"), regression)
    assert same_weights(train(frame[["size", "city"]], frame["price"]), regression)
    assert same_weights(train(x, y), regression)
    assert same_weights(train(x, y[:, None]), regression)
    assert not same_weights(train(x, y, seed=1), regression)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 0.01), (0, 1e-11)])
def test_extreme_targets_come_back_in_their_own_units(houses, train, offset, scale):
    table = houses.with_columns(pl.col("price") * scale + offset)
    predicted = train(table, target="price").predict(table)
    assert predicted.dtype == np.float64
    assert np.abs(predicted - table["price"].to_numpy()).mean() < 6 * scale


def test_a_straight_line_is_not_taken_for_a_row_number(train):
    x = np.arange(200)[:, None]
    assert train(x, 2 * x).predict([[100]])[0] == pytest.approx(200, abs=5)


def test_several_targets(houses, train):
    table = houses.with_columns(tax=pl.col("size") * -1e-3)
    model = train(table, target=["price", "tax"])
    assert model.predict(table).shape == (120, 2)
    assert all(s["rmse"] < s["baseline_rmse"] / 5 for s in model.evaluate(table).values())


@pytest.mark.parametrize("labels", [[False, True], [1, 2], [-3, 70], ["007", "x"], [0.5, 2.0]])
def test_labels_come_back_as_given(houses, train, labels):
    y = np.array(labels)[(houses["size"] > 80).to_numpy().astype(int)]
    predicted = train(houses.drop("price"), y, task="classification").predict(houses)
    assert predicted.dtype == y.dtype
    assert np.mean(predicted == y) > 0.95


def test_a_class_with_one_row_and_labels_in_other_capitals(sorted_classes, train):
    labels = ["castle", "CHEAP", *sorted_classes["price"][2:]]
    table = sorted_classes.with_columns(price=pl.Series(labels))
    model = train(table, target="price")
    assert model.classes_.tolist() == ["Cheap", "castle", "dear"]
    assert "keep_case=True" in notes(model)
    assert len(train(table, target="price", keep_case=True).classes_) == 4


def test_infinity_is_no_class(houses, train):
    model = train(houses, np.r_[np.inf, np.arange(119) % 2], task="classification")
    assert model.classes_.tolist() == [0, 1]
    assert "'inf'" in notes(model)


def test_whole_numbers_are_a_stated_guess(houses, train):
    table = houses.with_columns(pl.col("price") // 120)
    guessed = train(table, target="price")
    assert (guessed.task, "task='regression'" in notes(guessed)) == ("classification", True)
    assert train(table, target="price", task="regression").task == "regression"


def test_useless_columns_are_left_out_and_named(regression, houses):
    table = houses.with_row_index("line").with_columns(
        one=1.0,
        nothing=None,
        houseID=pl.int_range(pl.len()) * 7 + 1000,
        owner=pl.format("person {}", pl.int_range(pl.len())),
        unwanted=pl.col("price"),
    )
    with pytest.warns(DataWarning, match="'one' .constant., 'nothing' .empty."):
        model = tanul.train(table, target="price", drop="Unwanted")
    assert set(model.run.left_out) == {"line", "one", "nothing", "houseID", "owner", "unwanted"}
    assert "'line': a row number" in model.summary()
    assert same_weights(model, regression)


def test_keep_overrides_the_guess_of_an_id(houses, train):
    assert not train(houses.with_row_index("day"), target="price", keep="day").run.left_out


def test_a_column_that_gives_the_target_away_is_pointed_out(
    regression, houses, sorted_classes, train
):
    numbers = houses.with_columns(leak=pl.col("price").log())
    classes = sorted_classes.with_columns(leak=pl.col("price").str.len_chars())
    for table in (numbers, classes):
        assert "'leak' alone gives 'price' away" in notes(train(table, target="price"))
    assert not regression.run.notes


def test_rows_with_no_target_are_left_out_and_counted(
    regression, classifier, houses, sorted_classes, train
):
    extra = pl.DataFrame({"size": [50.0] * 3, "city": ["Pécs"] * 3, "price": [None, "?", " "]})
    for clean, table in [(regression, houses), (classifier, sorted_classes)]:
        model = train(pl.concat([extra, table], how="vertical_relaxed"), target="price")
        assert "Left out 3 rows with no target" in notes(model)
        assert same_weights(model, clean)
        assert model.test_rows.tolist() == (clean.test_rows + 3).tolist()


def test_copies_of_rows_do_not_flatter_the_error(train):
    noise = np.random.default_rng(0).normal(size=(60, 4))
    table = pl.DataFrame(np.tile(noise, (4, 1)), orient="row").with_row_index("id")
    scores = train(table, target="column_0").run.scores["column_0"]
    assert scores["rmse"] > 0.8 * scores["baseline_rmse"]


def test_seven_rows_and_four(train):
    hours = [[5, 8], [3, 5], [5, 1], [10, 2], [4, 4], [6, 6], [1, 7]]
    model = train(hours, [80, 78, 82, 93, 75, 67, 90])
    assert (model.task, model.run.test_rows) == ("regression", 7)
    assert np.all(np.abs(model.predict(hours) - 80) < 30)
    assert "rough" in model.summary()
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    xor = train(corners, [0, 1, 1, 0])
    assert xor.predict(corners).tolist() == [0, 1, 1, 0]
    assert "too few rows" in xor.summary()


def test_dates_bring_their_weekday(train):
    days = pd.date_range("2023-01-01", periods=300)
    model = train(pd.DataFrame({"day": days, "weekend": days.day_of_week >= 5}), target="weekend")
    assert model.predict(pl.DataFrame({"day": ["4 Nov 2023", "8 Nov 2023"]})).tolist() == [1, 0]


def test_weights_tip_the_answer(train):
    x, y = np.random.default_rng(0).normal(size=(400, 1)), np.tile([0, 0, 0, 1], 100)
    for options, share in [
        ({}, 0.25),
        ({"class_weight": "balanced"}, 0.5),
        ({"class_weight": {1: 9}}, 0.75),
        ({"sample_weight": 1e-30 * (1 + 8 * y)}, 0.75),
    ]:
        assert train(x, y, **options).predict_proba(x)[:, 1].mean() == pytest.approx(share, abs=0.1)


def test_own_validation_rows_choose_the_epoch(houses, train):
    contrary = houses[:20].with_columns(price=380 - pl.col("price"))
    model = train(houses, target="price", validation=(contrary, contrary["price"]))
    assert model.run.validation_rows == 20
    assert model.run.kept_epoch == model.history.watched[0] < model.run.epochs / 10


@pytest.mark.parametrize("last", [(2, None), (2, "softmax"), (1, None), (1, "sigmoid")])
def test_own_network_is_copied_and_its_outputs_become_probabilities(sorted_classes, train, last):
    network = Network([Dense(last[0], activation=last[1])], (3,), backend="numpy")
    before = network.get_weights()
    model = train(sorted_classes, target="price", network=network)
    test = sorted_classes[model.test_rows]
    outputs = model.predict_proba(test)
    np.testing.assert_allclose(outputs.sum(axis=1), 1)
    assert outputs.max() > 0.75  # a second softmax or sigmoid could not pass 0.74
    assert np.array_equal(network.get_weights()[0], before[0])


def test_ctrl_c_keeps_the_best_weights(houses, train):
    def press(history, epochs):
        if len(history.loss) == 12:
            raise KeyboardInterrupt

    model = train(houses, target="price", validation=houses, progress=press, network=own_layers())
    assert (model.run.interrupted, model.run.epochs) == (True, 12)
    loss = (model.evaluate(houses)["rmse"] / model.schema.target.deviation[0]) ** 2
    assert loss == pytest.approx(min(model.history.validation_loss), rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "cost"}, "no column 'cost'.*'size', 'city', 'price'"),
        ({}, "Say what to predict"),
        ({"y": np.zeros(5)}, r"120 samples.*\(5, 1\)"),
        ({"y": np.zeros((120, 1, 1))}, r"\(120, 1, 1\)"),
        ({"y": np.zeros(120)}, "never varies"),
        ({"y": np.full(120, np.nan)}, "No row has a value"),
        ({"target": "price", "task": "sorting"}, "regression or classification"),
        ({"target": "city", "task": "regression"}, "needs numbers"),
        ({"target": ["price", "city"], "task": "classification"}, "one target"),
        ({"target": "price", "drop": ["size", "city"]}, "No column is left"),
        ({"target": ["size", "city", "price"]}, "besides the target"),
        ({"target": "price", "drop": "age"}, "no column 'age'"),
        ({"target": "price", "seed": -1}, "seed"),
        ({"target": "price", "epochs": 10}, "no argument 'epochs'"),
        ({"target": "price", "progress": True}, "progress is a function"),
        ({"target": "price", "network": tanul.Dense(1)}, "list of layers"),
        ({"target": "price", "validation": 0.2}, "not a share"),
        ({"target": "price", "sample_weight": [1, 2]}, r"\(120,\)"),
        ({"target": "price", "sample_weight": [-1] * 120}, "not negative"),
        ({"target": "price", "class_weight": "balanced"}, "for classification"),
        ({"target": "city", "class_weight": {"Eger": 2}}, "'Eger'.*'Győr', 'Pécs'"),
        ({"target": "city", "validation": ([[1, 2]], ["Eger"])}, "training lacks"),
        ({"target": "price", "network": [Dense(4)]}, r"\(1,\).*\(4,\)"),
    ],
)
def test_mistakes_are_named(houses, options, message):
    with pytest.raises(TanulError, match=message):
        tanul.train(houses, **options)


def test_names_may_be_numbers_or_none_and_validation_a_list(train):
    x = np.random.default_rng(0).normal(size=(40, 2))
    rows = pl.DataFrame({"0": np.arange(40) // 4, "1": x[:, 0], "2": x[:, 1]})
    model = train(rows, target=2, group=0, drop=None, method="linear")
    assert model.schema.input_names == ["1"]
    model = train(x, x.sum(axis=1), validation=[x[:9], x[:9].sum(axis=1)], effort="quick")
    assert model.run.validation_rows == 9
