"""The estimators, against scikit-learn's checks and computations of SciPy's."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import check_estimator

from tanul import classic
from tanul.classic import svm, trees
from tanul.classic.rule import Examples
from tanul.classic.simple import NearestMean
from tanul.errors import TanulError
from tanul.preprocessing.samples import Samples

RANDOM = np.random.default_rng(0)
GROUPS = [
    RANDOM.normal(size=(rows, 4)) @ RANDOM.normal(size=(4, 4)) + RANDOM.normal(size=4)
    for rows in (80, 40, 20)
]
X, Y = np.vstack(GROUPS), np.repeat([0, 1, 2], [80, 40, 20])
NEW = RANDOM.normal(0, 2, (500, 4))


@pytest.mark.parametrize("name", ["MinimumDistance", "Box", "MaximumLikelihood", "Bayes", "HMM"])
def test_scikit_learns_checks_pass(name):
    if name == "HMM":
        pytest.importorskip("hmmlearn")
    results = check_estimator(getattr(classic, f"{name}Classifier")(), on_fail=None, on_skip=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "mahalanobis"])
def test_minimum_distance_agrees_with_scipy(metric):
    pooled = sum((len(rows) - 1) * np.cov(rows.T) for rows in GROUPS) / (len(X) - 3)
    more = {"VI": np.linalg.inv(pooled)} if metric == "mahalanobis" else {}
    means = [rows.mean(axis=0) for rows in GROUPS]
    expected = cdist(NEW, means, metric.replace("manhattan", "cityblock"), **more).argmin(axis=1)
    assert (classic.MinimumDistanceClassifier(metric).fit(X, Y).predict(NEW) == expected).all()


def test_maximum_likelihood_and_bayes_agree_with_scipy():
    gaussians = [stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T)) for rows in GROUPS]
    logs = np.column_stack([one.logpdf(NEW) for one in gaussians])
    assert (classic.MaximumLikelihoodClassifier().fit(X, Y).predict(NEW) == logs.argmax(1)).all()
    by_shares = (logs + np.log([80, 40, 20])).argmax(axis=1)
    assert (classic.BayesClassifier().fit(X, Y).predict(NEW) == by_shares).all()

    costs = np.array([[0, 1, 1], [1, 0, 1], [20, 20, 0]])
    joint = np.exp(logs - logs.max(axis=1, keepdims=True)) * [0.2, 0.7, 0.1]
    bayes = classic.BayesClassifier({1: 0.7, 0: 0.2, 2: 0.1}, costs).fit(X, Y)
    np.testing.assert_allclose(bayes.predict_proba(NEW), joint / joint.sum(axis=1)[:, None])
    assert (bayes.predict(NEW) == (joint @ costs).argmin(axis=1)).all()
    assert (bayes.predict(NEW) != joint.argmax(axis=1)).any()


@pytest.mark.parametrize("rows", [1, 3])
def test_a_class_with_fewer_rows_than_features_can_win(rows):
    random = np.random.default_rng(0)
    x = np.vstack([random.normal(0, 1, (100, 10)), random.normal(3, 1, (rows, 10))])
    model = classic.MaximumLikelihoodClassifier().fit(x, ["many"] * 100 + ["few"] * rows)
    assert model.score(random.normal(3, 1, (100, 10)), ["few"] * 100) > 0.95
    assert model.score(random.normal(0, 1, (100, 10)), ["many"] * 100) > 0.95


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["a", "a", "b", "b"]),
        ({"overlap": "unclassified"}, ["a", "unclassified", "b", "b"]),
        ({"outside": "unclassified", "unclassified": 0}, ["a", "a", "b", 0]),
        ({"deviations": 0.5, "outside": "unclassified"}, ["a", *["unclassified"] * 3]),
    ],
)
def test_boxes_follow_their_rules(settings, expected):
    boxes = classic.BoxClassifier(**settings).fit([[0], [4], [3], [13]], ["a", "a", "b", "b"])
    # In a's box; in both; only in b's, though nearer to a's mean; in none.
    assert boxes.predict([[1], [3.5], [4.2], [20]]).tolist() == expected


@pytest.mark.parametrize("classes", [2, 3])
def test_stored_support_vectors_answer_as_scikit_learn_does(classes):
    x, y = X[classes > Y], Y[classes > Y]
    rule = svm.fit_svm(Examples(x, y, list(range(classes))), C=2, gamma=0.3)
    assert (
        rule.decide(rule.answer(Samples(NEW))) == SVC(C=2, gamma=0.3).fit(x, y).predict(NEW)
    ).all()
    curve = svm.fit_svm(Examples(x, x[:, :1] ** 2, []), C=2, gamma=0.3)
    expected = SVR(C=2, gamma=0.3).fit(x, x[:, 0] ** 2).predict(NEW)
    np.testing.assert_allclose(curve.answer(Samples(NEW))[:, 0], expected, atol=1e-8)


def test_a_large_table_bounds_the_svm_and_keeps_each_class(monkeypatch):
    monkeypatch.setattr(svm, "MOST_ROWS", 30)
    data = Examples(X, np.append(Y[:-1], 3), [0, 1, 2, 3])
    rule = svm.fit_svm(data)
    assert len(rule.vectors) <= 34 and rule.counts.all()
    assert "to bound its time" in data.notes[0]


def steps_up_and_down():
    """The classes visit the same two levels, so only the order tells them apart."""
    random, y = np.random.default_rng(0), np.array(["up", "down"] * 20)
    levels = [np.repeat([0, 5] if one == "up" else [5, 0], random.integers(3, 9, 2)) for one in y]
    return [one[:, None] + random.normal(0, 0.5, (len(one), 2)) for one in levels], y


def test_markov_models_agree_with_hmmlearn_on_unequal_sequences():
    hmm = pytest.importorskip("hmmlearn.hmm")

    x, y = steps_up_and_down()
    model = classic.HMMClassifier(states=2).fit(x[:20], y[:20])
    assert model.score(x[20:], y[20:]) == 1
    np.testing.assert_allclose(model.predict_proba(x)[:1], model.predict_proba(x[:1]))
    rule, peer = model.rule_, hmm.GaussianHMM(2, "full")
    peer.startprob_, peer.transmat_, peer.means_ = rule.starts[1], rule.moves[1], rule.means[1]
    peer.covars_ = np.linalg.inv(rule.whiteners[1] @ rule.whiteners[1].swapaxes(1, 2))
    assert rule.log_likelihoods(Samples(x[0][None]))[0, 1] == pytest.approx(peer.score(x[0]))
    for path, steps in zip(model.paths(x)[::2], x[::2], strict=True):
        np.testing.assert_array_equal(path, peer.predict(steps))
    with pytest.raises(TanulError, match="2 channels"):
        model.predict(np.zeros((2, 5, 3)))


def test_a_missing_hmmlearn_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "hmmlearn.hmm", None)
    with pytest.raises(TanulError, match=r"needs hmmlearn: pip install hmmlearn$"):
        classic.HMMClassifier().fit(*steps_up_and_down())


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("MinimumDistance", {"metric": "cosine"}, "euclidean, manhattan"),
        ("Box", {"deviations": 0}, "above 0"),
        ("Box", {"outside": "unclassified", "unclassified": 1}, "is a class"),
        ("Bayes", {"priors": [1, 1]}, r"shape \(3,\)"),
        ("Bayes", {"priors": [1, -1, 1]}, "negative"),
        ("Bayes", {"priors": {"cat": 1}}, "'cat'"),
        ("Bayes", {"costs": "high"}, r"shape \(3, 3\)"),
        ("HMM", {"states": 1000}, "up to 50 states"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(TanulError, match=message):
        getattr(classic, f"{name}Classifier")(**settings).fit(X, Y).predict(X)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_stored_trees_answer_as_scikit_learn_does(classes, monkeypatch):
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    fit, theirs = kind.fit, []

    def fit_briefly(booster, *data):
        theirs.append(booster.set_params(max_iter=8))
        return fit(booster, *data)

    monkeypatch.setattr(kind, "fit", fit_briefly)
    random = np.random.default_rng(0)
    x, new = random.normal(size=(2, 200, 3)).round(1)
    y = (5 * x[:, 0] * x[:, 1]).astype(int) % classes if classes else np.sin(x[:, :2])
    data = Examples(x, y, list(range(classes)), random.uniform(0.5, 2, 200))
    rule = trees.fit_trees(data)
    wanted = [one.predict_proba(new) if classes else one.predict(new) for one in theirs]
    np.testing.assert_allclose(rule.answer(Samples(new)), np.column_stack(wanted), atol=1e-12)

    rule.check(3, classes or 2)
    for name, value in [("children", 1), ("children", 1e6), ("asks", 3), ("roots", -1)]:
        bad = getattr(rule, name).copy()
        bad[1] = value  # the first is a circle, which a walk would never leave
        with pytest.raises(ValueError, match="do not form trees"):
            replace(rule, **{name: bad}).check(3, classes or 2)


@pytest.mark.parametrize("shape", [(2,), (2, 3, 1), (2, 4)])
def test_a_stored_array_of_another_shape_is_named(shape):
    NearestMean(np.zeros((2, 3)), "euclidean").check(features=3, outputs=2)
    with pytest.raises(ValueError, match="'means' has the wrong shape"):
        NearestMean(np.zeros(shape), "euclidean").check(features=3, outputs=2)
