"""Ways in which other tools give a wrong result, tried through every door that leads to them.

Each part of tanul tests its own pitfalls in depth. Here one awkward table goes through all ways
of training, so that none of them lacks a safeguard that the others have.
"""

import functools
import multiprocessing
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import tanul
from tanul import BatchNorm, DataWarning, Dense, TanulError
from tanul.io import forks

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
ROWS, FAR = 161, 1e9  # 161 leaves one row for a last batch of 32
RANDOM = np.random.default_rng(0)
SECONDS, IS_NORTH = RANDOM.uniform(0, 60, ROWS).round(2), RANDOM.random(ROWS) < 0.5
RULE = SECONDS / 60 + IS_NORTH / 2 + RANDOM.normal(0, 0.02, ROWS)
INPUTS = pl.DataFrame(
    {
        "row": np.arange(1, ROWS + 1),
        "stamp": 1.7e9 + SECONDS,
        "=1+1": np.where(IS_NORTH, "north", "south"),
        "constant": 7.0,
        "empty": pl.Series([None] * ROWS, dtype=pl.Float64),
    }
)
NUMBERS = INPUTS.with_columns(y=pl.Series(FAR + RULE).scatter([3, 5], None))
# Sorted by class, with gaps between the labels and a last class of one row.
LABELS = np.where(RULE > 0.75, 7, 2)
CLASSES = INPUTS.with_columns(y=pl.Series(LABELS).scatter(0, 40)).sort("y").drop("row")
WAYS = {
    "ensemble": {"effort": "quick"},
    "search": {"effort": "quick", "search": 1},
    "layers": {},
    "large file": {"effort": "quick"},
    "linear": {"method": "linear"},
    "neighbours": {"method": "neighbours"},
}
NETWORKS = list(WAYS)[:4]


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    path = tmp_path_factory.mktemp("pitfalls") / "large.csv"

    def trained(way, table, outputs=1, **options):
        if way == "layers":
            options["network"] = [Dense(8, "tanh"), BatchNorm(), Dense(outputs)]
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
            if way == "large file":
                table.write_csv(table := path)
                patch.setenv("TANUL_MEMORY_MB", "0")
            return tanul.train(table, target="y", threads=1, **WAYS[way], **options)

    return trained


@pytest.fixture(scope="module")
def regression(fit):
    return functools.cache(lambda way: fit(way, NUMBERS))


def rmse(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))


@pytest.mark.parametrize("way", WAYS)
def test_huge_offsets_cancel_and_what_is_unused_is_named(regression, way):
    model = regression(way)
    # An empty target that was learned as 0 would be an error of 10⁹.
    assert rmse(model.predict(INPUTS), FAR + RULE) < 0.1
    assert model.run.scores["y"]["rmse"] < 0.15
    assert model.run.left_out.keys() == {"row", "constant", "empty"}
    assert "Left out 2 rows with no target." in model.run.notes


@pytest.mark.parametrize("way", WAYS)
def test_columns_go_by_name_and_an_unseen_category_is_named_once(regression, way):
    model = regression(way)
    mixed = INPUTS.select("=1+1", pl.lit(1).alias("extra"), "stamp")
    np.testing.assert_array_equal(model.predict(mixed), model.predict(INPUTS))
    with pytest.raises(TanulError, match="stamp"):
        model.predict(INPUTS.drop("stamp"))
    with pytest.warns(DataWarning, match="west") as said:
        answers = model.predict(mixed.with_columns(pl.lit("west").alias("=1+1")))
    assert len(said) == 1 and np.isfinite(answers).all()


@pytest.mark.parametrize("way", WAYS)
def test_one_row_eight_threads_and_a_loaded_model_agree_with_a_batch(regression, way, tmp_path):
    model, rows = regression(way), INPUTS[:16]
    model.save(tmp_path / "m.tanul")
    with ThreadPoolExecutor(8) as pool:
        alone = np.concatenate(
            [*pool.map(tanul.load(tmp_path / "m.tanul").predict, rows.to_dicts())]
        )
    np.testing.assert_allclose(alone - FAR, model.predict(rows) - FAR, atol=1e-6)

    whole = (tmp_path / "m.tanul").read_bytes()
    (tmp_path / "m.tanul").write_bytes(whole[:-1])
    with pytest.raises(TanulError, match=r"m\.tanul"):
        tanul.load(tmp_path / "m.tanul")


