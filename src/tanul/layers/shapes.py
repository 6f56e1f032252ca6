"""Layers that only rearrange their input."""

from collections.abc import Sequence
from dataclasses import dataclass

from tanul.checks import whole
from tanul.errors import TanulError
from tanul.layers.layer import BuiltIn, Scope
from tanul.program import math
from tanul.program.axes import Axis, LayerAxis, count, in_row_order
from tanul.program.values import Value


@dataclass
class Flatten(BuiltIn):
    """All of a row's values along one axis: (4, 4, 16) to (256,)."""

    def forward(self, x: Value, scope: Scope) -> Value:
        return x if len(x.shape) == 1 else math.flatten(scope.unpadded(x), x.axes[1:])


@dataclass
class Reshape(BuiltIn):
    """The same values in another shape. One size may be -1, for whatever is left."""

    shape: Sequence[int]

    def forward(self, x: Value, scope: Scope) -> Value:
        if not isinstance(self.shape, Sequence):
            raise TanulError("The shape must be a list of sizes, such as (4, -1).")
        flat = Flatten().forward(x, scope)
        known = count(Axis("size", whole("A size", size)) for size in self.shape if size != -1)
        rest = max(1, flat.shape[0] // known)
        axes = tuple(LayerAxis("places", rest if size == -1 else size) for size in self.shape)
        if count(axes) != flat.shape[0] or list(self.shape).count(-1) > 1:
            raise TanulError(f"Those values do not fill the shape {tuple(self.shape)}.")
        return math.view(flat, {flat.axes[1]: in_row_order(axes)})
