"""Learning from rows as they arrive, and going on after a save."""

import copy
import pickle

import numpy as np
import pytest

import tanul
from tanul import Adam, BatchNorm, Dense, Network, TanulError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 3))
Y = X @ [1.0, -2.0, 0.5]
CLASSES = (Y > 0).astype(int)


def small(outputs=1, backend="numpy", middle=()):
    return Network([Dense(5, "tanh"), *middle, Dense(outputs)], (3,), backend=backend)


def assert_same_state(a, b):
    assert a[0] == b[0]
    assert a[1].keys() == b[1].keys()
    for name, array in a[1].items():
        np.testing.assert_array_equal(array, b[1][name])


def assert_close_weights(a, b, tolerance):
    for one, other in zip(a.get_weights(), b.get_weights(), strict=True):
        np.testing.assert_allclose(one, other, atol=tolerance)


@pytest.mark.parametrize(
    ("backend", "optimizer"),
    [
        ("native", Adam(0.01)),
        ("numpy", tanul.SGD(0.05, momentum=0.9, clip_norm=1)),
        ("numpy", Adam(0.01, average=0.9, weight_decay=0.1)),
    ],
)
def test_single_rows_give_the_weights_of_a_fit(backend, optimizer):
    x, y = np.tile(X, (7, 1)), np.tile(Y, 7)
    whole, single = (small(backend=backend, middle=[tanul.Dropout(0.2)]) for _ in range(2))
    history = whole.fit(x, y, optimizer=optimizer, batch_size=1, shuffle=False)
    losses = [single.partial_fit(x[k : k + 1], y[k : k + 1], None, optimizer) for k in range(280)]
    assert_close_weights(whole, single, 1e-4)
    assert np.mean(losses) == pytest.approx(history.loss[0], rel=1e-4)


@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_the_loss_and_optimiser_of_the_fit_go_on(backend):
    nets = small(2, backend), small(2, backend)
    for net in nets:
        net.fit(X, CLASSES, "cross_entropy", Adam(0.02))
    nets[0].partial_fit(X, CLASSES)
    nets[1].fit(X, CLASSES, "cross_entropy", shuffle=False)
    assert_close_weights(*nets, 1e-6)


def test_a_changed_rate_is_heeded_at_once():
    net = small(backend="native")
    net.partial_fit(X[:1], Y[:1], optimizer=tanul.SGD(0.1))
    net.optimizer.learning_rate = 0.02
    before, gradients = net.get_weights(), net.copy("numpy").gradients(X[1:2], Y[1:2])
    net.partial_fit(X[1:2], Y[1:2])
    np.testing.assert_allclose(net.get_weights()[0], before[0] - 0.02 * gradients[0], atol=1e-6)


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize("rows", [1, 40])
def test_a_bad_row_changes_nothing(backend, rows):
    net = small(backend=backend)
    net.partial_fit(X[:rows], Y[:rows], batch_size=1)
    before = net.state()
    for wrong, optimizer in [(np.nan, None), (1e30, None), (1e30, tanul.SGD(0.01))]:
        y = np.append(Y[: rows - 1], wrong)
        with pytest.raises(TanulError, match=f"row {rows - 1} "):
            net.partial_fit(X[:rows], y, optimizer=optimizer, batch_size=1)
        assert_same_state(net.state(), before)


def test_what_partial_fit_cannot_do_is_refused():
    net = small(2)
    with pytest.raises(TanulError, match="indices from 0 to 1"):
        net.partial_fit(X[:1], [2], "cross_entropy")
    with pytest.raises(TanulError, match="too few rows"):
        net.partial_fit(X, CLASSES, "cross_entropy", class_weight="balanced")
    with pytest.raises(TanulError, match="solver"):
        net.partial_fit(X, CLASSES, "cross_entropy", tanul.LBFGS())
    assert_same_state(net.state(), small(2).state())


