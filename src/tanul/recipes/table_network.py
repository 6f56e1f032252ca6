"""The network for a table: several members side by side, whose outputs are averaged.

Learned scales on the inputs, the rates and the start follow RealMLP (Holzmüller, Grinsztajn and
Steinwart, 2024). The ramps follow the piecewise-linear encoding of Gorishniy, Rubachev and
Babenko (2022).
"""

from dataclasses import dataclass, field

from tanul.layers import Layer, Scope
from tanul.layers.activations import activate
from tanul.layers.starts import Start
from tanul.program import math
from tanul.program.axes import Axis, count
from tanul.program.values import Value

RAMPS, CURVES = 24, 3


def _normal(spread: float) -> Start:
    return lambda random, shape: random.normal(0, spread, shape)


@dataclass
class TableNetworks(Layer):
    """(inputs,) to (outputs,). The first `ranks` inputs are the ranks of the table's numbers,
    from 0 to 1.

    Every weight's first axis is the members, so networks that were trained one by one can be
    stacked into one.
    """

    members: int
    width: int
    activation: str
    outputs: int = field(repr=False)
    ranks: int = field(repr=False)

    def forward(self, x: Value, scope: Scope) -> Value:
        members, units = Axis("members", self.members), Axis("units", self.width)
        inputs, plain = x.axes[-1], Axis("inputs", x.shape[-1] - self.ranks)
        parts = [math.view(x, {inputs: plain + self.ranks}) if self.ranks else x]
        if self.ranks:
            parts.append(
                _curves(math.view(x, {inputs: Axis("numbers", self.ranks)}), members, scope)
            )
        # A scale on each input, which learns fast, lets useless columns fade.
        scaled = [
            part * scope.weight(name, [members, *_own(part)], start=1, rate=6, decay=1 / 6)
            for part, name in zip(parts, ["scale", "gain"], strict=False)
        ]
        a = activate(self.activation, _sums(scaled, members, units, scope))
        a = activate(self.activation, _sums([a], members, Axis("units", self.width), scope))
        z = _sums([a], members, Axis("outputs", self.outputs), scope, spread=0)
        return math.mean(z, members) if self.members > 1 else math.view(z, {members: 0})


def _own(value: Value) -> list[Axis]:
    return [axis for axis in value.axes[1:] if axis.name != "members"]


def _curves(rank: Value, members: Axis, scope: Scope) -> Value:
    """A few learned curves of each number. Sums of short ramps can bend, or jump, anywhere."""
    numbers, ramps = rank.axes[-1], Axis("ramps", RAMPS)
    ramp = math.clip(2 * RAMPS * rank - (2 * math.arange(ramps) + 1), -1, 1)
    # They start flat, so that a column gets only the bends that the data asks for.
    axes = [members, numbers, ramps, Axis("curves", CURVES)]
    return math.dot(ramp, scope.weight("rises", axes, _normal(0.001), rate=0.3), ramps).named(
        "curves"
    )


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
