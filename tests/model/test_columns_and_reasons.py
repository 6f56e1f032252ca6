"""Free text, very many categories, skewed targets, boosted trees, and the reasons for an answer."""

import numpy as np
import polars as pl
import pytest
from scipy.special import logit, softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import tanul
from tanul.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
FILLERS = ["the", "a", "flat", "room", "near", "with", "view", "park", "old", "new", "very", "big"]


def listings(count, seed=0, words=("luxury", "tiny"), fillers=FILLERS, space=" "):
    random = np.random.default_rng(seed)
    has, size = random.random((count, 2)) < 0.3, random.uniform(0, 10, count)
    titles = [
        space.join(random.permutation([*random.choice(fillers, 6), *np.array(words)[own]]))
        for own in has
    ]
    price = size + has @ [20, -10] + random.normal(size=count)
    return pl.DataFrame({"title": titles, "size": size, "price": price})


@pytest.fixture(scope="module")
def with_text():
    return tanul.train(listings(1200), target="price", effort="quick")


def test_text_is_learned_beside_other_columns_and_its_error_is_true(with_text):
    error = with_text.evaluate(listings(2000, seed=1))["rmse"]
    assert error < 2.5  # without the title, it is over 10
    assert with_text.run.scores["price"]["rmse"] == pytest.approx(error, rel=0.3)
    assert "Texts       'title'" in with_text.summary()


def test_a_text_model_gives_the_same_for_one_row_and_after_loading(with_text, tmp_path):
    rows = listings(100, seed=2).with_columns(title=pl.when(pl.int_range(100) > 0).then("title"))
    with_text.save(tmp_path / "m.tanul")
    model, wanted = tanul.load(tmp_path / "m.tanul"), with_text.predict(rows)
    np.testing.assert_allclose(model.predict(rows), wanted, atol=1e-4)
    singly = [model.predict(row)[0] for row in rows[:5].to_dicts()]
    np.testing.assert_allclose(singly, wanted[:5], atol=1e-4)
    assert model.partial_fit(rows).adapted.learned == 100
    model.report(tmp_path / "page.html", rows)
    with pytest.raises(tanul.TanulError, match="drop='title'"):
        model.export(tmp_path / "m.c")


@pytest.mark.parametrize("method", ["network", "linear"])
def test_text_without_spaces_is_classified_as_well_as_by_tf_idf(method):
    chinese = {"words": ("豪华", "很小"), "fillers": [*"房间公园附近新旧大门窗楼"], "space": ""}
    known, new = (listings(500, seed, **chinese) for seed in (0, 1))
    y, truth = (rows["price"] > 12 for rows in (known, new))
    model = tanul.train(known[["title"]], y, method=method)
    peer = make_pipeline(TfidfVectorizer(analyzer="char", ngram_range=(1, 3)), LogisticRegression())
    peer.fit(known["title"], y)
    assert model.evaluate(new, truth)["accuracy"] > peer.score(new["title"], truth) - 0.03


def test_ids_and_text_that_says_nothing_stay_out():
    rows = listings(300).with_columns(price=pl.col("size") + np.random.default_rng(1).random(300))
    rows = rows.with_columns(code=pl.format("ab-{}-xy", pl.int_range(300) * 7919))
    model = tanul.train(rows, target="price", method="linear")
    assert model.run.left_out.keys() == {"code", "title"} and len(model.predict({"size": 1})) == 1


def shops(count, seed, spread=3):
    effects, random = np.random.default_rng(9).normal(0, spread, 700), np.random.default_rng(seed)
    shop, x = random.integers(0, 700, count), random.normal(size=count)
    y = effects[shop] + 2 * x + random.normal(size=count)
    return pl.DataFrame({"shop": [f"s{k}" for k in shop], "x": x, "y": y})


@pytest.mark.parametrize(("spread", "most"), [(3, 1.2), (0, 1.05)])
def test_all_of_very_many_categories_are_learned_but_not_their_noise(spread, most):
    model = tanul.train(shops(9000, 0, spread), target="y", effort="quick")
    error = model.evaluate(shops(5000, 1, spread))["rmse"]
    assert error < most and model.run.scores["y"]["rmse"] == pytest.approx(error, rel=0.08)


