"""A table's default ensemble: its members, its honesty, and its intervals."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import tanul
from tanul.preprocessing.split import SLICES, deal_slices


def wavy(rows, seed):
    random = np.random.default_rng(seed)
    x = random.uniform(-2, 2, size=(rows, 5))
    return x, np.sin(2 * x[:, 0]) + 2 * (x[:, 1] > 0.5) * x[:, 2] + random.normal(0, 0.5, rows)


@pytest.fixture(scope="module")
def model():
    return tanul.train(*wavy(3000, 0))


def test_it_nears_the_noise_and_reports_its_error_truly(model):
    error = model.evaluate(*wavy(20_000, 1))["rmse"]
    assert error < 0.58  # the noise alone gives 0.5
    assert next(iter(model.run.scores.values()))["rmse"] == pytest.approx(error, rel=0.06)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_hold_their_share_also_after_loading(model, coverage, tmp_path):
    model.save(tmp_path / "m.tanul")
    x, y = wavy(20_000, 1)
    low, high = tanul.load(tmp_path / "m.tanul").predict_interval(x, coverage).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(coverage, abs=0.03)


def test_intervals_that_cannot_be_vouched_for_are_refused(model, classifier, train):
    for refused, message in [
        (lambda: model.predict_interval(np.ones((1, 5)), 90), "coverage"),
        (lambda: classifier.predict_interval(np.ones((1, 2))), "for regression"),
        (lambda: train(*wavy(8, 0)).predict_interval(np.ones((1, 5))), r"at most 0\.889"),
    ]:
        with pytest.raises(tanul.TanulError, match=message):
            refused()


def test_the_network_is_the_mean_of_its_members(model):
    x = model.held_out.samples.x
    members = [network.predict(x) for network, _ in model.held_out.members]
    assert len(members) == model.run.members >= 5
    np.testing.assert_allclose(model.network.predict(x), np.mean(members, axis=0), atol=1e-5)


def test_the_number_of_threads_changes_no_weight(model):
    alone = tanul.train(*wavy(3000, 0), threads=1)
    for ours, theirs in zip(alone.network.get_weights(), model.network.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_pickle_holds_no_rows(model):
    assert pickle.loads(pickle.dumps(model)).held_out is None


def test_probabilities_are_calibrated():
    random = np.random.default_rng(0)
    x = random.normal(size=(24_000, 4))
    y = random.random(len(x)) < expit(2 * x[:, 0] + x[:, 1] * x[:, 2] - 1)
    p = tanul.train(x[:4000], y[:4000]).predict_proba(x[4000:])[:, 1]
    bins = np.minimum(5 * p, 4).astype(int)
    assert np.abs(np.bincount(bins, y[4000:] - p) / np.bincount(bins)).max() < 0.05


def test_groups_keep_the_reported_error_honest(train):
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 10)
    traits = random.normal(size=(60, 4))[patient] + random.normal(0, 0.01, (600, 4))
    table = pl.DataFrame(traits, schema=["a", "b", "c", "y"]).with_columns(patient=patient)
    parted, whole = (
        train(table, target="y", **how).run
        for how in ({"drop": "patient", "independent": True}, {"group": "Patient"})
    )
    assert parted.scores["y"]["rmse"] < 0.3 * parted.scores["y"]["baseline_rmse"]
    assert whole.scores["y"]["rmse"] > 0.8 * whole.scores["y"]["baseline_rmse"]
    assert whole.left_out == {"patient": "it names the groups"}


def test_time_tests_on_the_latest_rows_and_then_learns_them_too(train):
    x, y = wavy(400, 0)
    day = np.random.default_rng(0).permutation(400) // 4 + 0.5
    table = pl.DataFrame({"x": x[:, 0], "day": day, "y": y + 9 * (day > 85)})
    model = train(table, target="y", time="day")
    assert sorted(model.test_rows) == np.flatnonzero(day > 60).tolist()
    assert model.run.scores["y"]["rmse"] > 4 > 3 > model.evaluate(table[model.test_rows])["rmse"]


def test_slices_are_even_and_spare_a_class_of_one_row():
    classes = np.repeat([0, 1, 2], [300, 30, 1])
    slices = deal_slices(np.arange(331), classes, seed=0)
    assert classes[slices < 0].tolist() == [2]
    assert np.bincount(slices[(slices >= 0) & (classes == 1)]).tolist() == [3] * SLICES


def test_efforts(train):
    x, y = wavy(200, 0)
    members = [train(x, y, effort=effort).run.members for effort in ("quick", "thorough")]
    assert members[0] <= 2 < 13 <= members[1]
    with pytest.raises(tanul.TanulError, match="no effort 'hard'"):
        train(x, y, effort="hard")


def test_ctrl_c_keeps_the_members_that_there_are(train):
    def press(history, epochs):
        if len(history.loss) > epochs / 2:
            raise KeyboardInterrupt

    model = train(*wavy(1000, 0), progress=press)
    assert model.run.interrupted
    assert 1 <= model.run.members <= 3
    assert model.evaluate(*wavy(1000, 1))["rmse"] < 0.8
