"""Fully connected layers, and their relatives."""

from collections.abc import Sequence
from dataclasses import dataclass

from tanul.checks import whole
from tanul.errors import TanulError
from tanul.layers.activations import Formula, activate
from tanul.layers.initializers import small
from tanul.layers.layer import BuiltIn, Layer, Scope
from tanul.layers.merging import with_axes
from tanul.program import math
from tanul.program.axes import Axes, Axis, LayerAxis
from tanul.program.values import Value

MOST_ITEMS = 1 << 24  # beyond this, float32 cannot tell one index from the next


def neurons(
    x: Value, inputs: Axes, units: Axis, activation: str | Formula | None, bias: bool, scope: Scope
) -> Value:
    """z = x W + b and a = f(z), named as in the course: W1 leads to z2 and a2."""
    scope.depth += 1
    z = math.dot(x, scope.weight(f"W{scope.depth}", [*inputs, units]), *inputs)
    return activated(z, activation, bias, scope)


def activated(z: Value, activation: str | Formula | None, bias: bool, scope: Scope) -> Value:
    n = scope.depth
    if bias:
        z = z + scope.weight(f"b{n}", z.axes[-1:], start=0)
    a = activate(activation, z.named(f"z{n + 1}"))
    return a if a is z else a.named(f"a{n + 1}")


@dataclass
class Dense(BuiltIn):
    """Each unit sums all inputs: (..., inputs) to (..., units).

    Weights: W (inputs, units), and b (units,) unless `bias` is False.
    """

    units: int
    activation: str | Formula | None = None
    bias: bool = True

    def forward(self, x: Value, scope: Scope) -> Value:
        units = LayerAxis("units", whole("units", self.units))
        return neurons(x, x.axes[-1:], units, self.activation, self.bias, scope)


@dataclass
class Residual(BuiltIn):
    """x + layers(x): the layers learn a correction, so they must keep the shape."""

    layers: Sequence[Layer]

    def __post_init__(self) -> None:
        if not isinstance(self.layers, Sequence):
            raise TanulError(f"Residual needs a list of layers, not {self.layers!r}.")

    def forward(self, x: Value, scope: Scope) -> Value:
        y = x
        for layer in self.layers:
            y = scope.apply(layer, y)
        if y.shape != x.shape:
            raise TanulError(f"Its layers give shape {y.shape}, which cannot be added to that.")
        return y + with_axes(x, y.axes)

    def describe(self) -> str:
        inner = (layer.describe() if isinstance(layer, Layer) else "?" for layer in self.layers)
        return f"Residual([{', '.join(inner)}])"


@dataclass
class Embedding(BuiltIn):
    """A learned vector for each whole number below `items`: (...) to (..., units).

    Weights: E (items, units).
    """

    items: int
    units: int

    def forward(self, x: Value, scope: Scope) -> Value:
        items = Axis("items", whole("items", self.items))
        if items.size > MOST_ITEMS:
            raise TanulError(f"items can be at most {MOST_ITEMS:,}.")
        table = scope.weight("E", [items, LayerAxis("units", whole("units", self.units))], small)
        return math.gather(table, items, x)
