"""Convolutions, recurrent layers and normalisation, against independent answers."""

import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import tanul
from cases import CASES, data_for, make_case
from helpers import assert_close, check_against_numpy, check_finite_differences, jolted
from tanul import Conv, Dense, Network, TanulError

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(("padding", "stride"), [("valid", 1), ("same", 1), ("valid", 2)])
def test_conv_is_a_correlation(rank, padding, stride):
    x = RANDOM.normal(size=(1, *(7, 8, 9)[:rank], 2))
    net = jolted(Network([Conv(1, 3, stride=stride, padding=padding)], x.shape[1:]))
    w, b = net.get_weights()
    channels = [scipy.signal.correlate(x[0, ..., c], w[..., c, 0], padding) for c in range(2)]
    expected = (sum(channels) + b)[(slice(None, None, stride),) * rank]
    assert_close([net.predict(x)[0, ..., 0]], [expected], 1e-5)


def test_causal_dilated_conv_and_pools_by_hand():
    x = np.array([[1.0, -2, 3, -4, -5]])
    conv = Network([Conv(1, 2, dilation=2, padding="causal", bias=False)], (5, 1))
    conv.set_weights([[[[10]], [[1]]]])
    assert conv.predict(x).ravel().tolist() == [1, -2, 13, -24, 25]
    for layer, expected in [
        (tanul.MaxPool(2), [1, 3]),
        (tanul.MaxPool(2, padding="same"), [1, 3, -5]),
        (tanul.AveragePool(2, padding="same"), [-0.5, -0.5, -5]),
        (tanul.GlobalMaxPool(), [3]),
        (tanul.GlobalAveragePool(), [-1.4]),
    ]:
        assert Network([layer], (5, 1)).predict(x).ravel() == pytest.approx(expected)


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_in_a_tie_only_the_first_maximum_gets_the_gradient(backend):
    net = Network([Conv(1, 1), tanul.MaxPool(2)], (2, 2), backend=backend)
    net.set_weights([[[[1], [1]]], [0]])
    w, b = net.gradients([[[1, 0], [0, 1]]], [[0]], "sse")
    assert (w.ravel().tolist(), b.tolist()) == ([2, 0], [2])


def lstm_step(x, h, c, w, u, b):
    i, f, g, o = np.split(x @ w + h @ u + b, 4, axis=1)
    c = expit(f) * c + expit(i) * np.tanh(g)
    return expit(o) * np.tanh(c), c


def gru_step(x, h, c, w, u, b):
    (xz, xr, xh), (hz, hr, hh) = np.split(x @ w + b[0], 3, 1), np.split(h @ u + b[1], 3, 1)
    z = expit(xz + hz)
    return z * h + (1 - z) * np.tanh(xh + expit(xr + hr) * hh), c


@pytest.mark.parametrize(("layer", "step"), [(tanul.LSTM, lstm_step), (tanul.GRU, gru_step)])
def test_recurrent_layers_in_both_directions(layer, step):
    net = jolted(Network([layer(4, sequences=True, bidirectional=True)], (6, 3)))
    x, expected = RANDOM.normal(size=(5, 6, 3)), np.zeros((5, 6, 2, 4))
    for side, times in enumerate([range(6), range(5, -1, -1)]):
        h = c = np.zeros((5, 4))
        for t in times:
            h, c = step(x[:, t], h, c, *net.get_weights()[3 * side : 3 * side + 3])
            expected[:, t, side] = h
    assert_close([net.predict(x)], [expected.reshape(5, 6, 8)], 1e-5)


@pytest.mark.parametrize("name", ["padded conv", "stacked", "tagging"])
def test_padding_changes_nothing(name):
    net, case = make_case(name, rows=9)
    lengths = case["lengths"]
    is_padding = np.arange(net.input_shape[0]) >= lengths[:, None]
    spoiled = {**case, "x": case["x"].astype(float)}
    spoiled["x"][is_padding] = np.nan
    assert_close(net.gradients(**spoiled), net.gradients(**case), 1e-6)

    row = int(np.flatnonzero((lengths >= 4) & is_padding.any(axis=1))[0])
    short = Network(CASES[name][0], (lengths[row], *net.input_shape[1:]))
    short.set_weights(net.get_weights())
    alone = short.predict(case["x"][row : row + 1, : lengths[row]])[0]
    assert_close([net.predict(spoiled["x"], lengths=lengths)[row, : len(alone)]], [alone], 1e-5)


