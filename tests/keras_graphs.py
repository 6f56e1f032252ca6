"""Graphs of which Keras's answers are stored. Each function gives the inputs and the outputs.

After a change here, `python -m benchmarks.agreement` asks Keras again.
"""

from pathlib import Path

import numpy as np

from keras_stacks import uniform
from tanul import (
    Activation,
    Add,
    Attention,
    BatchNorm,
    Concatenate,
    Conv,
    ConvTranspose,
    Dense,
    Embedding,
    GlobalAveragePool,
    Input,
    MaxPool,
    PositionEmbedding,
    TransformerBlock,
    UpSampling,
)

GRAPH_REFERENCES = Path(__file__).parent / "fixtures" / "keras-graphs.npz"


def chain(shape, *layers):
    x = start = Input(shape)
    for layer in layers:
        x = layer(x)
    return [start], [x]


def cross():
    a, b = Input((5, 6)), Input((8, 3))
    return [a, b], [Attention(2, 3)(a, b)]


def twins():
    a, b, shared = Input((4,)), Input((4,)), Dense(5, "tanh")
    left, right = shared(a), Dense(5, "relu")(shared(Dense(4)(b)))
    both = Concatenate()([Add()([right, left]), Dense(3)(a)])
    return [a, b], [Dense(2)(both), Dense(3, "softmax")(left)]


def u_net(side=8, width=4):
    picture = Input((side, side, 3))
    fine = Conv(width, 3, "relu", padding="same")(picture)
    middle = Conv(2 * width, 3, "relu", padding="same")(MaxPool()(fine))
    coarse = Conv(4 * width, 3, "relu", padding="same")(MaxPool()(middle))
    up = ConvTranspose(2 * width, 2, stride=2)(coarse)
    up = Conv(2 * width, 3, "relu", padding="same")(Concatenate()([up, middle]))
    up = Conv(width, 3, "relu", padding="same")(Concatenate()([UpSampling()(up), fine]))
    return [picture], [Conv(1, 1)(up)]


def transformer(steps=7, width=8):
    blocks = [TransformerBlock(4, width // 4, 2 * width, causal=True) for _ in range(2)]
    return chain((steps,), Embedding(9, width), PositionEmbedding(), *blocks, Dense(9))


def mobile(side=6, width=4):
    x = picture = Input((side, side, width))
    for conv in (
        Conv(4 * width, 1, bias=False),
        Conv(4 * width, 3, padding="same", groups=4 * width, bias=False),
    ):
        x = Activation("hard_swish")(BatchNorm()(conv(x)))
    x = BatchNorm()(Conv(width, 1, bias=False)(x))
    return [picture], [Dense(3)(GlobalAveragePool()(x + picture))]


GRAPHS = {
    "self-attention": lambda: chain((9, 6), Attention(3, 4)),
    "causal attention": lambda: chain((6, 5), Attention(2, 7, causal=True)),
    "cross-attention": cross,
    "norm first": lambda: chain((5, 4), TransformerBlock(2, 2, norm_first=True, activation="gelu")),
    "groups": lambda: chain((9, 8, 6), Conv(4, 3, groups=2), Conv(8, 2, groups=4, stride=2)),
    "transposed 1D": lambda: chain(
        (5, 3), ConvTranspose(4, 3, stride=2), ConvTranspose(2, 1, stride=2)
    ),
    "transposed 2D": lambda: chain(
        (4, 3, 2), ConvTranspose(3, (3, 4), "tanh", 2, "same"), ConvTranspose(2, 3, padding="same")
    ),
    "up 3D": lambda: chain((2, 3, 2, 2), Dense(3, "hard_sigmoid"), UpSampling((2, 1, 3))),
    "twins": twins,
    "u-net": u_net,
    "transformer": transformer,
    "mobile": mobile,
}


def examples(name, inputs, outputs):
    """A list of x, and one of y."""
    x = [3 * uniform((5, *one.shape), k) for k, one in enumerate(inputs)]
    y = [uniform((5, *one.shape), 9 + k) for k, one in enumerate(outputs)]
    return [np.floor(one + 4) for one in x] if name == "transformer" else x, y


def unlisted(arrays):
    return arrays if len(arrays) > 1 else arrays[0]
