from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import tanul
from tanul.comparison import contenders
from tanul.comparison.ranking import OutOfFold, Scorer
from tanul.preprocessing.columns import NumberColumn
from tanul.preprocessing.targets import Quantities

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")

QUICK = ["minimum-distance", "box", "maximum-likelihood", "bayes", "linear", "neighbours"]


def flowers(rows=150, seed=0):
    random, kind = np.random.default_rng(seed), np.arange(rows) % 3
    return pl.DataFrame(
        {
            "noise": random.normal(size=rows),
            "<i>length": kind + random.normal(0, 0.3, rows),
            "width": (kind == 1) + random.normal(0, 0.3, rows),
            "soil": random.choice(["clay", "sand"], rows),
            "kind": np.array(["<b>rose", "iris", "lily"])[kind],
        }
    )


def errors(comparison):
    return {result.method: result.error for result in comparison.results}


def test_every_method_is_ranked_drawn_and_the_winner_saved(tmp_path):
    steps = []
    found = tanul.compare(flowers(), target="kind", progress=lambda *step: steps.append(step))
    assert set(errors(found)) == {*QUICK, "network", "svm", "boosted-trees", "guessing"}
    assert list(errors(found).values()) == sorted(errors(found).values())
    assert all(result.beats_guessing and result.error < 0.2 for result in found.results[:-1])
    assert "only noise" in found.summary(width=500)
    assert [step[1:] for step in steps] == [(done, 45) for done in range(45)]

    assert found.winner in found.save(tmp_path / "best.tanul")
    model = tanul.load(tmp_path / "best.tanul")
    assert model.method == found.winner
    assert model.evaluate(flowers(seed=1))["accuracy"] > 0.85
    found.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("<img") == page.count("actual ↓") == 9
    assert "<b>rose" not in page and "<i>length" not in page and "noise&#39;" not in page


def test_a_fold_gets_the_answers_of_a_model_that_never_saw_it():
    table = flowers().with_columns(kind=pl.when(pl.int_range(150) % 10 > 0).then("kind"))
    found, known = tanul.compare(table, target="kind", methods="linear"), table.drop_nulls()
    for fold in range(5):
        model = tanul.train(
            known.filter(found.folds != fold), target="kind", method="linear", test=False
        )
        answers = found.predictions["linear"].answers[found.folds[found.folds >= 0] == fold]
        assert answers == pytest.approx(model.predict_proba(known.filter(found.folds == fold)))
        assert (
            np.ptp(known.filter(found.folds == fold)["kind"].value_counts()["count"].to_numpy()) < 2
        )


@pytest.mark.parametrize("seed", range(6))
def test_shuffled_labels_have_no_winner(seed, tmp_path):
    table = flowers(seed=seed).with_columns(pl.col("kind").shuffle(seed))
    found = tanul.compare(table, target="kind", methods=QUICK if seed else ())
    assert found.winner is None and "no winner" in found.summary()
    with pytest.raises(tanul.TanulError, match="better than guessing"):
        found.save(tmp_path / "best.tanul")


def test_copies_and_groups_stay_in_one_fold():
    random = np.random.default_rng(0)
    x, y = (
        np.repeat(a, 5, axis=0) for a in (random.normal(size=(40, 3)), random.integers(0, 2, 40))
    )
    assert tanul.compare(x, y, methods="neighbours").winner is None
    table = pl.DataFrame(x + random.normal(0, 0.01, x.shape)).with_columns(
        patient=np.arange(200) // 5, ill=y
    )
    assert tanul.compare(
        table, target="ill", methods="neighbours", drop="patient", independent=True
    ).winner
    found = tanul.compare(table, target="ill", methods="neighbours", group="patient")
    assert found.winner is None and not np.ptp(found.folds.reshape(40, 5), axis=1).any()


def test_the_error_and_its_uncertainty_by_hand():
    scorer = Scorer(
        Quantities([NumberColumn("y")], [0.0], [1.0]), np.zeros((4, 1)), np.arange(4), "rmse"
    )
    _, result = scorer.rank({"some": OutOfFold(np.array([[1.0], [1], [3], [3]]), 0, 0)})
    # The squares 1, 1, 9 and 9 have the mean 5, with the standard error 4 / √3.
    assert (result.error, result.standard_error) == pytest.approx((5**0.5, 2 / 15**0.5))


def test_when_the_trees_win_they_are_saved(tmp_path):
    x = np.random.default_rng(0).uniform(size=(300, 2))
    found = tanul.compare(x, 10.5 * (x[:, 0] > 0.5), methods=["linear", "boosted-trees"])
    assert found.winner == "boosted-trees" and "RMSE" in found.summary()
    assert "boosted-trees" in found.save(tmp_path / "best.tanul")
    saved = tanul.load(tmp_path / "best.tanul")
    np.testing.assert_allclose(saved.predict([[0.2, 0.5], [0.8, 0.5]]), [0, 10.5], atol=0.01)
    with pytest.raises(tanul.TanulError, match="'boosted-trees' cannot be exported"):
        saved.export(tmp_path / "best.onnx")
    found.report(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("<img") == 2


def test_several_targets_count_in_their_own_deviations():
    x = np.random.default_rng(0).normal(size=(100, 2))
    found = tanul.compare(x, x * [1e6, 1e-3], methods=["linear", "boosted-trees"])
    assert (found.winner, errors(found)["guessing"]) == ("linear", pytest.approx(1, abs=0.05))


def test_signals_and_sequences_meet_hidden_markov_models():
    pytest.importorskip("hmmlearn")
    random, y = np.random.default_rng(0), np.arange(40) % 2
    signals = [random.normal(3 * k, 1, (random.integers(6, 12), 1)) for k in y]
    found = tanul.compare(signals, y)
    assert set(errors(found)) == {"network", "hmm", "guessing"} and errors(found)["hmm"] < 0.1
    take = np.repeat(np.arange(40), [len(one) for one in signals])
    steps = {"take": take, "level": np.concatenate(signals)[:, 0], "word": y[take]}
    assert tanul.compare(steps, target="word", sequence="take", methods="hmm").winner == "hmm"


def test_a_method_that_fails_or_is_slow_is_listed_and_the_rest_go_on(monkeypatch):
    broken = replace(contenders.CONTENDERS["box"], fit=lambda data: 1 / 0)
    monkeypatch.setitem(contenders.CONTENDERS, "box", broken)
    monkeypatch.setattr(contenders, "MOST_DISTANCE_WORK", 100)
    found = tanul.compare(flowers(), target="kind", methods=["box", "neighbours", "linear"])
    assert found.winner == "linear" and "Left out box" in found.summary()
    assert "ZeroDivision" in found.skipped["box"] and "too slow" in found.skipped["neighbours"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (9, {}, "needs 10 rows"),
        (60, {"methods": "hmm"}, "not 'table'"),
        (60, {"methods": "magic"}, "no method 'magic'"),
        (60, {"metric": "mae"}, "one of accuracy"),
        (60, {"methods": "linear", "time_limit": 1e-6}, "linear: It would be too slow"),
    ],
)
def test_mistakes_are_named(rows, options, message):
    with pytest.raises(tanul.TanulError, match=message):
        tanul.compare(flowers(rows), target="kind", **options)
