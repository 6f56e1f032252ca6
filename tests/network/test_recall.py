"""Predicting one row, a few or many, and stepping through a sequence."""

import copy
import multiprocessing
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tanul
from tanul import GRU, LSTM, Conv, Dense, Network, TanulError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 5))


def table():
    return Network([Dense(20, "relu"), tanul.BatchNorm(), Dense(3, "softmax")], (5,))


def test_a_row_gets_the_same_answer_in_any_company():
    net = table()
    expected = net.predict(X)
    np.testing.assert_allclose(expected, net.copy("numpy").predict(X), atol=1e-6)
    for rows in (1, 2, 4, 5, 17, 256, 300):
        for first in (0, 300 - rows, 0):  # a shape that comes again takes the quick way
            chosen = slice(first, first + rows)
            np.testing.assert_array_equal(net.predict(X[chosen]), expected[chosen])
    for row in (X[:1].tolist(), np.asfortranarray(X)[:1], X[:1].astype(">f8")):
        np.testing.assert_allclose(net.predict(row), expected[:1], atol=1e-6)


def test_an_answer_is_the_callers_own_and_follows_the_weights():
    net = table()
    _, first, second = (net.predict(X[k : k + 1]) for k in range(3))
    assert (first != second).all()
    net.set_weights([0 * weights for weights in net.get_weights()])
    np.testing.assert_allclose(net.predict(X[:1]), 1 / 3, rtol=1e-6)
    assert net.predict(X[:1], layer=0).shape == (1, 20)


@pytest.mark.parametrize("rows", [1, 3, 300])
@pytest.mark.parametrize("wrong", [np.nan, np.inf, -1e300, 3.401e38])
def test_a_bad_number_is_named_on_every_way(rows, wrong):
    net, x = table(), X[:rows].copy()
    expected = net.predict(x)
    np.testing.assert_array_equal(net.predict(x), expected)
    x[-1, -1] = wrong
    with pytest.raises(TanulError, match=f"x holds .* in row {rows - 1} "):
        net.predict(x)
    with pytest.raises(TanulError, match="holds nan"):
        net.predict(np.ma.masked_array(X[:rows], mask=True))
    np.testing.assert_array_equal(net.predict(X[:rows]), expected)


def test_eight_threads_get_their_own_answers():
    net = table()
    expected = np.concatenate([net.predict(row[None]) for row in X])
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            orders = [RANDOM.integers(0, 300, 3000) for _ in range(8)]
            answers = list(pool.map(lambda ks: [net.predict(X[k : k + 1]) for k in ks], orders))
    finally:
        sys.setswitchinterval(interval)
    for order, answer in zip(orders, answers, strict=True):
        np.testing.assert_array_equal(np.concatenate(answer), expected[order])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_predicts_one_row():
    net, context = table(), multiprocessing.get_context("fork")
    net.predict(X[1:2])
    expected, answers = net.predict(X[:1]), context.Queue()
    child = context.Process(target=lambda: answers.put(net.predict(X[:1])))
    child.start()
    np.testing.assert_array_equal(answers.get(timeout=30), expected)
    child.join()


STACK = [LSTM(5, sequences=True), tanul.Dropout(0.5), tanul.BatchNorm(), GRU(3), Dense(2, "tanh")]
TAGGER = [Dense(4), tanul.Residual([GRU(4, sequences=True)]), tanul.LayerNorm(), Dense(1)]
STEPPED = {
    "stack": (STACK, (2,)),
    "tagger": (TAGGER, (1,)),
    "words": ([tanul.Embedding(7, 3), LSTM(4), Dense(2, "softmax")], ()),
}


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize("name", STEPPED)
def test_each_step_gives_the_prediction_for_the_readings_so_far(name, backend):
    layers, shape = STEPPED[name]
    readings = RANDOM.normal(size=(6, *shape)) if shape else RANDOM.integers(0, 7, 6)
    net = Network(layers, (3, *shape), backend=backend)
    net.set_weights([RANDOM.uniform(0.1, 0.6, w.shape) for w in net.get_weights()])
    stream = net.stream()
    stream.step(readings[-1])
    stream.reset()
    for k, reading in enumerate(readings, start=1):
        whole = Network(layers, (k, *shape), backend="numpy")
        whole.set_weights(net.get_weights())
        expected = whole.predict(readings[None, :k])[0]
        for wrong in (np.nan * reading, np.zeros(9), "text"):
            with pytest.raises(TanulError, match="The reading"):
                stream.step(wrong)
        expected = expected[-1] if name == "tagger" else expected
        np.testing.assert_allclose(stream.step(reading), expected, atol=2e-5)


class LessTheLast(tanul.Layer):
    def forward(self, x, scope):
        time = x.axes[1]
        return x - tanul.program.math.view(x, {time: time.size - 1})


@pytest.mark.parametrize(
    ("layers", "why"),
    [
        ([Dense(2)], "no recurrent layer"),
        ([LSTM(2, bidirectional=True)], "bidirectional"),
        ([Conv(2, 3), LSTM(2)], "convolution"),
        ([LSTM(2, sequences=True), tanul.Flatten()], "reshaping"),
        ([LSTM(2, sequences=True), tanul.GlobalMaxPool()], "over all time steps"),
        ([LessTheLast(), LSTM(2)], "end of the sequence"),
    ],
)
def test_what_cannot_be_stepped_is_refused_with_the_reason(layers, why):
    with pytest.raises(TanulError, match=why):
        Network(layers, (5, 2), backend="numpy").stream()


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copied_stream_goes_on_by_itself(duplicate, backend):
    net = tanul.Network([tanul.LSTM(4), tanul.Dense(1)], (2, 5), backend=backend)
    x, stream = np.random.default_rng(0).normal(size=(2, 5)), net.stream()
    stream.step(x[0])
    for each in (duplicate(stream), stream):
        np.testing.assert_allclose(each.step(x[1]), net.predict(x[None])[0], atol=1e-6)
    with pytest.raises(tanul.TanulError, match="cannot be pickled"):
        pickle.dumps(stream)
