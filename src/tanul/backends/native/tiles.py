"""Chooses how a kernel uses the registers: what fills a vector, and how many sums run at once.

The choice rests on shapes alone, never on a timing, so that a seed always gives the same bits.
Costs are rough counts of cycles.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress
from math import prod
from typing import NamedTuple

from tanul.backends.integers import ceil_div
from tanul.backends.native.processor import Processor
from tanul.backends.schedule.kernels import Access, Buffer, Kernel
from tanul.program.axes import Axes, Axis, count, without
from tanul.program.operations import Contract
from tanul.program.values import Map, Value

CACHE = 1 << 18  # floats that a core's own cache holds, about
_LONG_FORMULA = 36  # in these costs
_COSTS = {"divide": 6, "sqrt": 8, "hash": 8, "power": 35, "pack": 5}
_COSTS |= dict.fromkeys(["exp", "log", "sin", "cos", "erf", "sigmoid", "tanh", "softplus"], 18)


@dataclass
class Tiling:
    vector: Axis | None  # the axis along a vector's lanes: one of the kernel's, or a summed one
    width: int
    cost: float = 0
    tile: dict[Axis, int] = field(default_factory=dict)  # sums held at once, along each axis
    split: Axis | None = None  # the axis that threads share
    transposed: dict[Value, Axis] = field(default_factory=dict)  # loads from a transposed copy
    loops: Axes = ()  # the kernel's axes, outermost first
    summed: Axes = ()  # and the summed ones
    panel: dict[Axis, int] = field(default_factory=dict)  # a sum's iterations at once
    slab: dict[Axis, int] = field(default_factory=dict)  # likewise along the kernel's own axes

    @property
    def tile_count(self) -> int:
        return prod(ceil_div(self.iterations(axis), self.tile.get(axis, 1)) for axis in self.loops)

    @property
    def tile_floats(self) -> int:
        return prod(self.tile.values()) * self.width

    def step(self, axis: Axis) -> int:
        """How many elements an iteration along this axis takes."""
        return self.width if axis is self.vector else 1

    def iterations(self, axis: Axis) -> int:
        """How many steps a loop takes along this axis."""
        return ceil_div(axis.size, self.width) if axis is self.vector else axis.size


def best_tiling(
    kernel: Kernel,
    around: Axes,
    block: Axis,
    threads: int,
    processor: Processor,
    has_transposed_copy: Callable[[Buffer, Axis], bool],
    in_order: bool,
) -> Tiling:
    """`around` are the axes of loops outside the kernel. The cost is for one of their iterations.

    A sum that must be added `in_order` cannot be spread over a vector's lanes.
    """
    axes = without(kernel.axes, around)
    choices: list[Tiling] = []
    # With few registers, a tile that keeps both load ports busy stalls on each miss of the cache.
    loads_a_cycle = 1.5 if in_order and processor.registers <= 16 else 2
    order_matters = in_order and kernel.function == "add"
    along = without(axes if order_matters else axes + kernel.summed, [block])
    for vector in [*(axis for axis in along if axis.size > 1), None]:
        transposed = _needed_transposes(kernel, vector)
        if transposed is None or (vector is None and any(not c.transposed for c in choices)):
            continue
        tiling = Tiling(vector, processor.width_for(vector.size) if vector else 1)
        tiling.width *= _chains(kernel, vector, tiling.width)
        tiling.transposed = transposed
        tiling.split = _split_axis(kernel, tiling, axes, block, threads) if threads > 1 else None
        _choose_tile(kernel, tiling, axes, block, threads, processor.registers, loads_a_cycle)
        for value, axis in transposed.items():
            buffer = kernel.loads[value].buffer
            if not has_transposed_copy(buffer, axis):
                vectors = count(without(buffer.axes, around)) / min(tiling.width, 16)
                tiling.cost += 30 + 4 * vectors / threads
        choices.append(tiling)
    return min(choices, key=lambda tiling: tiling.cost)


def _chains(kernel: Kernel, vector: Axis | None, width: int) -> int:
    """Each step of a long formula waits for the last, so a few vectors go through it together."""
    if (
        vector is None
        or kernel.total is not None
        or _work(kernel, kernel.finish()) <= _LONG_FORMULA
    ):
        return 1
    return next(n for n in (4, 2, 1) if n == 1 or vector.size % (n * width) == 0)


def _needed_transposes(kernel: Kernel, vector: Axis | None) -> dict[Value, Axis] | None:
    """A vector's elements must lie side by side. None if transposing cannot bring that about."""
    if vector is None:
        return {}
    if any(a.lookup and a.lookup[1].offset.step(vector) for a in kernel.accesses()):
        return None
    if vector in kernel.axes and any(s.access.offset.step(vector) != 1 for s in kernel.stores):
        return None
    transposed = {}
    term = kernel.term()
    for value, access in kernel.loads.items():
        if access.offset.step(vector) not in (0, 1) and (vector in kernel.axes or value in term):
            moving = [axis for axis, index in access.index_map.items() if index.step(vector)]
            walks = len(moving) == 1 and access.index_map[moving[0]].step(vector) == 1
            if not walks or access.lookup or moving[0] in access.buffer.margins:
                return None
            transposed[value] = moving[0]
    return transposed


