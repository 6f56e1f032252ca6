"""What is too large is refused at once, and what is merely large takes little memory."""

import numpy as np
import pytest

import tanul
from tanul import AveragePool, Conv, Dense, Embedding, Flatten, GlobalMaxPool, Network
from tanul.backends.native import backend
from tanul.io import mapped


@pytest.mark.parametrize(
    ("layers", "shape", "message"),
    [
        ([Dense(2**14 + 1)], (2**14,), "268,435,456 weights"),
        ([Dense(1)] * 20_001, (1,), "20,000 operations"),
        ([Conv(512, 3)], (4000, 4000, 1), "one row's values"),
        ([AveragePool(10**6, 1, "same")], (10**6, 1), "calculations for a row"),
        ([Embedding(2**24 + 1, 1)], (1,), "16,777,216"),
        ([tanul.Reshape(4)], (4,), "list of sizes"),
    ],
)
def test_a_network_past_a_limit_is_refused(layers, shape, message):
    with pytest.raises(tanul.TanulError, match=message):
        Network(layers, shape)


def test_very_large_rows_are_taken_a_few_at_a_time(monkeypatch):
    net = Network([Conv(4, 3), GlobalMaxPool()], (50, 1))
    x, sizes = np.random.default_rng(0).normal(size=(20, 50, 1)), []
    expected, load = net.copy(backend="numpy").predict(x), backend.NativeBackend.load
    monkeypatch.setattr(backend.NativeBackend, "working_memory", net.architecture.numbers_per_row)
    monkeypatch.setattr(backend.NativeBackend, "load", lambda *a: sizes.append(a[3]) or load(*a))
    np.testing.assert_allclose(net.predict(x), expected, atol=1e-5)
    net.partial_fit(x[:2], expected[:2])
    assert sizes == [4, 2]


def test_a_batch_beyond_memory_is_named(monkeypatch):
    net = Network([Dense(1)], (1,))
    monkeypatch.setattr(backend, "_aligned_zeros", lambda size: np.zeros(1 << 58))
    with pytest.raises(tanul.TanulError, match="smaller batch_size"):
        net.predict([1])


@pytest.mark.parametrize("solver", [tanul.LevenbergMarquardt(), tanul.BruteForce(points=3)])
def test_solvers_that_cannot_learn_an_embedding_say_so(solver):
    with pytest.raises(tanul.TanulError, match="embedding"):
        Network([Embedding(2, 1), Flatten()], (1,)).fit([0, 1], [0, 1], optimizer=solver)


def test_the_last_loss_goes_on_unless_another_is_given():
    net, x, y = Network([Dense(1, "sigmoid")], (1,), backend="numpy"), [0, 1], [0, 1]
    net.fit(x, y, "cross_entropy")
    p = net.predict(x)[:, 0]
    expected = pytest.approx(-np.log([1 - p[0], p[1]]).mean())
    assert net.loss(x, y) == expected
    assert net.gradients(x, y)[1] == pytest.approx(np.mean(p - y))
    assert net.fit(x, y).loss[0] == expected


def test_padding_is_told_from_numbers_in_every_part_of_x(monkeypatch):
    monkeypatch.setattr(mapped, "PART", 8)
    net = Network([Embedding(3, 1), GlobalMaxPool()], (4,), backend="numpy")
    x, y, lengths = np.tile([0.0, 2, 1, 1], (40, 1)), np.ones(40), np.full(40, 2)
    x[20, 3], x[30, 2] = 99, np.nan
    assert np.isfinite(net.loss(x, y, lengths=lengths))
    for row, message in [(20, "0 to 99"), (30, "nan in row 30")]:
        with pytest.raises(tanul.TanulError, match=message):
            net.loss(x, y, lengths=np.where(np.arange(40) == row, 4, 2))
