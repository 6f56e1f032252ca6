"""What a table's network does beyond the rows that it has seen."""

from dataclasses import dataclass

import numpy as np

from tanul.layers import Layer, Scope
from tanul.preprocessing.edges import Edges
from tanul.preprocessing.encoders import BENT, unbent
from tanul.preprocessing.formulas import clipped
from tanul.program import math
from tanul.program.values import Value
from tanul.typing import Floats

_SLOW = 0.05  # the slopes' rate when a model adapts: far out, a small change moves much


@dataclass(eq=False)
class Extrapolating(Layer):
    """The `inner` layer sees no input beyond the edges. From there, straight lines go on.

    Its weights are the edges, then those of `inner`, then any slopes.
    """

    inner: Layer
    edges: Edges
    slopes: Floats | None  # (below and above, inputs, outputs)

    def forward(self, x: Value, scope: Scope) -> Value:
        inputs = x.axes[-1]
        low = scope.weight("lowest", [inputs], self.edges.low, rate=0)
        inside = clipped(x, low, scope.weight("highest", [inputs], self.edges.high, rate=0))
        inside = inside.named("inside")
        y = scope.apply(self.inner, inside)
        if self.slopes is None or not self.slopes.any():
            return y
        beyond = unbent(x, BENT).named("unbent") - unbent(inside, BENT).named("edge")
        sides = {"below": np.minimum(beyond, 0), "above": np.maximum(beyond, 0)}
        for (name, side), start in zip(sides.items(), self.slopes, strict=True):
            slopes = scope.weight(name, [inputs, y.axes[-1]], start, rate=_SLOW, decay=0)
            y = y + math.dot(side, slopes, inputs)
        return y

    def describe(self) -> str:
        return self.inner.describe()
