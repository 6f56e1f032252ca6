"""What a layer is, and the scope in which it asks for weights."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tanul.checks import number
from tanul.errors import TanulError
from tanul.layers.initializers import Initializer, glorot
from tanul.program import math
from tanul.program.axes import SAMPLES, Axis, count
from tanul.program.derivatives import HASH_RANGE
from tanul.program.values import Operand, Setting, Value, Variable, element_number

MOST_NUMBERS = 1 << 28  # of a network's weights


class Layer(ABC):
    """A step of a network. Write `forward`; its gradient and machine code follow from it."""

    @abstractmethod
    def forward(self, x: Value, scope: Scope) -> Value:
        """The layer's output for the input x, whose axes are (samples, ..., features)."""

    def describe(self) -> str:
        """The layer as it would be typed, without the arguments that have their defaults."""
        arguments = []
        for field in getattr(self, "__dataclass_fields__", {}).values():
            given = vars(self).get(field.name, field.default)
            if field.repr and repr(given) != repr(field.default):
                arguments.append(f"{field.name}={getattr(given, '__name__', repr(given))}")
        return f"{type(self).__name__}({', '.join(arguments)})"


class Scope:
    """Hands out weights and noise while the layers write their formulas."""

    def __init__(self, seed: int, mask: Value) -> None:
        self.random = np.random.default_rng(seed)
        self.weights: dict[Variable, NDArray[np.float64]] = {}
        self.weight_count = 0  # the numbers in them all
        self.updates: dict[Variable, Value] = {}
        self.mask = mask  # (samples, time): 1 within a sequence, 0 in its padding
        self.depth = 0  # layers with weights so far: the 1 of W1
        self._noises = 0

    def weight(
        self,
        name: str,
        axes: Sequence[Axis],
        start: Initializer | ArrayLike = glorot,
        rate: float = 1,
        decay: float = 1,
    ) -> Variable:
        """New weights. `rate` and `decay` multiply the optimiser's; a rate of 0 freezes them."""
        self.weight_count += count(axes)
        if self.weight_count > MOST_NUMBERS:
            raise TanulError(f"A network can have at most {MOST_NUMBERS:,} weights.")
        rate, decay = number("rate", rate), number("decay", decay)
        weight = Variable(tuple(axes), name=name, rate=rate, decay=decay)
        values = start(self.random, weight.shape) if callable(start) else start
        self.weights[weight] = np.broadcast_to(np.asarray(values, np.float64), weight.shape)
        return weight

    def update(self, statistic: Variable, value: Value) -> None:
        """Gives a frozen weight, such as a running mean, a new value at each training step."""
        if statistic.rate or set(value.axes) != set(statistic.axes):
            raise TanulError(f"{statistic!r} needs a rate of 0, and the axes of {value!r}.")
        self.updates[statistic] = value

    def noise(self, like: Value) -> Value:
        """Uniform noise from 0 to 1: a hash of the seed, layer, step, row and element."""
        self._noises += 1
        element = element_number(like.axes[1:])
        noise: Value = Setting((), name="seed")
        for part in (self._noises, Setting((), name="step"), math.arange(SAMPLES), element):
            noise = noise.apply("hash", part)
        return noise * (1 / HASH_RANGE)

    def has_time(self, x: Value) -> bool:
        """Whether x still has the axis along which sequences may be padded."""
        return self.mask.axes[1] in x.axes

    def unpadded(self, x: Value, otherwise: Operand = 0) -> Value:
        """x within each sequence, and `otherwise` in its padding."""
        return math.where(self.mask, x, otherwise) if self.has_time(x) else x

    def mean(self, x: Value, *axes: Axis) -> Value:
        """The mean over some axes, not counting the padding of sequences."""
        time = self.mask.axes[1]
        if time not in axes:
            return math.mean(x, *axes)
        share = math.mean(self.mask, *(axis for axis in axes if axis in (SAMPLES, time)))
        return math.mean(self.unpadded(x), *axes) / math.maximum(share, 1e-12)

    def apply(self, layer: Layer, x: Value) -> Value:
        """Passes x through a layer, naming that layer in any error."""
        if not isinstance(layer, Layer):
            raise TanulError(f"Expected a layer, such as tanul.Dense(8), but got {layer!r}.")
        try:
            y = layer.forward(x, self)
        except TanulError as error:
            raise TanulError(f"{layer.describe()}, given shape {x.shape}: {error}") from None
        if not isinstance(y, Value) or y.axes[:1] != (SAMPLES,) or not y.shape:
            raise TanulError(
                f"{layer.describe()} must give a value with samples and features, not {y!r}."
            )
        return y
