"""The network for a table: several members side by side, whose outputs are averaged.

Learned scales on the inputs, the rates and the start follow RealMLP (Holzmüller, Grinsztajn and
Steinwart, 2024). The piecewise-linear bins follow the encoding of Gorishniy, Rubachev and
Babenko (2022).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.layers import Dropout, Layer, Scope
from tanul.layers.activations import activate
from tanul.layers.initializers import Initializer
from tanul.program import math
from tanul.program.axes import Axis, count
from tanul.program.values import Value

BINS, CURVES = 24, 3
BENDING = 0.3  # the curves' rate, as a share of the optimiser's


def _normal(spread: float) -> Initializer:
    return lambda random, shape: random.normal(0, spread, shape)


@dataclass
class TableNetworks(Layer):
    """(inputs,) to (outputs,). The first `quantiles` inputs are the quantiles of the table's
    numbers, from 0 to 1.

    Every weight's first axis is the members, so networks that were trained one by one can be
    stacked into one. `activation` is one name, or a name for each member.
    """

    members: int
    width: int
    activation: str | tuple[str, ...]
    outputs: int = field(repr=False)
    quantiles: int = field(repr=False)
    dropout: float = field(default=0, repr=False)
    bending: float = field(default=BENDING, repr=False)

    def forward(self, x: Value, scope: Scope) -> Value:
        members, units = Axis("members", self.members), Axis("units", self.width)
        inputs, plain = x.axes[-1], Axis("inputs", x.shape[-1] - self.quantiles)
        parts = [math.view(x, {inputs: plain + self.quantiles}) if self.quantiles else x]
        if self.quantiles:
            quantiles = math.view(x, {inputs: Axis("numbers", self.quantiles)})
            parts.append(_curves(quantiles, members, scope, self.bending))
        # A scale on each input, which learns fast, lets useless columns fade.
        scaled = [
            part * scope.weight(name, [members, *_own(part)], start=1, rate=6, decay=1 / 6)
            for part, name in zip(parts, ["scale", "gain"], strict=False)
        ]
        a = self._activate(_sums(scaled, members, units, scope), members, scope)
        a = self._activate(_sums([a], members, Axis("units", self.width), scope), members, scope)
        z = _sums([a], members, Axis("outputs", self.outputs), scope, spread=0)
        return math.mean(z, members) if self.members > 1 else math.view(z, {members: 0})

    def describe(self) -> str:
        return Layer.describe(replace(self, activation=", ".join(dict.fromkeys(self._names))))

    @property
    def _names(self) -> tuple[str, ...]:
        return (self.activation,) if isinstance(self.activation, str) else self.activation

    def _activate(self, z: Value, members: Axis, scope: Scope) -> Value:
        names = self._names
        a = activate(names[0], z)
        for k in range(1, len(names)):
            if names[k] != names[k - 1]:
                a = math.where(math.arange(members) < k, a, activate(names[k], z))
        return Dropout(self.dropout).forward(a, scope) if self.dropout else a


def stacked(members: Sequence[Sequence[NDArray[Any]]]) -> list[NDArray[Any]]:
    """The members' weights as those of one layer. Narrow members get more units, of weight 0."""
    weights = []
    for arrays in zip(*members, strict=True):
        widest = np.max([array.shape for array in arrays], axis=0)
        padded = [np.pad(array, [(0, n) for n in widest - array.shape]) for array in arrays]
        weights.append(np.concatenate(padded))
    return weights


def _own(value: Value) -> list[Axis]:
    return [axis for axis in value.axes[1:] if axis.name != "members"]


def _curves(quantile: Value, members: Axis, scope: Scope, rate: float) -> Value:
    """A few learned curves of each number. Piecewise-linear bins can bend, or jump, anywhere."""
    numbers, bins = quantile.axes[-1], Axis("ramps", BINS)
    filled = math.clip(2 * BINS * quantile - (2 * math.arange(bins) + 1), -1, 1)
    # They start flat, so that a column gets only the bends that the data asks for.
    axes = [members, numbers, bins, Axis("curves", CURVES)]
    rises = scope.weight("rises", axes, _normal(0.001), rate=rate)
    return math.dot(filled, rises, bins).named("curves")


def _sums(parts: list[Value], members: Axis, units: Axis, scope: Scope, spread: float = 1) -> Value:
    """z = x W + b. A unit with more inputs takes smaller steps, so one rate suits all widths."""
    scope.depth += 1
    small = sum(count(_own(part)) for part in parts) ** -0.5
    z: Value = scope.weight(f"b{scope.depth}", [members, units], _normal(spread / 2), 0.1, decay=0)
    for part, letter in zip(parts, "WV", strict=False):
        axes = [members, *_own(part), units]
        w = scope.weight(
            f"{letter}{scope.depth}", axes, _normal(spread * small), small, decay=1 / small
        )
        z = math.dot(part, w, *_own(part)) + z
    return z
