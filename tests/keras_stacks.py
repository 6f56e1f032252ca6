"""Stacks of layers, with generated inputs and weights, of which Keras's answers are stored.

After a change here, `python -m benchmarks.agreement` asks Keras again.
"""

from math import prod
from pathlib import Path

import numpy as np

from tanul import (
    GRU,
    LSTM,
    AveragePool,
    BatchNorm,
    Conv,
    Dense,
    Embedding,
    Flatten,
    GlobalAveragePool,
    GlobalMaxPool,
    LayerNorm,
    MaxPool,
    Reshape,
)

REFERENCES = Path(__file__).parent / "fixtures" / "keras.npz"
OUTPUTS = 3
_ACTIVATIONS = "tanh relu sigmoid selu leaky_relu silu gelu softplus softmax".split()  # noqa: SIM905

# The shape of x with its rows, and the layers before a last dense one.
_STACKS = {
    "activations": ((33, 5), [Dense(6, name) for name in _ACTIVATIONS[:5]]),
    "more activations": ((9, 5), [Dense(6, name) for name in _ACTIVATIONS[5:]]),
    "dense over time": ((7, 12), [Reshape((4, 3)), Dense(5, bias=False), LayerNorm(), Flatten()]),
    "1D causal": (
        (19, 23, 3),
        [
            Conv(17, 3, "tanh", dilation=2, padding="causal"),
            Conv(5, 2, "gelu", padding="causal"),
            MaxPool(3, 2, "same"),
            GlobalAveragePool(),
        ],
    ),
    "1D strided": (
        (6, 30, 1),
        [
            Conv(9, 3, "relu", stride=2, padding="same"),
            Conv(4, 3, "tanh"),
            BatchNorm(),
            AveragePool(2, 1),
            Flatten(),
        ],
    ),
    "1D causal and strided": (
        (2, 17, 5),
        [
            Conv(3, 3, "gelu", stride=2, padding="causal"),
            AveragePool(3, 2, "same"),
            GlobalMaxPool(),
        ],
    ),
    "2D": (
        (11, 13, 16, 3),
        [Conv(19, (3, 2), "relu"), Conv(6, 3, "tanh", padding="same"), MaxPool(2), Flatten()],
    ),
    "2D strided": (
        (39, 12, 11, 2),
        [
            Conv(8, (2, 3), "gelu", stride=2, padding="same"),
            BatchNorm(),
            AveragePool(3, 2, "same"),
            GlobalMaxPool(),
        ],
    ),
    "2D dilated": (
        (5, 14, 12, 4),
        [
            Conv(7, (3, 2), "tanh", dilation=2, padding="same"),
            Conv(16, 1, "relu", bias=False),
            MaxPool(3, 1, "same"),
            GlobalAveragePool(),
        ],
    ),
    "3D": (
        (4, 9, 11, 8, 2),
        [
            Conv(5, (2, 3, 1), "tanh", dilation=2),
            Conv(11, (3, 2, 2), "gelu", padding="same"),
            BatchNorm(),
            MaxPool(2, 2, "same"),
            GlobalAveragePool(),
        ],
    ),
    "3D strided": (
        (3, 11, 12, 13, 1),
        [Conv(4, 3, "relu", stride=2), AveragePool(2, 2, "same"), Flatten()],
    ),
    "LSTM then GRU": ((21, 13, 4), [LSTM(17, sequences=True), GRU(9), LayerNorm()]),
    "GRU then LSTM": ((3, 2, 11), [GRU(33, sequences=True), LSTM(5), LayerNorm()]),
    "both directions": (
        (10, 7, 3),
        [LSTM(6, sequences=True, bidirectional=True), GRU(8, bidirectional=True), LayerNorm()],
    ),
    "embedding": (
        (17, 6),
        [Embedding(9, 5), GRU(4, sequences=True, bidirectional=True), LSTM(7, bidirectional=True)],
    ),
}
STACKS = {name: (shape, [*layers, Dense(OUTPUTS)]) for name, (shape, layers) in _STACKS.items()}


def uniform(shape, seed):
    """From −1 to 1, by whole-number arithmetic. The steps are fine, so that no maximum is a tie."""
    counts = np.arange(prod(shape), dtype=np.int64).reshape(shape) + 7919 * (seed + 1)
    return (counts**2 % 1_000_003 * 48_271 + counts * 16_807) % 1_000_003 / 500_001 - 1


def examples(name):
    """x and y."""
    shape, layers = STACKS[name]
    x, y = uniform(shape, 0), uniform((shape[0], OUTPUTS), 1)
    return ((4 * x + 4.5).astype(np.int64) if isinstance(layers[0], Embedding) else 2 * x), y


def weights_like(arrays):
    """Vectors are positive, since one may be a variance."""
    return [
        uniform(w.shape, k) / 4 + 0.3
        if w.ndim == 1
        else uniform(w.shape, k) * 2 / prod(w.shape[:-1]) ** 0.5
        for k, w in enumerate(arrays, 2)
    ]
