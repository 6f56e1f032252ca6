"""A loss carries its reduction and its kind of target."""

import numpy as np
import pytest
from scipy.special import softmax

import tanul
from helpers import assert_close, check_finite_differences
from tanul import math
from tanul.layers.losses import cross_entropy, mse, sse

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(12, 3)), RANDOM.normal(size=(12, 4))
CLASSES = RANDOM.integers(4, size=12)


def network(activation=None, backend="numpy"):
    return tanul.Network([tanul.Dense(4, activation)], (3,), backend=backend)


def focal(y, p):
    return math.sum(-y * (1 - p) ** 2 * math.log(p), p.axes[-1])


def test_a_function_that_calls_a_loss_is_of_its_kind():
    net = network()
    total = ((Y - net.predict(X)) ** 2).sum()
    assert net.loss(X, Y, lambda y, p: sse(y, p) / 2) == pytest.approx(total / 2)
    assert net.loss(X, Y, lambda y, p: (y - p) ** 2) == pytest.approx(total / Y.size)
    assert net.loss(X, Y, tanul.Loss(lambda y, p: (y - p) ** 2, "sum")) == pytest.approx(total)
    doubled = net.gradients(X, CLASSES, lambda y, p: 2 * cross_entropy(y, p))
    assert_close(doubled, [2 * g for g in net.gradients(X, CLASSES, "cross_entropy")], 1e-12)


def test_a_focal_loss_takes_class_indices_and_class_weights():
    loss, logits = tanul.Loss(focal, target="classes"), network().predict(X)
    right = softmax(logits, axis=1)[np.arange(12), CLASSES]
    expected = np.mean(-((1 - right) ** 2) * np.log(right))
    net = network("softmax", "native")
    assert net.loss(X, CLASSES, loss) == pytest.approx(expected, rel=1e-5)
    assert net.loss(X, np.eye(4)[CLASSES], loss) == pytest.approx(expected, rel=1e-5)
    check_finite_differences(net, X, CLASSES, loss)
    net.fit(X, CLASSES, loss, tanul.Adam(0.1), 100, class_weight={0: 1000.0})
    assert (net.predict(X).argmax(axis=1)[CLASSES == 0] == 0).all()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: network().loss(X, Y, lambda y, p: sse(y, p) + mse(y, p)), "a sum and a mean"),
        (lambda: tanul.Loss(focal, "average"), "'mean' or 'sum'"),
        (lambda: tanul.Loss(focal, target="labels"), "'values' or 'classes'"),
        (lambda: tanul.Loss("mse"), "needs a function"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(tanul.TanulError, match=message):
        mistake()


def test_a_one_hot_loss_refuses_a_single_unit():
    net = tanul.Network([tanul.Dense(1, "sigmoid")], (3,), backend="numpy")
    with pytest.raises(tanul.TanulError, match="a unit for each"):
        net.loss(X, CLASSES > 1, tanul.Loss(focal, target="classes"))


def test_explain_takes_the_loss_that_the_network_learned_with():
    net = network("softmax")
    net.fit(X, CLASSES, "cross_entropy")
    told = tanul.explain(net, X[:1], y=CLASSES[:1], loss=cross_entropy)
    assert tanul.explain(net, X[:1], y=CLASSES[:1]).text() == told.text()
