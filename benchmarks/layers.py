"""Layers as plain data, which each contender builds in its own library.

Shapes leave out the batch and have channels last. Names and fields are those of tanul's layers.
"""

from dataclasses import dataclass
from math import prod

Shape = tuple[int, ...]


class Layer:
    """The defaults: a layer that keeps its input's shape and has no weights."""

    def output(self, shape: Shape) -> Shape:
        return shape

    def weights(self, shape: Shape) -> list[Shape]:
        """Shapes of the weights, in Keras's order."""
        return []

    def products(self, shape: Shape, first: bool) -> int:
        """Multiply-adds to train on one sample. The first layer needs no gradient of its input."""
        return 0


def _passes(first: bool) -> int:
    return 2 if first else 3


@dataclass(frozen=True)
class Dense(Layer):
    units: int
    activation: str = "linear"
    bias: bool = True

    def output(self, shape):
        return (self.units,)

    def weights(self, shape):
        kernel = (shape[-1], self.units)
        return [kernel, (self.units,)] if self.bias else [kernel]

    def products(self, shape, first):
        return _passes(first) * shape[-1] * self.units


@dataclass(frozen=True)
class Conv(Layer):
    filters: int
    size: int
    activation: str = "relu"

    def output(self, shape):
        return (*(n - self.size + 1 for n in shape[:-1]), self.filters)

    def weights(self, shape):
        return [(*[self.size] * (len(shape) - 1), shape[-1], self.filters), (self.filters,)]

    def products(self, shape, first):
        return _passes(first) * prod(self.output(shape)[:-1]) * prod(self.weights(shape)[0])


@dataclass(frozen=True)
class MaxPool(Layer):
    size: int

    def output(self, shape):
        return (*(n // self.size for n in shape[:-1]), shape[-1])


@dataclass(frozen=True)
class Flatten(Layer):
    def output(self, shape):
        return (prod(shape),)


@dataclass(frozen=True)
class BatchNorm(Layer):
    def weights(self, shape):
        return [shape[-1:]] * 4


@dataclass(frozen=True)
class LSTM(Layer):
    units: int

    def output(self, shape):
        return (self.units,)

    def weights(self, shape):
        gates = 4 * self.units
        return [(shape[-1], gates), (self.units, gates), (gates,)]

    def products(self, shape, first):
        time, channels = shape
        return time * 4 * self.units * (_passes(first) * channels + 3 * self.units)
