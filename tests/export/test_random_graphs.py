"""Seeded random graphs: machine code agrees with NumPy, and so do a saved copy, C and ONNX."""

import os

import numpy as np
import pytest

import tanul
from helpers import jolted

COUNT = int(os.environ.get("TANUL_RANDOM_GRAPHS", "8"))


def random_layer(random, shape):
    n, channels = int(random.integers(1, 4)), shape[-1]
    activation = random.choice(["tanh", "hard_swish", "hard_sigmoid", "gelu"])
    choices = [tanul.Dense(n + 1, activation), tanul.BatchNorm()]
    if len(shape) > 1:
        choices += [
            tanul.Conv(n * channels, 2, activation, padding="same", groups=channels),
            tanul.Conv(n + 1, 3, stride=2, padding="same"),
            tanul.ConvTranspose(2, n, activation, 2, random.choice(["same", "valid"])),
            tanul.UpSampling(),
            tanul.GlobalAveragePool(),
        ]
    if len(shape) == 2:
        choices += [tanul.Attention(n, 2, n > 1), tanul.PositionEmbedding(), tanul.GRU(3, True)]
        choices += [tanul.TransformerBlock(2, n, norm_first=n > 1)] * (channels > 2)
    return choices[random.integers(len(choices))]


def random_graph(seed):
    random = np.random.default_rng(seed)
    shapes = [tuple(random.integers(2, 5, rank).tolist()) for rank in random.integers(1, 4, 3)]
    inputs = [tanul.Input(shape) for shape in shapes[: random.integers(1, 4)]]
    nodes = [random_layer(random, one.shape)(one) for one in inputs]
    for _ in range(random.integers(3, 7)):
        a, b = (nodes[k] for k in random.integers(len(nodes), size=2))
        if a.shape == b.shape and random.random() < 0.4:
            shared = random_layer(random, a.shape)
            nodes.append(shared(a) + shared(b))
        elif a.shape[:-1] == b.shape[:-1] and random.random() < 0.4:
            nodes.append(tanul.Concatenate()([a, b]))
        elif len(a.shape) == len(b.shape) == 2 and random.random() < 0.5:
            nodes.append(tanul.Attention(2, 2)(a, b))
        else:
            nodes.append(random_layer(random, a.shape)(a))
    used = {s for node in nodes for source in node.sources for s in (source, *source.sources)}
    return inputs, [node for node in nodes if node not in used], random


def flat(arrays, rows):
    return np.hstack(
        [one.reshape(rows, -1) for one in (arrays if type(arrays) is list else [arrays])]
    )


@pytest.mark.parametrize("seed", range(COUNT))
def test_all_ways_agree(seed, tools, tmp_path):
    inputs, outputs, random = random_graph(seed)
    jolted(tanul.Network(inputs=inputs, outputs=outputs)).save(tmp_path / "n")
    net, rows = tanul.load(tmp_path / "n"), int(random.integers(3, 20))
    xs, ys = ([random.normal(size=(rows, *n.shape)) for n in ends] for ends in (inputs, outputs))
    x, y = (each if len(each) > 1 else each[0] for each in (xs, ys))
    exact = net.copy("numpy")
    wanted = flat(exact.predict(x), rows)
    tools.agree(flat(net.predict(x), rows), wanted)
    found, expected = (flat([g[None] for g in one.gradients(x, y)], 1) for one in (net, exact))
    np.testing.assert_allclose(found, expected, atol=1e-4 * abs(expected).max())
    tools.agree(tools.numbers(tools.program(net, tmp_path), tools.lines(flat(xs, rows))), wanted)
    session = tools.session(net, tmp_path)
    feed = {one.name: own.astype("f4") for one, own in zip(session.get_inputs(), xs, strict=True)}
    tools.agree(flat(session.run(None, feed), rows), wanted)
