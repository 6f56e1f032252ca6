"""Networks that between them use every operation, with data to suit."""

import numpy as np

import tanul
from helpers import jolted
from tanul import (
    GRU,
    LSTM,
    Activation,
    AveragePool,
    BatchNorm,
    Conv,
    Dense,
    Dropout,
    Embedding,
    Flatten,
    GlobalAveragePool,
    GlobalMaxPool,
    LayerNorm,
    MaxPool,
    Reshape,
    Residual,
    math,
)  # fmt: skip


class Waves(tanul.Layer):
    """Learned cosines of each input, mixed to a few new inputs: a product with a shared axis."""

    def forward(self, x, scope):
        inputs, waves, mixed = x.axes[-1], math.Axis("waves", 5), math.Axis("mixed", 3)
        frequency = scope.weight("frequency", [inputs, waves], rate=0.5)
        phase = scope.weight("phase", [inputs, waves], start=0.3)
        mix = scope.weight("mix", [inputs, waves, mixed])
        return math.dot(math.cos(6 * frequency * x + phase), mix, waves)


class Attention(tanul.Layer):
    """A product of two values that both depend on the row."""

    def forward(self, x, scope):
        _, time, channels = x.axes
        other = math.Axis("other", time.size)
        keys = math.view(x, {time: other})
        return math.dot(math.tanh(math.dot(x, keys, channels)), keys, other)


class Echo(tanul.Layer):
    """A delay outside any recurrence, and the sequence backwards."""

    def forward(self, x, scope):
        time = x.axes[1]
        before = math.Delay(x.axes, time=time)
        before.follow(x)
        backwards = math.Axis("backwards", time.size)
        return math.view(x * before, {time: backwards * -1 + (time.size - 1)})


def odd(s):
    return math.sin(s) + math.log(1 + s**2) * math.sqrt(2 + math.cos(s)) - abs(s) ** 1.5 / 3


# name: (layers, input shape, loss, whether sequences have unequal lengths)
CASES = {
    "dense": ([Dense(19, "relu"), Dense(7, "tanh"), Dense(2)], (5,), "mse", False),
    "classes": ([Dense(33, "gelu"), Dense(5, "softmax")], (17,), "cross_entropy", False),
    "yes or no": ([Dense(3, "selu"), Dense(1, "sigmoid")], (1,), "cross_entropy", False),
    "own formulas": ([Dense(6, odd), Dense(3, "softplus")], (4,), "huber", False),
    "residual": (
        [Dense(9), Residual([LayerNorm(), Dense(20, "silu"), Dense(9)]), Dense(3, "softmax")],
        (4,), "sse", False,
    ),
    "dropout": ([Dense(21, "leaky_relu"), Dropout(0.3), Dense(1)], (3,), "mae", False),
    "batch norm": ([Dense(10), BatchNorm(), Activation("tanh"), Dense(2)], (6,), "mse", False),
    "waves": ([Waves(), Flatten(), Dense(2)], (4,), "mse", False),
    "attention": (
        [Dense(3), Attention(), Echo(), Reshape((2, -1)), Dense(2)], (4, 2), "mse", False,
    ),
    "conv1d": (
        [Conv(5, 3, "relu", dilation=2, padding="causal"), MaxPool(3, 2, "same"),
         Conv(4, 2, stride=2), GlobalMaxPool(), Dense(3)],
        (13, 2), "cross_entropy", False,
    ),
    "conv2d": (
        [Conv(6, 3, "relu"), MaxPool(2), Conv(17, (2, 3), stride=(1, 2), padding="same"),
         BatchNorm(), AveragePool(2, padding="same"), Flatten(), Dense(4)],
        (9, 11, 2), "cross_entropy", False,
    ),
    "conv3d": (
        [Conv(3, 2, "tanh"), Conv(4, 2), AveragePool(2), GlobalAveragePool(), Dense(1)],
        (5, 6, 4, 1), "mse", False,
    ),
    "padded conv": (
        [Conv(4, 3, padding="same"), BatchNorm(), MaxPool(2), Conv(3, 2, "tanh"),
         GlobalAveragePool(), Dense(2)],
        (12, 2), "mse", True,
    ),
    "lstm": ([LSTM(7), Dense(1)], (6, 3), "mse", False),
    "stacked": (
        [LSTM(5, sequences=True, bidirectional=True), GRU(18, bidirectional=True), Dense(3)],
        (5, 2), "cross_entropy", True,
    ),
    "tagging": ([Embedding(11, 4), GRU(3, sequences=True), Dense(4)], (6,), "cross_entropy", True),
}  # fmt: skip


def data_for(net, loss, rows, random):
    items = net.architecture.item_count
    shape = (rows, *net.input_shape)
    x = random.normal(size=shape) if items is None else random.integers(items, size=shape)
    *extent, units = net.output_shape
    if loss == "cross_entropy":
        return x, random.integers(max(2, units), size=(rows, *extent))
    return x, random.normal(size=(rows, *extent, units))


def make_case(name, rows, **options):
    """A network, then the arguments that `fit` and `gradients` take."""
    layers, shape, loss, padded = CASES[name]
    random = np.random.default_rng(rows)
    net = jolted(tanul.Network(layers, shape, seed=3, **options))
    x, y = data_for(net, loss, rows, random)
    given = {"x": x, "y": y, "loss": loss}
    if padded:
        given["lengths"] = random.integers(1, shape[0] + 1, size=rows)
    return net, given
