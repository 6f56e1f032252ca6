"""The gradient rules, against finite differences and the course's worked example."""

import numpy as np
import pytest

import tanul
from cases import CASES, make_case
from helpers import check_finite_differences, course_network, jolted, worked_example
from tanul.layers.activations import ACTIVATIONS
from tanul.program.values import Input, Value


@pytest.mark.parametrize("name", CASES)
def test_every_operation(name):
    net, given = make_case(name, rows=5, backend="numpy")
    check_finite_differences(net, **given, sample_weight=np.arange(5.0))


@pytest.mark.parametrize("activation", sorted(set(ACTIVATIONS) - {"step"}))
def test_every_activation(activation):
    net = jolted(tanul.Network([tanul.Dense(4, activation)], (3,), backend="numpy"))
    random = np.random.default_rng(0)
    check_finite_differences(net, 2 * random.normal(size=(9, 3)), random.normal(size=(9, 4)))


@pytest.mark.parametrize(("backend", "tolerance"), [("numpy", 1e-10), ("native", 1e-5)])
def test_worked_example_gradients(backend, tolerance):
    example, net = worked_example(), course_network(backend)
    x, y = example["X"], example["y"]
    found = [*net.gradients(x, y, loss="sse"), net.predict(x, layer=0), net.predict(x)]
    for array, name in zip(found, ["dJ_dW1", "dJ_dW2", "a2", "y_hat"], strict=True):
        np.testing.assert_allclose(array, example[name], rtol=0, atol=tolerance)
    assert net.loss(x, y, "sse") == pytest.approx(example["J"], abs=tolerance)


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_worked_example_descent(backend):
    example, net = worked_example(), course_network(backend)
    history = net.fit(example["X"], example["y"], "sse", tanul.SGD(0.5), epochs=10_001)
    for steps, cost in example["J_after_steps"].items():
        assert history.loss[int(steps)] == pytest.approx(cost, rel=1e-3)


def test_a_value_compares_with_one_of_a_parent_class():
    parent, child = Value(()), Input(())
    for comparison, function in [(child > parent, "less"), (child >= parent, "less_equal")]:
        assert (comparison.function, comparison.inputs) == (function, (parent, child))
    assert (parent < child).inputs == (parent, child)
