"""With the same weights, outputs and gradients are those that Keras gave."""

import numpy as np
import pytest

import keras_graphs
import tanul
from keras_stacks import REFERENCES, STACKS, examples, weights_like


def assert_near(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize("name", STACKS)
def test_outputs_and_gradients_agree_with_keras(name, backend):
    (shape, layers), (x, y) = STACKS[name], examples(name)
    net = tanul.Network(layers, shape[1:], backend=backend)
    net.set_weights(weights_like(net.get_weights()))
    gradients = net.gradients(x, y, "mse")
    with np.load(REFERENCES) as stored:
        assert_near(net.predict(x), stored[f"{name}/outputs"])
        assert len(gradients) == len(stored[f"{name}/trainable"])
        for k in np.flatnonzero(stored[f"{name}/trainable"]):
            assert_near(gradients[k], stored[f"{name}/gradient {k}"])


@pytest.mark.parametrize("name", keras_graphs.GRAPHS)
def test_graphs_agree_with_keras(name):
    inputs, outputs = keras_graphs.GRAPHS[name]()
    net = tanul.Network(inputs=inputs, outputs=outputs)
    net.set_weights(weights_like(net.get_weights()))
    x, y = map(keras_graphs.unlisted, keras_graphs.examples(name, inputs, outputs))
    found, gradients = net.predict(x), net.gradients(x, y, "mse")
    with np.load(keras_graphs.GRAPH_REFERENCES) as stored:
        for k, one in enumerate(found if len(outputs) > 1 else [found]):
            assert_near(one, stored[f"{name}/output {k}"])
        assert len(gradients) == len(stored[f"{name}/trainable"])
        learned = np.flatnonzero(stored[f"{name}/trainable"])
        # Together, as some are 0 but for rounding: a key's bias moves all scores alike.
        assert_near(
            np.concatenate([gradients[k].ravel() for k in learned]), stored[f"{name}/gradients"]
        )
