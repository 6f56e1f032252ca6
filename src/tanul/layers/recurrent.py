"""Layers that read a sequence one step at a time, and carry a state along."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tanul.checks import whole
from tanul.errors import TanulError
from tanul.layers.initializers import orthogonal
from tanul.layers.layer import BuiltIn, Scope
from tanul.program import math
from tanul.program.axes import SAMPLES, Axis, LayerAxis
from tanul.program.math import sigmoid, tanh
from tanul.program.operations import Delay
from tanul.program.values import Value


@dataclass
class _Recurrent(BuiltIn):
    units: int
    sequences: bool = False  # give every step's output, not only the last
    bidirectional: bool = False  # also read backwards, and join the two outputs

    gate_count: ClassVar[int]

    def forward(self, x: Value, scope: Scope) -> Value:
        if len(x.shape) != 2:
            raise TanulError("Expected the shape (time, channels).")
        scope.depth += 1
        if not self.bidirectional:
            return self._read(x, scope, shift=1)
        ahead, back = self._read(x, scope, shift=1), self._read(x, scope, shift=-1)
        both: Axis = LayerAxis("units", 2 * self.units)
        halves = (ahead, {both: ahead.axes[-1]}), (back, {both: back.axes[-1] + self.units})
        return math.spread((*ahead.axes[:-1], both), *halves)

    def _read(self, x: Value, scope: Scope, shift: int) -> Value:
        _, time, channels = x.axes
        units = LayerAxis("units", whole("units", self.units))
        gates = Axis("gates", self.gate_count * units.size)
        w = scope.weight(f"W{scope.depth}", [channels, gates])
        u = scope.weight(f"U{scope.depth}", [units, gates], orthogonal)
        before = Delay((SAMPLES, time, units), time=time, shift=shift)
        h = self.step(math.dot(x, w, channels), math.dot(before, u, units), before, scope)
        h = scope.unpadded(h, before).named(f"h{scope.depth + 1}")  # padding changes no state
        before.follow(h)
        last = time.size - 1 if shift == 1 else 0
        return scope.unpadded(h) if self.sequences else math.view(h, {time: last})

    def step(self, from_input: Value, from_state: Value, h_before: Delay, scope: Scope) -> Value:
        """The new output h, from x W, from h_before U and from h_before itself."""
        raise NotImplementedError


def _split(z: Value, units: Axis) -> list[Value]:
    gates = z.axes[-1]
    return [math.view(z, {gates: units + start}) for start in range(0, gates.size, units.size)]


class LSTM(_Recurrent):
    """Long short-term memory: (time, channels) to (units,), or to (time, units).

    Weights, for each direction: W (channels, 4·units), U (units, 4·units) and b (4·units,),
    with the gates in the order input, forget, candidate, output.
    """

    gate_count = 4

    def step(self, from_input: Value, from_state: Value, h_before: Delay, scope: Scope) -> Value:
        # The forget gate starts open, so that memories last until it learns otherwise.
        start = np.repeat([0, 1, 0, 0], self.units)
        b = scope.weight(f"b{scope.depth}", from_input.axes[-1:], start)
        i, f, g, o = _split(from_input + from_state + b, h_before.axes[-1])
        i, f = sigmoid(i).named("input gate"), sigmoid(f).named("forget gate")
        g, o = tanh(g).named("candidate"), sigmoid(o).named("output gate")
        c_before = Delay(h_before.axes, time=h_before.time, shift=h_before.shift)
        c = scope.unpadded(f * c_before + i * g, c_before).named("cell")
        c_before.follow(c)
        return o * tanh(c)


class GRU(_Recurrent):
    """Gated recurrent unit: (time, channels) to (units,), or to (time, units).

    Weights, for each direction: W (channels, 3·units), U (units, 3·units) and b (2, 3·units),
    with the gates in the order update, reset, candidate.
    """

    gate_count = 3

    def step(self, from_input: Value, from_state: Value, h_before: Delay, scope: Scope) -> Value:
        sides, units = Axis("sides", 2), h_before.axes[-1]
        b = scope.weight(f"b{scope.depth}", [sides, from_input.axes[-1]], start=0)
        x_update, x_reset, x_new = _split(from_input + math.view(b, {sides: 0}), units)
        h_update, h_reset, h_new = _split(from_state + math.view(b, {sides: 1}), units)
        update = sigmoid(x_update + h_update).named("update gate")
        reset = sigmoid(x_reset + h_reset).named("reset gate")
        candidate = tanh(x_new + reset * h_new).named("candidate")
        return candidate + update * (h_before - candidate)
