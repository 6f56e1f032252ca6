"""Networks that between them hold every layer, operation, optimiser, schedule and loss."""

import numpy as np

import tanul
from kept.cases import Saved
from kept.data import CLASSES, IMAGES, LENGTHS, SIGNALS, X, Y, numbers
from tanul import math

ACTIVATIONS = [
    "linear", "saturating_linear", "tanh", "sigmoid", "relu", "leaky_relu", "selu", "silu", "gelu",
    "softplus", "softmax", tanul.Tanh(k=3), tanul.Sigmoid(k=2), tanul.LeakyReLU(0.05),
]  # fmt: skip


class Medley(tanul.Layer):
    """The functions and operations that no built-in layer uses."""

    def forward(self, x, scope):
        features, units = x.axes[-1], math.Axis("units", 3)
        z = math.dot(x, scope.weight("W", [features, units], rate=0.5, decay=2), features)
        wave = math.sin(z) * math.cos(-z) + math.log(1 + abs(z)) + math.sqrt(1 + z**2)
        power = (2 + math.tanh(z)) ** scope.weight("power", [units], 1.5)
        chosen = math.where(z <= 0.3, wave, power) + math.equal(math.arange(units), 1)
        joined = math.Axis("joined", 3 + features.size)
        pieces = (chosen - math.mean(z, units), {joined: units}), (x, {joined: 3 + features})
        return math.spread((math.SAMPLES, joined), *pieces)


def upper_decile(y, y_hat):
    return math.maximum(0.9 * (y - y_hat), 0.1 * (y_hat - y))


def dense():
    return [tanul.Dense(3, "tanh"), tanul.Dense(1)]


def refusal_to_go_on(net, x, y):
    """Which argument the network asks for."""
    try:
        net.fit(x, y)
    except tanul.TanulError as error:
        return [name for name in ("loss=", "optimizer=") if name in str(error)]
    return []


def fitted(layers, x, y, loss, optimizer, epochs=2, lost=None, **given):
    """Once loaded, it goes on with what the file holds, and is given only what is `lost`."""
    few = {name: each[:4] for name, each in given.items()}

    def make():
        net = tanul.Network(layers, x.shape[1:], seed=3)
        if epochs:
            net.fit(x, y, loss, optimizer, epochs, 16, **given)
        return net

    def ask(net):
        found = {"summary": net.summary(), "predict": net.predict(x[:4], **few)}
        found["first layer"] = net.predict(x[:4], layer=0, **few)[0].ravel()[:8]
        found["optimizer"] = type(net.optimizer).__name__
        if lost:
            found["asks for"] = refusal_to_go_on(net, x, y)
        found["losses"] = net.fit(x, y, epochs=2, batch_size=16, **lost or {}, **given).loss
        found["after fit"] = net.predict(x[:4], **few)
        net.partial_fit(x[:4], y[:4], **few)
        return found | {"after partial_fit": net.predict(x[:4], **few)}

    return Saved(make, ask)


def _own_schedule():
    return tanul.SGD(0.05, 0.5, schedule=lambda progress: 1 - progress / 2)


NETWORKS = {
    "net-untrained": fitted(dense(), X, Y, None, None, epochs=0),
    "net-images": fitted(
        [
            tanul.Conv(3, (3, 2), None, padding="same", bias=False),
            tanul.BatchNorm(0.9, 0.01),
            tanul.Activation("tanh"),
            tanul.MaxPool(2),
            tanul.Conv(2, 2, "silu", stride=2),
            tanul.AveragePool(2, 1, "same"),
            tanul.Flatten(),
            tanul.Dropout(0.25),
            tanul.Dense(2, "softmax"),
        ],
        IMAGES / 256,
        CLASSES[:24],
        "cross_entropy",
        tanul.Adam(0.01, 0.8, 0.99, 1e-5, weight_decay=0.1, schedule=tanul.CosineDecay(0.2, 0.3)),
    ),
    "net-recurrent": fitted(
        [
            tanul.Conv(3, 2, dilation=2, padding="causal"),
            tanul.LSTM(3, sequences=True),
            tanul.LayerNorm(),
            tanul.GRU(2, bidirectional=True),
            tanul.Dense(1, "sigmoid"),
        ],
        SIGNALS,
        CLASSES,
        "cross_entropy",
        tanul.SGD(0.05, 0.9, clip_norm=0.5, schedule=tanul.ExponentialDecay(0.2)),
        lengths=LENGTHS,
    ),
    "net-embedding": fitted(
        [
            tanul.Embedding(5, 4),
            tanul.Reshape((-1, 2)),
            tanul.Residual([tanul.Dense(2, "tanh")]),
            tanul.GlobalMaxPool(),
            tanul.Dense(1),
        ],
        (numbers(64, 3) + 2).astype(np.int64),
        Y,
        "mae",
        tanul.Adam(0.01, clip_value=0.05, average=0.8, schedule=tanul.StepDecay(2, 0.5)),
    ),
    "net-activations": fitted(
        [*(tanul.Residual([tanul.Activation(f)]) for f in ACTIVATIONS), tanul.LayerNorm()],
        numbers(64, 3) / 64,
        numbers(64, 3)[::-1],
        "huber",
        tanul.SGD(0.01),
    ),
    "net-step": fitted([tanul.Dense(1, "step", bias=False)], X, np.sign(Y), "sse", tanul.SGD(0.01)),
    "net-own-layer": fitted(
        [Medley(), tanul.Dense(1)], X, Y, tanul.Huber(0.25), tanul.SGD(0.02, weight_decay=0.5)
    ),
    "net-own-loss": fitted(
        dense(), X, Y, upper_decile, tanul.Adam(0.01), lost={"loss": upper_decile}
    ),
    "net-own-schedule": fitted(
        dense(), X, Y, "mse", _own_schedule(), lost={"optimizer": _own_schedule()}
    ),
    "net-lbfgs": fitted(dense(), X, Y, "mse", tanul.LBFGS(memory=5)),
    "net-levenberg-marquardt": fitted(dense(), X, Y, "sse", tanul.LevenbergMarquardt(10)),
    "net-brute-force": fitted(
        [tanul.Dense(1)],
        X,
        X[:, 0] - X[:, 1] ** 3,
        "mse",
        tanul.BruteForce(["W1"], points=11),
        lost={"optimizer": tanul.SGD(0.01)},
    ),
}
