"""Cuts a long sum into panels, so that its operands are read from the nearest caches.

Every tile takes one panel before any takes the next, and unfinished sums wait in memory. The terms
are added in the same order, so the bits are the same.
"""

from collections.abc import Mapping
from math import prod

from tanul.backends.native.layout import LINE, round_up
from tanul.backends.native.tiles import CACHE, Tiling
from tanul.backends.schedule.kernels import Access, Kernel
from tanul.program.axes import Axes, Axis, without

_NEAREST, _NEXT_NEAREST = CACHE // 32, CACHE * 2 // 5  # floats that a panel may keep in each cache
_FEWEST_TERMS = 32  # in a panel; with fewer, putting the sums aside takes back the gain


Extents = Mapping[Axis, int]  # how many turns a piece of work takes along each axis


def order_loops(kernel: Kernel, tiling: Tiling, around: Axes, in_order: bool) -> None:
    """The largest operand is walked through once, in order, and the smaller many times."""

    def distance(axis: Axis) -> int:
        return tiling.step(axis) * sum(abs(a.offset.step(axis)) for a in kernel.accesses())

    axes = without(kernel.axes, around)
    every = {axis: tiling.turns(axis) for axis in axes + kernel.summed}
    operands = sorted(kernel.operands(), key=lambda a: _touched(a, tiling, every), reverse=True)

    def walk(operands: list[Access]) -> Axes:
        return tuple(
            sorted(axes, key=lambda a: ([not x.offset.step(a) for x in operands], -distance(a)))
        )

    tiling.loops = walk(operands)
    nearest_last = tuple(sorted(kernel.summed, key=distance, reverse=True))
    tiling.summed = kernel.summed if in_order else nearest_last
    if len(operands) == 2 and tiling.tile_count > 2:
        terms = {axis: tiling.turns(axis) for axis in tiling.summed}
        operands.sort(key=lambda a: _touched(a, tiling, tiling.tile | terms), reverse=True)
        tiling.slab = _slab(tiling, *operands)
        tiling.panel = {} if tiling.slab else _panel(tiling, *operands)
        tiling.loops = walk(operands) if tiling.panel or tiling.slab else tiling.loops


def _slab(tiling: Tiling, large: Access, small: Access) -> dict[Axis, int]:
    """A short sum is not cut. If the small operand is too much for a cache, the tiles are."""
    every = {axis: tiling.turns(axis) for axis in tiling.loops + tiling.summed}
    one_tile = {axis: tiling.turns(axis) for axis in tiling.summed} | tiling.tile
    is_short = sum(_touched(a, tiling, one_tile) for a in (large, small)) <= _NEXT_NEAREST
    whole = _touched(small, tiling, every)
    own = [a for a in tiling.loops if small.offset.step(a) and not large.offset.step(a)]
    if not (is_short and own and whole > 2 * _NEXT_NEAREST):
        return {}
    axis = max(own, key=tiling.turns)
    size = tiling.tile.get(axis, 1)
    return {axis: size * max(1, tiling.turns(axis) * _NEXT_NEAREST // whole // size)}


def _panel(tiling: Tiling, large: Access, small: Access) -> dict[Axis, int]:
    """For the outermost summed axes, the turns that a panel takes. Empty if one panel will do."""
    every = {axis: tiling.turns(axis) for axis in tiling.loops}

    def fits(terms: Extents, nearest: int, next_nearest: int) -> bool:
        """One tile's part of the large operand meets all of the small one."""
        return (
            sum(_touched(a, tiling, tiling.tile | dict(terms)) for a in (large, small)) <= nearest
            and _touched(small, tiling, every | dict(terms)) <= next_nearest
        )

    terms = {axis: tiling.turns(axis) for axis in tiling.summed}
    if fits(terms, 4 * _NEAREST, 2 * _NEXT_NEAREST):
        return {}
    panel: dict[Axis, int] = {}
    for axis in tiling.summed:
        parts = 1
        while not fits(terms, _NEAREST, _NEXT_NEAREST) and terms[axis] > 1:
            parts += 1 + parts // 4
            shorter = -(-tiling.turns(axis) // parts)
            if prod((terms | {axis: shorter}).values()) < _FEWEST_TERMS:
                return panel
            panel[axis] = terms[axis] = shorter
    return panel


def _touched(access: Access, tiling: Tiling, extents: Extents) -> int:
    """How many floats' worth of cache lines these turns read."""
    floats = 1
    for axis, place in access.places.items():
        lengths = {a: extents.get(a, 1) * tiling.step(a) for a in place.steps}
        reach = 1 + sum(abs(step) * (lengths[a] - 1) for a, step in place.steps.items())
        seen = min(reach, prod(lengths.values()), axis.size)
        step = access.buffer.layout.step(axis)
        floats *= round_up(seen, min(LINE, axis.size)) if step == 1 else seen
    return floats
