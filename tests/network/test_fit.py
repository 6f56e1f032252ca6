"""Training: optimisers against hand-worked updates, stopping, and weights on rows."""

import tracemalloc

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import tanul
from helpers import assert_close
from tanul.backends.base import Backend
from tanul.training.shuffling import shuffled

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(70, 3))
Y = X @ [1, -2, 0.5] + 3 + RANDOM.normal(size=70)
both = pytest.mark.parametrize("backend", ["numpy", "native"])


def small(backend="native", outputs=1):
    return tanul.Network([tanul.Dense(8, "tanh"), tanul.Dense(outputs)], (3,), backend=backend)


def descend(backend, optimizer, steps):
    """A single weight that starts at 1, with J = (2w)², so that ∂J/∂w = 8w."""
    net = tanul.Network([tanul.Dense(1, bias=False)], (1,), backend=backend)
    net.set_weights([[[1.0]]])
    net.fit([2], [0], optimizer=optimizer, epochs=steps)
    return net.get_weights()[0].item()


@both
@pytest.mark.parametrize(
    ("optimizer", "after_two_steps"),
    [
        (tanul.SGD(0.1), 0.2 * 0.2),
        (tanul.SGD(0.1, momentum=0.5), 0.2 - 0.16 - 0.5 * 0.8),
        (tanul.SGD(0.1, weight_decay=0.5), 0.15 * 0.15),
        (tanul.SGD(0.1, clip_value=3), 0.4),
        (tanul.SGD(0.1, clip_norm=6), 0.4 - 0.32),
        (tanul.SGD(0.1, schedule=tanul.StepDecay(2, 0.5)), 0.2 * 0.6),
        (tanul.SGD(0.1, schedule=tanul.CosineDecay()), 0.2 * 0.6),
        (tanul.SGD(0.1, schedule=tanul.ExponentialDecay(0.25)), 0.2 * 0.6),
        (tanul.SGD(0.1, schedule=lambda done: 0 if done else 1), 0.2),
        # Gradients 8 and 7.2: the means are 1.44 / 0.19 and 0.115776 / 0.001999.
        (tanul.Adam(0.1), 0.9 - 0.1 * (1.44 / 0.19) / (0.115776 / 0.001999) ** 0.5),
        (tanul.Adam(0.1, beta1=0, beta2=0, weight_decay=1), (1 - 0.2) * 0.9 - 0.1),
    ],
)
def test_hand_worked_updates(backend, optimizer, after_two_steps):
    assert descend(backend, optimizer, 2) == pytest.approx(after_two_steps, abs=2e-6)


def test_clip_norm_measures_all_weights_together():
    net = small()
    before, gradients = net.get_weights(), net.gradients(X, Y)
    length = np.sqrt(sum((g**2).sum() for g in gradients))
    net.fit(X, Y, optimizer=tanul.SGD(1, clip_norm=0.5), batch_size=None)
    expected = [w - 0.5 * g / length for w, g in zip(before, gradients, strict=True)]
    assert_close(net.get_weights(), expected, 1e-5)


def test_weighted_regression_finds_the_least_squares_line():
    weights = np.linspace(0, 2, len(X))
    net = tanul.Network([tanul.Dense(1)], (3,))
    net.fit(X, Y, "mse", tanul.SGD(0.1), 2000, None, sample_weight=weights)
    exact = LinearRegression().fit(X, Y, weights)
    assert_close(net.get_weights(), [exact.coef_[:, None], np.array([exact.intercept_])], 1e-4)


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 4.0}])
@pytest.mark.parametrize("last", [(1, None), (1, "sigmoid"), (2, None), (2, "softmax")])
def test_cross_entropy_finds_logistic_regression(last, class_weight):
    labels = (Y > 4).astype(int)
    net = tanul.Network([tanul.Dense(*last)], (3,))
    net.fit(X, labels, "cross_entropy", tanul.SGD(0.3, 0.9), 3000, None, class_weight=class_weight)
    exact = LogisticRegression(alpha=1e-12, tol=1e-10, class_weight=class_weight).fit(X, labels)
    w = net.get_weights()[0]
    assert_close([w[:, 0] if last[0] == 1 else w[:, 1] - w[:, 0]], [exact.coef_[0]], 1e-3)


def test_probabilities_as_targets_are_the_same_as_indices():
    net, labels = small(outputs=3), np.arange(len(X)) % 3
    one_hot = net.gradients(X, np.eye(3)[labels], "cross_entropy")
    assert_close(one_hot, net.gradients(X, labels, "cross_entropy"), 1e-6)


@both
def test_a_second_call_continues(backend):
    once, twice = small(backend), small(backend)
    whole = once.fit(X, Y, optimizer=tanul.Adam(0.01), epochs=6).loss
    halves = (
        twice.fit(X, Y, optimizer=tanul.Adam(0.01), epochs=3).loss + twice.fit(X, Y, epochs=3).loss
    )
    assert whole == halves
    assert_close(once.get_weights(), twice.get_weights(), 0)


def test_a_batch_too_large_for_memory_is_taken_in_parts(monkeypatch):
    whole, parts = small(), small()
    expected = whole.fit(X, Y, optimizer=tanul.Adam(0.05), epochs=4, batch_size=50).loss
    monkeypatch.setattr(Backend, "working_memory", 1)
    found = parts.fit(X, Y, optimizer=tanul.Adam(0.05), epochs=4, batch_size=50).loss
    assert found == pytest.approx(expected, rel=1e-5)
    assert_close(parts.get_weights(), whole.get_weights(), 1e-5)


