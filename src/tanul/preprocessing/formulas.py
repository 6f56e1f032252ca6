"""What a formula needs in order to be written once, and to serve both prediction and export.

A formula is a function of arrays whose last axis runs over columns. Given NumPy arrays it
computes, and given a program's values it records the program that C and ONNX are printed from.
Arithmetic and NumPy's ufuncs, such as `np.cos`, do both by themselves. The rest is here.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tanul.io.numbers import LARGEST
from tanul.program import math
from tanul.program.axes import Axis
from tanul.program.operations import Delay, Gather
from tanul.program.values import Value, Variable
from tanul.typing import Floats

Tensor = Any  # a NumPy array, or a program's Value
Formula = Callable[..., Tensor]


@dataclass(eq=False, repr=False, kw_only=True)
class Known(Variable):
    """A program's table of numbers that are known already."""

    numbers: Floats

    @classmethod
    def along(cls, axis: Axis, numbers: ArrayLike) -> Known:
        return cls((axis,), numbers=np.asarray(numbers, np.float64).ravel())


class Pick(Gather):
    """Columns of each row, by a fixed list. Only exports can look up in a table that has rows."""

    def is_sound(self) -> bool:
        return len(self.inputs) == 2 and self.axis is self.inputs[0].axes[-1]


@dataclass
class Ragged:
    """A parameter that is a list for each column, of any length."""

    lists: Sequence[Sequence[float]]

    @cached_property
    def joined(self) -> tuple[Any, Floats]:
        """Where each list starts, among the entries of all."""
        return np.cumsum([0, *map(len, self.lists[:-1])]), np.concatenate(self.lists)

    @cached_property
    def segments(self) -> tuple[Any, Any, Floats]:
        """For `interpolate`: keys to search, and the straight line that ends at each key."""
        # Complex numbers sort by their real part first, so one search serves all columns.
        keys, lines = [], []
        for column, knots in enumerate(self.lists):
            step = 1 / max(len(knots) - 1, 1)
            keys += [complex(column, knot) for knot in [*knots, np.inf]]
            # Each line's start, its length, its height at the start and its rise.
            lines += [(0.0, 1.0, 0.0, 0.0)]
            lines += [(knots[k], gap, k * step, step) for k, gap in enumerate(np.diff(knots))]
            lines += [(0.0, 1.0, (len(knots) - 1) * step, 0.0)]
        return np.arange(len(self.lists))[None] + 0j, np.array(keys), np.array(lines).T.copy()


def apply(formula: Formula, x: Tensor, *parameters: Floats | Ragged) -> Tensor:
    """`formula(x, *parameters)`, where each parameter has an entry for each column of x."""
    if isinstance(x, Value):
        given = (p if isinstance(p, Ragged) else Known.along(x.axes[-1], p) for p in parameters)
        return formula(x, *given)
    return formula(x, *parameters)


def is_empty(x: Tensor) -> Tensor:
    """An empty cell is NaN, which fails every comparison."""
    return 1 - (abs(x) < LARGEST) if isinstance(x, Value) else np.isnan(x)


def emptied(x: Tensor, code: Tensor) -> Tensor:
    """For an export, in which any absurd size is an empty cell."""
    return where(np.equal(x, code), 10 * LARGEST, x)


def where(test: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    choose: Any = math.where if isinstance(test, Value) else np.where
    return choose(test, if_true, if_false)


def clipped(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return np.minimum(np.maximum(x, low), high)


def hypot(a: float, x: Tensor) -> Tensor:
    """√(a² + x²), also where x² would overflow."""
    if isinstance(x, Value):
        return math.where(abs(x) < LARGEST, math.sqrt(a**2 + x**2), abs(x))
    return np.hypot(a, x)


def row_sum(x: Tensor) -> Tensor:
    return math.sum(x, x.axes[-1]) if isinstance(x, Value) else x.sum(axis=-1, keepdims=True)


def row_max(x: Tensor) -> Tensor:
    return math.max(x, x.axes[-1]) if isinstance(x, Value) else x.max(axis=-1, keepdims=True)


def take(x: Tensor, columns: Any) -> Tensor:
    """Some columns of x, by a slice or a list."""
    if isinstance(x, Value):
        chosen = np.arange(x.shape[-1])[columns]
        index = Known.along(Axis("columns", len(chosen)), chosen)
        return Pick((*x.axes[:-1], *index.axes), (x, index), axis=x.axes[-1])
    return x[:, columns] if type(columns) is slice else x.T.take(columns, 0).T


def concatenate(parts: Sequence[Tensor]) -> Tensor:
    """The columns of all parts, side by side."""
    if not isinstance(parts[0], Value):
        return np.concatenate(parts, axis=-1)
    columns, pieces, start = Axis("columns", sum(part.shape[-1] for part in parts)), [], 0
    for part in parts:
        pieces.append((part, {columns: part.axes[-1] + start}))
        start += part.shape[-1]
    return math.spread((*parts[0].axes[:-1], columns), *pieces)


def forward_fill(x: Tensor) -> Tensor:
    """In (steps, 1), an empty cell takes the value before it, and 0 if there is none."""
    if isinstance(x, Value):
        before = Delay(x.axes, time=x.axes[-2])
        before.follow(filled := math.where(is_empty(x), before, x))
        return filled
    latest = np.maximum.accumulate(np.where(np.isnan(x[:, 0]), 0, np.arange(len(x))))
    return np.nan_to_num(x[latest])


def interpolate(x: Tensor, knots: Ragged) -> Tensor:
    """0 at a column's first knot and 1 at its last, by equal steps, and straight in between."""
    if isinstance(x, Value):
        return _interpolate_by_binary_search(x, knots.lists)
    columns, keys, lines = knots.segments
    line = lines.take(keys.searchsorted((x * 1j + columns).T, "right").T, axis=1)
    return line[2] + (x - line[0]) / line[1] * line[3]


def _interpolate_by_binary_search(x: Value, lists: Sequence[Sequence[float]]) -> Value:
    counts = np.array([len(knots) for knots in lists])
    table = Known.along(Axis("knots", int(counts.sum())), np.concatenate(lists))
    first, count = (Known.along(x.axes[-1], n) for n in (counts.cumsum() - counts, counts))

    def knot(index: Value) -> Value:
        return math.gather(table, table.axes[0], first + index)

    index = 0 * first  # of the last knot below x
    for power in reversed(range(int(counts.max() - 2).bit_length())):
        trial = math.minimum(index + 2**power, count - 2)
        index = math.where(x < knot(trial), index, trial)
    low = knot(index)
    return (index + math.clip((x - low) / (knot(index + 1) - low), 0, 1)) / (count - 1)


def look_up(index: Tensor, tables: Ragged) -> Tensor:
    """For each column, the entry of its own list."""
    starts, entries = tables.joined
    if not isinstance(index, Value):
        return entries[index.astype(np.intp) + starts]
    table = Known.along(Axis("entries", len(entries)), entries)
    return math.gather(table, table.axes[0], Known.along(index.axes[-1], starts) + index)