def _split_axis(
    kernel: Kernel, tiling: Tiling, axes: Axes, block: Axis, threads: int
) -> Axis | None:
    def is_safe(axis: Axis) -> bool:
        """Two threads must never add to the same element."""
        added = [store.access for store in kernel.stores if store.add]
        return all(axis in a.index_map and a.index_map[axis].steps == {axis: 1} for a in added)

    def evenness(axis: Axis) -> float:
        iterations = tiling.iterations(axis)
        return round(iterations / threads / ceil_div(iterations, threads), 1)

    # Of equals the outermost, or each core's prefetcher would pull in the other's lines.
    stored = kernel.stores[0].access.offset
    outermost = sorted(axes, key=lambda axis: (axis is block, -abs(stored.step(axis))))
    safe = [axis for axis in outermost if is_safe(axis) and tiling.iterations(axis) > 1]
    return max(safe, key=evenness, default=None)


def _work(kernel: Kernel, values: list[Value]) -> float:
    free = ("copy", "stop_gradient")
    functions = [v.function for v in values if isinstance(v, Map) and v not in kernel.loads]
    return sum(_COSTS.get(function, function not in free) for function in functions)


def _choose_tile(
    kernel: Kernel, tiling: Tiling, axes: Axes, block: Axis, threads: int, registers: int,
    loads_a_cycle: float,
) -> None:  # fmt: skip
    iterations = {
        a: ceil_div(tiling.iterations(a), threads if a is tiling.split else 1) for a in axes
    }
    epilogue = kernel.finish()
    ending = (
        1
        + (_work(kernel, epilogue) + len(kernel.stores) + sum(v in kernel.loads for v in epilogue))
        / 2.5
    )
    ending += 5 * (tiling.vector in kernel.summed)  # adding up a vector's lanes
    tiling.cost = 20 + prod(iterations.values()) * ending
    if kernel.total is None:
        return

    terms = prod(map(tiling.iterations, kernel.summed))
    is_product = isinstance(kernel.total, Contract)
    each = 1 + _work(kernel, kernel.term())
    loads = kernel.operands()
    tiled = [axis for axis in without(axes, [block]) if iterations[axis] > 1]
    reads = tuple(
        _Reads(
            _load_cost(access, tiling),
            tuple(bool(access.offset.step(axis)) for axis in tiled),
            tuple(_is_fresh(access, axis, kernel) for axis in tiled),
        )
        for access in loads
    )
    lengths = tuple(iterations[axis] for axis in tiled)
    most = registers - 2 if is_product else max(1, min(8, int(40 // each)))
    cost, sizes = _best_tile(lengths, reads, terms, each, most, registers, loads_a_cycle)
    tiling.tile = {axis: size for axis, size in zip(tiled, sizes, strict=True) if size > 1}
    tiling.cost += prod(iterations.values()) // prod(lengths) * cost


class _Reads(NamedTuple):
    """How an operand is read along a tile's axes."""

    cost: float
    moves: tuple[bool, ...]
    is_fresh: tuple[bool, ...]


@lru_cache(4096)  # like layers, and each plan of a program, ask the same
def _best_tile(
    lengths: tuple[int, ...], reads: tuple[_Reads, ...], terms: int, each: float, most: int,
    registers: int, loads_a_cycle: float,
) -> tuple[float, tuple[int, ...]]:  # fmt: skip
    def cost(sizes: tuple[int, ...]) -> float:
        sums = prod(sizes)
        loaded = [prod(compress(sizes, one.moves)) for one in reads]
        held = min(loaded) if len(loaded) > 1 and max(loaded) < sums else 1
        if sums + held + 1 > registers:
            return float("inf")
        traffic = sum(one.cost * prod(compress(sizes, one.is_fresh)) for one in reads)
        # Two FMAs and two loads start in each cycle, and a sum must wait four for its last.
        each_term = max(sums * each / 2, sum(loaded) / loads_a_cycle, 4) + traffic + 0.3
        return prod(map(ceil_div, lengths, sizes, strict=True)) * (terms * each_term + sums + 12)

    sizes = min(_tile_sizes([*lengths], most), key=cost)
    return cost(sizes), sizes


def _is_fresh(access: Access, axis: Axis, kernel: Kernel) -> bool:
    """Whether a move along this axis reads anything that the sum does not pass over anyway."""
    indices = [index for index in access.index_map.values() if index.step(axis)]
    slides = any(index.step(axis) == index.step(a) for index in indices for a in kernel.summed)
    return bool(indices) and not slides


def _load_cost(access: Access, tiling: Tiling) -> float:
    """A whole vector is likelier than a single number to come from beyond the L1 cache."""
    return 0.4 if tiling.vector and access.offset.step(tiling.vector) else 0.02


def _tile_sizes(lengths: list[int], most: int) -> Iterator[tuple[int, ...]]:
    """The tiles of at most `most` sums, except those that a smaller one would cover as well."""
    if not lengths:
        yield ()
        return
    length = lengths[0]
    for size in range(1, min(length, most) + 1):
        if size == 1 or ceil_div(length, size) < ceil_div(length, size - 1):
            yield from ((size, *rest) for rest in _tile_sizes(lengths[1:], most // size))