@pytest.mark.parametrize("way", WAYS)
def test_the_same_seed_gives_the_same_bits(fit, regression, way):
    again = fit(way, NUMBERS)
    np.testing.assert_array_equal(again.predict(INPUTS), regression(way).predict(INPUTS))


@pytest.mark.parametrize("way", NETWORKS)
def test_partial_fit_goes_by_name_and_learns_no_empty_target(regression, way, tmp_path):
    regression(way).save(tmp_path / "m.tanul")
    plain, awkward = (tanul.load(tmp_path / "m.tanul") for _ in range(2))
    plain.partial_fit(NUMBERS[:8].drop_nulls("y"))
    with pytest.warns(DataWarning, match="2 rows with no target"):
        awkward.partial_fit(NUMBERS[:8].select(reversed(NUMBERS.columns)))
    np.testing.assert_array_equal(awkward.predict(INPUTS), plain.predict(INPUTS))
    assert 0 < rmse(plain.predict(INPUTS), regression(way).predict(INPUTS)) < 0.1


@pytest.mark.parametrize("way", WAYS)
def test_sorted_labels_with_gaps_and_a_class_of_one_row(fit, way):
    model = fit(way, CLASSES, outputs=3, task="classification")
    assert model.classes_.tolist() == [2, 7, 40]
    assert np.mean(model.predict(INPUTS) == LABELS) > 0.9
    assert model.run.scores["y"]["accuracy"] > 0.8
    with pytest.raises(TanulError, match=r"class_weight names '?3"):
        fit(way, CLASSES, outputs=3, task="classification", class_weight={3: 2})


@pytest.mark.parametrize("way", ["ensemble", "large file", "neighbours"])
def test_repeated_rows_do_not_flatter_the_error(fit, way):
    noise = np.random.default_rng(1).normal(size=(60, 4))
    table = pl.DataFrame(np.tile(noise, (4, 1)), ["a", "b", "c", "y"])
    scores = fit(way, table).run.scores["y"]
    assert scores["rmse"] > 0.8 * scores["baseline_rmse"]


@pytest.mark.parametrize("way", ["ensemble", "large file", "linear"])
def test_a_tiny_target_and_a_column_that_gives_it_away(fit, way):
    model = fit(way, table := INPUTS.with_columns(y=1e-9 * RULE, copy=3 * RULE))
    assert rmse(1e9 * model.predict(table), RULE) < 0.1
    assert any("'copy' alone gives 'y' away" in note for note in model.run.notes)


@pytest.mark.parametrize("options", [{"effort": "quick"}, {"method": "linear"}])
def test_a_flat_target_is_a_column_and_another_shape_is_refused(options):
    x = np.column_stack([SECONDS, IS_NORTH])
    flat, column = (tanul.train(x, y, **options) for y in (RULE, RULE[:, None]))
    np.testing.assert_array_equal(flat.predict(x), column.predict(x))
    with pytest.raises(TanulError, match=r"\(161, .*\(1, 161\)"):
        tanul.train(x, RULE[None], **options)
    with pytest.raises(TanulError, match=r"\(161, 1\).*\(161, 2\)"):
        flat.evaluate(x, x)


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
def test_the_estimators_take_the_same_awkward_tables(learn):
    inputs = INPUTS.drop("row")
    regressor = tanul.NetRegressor(effort="quick", random_state=0)
    getattr(regressor, learn)(inputs, FAR + RULE)
    assert rmse(regressor.predict(inputs), FAR + RULE) < 0.1
    assert regressor.predict(inputs[:1]) == regressor.predict(inputs)[0]
    with pytest.raises(ValueError, match="NaN"):
        getattr(regressor, learn)(inputs, NUMBERS["y"])
    with pytest.raises(ValueError, match="feature names"):  # scikit-learn goes by position
        regressor.predict(inputs.select(reversed(inputs.columns)))

    classifier = tanul.NetClassifier(effort="quick", random_state=0)
    known = {"classes": [2, 7, 40]} if learn == "partial_fit" else {}
    getattr(classifier, learn)(CLASSES.drop("y"), CLASSES["y"], **known)
    assert np.mean(classifier.predict(inputs) == LABELS) > 0.9
    with pytest.warns(DataWarning, match="west"):
        classifier.predict(inputs.with_columns(pl.lit("west").alias("=1+1")))


