"""Cuts a long sum into panels, so that its operands are read from the L1 and L2 caches.

Every tile takes one panel before any takes the next, and unfinished sums wait in memory. The terms
are added in the same order, so the bits are the same.
"""

from collections.abc import Mapping
from math import prod

from tanul.backends.integers import ceil_div, round_up
from tanul.backends.native.layout import CACHE_LINE
from tanul.backends.native.tiles import CACHE, Tiling
from tanul.backends.schedule.kernels import Access, Kernel
from tanul.program.axes import Axes, Axis, without

L1_FLOATS, L2_FLOATS = CACHE // 32, CACHE // 5  # that a panel may keep in each cache
FEWEST_TERMS = 32  # in a panel; with fewer, spilling the sums takes back the gain


Extents = Mapping[Axis, int]  # how many iterations a piece of work takes along each axis


def order_loops(kernel: Kernel, tiling: Tiling, around: Axes, in_order: bool) -> None:
    """The largest operand is walked through once, in order, and the smaller many times."""

    def stride(axis: Axis) -> int:
        return tiling.step(axis) * sum(abs(a.offset.step(axis)) for a in kernel.accesses())

    axes = without(kernel.axes, around)
    every = {axis: tiling.iterations(axis) for axis in axes + kernel.summed}
    operands = sorted(kernel.operands(), key=lambda a: _footprint(a, tiling, every), reverse=True)

    def walk(operands: list[Access]) -> Axes:
        return tuple(
            sorted(axes, key=lambda a: ([not x.offset.step(a) for x in operands], -stride(a)))
        )

    tiling.loops = walk(operands)
    smallest_stride_last = tuple(sorted(kernel.summed, key=stride, reverse=True))
    tiling.summed = kernel.summed if in_order else smallest_stride_last
    if len(operands) == 2 and tiling.tile_count > 2:
        terms = {axis: tiling.iterations(axis) for axis in tiling.summed}
        operands.sort(key=lambda a: _footprint(a, tiling, tiling.tile | terms), reverse=True)
        # Along an axis of both operands lie separate products, each of which is finished first.
        apart = {a: tiling.tile.get(a, 1) for a in axes if all(x.offset.step(a) for x in operands)}
        one = {axis: tiling.iterations(axis) for axis in tiling.loops} | apart
        tiling.slab = _slab(tiling, one, *operands)
        tiling.panel = {} if tiling.slab else _panel(tiling, one, *operands)
        if tiling.panel or tiling.slab:
            tiling.loops, tiling.slab = walk(operands), apart | tiling.slab


def _slab(tiling: Tiling, product: Extents, large: Access, small: Access) -> dict[Axis, int]:
    """A short sum is not cut. If the small operand is too much for a cache, the tiles are."""
    terms = {axis: tiling.iterations(axis) for axis in tiling.summed}
    every, one_tile = terms | dict(product), terms | tiling.tile
    is_short = sum(_footprint(a, tiling, one_tile) for a in (large, small)) <= 2 * L1_FLOATS
    whole = _footprint(small, tiling, every)
    own = [a for a in tiling.loops if small.offset.step(a) and not large.offset.step(a)]
    if not (is_short and own and whole > 2 * L2_FLOATS):
        return {}
    axis = max(own, key=tiling.iterations)
    size = tiling.tile.get(axis, 1)
    return {axis: size * max(1, tiling.iterations(axis) * L2_FLOATS // whole // size)}


def _panel(tiling: Tiling, product: Extents, large: Access, small: Access) -> dict[Axis, int]:
    """For the outermost summed axes, a panel's iterations. Empty if one panel will do."""

    def fits(terms: Extents, in_l1: int, in_l2: int) -> bool:
        """One tile's part of the large operand meets all of the small one."""
        return (
            sum(_footprint(a, tiling, tiling.tile | dict(terms)) for a in (large, small)) <= in_l1
            and _footprint(small, tiling, {**product, **terms}) <= in_l2
        )

    terms = {axis: tiling.iterations(axis) for axis in tiling.summed}
    if fits(terms, 4 * L1_FLOATS, 2 * L2_FLOATS):
        return {}
    panel: dict[Axis, int] = {}
    for axis in tiling.summed:
        parts = 1
        while not fits(terms, L1_FLOATS, L2_FLOATS) and terms[axis] > 1:
            parts += 1 + parts // 4
            shorter = ceil_div(tiling.iterations(axis), parts)
            if prod((terms | {axis: shorter}).values()) < FEWEST_TERMS:
                return panel
            panel[axis] = terms[axis] = shorter
    return panel


def _footprint(access: Access, tiling: Tiling, extents: Extents) -> int:
    """How many floats' worth of cache lines these iterations read."""
    floats = 1
    for axis, index in access.index_map.items():
        lengths = {a: extents.get(a, 1) * tiling.step(a) for a in index.steps}
        reach = 1 + sum(abs(step) * (lengths[a] - 1) for a, step in index.steps.items())
        seen = min(reach, prod(lengths.values()), axis.size)
        step = access.buffer.layout.step(axis)
        floats *= round_up(seen, min(CACHE_LINE, axis.size)) if step == 1 else seen
    return floats