@pytest.mark.parametrize("rows", [1, 5, 33, 200])
def test_batch_norm_after_a_short_run(rows):
    x = 100 + RANDOM.normal(size=(rows, 3))
    net = Network([Dense(4), tanul.BatchNorm()], (3,))
    net.fit(x, np.zeros((rows, 4)), epochs=2)
    z, (gain, shift) = net.predict(x, layer=0).astype(float), net.get_weights()[2:4]
    as_in_training = (z - z.mean(axis=0)) / np.sqrt(z.var(axis=0) + 1e-3) * gain + shift
    assert_close([net.predict(x)], [as_in_training], 0.06)


def test_dropout_drops_its_share_anew_at_each_step_and_not_in_recall():
    net = Network([tanul.Dropout(0.25), Dense(1, bias=False)], (4000,))
    net.set_weights([np.full((4000, 1), 1 / 4000)])
    x, kept = np.ones((1, 4000)), []
    for _ in range(2):
        kept.append(net.gradients(x, [5])[0].ravel() != 0)
        loss = net.fit(x, [0], optimizer=tanul.SGD(0)).loss[0]
        assert loss == pytest.approx((kept[-1].mean() / 0.75) ** 2, rel=1e-4)
    assert np.mean(kept) == pytest.approx(0.75, abs=0.02)
    assert np.mean(kept[0] & kept[1]) == pytest.approx(0.75**2, abs=0.03)
    assert net.predict(x).item() == pytest.approx(1, rel=1e-4)


windows = st.tuples(
    st.integers(1, 18), st.integers(1, 3), st.sampled_from(["tanh", "silu"]),
    st.integers(1, 2), st.integers(1, 2), st.sampled_from(["valid", "same", "causal"]),
)  # fmt: skip
pools = st.builds(
    lambda kind, *options: kind(*options),
    st.sampled_from([tanul.MaxPool, tanul.AveragePool]), st.integers(1, 3), st.integers(1, 3),
    st.just("same"),
)  # fmt: skip


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    sizes=st.lists(st.integers(5, 9), min_size=1, max_size=3),
    conv=windows,
    pool=pools,
    norm=st.sampled_from([tanul.BatchNorm(), tanul.LayerNorm(), tanul.Dropout(0.2)]),
    memory=st.sampled_from([tanul.Flatten(), tanul.LSTM(5), tanul.GRU(17, bidirectional=True)]),
    rows=st.integers(8, 40),
    threads=st.sampled_from([1, 2]),
)
def test_random_stacks(sizes, conv, pool, norm, memory, rows, threads):
    layers = [Conv(3, 1), Conv(*conv), pool, tanul.Reshape((-1, conv[0])), memory, Dense(6), norm]
    net = jolted(Network([*layers, Dense(2)], (*sizes, 2), threads=threads))
    x, y = data_for(net, "mse", rows, np.random.default_rng(rows))
    check_finite_differences(net, x[:4], y[:4])
    check_against_numpy(net, x, y, batch_size=None)


def test_a_convolution_whose_last_inputs_no_pool_sees():
    layers = [Conv(3, 1), Conv(9, 2, padding="causal"), tanul.AveragePool(1, 3), tanul.Flatten()]
    net = jolted(Network(layers, (5, 2)))
    check_against_numpy(net, *data_for(net, "mse", 9, RANDOM))


@pytest.mark.parametrize(
    ("layer", "shape", "message"),
    [
        (Conv(4, 5), (3, 1), r"Conv\(filters=4, size=5\), given shape \(3, 1\).*spans 5.*into 3"),
        (Conv(4, 3), (9,), r"given shape \(9,\): Expected \(time, channels\)"),
        (Conv(4, (3, 3)), (9, 1), r"size \(3, 3\) does not suit"),
        (Conv(4, 3, padding="full"), (9, 1), "no padding 'full'"),
        (tanul.LSTM(4), (9, 9, 1), r"LSTM\(units=4\), given shape \(9, 9, 1\).*\(time, channels\)"),
        (tanul.Reshape((4, -1)), (9,), r"shape \(9,\).*shape \(4, -1\)"),
        (tanul.Dropout(1), (9,), "rate must be"),
    ],
)
def test_a_shape_that_does_not_fit_names_the_layer(layer, shape, message):
    with pytest.raises(TanulError, match=message):
        Network([layer], shape)


def test_bad_indices_and_lengths():
    net = Network([tanul.Embedding(5, 2), tanul.GRU(2)], (3,))
    with pytest.raises(TanulError, match="indices from 0 to 4"):
        net.predict([[0, 5, 1]])
    with pytest.raises(TanulError, match="whole numbers from 1 to 3"):
        net.predict([[0, 4, 1]], lengths=[4])