def test_a_skewed_target_is_predicted_without_bias_and_mae_trains_for_the_median():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (3000, 2))
    median = np.exp(2 * x[:, 0] + x[:, 1])
    y = median * np.exp(0.8 * random.normal(size=3000))
    for metric, wanted in ((None, median * np.exp(0.32)), ("mae", median)):
        predicted = tanul.train(x, y, metric=metric, effort="quick").predict(x)
        assert predicted.mean() == pytest.approx(wanted.mean(), rel=0.12)


def additive(count, seed):
    x = np.random.default_rng(seed).uniform(-1, 1, (count, 4))
    parts = np.column_stack([3 * x[:, 0], np.sin(3 * x[:, 1]), np.sign(x[:, 2]), 0 * x[:, 3]])
    return pl.DataFrame(x, [*"abcd"]).with_columns(y=parts.sum(axis=1)), parts


@pytest.fixture(scope="module")
def summed():
    return tanul.train(additive(2000, 0)[0], target="y")


def test_trees_join_where_thresholds_are_sharp_and_the_network_holds_them():
    x = np.random.default_rng(0).normal(size=(1500, 12))
    model = tanul.train(x, (x[:, 0] > 0.3) & (x[:, 1] < 0.5) & (x[:, 2] > -1))
    assert model.run.trees and "boosted trees" in model.summary()
    pairs = {pair.forest.inputs.tobytes(): pair for pair, _ in model.held_out.members}
    samples, share = model.held_out.samples, next(iter(pairs.values())).share
    trees = np.mean([pair.forest(samples.x) for pair in pairs.values()], axis=0)
    networks = [pair.network.predict(samples.x) for pair, _ in model.held_out.members]
    wanted = softmax(share * trees + (1 - share) * np.mean(networks, axis=0), axis=1)
    np.testing.assert_allclose(model.network.predict(samples.x), wanted, atol=1e-4)


def test_contributions_are_the_true_parts_and_sum_to_the_prediction(summed):
    rows, parts = additive(300, 1)
    found = summed.contributions(rows)
    assert found.columns == [*"abcd", "base"]
    np.testing.assert_allclose(found.sum_horizontal(), summed.predict(rows), atol=1e-4)
    assert (np.abs(found[:, :4].to_numpy() - parts).mean(axis=0) < [0.1, 0.1, 0.1, 0.02]).all()


def test_contributions_to_a_class_sum_to_its_log_odds(classifier, sorted_classes):
    chances = classifier.predict_proba(sorted_classes)[:, 0]
    found = classifier.contributions(sorted_classes, of=classifier.classes_[0]).sum_horizontal()
    is_open = np.abs(logit(chances)) < 8
    np.testing.assert_allclose(found.to_numpy()[is_open], logit(chances[is_open]), atol=1e-3)
    with pytest.raises(tanul.TanulError, match="takes one of"):
        classifier.contributions(sorted_classes, of="free")


def test_the_command_names_each_rows_largest_reasons(summed, tmp_path, capsys):
    summed.save(tmp_path / "m.tanul")
    (tmp_path / "new.csv").write_text("a,b,c,d\n0.9,0,0.5,0\n0,0.1,-0.5,0.9\n")
    with pytest.raises(SystemExit):
        main(["predict", str(tmp_path / "m.tanul"), str(tmp_path / "new.csv"), "--reasons", "2"])
    written = pl.read_csv(capsys.readouterr().out.encode())
    assert [cell[:4] for cell in written["reason_1"]] == ["a: +", "c: -"]
    assert written.columns[-1] == "reason_2"


def test_an_empty_cell_that_training_never_saw_widens_the_interval(summed):
    rows = [{"a": a, "b": 0.0, "c": 0.5, "d": 0.0} for a in (0.1, None)]
    for given in (rows, pl.DataFrame(rows * 50)):
        known, empty = np.ptp(summed.predict_interval(given)[:2], axis=1)
        assert known < 1 and 4 < empty < 7  # the column moves the answer from −3 to 3


def test_a_notebook_shows_models_and_comparisons_with_text_as_text(houses):
    rows = houses.rename({"size": "<b>size"})
    model = tanul.train(rows, target="price", method="linear")
    assert "&lt;b&gt;size" in model._repr_html_() and "<b>size" not in model._repr_html_()
    assert "guessing" in tanul.compare(rows, target="price", methods=["linear"])._repr_html_()