@pytest.mark.parametrize(
    ("schedule", "factor"), [(tanul.CosineDecay(), 0.1), (tanul.StepDecay(2, 0.5), 0.5)]
)
def test_a_schedule_stays_where_it_ended_but_still_learns(schedule, factor):
    net = small()
    net.fit(X, Y, optimizer=tanul.SGD(0.1, schedule=schedule))
    before, gradients = net.get_weights(), net.gradients(X[:1], Y[:1])
    net.partial_fit(X[:1], Y[:1])
    np.testing.assert_allclose(net.get_weights()[0], before[0] - 0.1 * factor * gradients[0])


def test_adam_takes_over_from_a_solver():
    net = small()
    net.fit(X, Y, "sse", tanul.LBFGS(), epochs=3)
    expected = net.loss(X[:5], Y[:5], "sse")
    assert net.partial_fit(X[:5], Y[:5]) == pytest.approx(expected)
    assert net.optimizer == Adam()


def test_few_rows_use_the_running_statistics_and_leave_them():
    net = small(middle=[BatchNorm()])
    net.fit(X, Y)
    before, expected = net.get_weights(), net.loss(X[:1], Y[:1])
    assert net.partial_fit(X[:1], Y[:1]) == pytest.approx(expected)
    moved = [(a != b).any() for a, b in zip(before, net.get_weights(), strict=True)]
    assert moved == [True] * 4 + [False] * 2 + [True] * 2
    net.partial_fit(X[:32], Y[:32])
    assert (net.get_weights()[4] != before[4]).all()


@pytest.mark.parametrize(
    ("backend", "loss", "optimizer"),
    [
        ("native", "mse", Adam(0.01, schedule=tanul.CosineDecay(0.1))),
        ("numpy", tanul.Huber(0.5), tanul.SGD(np.float32(0.1), momentum=0.9, average=0.9)),
        ("numpy", "huber", tanul.LBFGS(5)),
    ],
)
def test_a_save_makes_no_difference_to_what_follows(tmp_path, backend, loss, optimizer):
    net = small(backend=backend)
    net.fit(X, Y, loss, optimizer, epochs=2)
    for go_on in [lambda n: n.partial_fit(X[:1], Y[:1])] * 2 + [lambda n: n.fit(X, Y, loss)]:
        net.save(tmp_path / "net.tanul")
        loaded = tanul.load(tmp_path / "net.tanul", backend=backend)
        others = [loaded, pickle.loads(pickle.dumps(net)), net.copy()]
        go_on(net)
        for other in others:
            go_on(other)
            assert_same_state(other.state(), net.state())


def test_own_functions_are_asked_for_after_a_load_but_kept_by_a_copy():
    own = {"loss": lambda y, y_hat: (y - y_hat) ** 4, "optimizer": Adam(schedule=lambda p: 0.5)}
    net = small()
    net.fit(X, Y, **own)
    copied, loaded = copy.deepcopy(net), pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(net))))
    with pytest.raises(TanulError, match="loss="):
        loaded.partial_fit(X, Y)
    with pytest.raises(TanulError, match="optimizer="):
        loaded.fit(X, Y)
    loaded.partial_fit(X, Y, **own)
    for other in (net, copied):
        other.partial_fit(X, Y)
        assert_same_state(other.state(), loaded.state())


def test_an_untrained_network_stores_no_moments():
    assert all(name.startswith("weight") for name in small().state()[1])


@pytest.mark.parametrize(
    "damage",
    [
        lambda record, arrays: record.update(steps=-1),
        lambda record, arrays: record.update(steps=10**400),
        lambda record, arrays: record.update(loss="eval"),
        lambda record, arrays: record["optimizer"].update(kind="Network"),
        lambda record, arrays: record["optimizer"].update(beta1=2),
        lambda record, arrays: record["optimizer"].update(schedule={"kind": "StepDecay", "a": 1}),
        lambda record, arrays: arrays.update({"mean 0": np.zeros(1)}),
        lambda record, arrays: arrays.update({"square 0": -arrays["square 0"]}),
        lambda record, arrays: arrays.update({"mean 0": np.nan * arrays["mean 0"]}),
    ],
)
def test_a_damaged_optimiser_is_refused(damage):
    net = small()
    net.fit(X, Y)
    description, arrays = net.state()
    damage(description["training"], arrays)
    with pytest.raises(TanulError):
        Network.from_state(description, arrays)
