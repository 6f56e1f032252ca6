"""Chooses which thread does which part of a kernel.

A thread computes a small tile of points. If there are too few tiles to keep the threads busy,
several threads each take a slice of the same tile's sum. One block's worth of this is a job.
Costs are rough counts of cycles, from shapes alone.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from math import prod

from tanul.backends.integers import ceil_div
from tanul.backends.schedule.kernels import Access, Buffer, Kernel
from tanul.program.axes import Axes, Axis, count, without
from tanul.program.operations import Spread

WARP = 32  # threads that run each instruction together
LARGEST_TILE = 16
VECTOR = 4  # neighbouring numbers that one instruction loads
UNROLLED = 16  # iterations of a sum whose loads are on their way at once
FROM_CACHE = 12  # numbers in a cycle that one multiprocessor gets from the shared cache
_GLOBAL_LATENCY, _SHARED_LATENCY = 280, 30  # cycles that a load from each memory takes


@dataclass
class Mapping:
    threads: int
    tile: dict[Axis, int]  # for each of the kernel's axes, outermost first
    slices: dict[Axis, int] = field(default_factory=dict)  # for each summed axis, likewise
    slices_adjoin: bool = False  # neighbouring threads share a tile, or else a slice
    run: int = 1  # terms that a thread takes at a time along the last summed axis
    cost: float = 0

    @property
    def tile_counts(self) -> dict[Axis, int]:
        return {axis: ceil_div(axis.size, size) for axis, size in self.tile.items()}

    @property
    def tiles(self) -> int:
        return prod(self.tile_counts.values())

    @property
    def cells(self) -> int:
        return prod(self.tile.values())

    @property
    def split_k(self) -> int:
        """Threads that share one tile's sum."""
        return prod(self.slices.values())

    @property
    def tiles_in_job(self) -> int:
        return min(self.threads // self.split_k, self.tiles)

    @property
    def jobs(self) -> int:
        return ceil_div(self.tiles, self.tiles_in_job)

    def stride(self, axis: Axis) -> int:
        """Terms from one slice to the next along a summed axis."""
        return self.run if axis is next(reversed(self.slices)) else 1

    def iterations(self, axis: Axis) -> int:
        return ceil_div(axis.size, self.slices[axis] * self.stride(axis))


def best_mapping(
    kernel: Kernel, around: Axes, threads: int, blocks: int, in_shared: Collection[Buffer]
) -> Mapping:
    """`blocks` of `threads` share the kernel. The `in_shared` buffers are in shared memory."""
    stored = kernel.stores[0].access.offset
    axes = sorted(without(kernel.axes, around), key=lambda axis: -abs(stored.step(axis)))
    axes = [axis for axis in axes if axis.size > 1]
    if kernel.total is None or isinstance(kernel.total, Spread):
        mapping = Mapping(threads, dict.fromkeys(axes, 1))
        is_large = kernel.total is None and count(axes) > 2 * threads * blocks
        if is_large and axes[-1].size % VECTOR == 0:
            mapping.tile[axes[-1]] = VECTOR
        is_global = any(access.buffer not in in_shared for access in kernel.loads.values())
        terms = sum(count(v.axes) for v in kernel.total.inputs) if kernel.total is not None else 0
        latency = _GLOBAL_LATENCY if is_global else 2 * _SHARED_LATENCY
        each = latency * (1 + terms / count(kernel.axes) / 8)
        mapping.cost = ceil_div(mapping.jobs, blocks) * each
        return mapping

    loads = kernel.operands()
    summed = [axis for axis in kernel.summed if axis.size > 1]
    summed.sort(key=lambda a: -min((abs(x.offset.step(a)) or 1e9 for x in loads), default=0))
    ends = [access for access in kernel.accesses() if access not in loads]
    choices = list(_choices(axes, summed, threads, blocks))
    for mapping in choices:
        mapping.cost = _cost(mapping, loads, ends, blocks, in_shared)
    return min(choices, key=lambda mapping: mapping.cost)


def _choices(axes: list[Axis], summed: list[Axis], threads: int, blocks: int) -> Iterator[Mapping]:
    runs = [1, VECTOR] if summed and summed[-1].size % VECTOR == 0 else [1]
    for tile, run in itertools.product(_tiles(axes), runs):
        spare = min(threads, threads * blocks // Mapping(threads, tile).tiles)
        for split_k in {1, max(1, spare), max(1, spare // 4), min(threads, max(8, spare))}:
            slices, left = {}, 1 << split_k.bit_length() - 1
            for axis in reversed(summed):
                slices[axis] = min(left, axis.size // (run if axis is summed[-1] else 1))
                left //= slices[axis]
            slices = dict(reversed(slices.items()))
            for adjoin in [False, True] if split_k > 1 else [False]:
                yield Mapping(threads, tile, slices, adjoin, run)


def _tiles(axes: list[Axis]) -> Iterator[dict[Axis, int]]:
    def sizes(axis: Axis) -> list[int]:
        return [n for n in range(2, min(12, axis.size) + 1) if n == VECTOR or axis.size % n == 0]

    ones = dict.fromkeys(axes, 1)
    yield ones
    for chosen in [*itertools.combinations(axes, 1), *itertools.combinations(axes, 2)]:
        for numbers in itertools.product(*map(sizes, chosen)):
            if prod(numbers) <= LARGEST_TILE:
                yield ones | dict(zip(chosen, numbers, strict=True))


def _cost(
    mapping: Mapping,
    loads: list[Access],
    ends: list[Access],
    blocks: int,
    in_shared: Collection[Buffer],
) -> float:
    """`loads` are those of each term, and `ends` the loads and stores once the sum is made."""
    traffic = [_traffic(mapping, access, access.buffer in in_shared) for access in loads]
    instructions = sum(number for number, _ in traffic) + mapping.cells * mapping.run + 2
    # In a cycle, a multiprocessor issues four instructions and serves one request to memory.
    iteration = max(sum(number * requests for number, requests in traffic), instructions / 4)
    warps = ceil_div(mapping.tiles_in_job * mapping.split_k, WARP)
    iterations = prod(map(mapping.iterations, mapping.slices))
    is_shared = all(access.buffer in in_shared for access in loads)
    latency = _SHARED_LATENCY if is_shared else _GLOBAL_LATENCY
    stalls = ceil_div(iterations * mapping.run, UNROLLED)
    job = max(warps * iteration, instructions) * iterations + stalls * latency / 2
    if blocks > 1:  # tiles in different jobs cannot share what they load
        job = max(job, sum(_numbers_in_job(mapping, access) for access in loads) / FROM_CACHE)
    if mapping.split_k == 1:
        moves = sum(prod(_traffic(mapping, access, access.buffer in in_shared)) for access in ends)
        job += 40 + 10 * mapping.cells + warps * moves
    else:
        rounds = ceil_div(mapping.tiles_in_job * mapping.cells, mapping.threads)
        job += 100 + 2 * mapping.cells * warps + rounds * (40 + 5 * mapping.split_k)
    return ceil_div(mapping.jobs, blocks) * job


def _numbers_in_job(mapping: Mapping, access: Access) -> int:
    """How many different numbers one job loads, at most."""
    offset, left = access.offset, mapping.tiles_in_job
    spans = {axis: axis.size for axis in mapping.slices}
    for axis, tiles in reversed(mapping.tile_counts.items()):
        spans[axis], left = min(tiles, left) * mapping.tile[axis], ceil_div(left, tiles)
    # Memory comes in pieces of eight numbers.
    moved = [max(n, 8) if offset.step(a) == 1 else n for a, n in spans.items() if offset.step(a)]
    return min(prod(moved), access.buffer.size)


def _traffic(mapping: Mapping, access: Access, is_shared: bool) -> tuple[float, int]:
    """Load instructions in one iteration of the sum, and requests to memory that each makes."""
    offset = access.offset
    spans = {**mapping.tile, **{axis: mapping.stride(axis) for axis in mapping.slices}}
    moving = {axis: span for axis, span in spans.items() if offset.step(axis)}
    width = 1
    for wide in (2, VECTOR):
        along = [a for a, span in moving.items() if offset.step(a) == 1 and span % wide == 0]
        others = [offset.step(axis) for axis in moving if axis not in along[:1]]
        if along and all(number % wide == 0 for number in [along[0].size, offset.start, *others]):
            width = wide

    tiles = [(n, offset.step(a) * mapping.tile[a]) for a, n in mapping.tile_counts.items()]
    slices = [(n, offset.step(a) * mapping.stride(a)) for a, n in mapping.slices.items()]
    by_tile, by_slice = _addresses(tiles, mapping.tiles_in_job), _addresses(slices, WARP)
    outer, inner = (by_tile, by_slice) if mapping.slices_adjoin else (by_slice, by_tile)
    addresses = set(itertools.islice((a + b for a in outer for b in inner), WARP))
    if is_shared:  # shared memory has 32 banks, each of which gives one number at a time
        requests = max(Counter(address % WARP for address in addresses).values())
    else:
        requests = len({address // WARP for address in addresses})
    return prod(moving.values()) / width, max(requests, width // 2)


def _addresses(loops: list[tuple[int, int]], most: int) -> list[int]:
    """Where the first few threads read, given each loop's length and step, outermost first."""
    addresses = [0]
    for length, step in reversed(loops):
        if len(addresses) < WARP:
            addresses = [k * step + a for k in range(min(length, WARP)) for a in addresses][:WARP]
    return addresses[:most]