@pytest.mark.parametrize(
    "kind",
    [
        "MinimumDistanceClassifier",
        "BoxClassifier",
        "MaximumLikelihoodClassifier",
        "BayesClassifier",
    ],
)
def test_the_classic_estimators_see_seconds_in_timestamps_and_survive_a_constant(kind):
    x, y = np.column_stack([1.7e9 + SECONDS, np.full(ROWS, 0.1)]), SECONDS > 30
    said = getattr(tanul, kind)().fit(x, ~y).fit(x, y).predict(x)
    assert said.dtype == bool and np.mean(said == y) > 0.95


def test_train_scales_what_diverges_in_plain_descent():
    x = np.arange(200.0)[:, None]
    net = tanul.Network([Dense(1)], (1,))
    with pytest.raises(tanul.DivergenceError, match="diverged"):
        net.fit(x, 2 * x, optimizer=tanul.SGD(0.1), epochs=50)
    assert all(np.isfinite(weights).all() for weights in net.get_weights())
    assert rmse(tanul.train(x, 2 * x, network=[Dense(1)]).predict(x), 2 * x[:, 0]) < 4


def test_softmax_in_your_own_layers_is_applied_once_and_not_to_one_unit():
    x = np.column_stack([SECONDS, IS_NORTH])
    fit = functools.partial(tanul.train, x, RULE > 0.75)
    logits, soft = (fit(network=[Dense(2, last)]) for last in (None, "softmax"))
    np.testing.assert_allclose(logits.predict_proba(x), soft.predict_proba(x), atol=1e-4)
    assert soft.predict_proba(x).max() > 0.99  # twice would give at most e / (e + 1)
    with pytest.raises(TanulError, match="Softmax over one unit"):
        fit(network=[Dense(1, "softmax")])


def test_a_given_network_brings_its_weights_but_not_its_optimiser():
    x = np.column_stack([SECONDS, IS_NORTH])
    used, fresh = (tanul.Network([Dense(1)], (2,)) for _ in range(2))
    used.fit(x, 1e6 * RULE, optimizer=tanul.Adam(weight_decay=0.1), epochs=3)
    fresh.set_weights(used.get_weights())
    models = [tanul.train(x, RULE, network=net) for net in (used, fresh)]
    np.testing.assert_allclose(*(model.predict(x) for model in models), atol=0.01)


def test_a_checkpoint_is_not_taken_for_a_model(tmp_path):
    net = tanul.Network([Dense(1)], (1,))
    net.fit(RULE, RULE, checkpoint=tmp_path / "run.tanul")
    with pytest.raises(TanulError, match="the run resumes"):
        tanul.load(tmp_path / "run.tanul")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_right_answers_or_a_refusal_but_never_hangs(regression, monkeypatch):
    x = np.column_stack([SECONDS, RULE])
    numbers, texts = tanul.train(x, RULE, effort="quick"), regression("ensemble")
    row = INPUTS.row(0, named=True)
    wanted, answer = numbers.predict(x), texts.predict(row)
    monkeypatch.setattr(forks, "SECONDS_TO_ANSWER", 0.05)

    def in_child():
        np.testing.assert_array_equal(numbers.predict(x), wanted)
        assert texts.predict(row) == answer
        for needs_tables in (
            lambda: tanul.train(x, RULE),
            lambda: tanul.compare(x, RULE),
            lambda: tanul.cluster(x),
            lambda: tanul.NetRegressor().fit(x, RULE),
            lambda: texts.predict(INPUTS),
            lambda: texts.evaluate(NUMBERS),
            lambda: texts.partial_fit(NUMBERS),
        ):
            with pytest.raises(TanulError, match="spawn"):
                needs_tables()

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join(20)
    child.kill()
    assert child.exitcode == 0