@pytest.mark.parametrize("batch_size", [64, None])
def test_the_data_is_not_copied(batch_size):
    x = np.zeros((400_000, 50))
    net = tanul.Network([tanul.Dense(64, "relu"), tanul.Dense(1)], (50,))
    tracemalloc.start()
    net.fit(x, x[:, 0], batch_size=batch_size)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 3


def test_shuffling_is_even():
    orders = shuffled(np, seed=0, rows_seen=0, rows=4, epochs=24_000).reshape(-1, 4)
    kinds, counts = np.unique(orders, axis=0, return_counts=True)
    assert (np.sort(kinds) == np.arange(4)).all()
    assert len(kinds) == 24
    assert abs(counts - 1000).max() < 130


def overfit(**options):
    net = tanul.Network([tanul.Dense(64, "relu"), tanul.Dense(1)], (3,))
    validation = X[20:], Y[20:]
    return net, lambda: net.fit(
        X[:20], Y[:20], "mse", tanul.Adam(0.03), 400, validation=validation, **options
    )


@pytest.mark.parametrize(("patience", "stopped"), [(None, "epochs"), (15, "patience")])
def test_the_best_epoch_is_kept(patience, stopped):
    net, fit = overfit(patience=patience)
    history = fit()
    assert history.stopped == stopped
    assert history.best_epoch == np.argmin(history.validation_loss) + 1 < len(history.loss)
    assert len(history.validation_loss) == (history.best_epoch + 15 if patience else 400)
    error = np.mean((net.predict(X[20:])[:, 0] - Y[20:]) ** 2)
    assert error == pytest.approx(min(history.validation_loss), rel=1e-5)


def test_the_best_epoch_is_kept_after_ctrl_c():
    def press(history):
        if len(history.loss) == 300:
            raise KeyboardInterrupt

    net, fit = overfit(callback=press)
    with pytest.raises(KeyboardInterrupt):
        fit()
    curve = net.history.validation_loss
    assert net.loss(X[20:], Y[20:]) == min(curve) < curve[-1]


def test_a_callback_sees_each_epoch_and_can_stop():
    seen = []
    history = small().fit(X, Y, epochs=9, callback=lambda h: seen.append(len(h.loss)) or 4 in seen)
    assert (seen, history.stopped) == ([1, 2, 3, 4], "callback")


@both
@pytest.mark.parametrize("epochs", [1, 100])
def test_divergence_is_reported_and_leaves_sane_weights(backend, epochs):
    net = tanul.Network([tanul.Dense(1)], (1,), backend=backend)
    with pytest.raises(tanul.DivergenceError, match=r"diverged.*learning rate below 0\.01"):
        net.fit(np.arange(200), 2 * np.arange(200), optimizer=tanul.SGD(0.01), epochs=epochs)
    assert all((abs(w) < 10).all() for w in net.get_weights())
    assert (
        net.fit(np.arange(200), 2 * np.arange(200), optimizer=tanul.SGD(1e-5), epochs=9).loss[-1]
        < 1
    )


def test_a_formula_that_gives_nan_is_reported():
    net = tanul.Network([tanul.Dense(4, tanul.math.log), tanul.Dense(1)], (3,))
    with pytest.raises(tanul.DivergenceError, match="very first step"):
        net.fit(X, Y)


def test_a_loss_of_your_own_may_change_between_calls():
    net, quantile = tanul.Network([tanul.Dense(1)], (1,)), [0.9]

    def pinball(y, y_hat):
        return tanul.math.maximum(quantile[0] * (y - y_hat), (quantile[0] - 1) * (y - y_hat))

    for quantile[0] in (0.9, 0.2):
        optimizer = tanul.SGD(0.3, schedule=tanul.CosineDecay())
        net.fit(np.zeros(101), np.linspace(0, 1, 101), pinball, optimizer, 300, None)
        assert net.predict([0]).item() == pytest.approx(quantile[0], abs=0.02)


def test_the_step_activation_follows_the_perceptron_rule():
    net = tanul.Network([tanul.Dense(1, "step")], (2,))
    net.set_weights([[[0], [0]], [0]])
    net.fit([[1, 2]], [1], "sse", tanul.SGD(0.25))  # 0.25 · 2 (y − ŷ) x = x
    assert_close(net.get_weights(), [np.array([[1], [2]]), np.ones(1)], 0)


@both
def test_averaged_weights_are_validated_and_kept(backend):
    # The weight goes 0.2, 0.04, 0.008. The first two count alike, and then the mean keeps 0.6.
    means = [0.2, 0.12, 0.6 * 0.12 + 0.4 * 0.008]
    assert descend(backend, tanul.SGD(0.1, average=0.6), 3) == pytest.approx(means[2], abs=1e-6)
    net = tanul.Network([tanul.Dense(1, bias=False)], (1,), backend=backend)
    net.set_weights([[[1.0]]])
    optimizer = tanul.SGD(0.1, average=0.6)
    history = net.fit([2], [0], "mse", optimizer, 3, validation=([1], [0]), watch_every=2)
    assert history.validation_loss == pytest.approx(np.square(means[1:]), rel=1e-5)
    assert history.best_epoch == 3


@pytest.mark.parametrize("optimizer", [tanul.Adam(0.01), tanul.LBFGS(), tanul.LevenbergMarquardt()])
def test_chosen_rows_are_the_same_as_a_copy_of_them(optimizer):
    chosen, whole, part = np.arange(3, 70, 2)[::-1], small(), small()
    whole.fit(X, Y, "mse", optimizer, 3, 8, rows=chosen)
    part.fit(X[chosen], Y[chosen], "mse", optimizer, 3, 8)
    assert_close(whole.get_weights(), part.get_weights(), 0)
    with pytest.raises(tanul.TanulError, match="indices from 0 to 69"):
        whole.fit(X, Y, rows=[70])
