"""Attention, and the transformer block made of it (Vaswani and others, 2017)."""

from dataclasses import dataclass
from math import sqrt
from typing import Any, ClassVar

import numpy as np

from tanul.checks import whole
from tanul.errors import TanulError
from tanul.layers.activations import Formula, softmax
from tanul.layers.dense import Dense
from tanul.layers.initializers import Shape, glorot, small
from tanul.layers.layer import BuiltIn, Layer, Scope
from tanul.layers.merging import Add, with_axes
from tanul.layers.regularisers import Dropout, LayerNorm
from tanul.program import math
from tanul.program.axes import SAMPLES, Axes, Axis, LayerAxis, count
from tanul.program.values import Value

HIDDEN = -1e9  # a score that gets no attention


def _time(x: Value) -> Axis:
    if len(x.shape) != 2:
        raise TanulError("Expected the shape (time, channels).")
    return x.axes[1]


def _projected(x: Value, inputs: Axes, outputs: Axes, name: str, scope: Scope) -> Value:
    def start(random: np.random.Generator, shape: Shape) -> Any:
        return np.reshape(glorot(random, (count(inputs), count(outputs))), shape)

    z = math.dot(x, scope.weight(f"W{name}", [*inputs, *outputs], start), *inputs)
    return z + scope.weight(f"b{name}", outputs, start=0)


@dataclass
class Attention(BuiltIn):
    """Each step takes a mean of all steps, weighted by how their keys match its query.

    (time, channels) to the same shape. Called on two values, the first attends to the second. With
    `causal`, no step sees a later one. Weights, as in Keras's MultiHeadAttention: W (channels,
    heads, key_size) and b (heads, key_size) for query, key and value, then W (heads, key_size,
    channels) and b (channels,) for the output.
    """

    heads: int
    key_size: int
    causal: bool = False

    takes_several: ClassVar[bool] = True

    def forward(self, x: Any, scope: Scope) -> Value:
        x, *others = x if isinstance(x, list) else [x, x]
        if len(others) != 1:
            raise TanulError("It takes one value, or else the queries' and the keys' values.")
        time, keys = _time(x), Axis("keys", _time(source := others[0]).size)
        head = (
            Axis("heads", whole("heads", self.heads)),
            Axis("key", whole("key_size", self.key_size)),
        )
        seen = with_axes(source, (SAMPLES, keys, source.axes[-1]))
        query = _projected(x, x.axes[-1:], head, "q", scope).named("query")
        key, value = (_projected(seen, seen.axes[-1:], head, name, scope) for name in "kv")

        scores = math.dot((1 / sqrt(self.key_size)) * query, key.named("key"), head[1])
        if self.causal:
            scores = math.where(math.arange(keys) <= math.arange(time), scores, HIDDEN)
        if scope.has_time(source):
            scores = math.where(with_axes(scope.mask_for(source), (SAMPLES, keys)), scores, HIDDEN)
        weights = softmax(scores, keys).named("attention") if keys.size > 1 else 0 * scores + 1
        mixed = math.dot(weights, value.named("value"), keys)
        return _projected(mixed, head, (LayerAxis("units", x.shape[-1]),), "o", scope)


@dataclass
class TransformerBlock(BuiltIn):
    """Self-attention, then two dense layers, each added to its input and then normalised.

    `hidden` is 4 × the channels by default. With `norm_first`, each part's input is normalised
    instead. Weights, in the order of use: those of Attention, LayerNorm, Dense, Dense, LayerNorm.
    """

    heads: int
    key_size: int
    hidden: int | None = None
    activation: str | Formula = "relu"
    causal: bool = False
    dropout: float = 0
    norm_first: bool = False

    def forward(self, x: Value, scope: Scope) -> Value:
        channels = x.shape[-1]
        hidden = Dense(4 * channels if self.hidden is None else self.hidden, self.activation)
        attention = Attention(self.heads, self.key_size, self.causal)
        parts: list[list[Layer]] = [[attention], [hidden, Dense(channels)]]
        for layers in parts:
            y = scope.apply(LayerNorm(), x) if self.norm_first else x
            for layer in [*layers, Dropout(self.dropout)] if self.dropout else layers:
                y = scope.apply(layer, y)
            x = Add().forward([x, y], scope)
            x = x if self.norm_first else scope.apply(LayerNorm(), x)
        return x


@dataclass
class PositionEmbedding(BuiltIn):
    """Adds a learned vector to each step, for attention alone knows no order.

    Weights: E (time, channels).
    """

    def forward(self, x: Value, scope: Scope) -> Value:
        return x + scope.weight("E", [_time(x), x.axes[-1]], small)
