"""Layers that join the branches of a graph."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, ClassVar

from tanul.checks import whole
from tanul.errors import TanulError
from tanul.layers.layer import MASK, BuiltIn, Scope
from tanul.program import math
from tanul.program.axes import Axes, Axis, LayerAxis
from tanul.program.values import Value


def with_axes(x: Value, axes: Axes) -> Value:
    """The same numbers along other axes of the same sizes."""
    renamed = {old: new for old, new in zip(x.axes, axes, strict=True) if old is not new}
    return math.view(x, renamed) if renamed else x


def _several(x: Any) -> list[Value]:
    if not isinstance(x, list):
        raise TanulError("It needs a list of two values or more.")
    return x


@dataclass
class Add(BuiltIn):
    """The sum of values of one shape."""

    takes_several: ClassVar[bool] = True

    def forward(self, x: Any, scope: Scope) -> Value:
        first, *others = _several(x)
        if any(one.shape != first.shape for one in others):
            raise TanulError("Their shapes must be the same.")
        return reduce(add, (with_axes(one, first.axes) for one in others), first)


@dataclass
class Concatenate(BuiltIn):
    """Values side by side along one axis, by default the last. As in Keras, 0 would be the rows."""

    axis: int = -1

    takes_several: ClassVar[bool] = True

    def forward(self, x: Any, scope: Scope) -> Value:
        parts = _several(x)
        rank = len(parts[0].axes)
        k = whole("axis", self.axis, least=1 - rank) % rank
        if not k or self.axis >= rank:
            raise TanulError(f"axis must be from 1 to {rank - 1}, or count from the end.")
        if len({(len(one.axes), one.shape[: k - 1], one.shape[k:]) for one in parts}) > 1:
            raise TanulError("Their shapes may differ only along that axis.")
        before, after = parts[0].axes[:k], parts[0].axes[k + 1 :]
        joined: Axis = LayerAxis(parts[0].axes[k].name, sum(one.axes[k].size for one in parts))
        pieces, masks, start = [], [], 0
        for one in parts:
            along = LayerAxis(joined.name, one.axes[k].size)
            pieces.append((with_axes(one, (*before, along, *after)), {joined: along + start}))
            if k == 1 and after and scope.has_time(one):
                mask = scope.mask_for(one)
                masks.append((mask, {joined: mask.axes[1] + start}))
            start += along.size
        if len(masks) == len(parts):
            scope.pad(math.spread((*before, joined), *masks).named(MASK))
        return math.spread((*before, joined, *after), *pieces)
