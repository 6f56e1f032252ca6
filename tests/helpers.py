"""Checks that many tests share."""

import functools
import json
from pathlib import Path

import numpy as np

import tanul
from tanul.backends.reference import NumpyBackend
from tanul.layers.losses import find_loss
from tanul.runtime.examples import Rows
from tanul.runtime.validation import checked_examples
from tanul.training.programs import cost_program


@functools.cache
def worked_example():
    return json.loads((Path(__file__).parent / "worked-example.json").read_text())


def course_network(backend):
    layers = [tanul.Dense(3, "sigmoid", bias=False), tanul.Dense(1, "sigmoid", bias=False)]
    net = tanul.Network(layers, input_shape=(2,), backend=backend)
    net.set_weights([worked_example()["W1"], worked_example()["W2"]])
    return net


def assert_close(actual, expected, tolerance):
    """Each array agrees within `tolerance` of the largest of all the expected numbers."""
    scale = max(1e-3, *(np.abs(array).max() for array in expected))
    for got, wanted in zip(actual, expected, strict=True):
        assert got.shape == np.shape(wanted)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * scale, equal_nan=False)


def jolted(net, seed=0):
    """Moves biases and gains off their starting values, where mistakes would not show."""
    random = np.random.default_rng(seed)
    net.set_weights([w + random.uniform(0.02, 0.1, w.shape) for w in net.get_weights()])
    return net


def learning_cost(net, weights, x, y, loss, **given):
    """J as a training step sees it, from the forward pass alone."""
    backend, formula = NumpyBackend(), find_loss(loss, net.architecture.output)
    examples = checked_examples(
        net.architecture,
        backend,
        formula,
        Rows(x, y, given.get("sample_weight"), given.get("lengths")),
    )
    program = cost_program(net.architecture, formula, examples.form, learning=True)
    settings = {"seed": net.seed, "step": 0, "news": 1}
    total = backend.load(program, weights, len(x)).record(examples.data, settings)
    return total[program.results[0]] / (1 if loss == "sse" else len(x))


def check_finite_differences(net, x, y, loss="mse", **given):
    """The gradient gives J's slope along a random direction in each array of weights."""
    net, random = net.copy(backend="numpy"), np.random.default_rng(1)
    weights = net.get_weights()
    for k, gradient in enumerate(net.gradients(x, y, loss, **given)):
        direction = random.normal(size=gradient.shape)
        costs = []
        for step in (1e-7, -1e-7):
            moved = [*weights[:k], weights[k] + step * direction, *weights[k + 1 :]]
            costs.append(learning_cost(net, moved, x, y, loss, **given))
        slope = (costs[0] - costs[1]) / 2e-7
        noise = 1e-7 * (1 + abs(costs[0]))
        np.testing.assert_allclose((gradient * direction).sum(), slope, rtol=1e-4, atol=noise)


def check_against_numpy(net, x, y, loss="mse", batch_size=32, **given):
    """Outputs, gradients and a few steps of training agree with the float64 back end."""
    reference = net.copy(backend="numpy")
    lengths = given.get("lengths")
    assert_close([net.predict(x, lengths=lengths)], [reference.predict(x, lengths=lengths)], 1e-4)
    gradients = [each.gradients(x, y, loss, **given) for each in (net, reference)]
    assert_close(*gradients, 1e-4)
    rate = 0.02 / max(1, *(np.abs(g).max() for g in gradients[1])) ** 2
    histories = [
        each.fit(x, y, loss, tanul.SGD(rate, momentum=0.5), 2, batch_size, **given)
        for each in (net, reference)
    ]
    assert_close([np.array(histories[0].loss)], [np.array(histories[1].loss)], 1e-4)
    assert_close(net.get_weights(), reference.get_weights(), 1e-4)
