"""Named axes, and positions along them such as `2 * window + tap`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from numbers import Integral

from tanul.errors import TanulError


@dataclass(frozen=True, eq=False)
class Axis:
    """One direction of an array. Two axes are the same only if they are the same object."""

    name: str
    size: int

    def __post_init__(self) -> None:
        if not isinstance(self.size, Integral) or self.size < 1:
            raise TanulError(f"The axis {self.name!r} needs a size of 1 or more, not {self.size}.")
        object.__setattr__(self, "size", int(self.size))

    def __mul__(self, step: int) -> Position:
        return Position({self: step})

    __rmul__ = __mul__

    def __add__(self, other: PositionLike) -> Position:
        return as_position(self) + other

    __radd__ = __add__


class LayerAxis(Axis):
    """An axis of a built-in layer's output. Arithmetic lines it up with another of its size."""


# The rows of a batch. Their number is known only when the program runs, so this size is one row's.
SAMPLES = Axis("samples", 1)

Axes = tuple[Axis, ...]


@dataclass(frozen=True, eq=False)
class Position:
    """An affine index: `start`, plus a whole number of steps for each index along some axes."""

    steps: Mapping[Axis, int] = field(default_factory=dict)
    start: int = 0

    def __add__(self, other: PositionLike) -> Position:
        other = as_position(other)
        steps = {axis: self.step(axis) + other.step(axis) for axis in [*self.steps, *other.steps]}
        return Position(steps, self.start + other.start)

    __radd__ = __add__

    def __mul__(self, factor: int) -> Position:
        steps = {axis: step * factor for axis, step in self.steps.items()}
        return Position(steps, self.start * factor)

    def step(self, axis: Axis) -> int:
        return self.steps.get(axis, 0)

    def through(self, index_map: IndexMap) -> Position:
        """This position, with some of its axes replaced by positions of their own."""
        steps: dict[Axis, int] = {}
        start = self.start
        for axis, step in self.steps.items():
            index = index_map[axis] if axis in index_map else Position({axis: 1})
            start += step * index.start
            for other, own in index.steps.items():
                steps[other] = steps.get(other, 0) + step * own
        return Position(steps, start)

    def reach(self) -> tuple[int, int]:
        """The lowest and the highest position."""
        ends = [step * (axis.size - 1) for axis, step in self.steps.items()]
        low = sum(end for end in ends if end < 0)
        return self.start + low, self.start + sum(ends) - low


PositionLike = Axis | Position | int
IndexMap = Mapping[Axis, Position]  # for each of some axes, its index in terms of other axes


def as_position(index: PositionLike) -> Position:
    if isinstance(index, Position):
        return index
    return Position({index: 1}) if isinstance(index, Axis) else Position(start=index)


def joined(*groups: Iterable[Axis]) -> Axes:
    """Each axis once, in order of appearance, but with the samples first."""
    axes = dict.fromkeys(chain.from_iterable(groups))
    return tuple({SAMPLES: None} | axes if SAMPLES in axes else axes)


def without(axes: Iterable[Axis], unwanted: Iterable[Axis]) -> Axes:
    unwanted = set(unwanted)
    return tuple(axis for axis in axes if axis not in unwanted)


def count(axes: Iterable[Axis]) -> int:
    """How many elements these axes span."""
    return math.prod(axis.size for axis in axes)


def in_row_order(axes: Axes) -> Position:
    """An element's number, when the last axis counts fastest."""
    return Position({axis: count(axes[k + 1 :]) for k, axis in enumerate(axes)})
