"""Brute force, L-BFGS, Levenberg–Marquardt, stopping when flat, and restarts."""

import numpy as np
import pytest
from scipy.special import expit

import tanul
from cases import make_case
from helpers import assert_close, course_network, worked_example
from tanul import Dense, Network, TanulError
from tanul.training import LBFGS, BruteForce, LevenbergMarquardt, brute_force

X, Y = (np.array(worked_example()[name]) for name in ("X", "y"))
XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_brute_force_finds_the_winner_that_numpy_finds(backend, monkeypatch):
    monkeypatch.setattr(brute_force, "MOST_AT_ONCE", 500)
    net, grid = course_network(backend), BruteForce(["W2"], points=21)
    candidates = np.stack(np.meshgrid(*[grid.values] * 3, indexing="ij"), axis=-1)
    costs = ((Y[:, 0] - expit(candidates @ np.array(worked_example()["a2"]).T)) ** 2).sum(axis=-1)
    np.testing.assert_allclose(net.loss_grid(X, Y, "sse", grid), costs, rtol=1e-5)
    assert net.fit(X, Y, "sse", grid).loss == pytest.approx([costs.min()], rel=1e-5)
    winner = candidates.reshape(-1, 3)[costs.argmin()]
    assert_close(net.get_weights(), [np.array(worked_example()["W1"]), winner[:, None]], 1e-6)


@pytest.mark.parametrize("name", ["classes", "conv2d", "lstm", "batch norm"])
def test_a_grid_over_single_weights_of_any_network(name):
    net, case = make_case(name, rows=5)
    weights, first = net.get_weights(), (0,) * net.get_weights()[0].ndim
    grid = BruteForce([("W1", *first), ("b1", 1)], points=3, limits=(-1, 1))
    costs = net.loss_grid(**case, grid=grid)
    bias = next(w for w in weights if w.ndim == 1)
    for i, j in [(0, 2), (2, 1)]:
        weights[0][first], bias[1] = grid.values[[i, j]]
        net.set_weights(weights)
        assert costs[i, j] == pytest.approx(net.loss(**case), rel=1e-5)


def test_brute_force_passes_over_candidates_that_fail():
    net = Network([Dense(1, tanul.math.sqrt, bias=False)], (1,))
    net.fit([1], [2], "mse", BruteForce(points=11))
    assert net.get_weights()[0].item() == 4


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        (BruteForce(), r"9 weights make 1\.0e\+27 candidates.*about 3\.2e\+10 years"),
        (BruteForce(["W2"], seconds=1.01), r"1\.0e\+9 candidates.*about"),
        (BruteForce(["W3"]), "W1, W2"),
        (BruteForce([("W1", 2, 0)]), r"shape \(2, 3\)"),
        (BruteForce(["W2"], limits=(1, 0)), "upper limit"),
    ],
)
def test_grids_that_are_refused(optimizer, message):
    with pytest.raises(TanulError, match=message):
        course_network("numpy").fit(X, Y, "sse", optimizer)


@pytest.mark.parametrize("optimizer", [LBFGS(), LevenbergMarquardt()])
def test_solvers_find_weighted_least_squares(optimizer):
    random = np.random.default_rng(0)
    x, y, weights = (
        random.normal(size=(2500, 3)),
        random.normal(size=(2500, 2)),
        random.random(2500),
    )
    y += x[:, :2]
    net, root = Network([Dense(2)], (3,)), np.sqrt(weights)[:, None]
    history = net.fit(x, y, "mse", optimizer, sample_weight=weights)
    exact = np.linalg.lstsq(np.c_[x, np.ones(len(x))] * root, y * root)[0]
    assert_close(net.get_weights(), [exact[:3], exact[3]], 1e-3)
    assert history.stopped == "flat"
    assert history.loss[-1] == pytest.approx(net.loss(x, y, sample_weight=weights), rel=1e-5)


@pytest.mark.parametrize(("optimizer", "goal"), [(LBFGS(), 1e-4), (LevenbergMarquardt(), 1e-7)])
def test_solvers_fit_a_sine(optimizer, goal):
    x, net = np.linspace(-np.pi, np.pi, 200), Network([Dense(10, "tanh"), Dense(1)], (1,))
    history = net.fit(x, np.sin(x), "mse", optimizer)
    assert np.mean((net.predict(x)[:, 0] - np.sin(x)) ** 2) < goal
    assert (np.diff(history.loss) <= 0).all()


@pytest.mark.parametrize("optimizer", [LBFGS(), LevenbergMarquardt()])
def test_solvers_heed_epochs_and_validation(optimizer):
    net, case = make_case("lstm", rows=30)
    held_out = case["x"][:9] + 1, case["y"][:9]
    history = net.fit(**case, optimizer=optimizer, epochs=12, validation=held_out)
    assert len(history.loss) == 12
    assert history.loss[-1] < history.loss[0] / 2
    assert net.loss(*held_out) == min(history.validation_loss)


def test_what_levenberg_marquardt_refuses():
    with pytest.raises(TanulError, match=r"at most 2,000.*4,001"):
        Network([Dense(1000), Dense(1)], (2,)).fit(X, Y, "mse", LevenbergMarquardt())
    with pytest.raises(TanulError, match="'mse' or 'sse'"):
        course_network("native").fit(X, Y, "mae", LevenbergMarquardt())


@pytest.mark.parametrize("rate", [0.02, 0.5, 2])
def test_until_flat_crosses_the_plateau(rate):
    history = course_network("native").fit(X, Y, "sse", tanul.SGD(rate), until_flat=True)
    assert history.loss[-1] < 0.01  # the plateau is at 0.053


@pytest.mark.parametrize("batch_size", [None, 2])
def test_until_flat_stops_at_a_minimum(batch_size):
    net = Network([Dense(1)], (2,))
    history = net.fit(X, Y, "sse", tanul.SGD(0.02), batch_size=batch_size, until_flat=True)
    assert history.stopped == "flat"
    assert len(history.loss) < 10_000
    least = np.linalg.lstsq(np.c_[X, np.ones(7)], Y)[1].item()
    assert net.loss(X, Y, "sse") == pytest.approx(least, rel=0.02)


def test_restarts_keep_the_best_start():
    def fitted(seed, **options):
        net = Network([Dense(2, "relu"), Dense(1)], (2,), seed=seed)
        return net, net.fit(*XOR, "mse", tanul.SGD(0.1), 3000, **options)

    alone = [fitted(seed)[0].loss(*XOR) for seed in range(12)]
    net, history = fitted(0, restarts=12)
    assert history.restart_losses == alone
    assert net.loss(*XOR) == min(alone) < 1e-6 < 0.1 < max(alone)
    assert history.loss[-1] < 1e-6


def test_restarts_that_all_diverge_say_so():
    with pytest.raises(tanul.DivergenceError):
        Network([Dense(1)], (2,)).fit(X, Y, "sse", tanul.SGD(50), 100, restarts=3)
