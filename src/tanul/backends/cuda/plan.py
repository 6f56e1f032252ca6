"""Plans a step on a GPU, in one of two ways.

A small network is one kernel that runs all steps. Each block of threads takes a few rows through
the network, in its shared memory; then, after a grid barrier, all blocks share out the updates.
A network with large products is a kernel for each task, with cuBLAS between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from tanul.backends.cuda.mapping import FROM_CACHE, LARGEST_TILE, WARP, Mapping, best_mapping
from tanul.backends.cuda.products import Product, with_matrix_products
from tanul.backends.integers import ceil_div, round_up
from tanul.backends.schedule.blocks import Blocks
from tanul.backends.schedule.fusion import fuse
from tanul.backends.schedule.kernels import Barrier, Buffer, Kernel, Task
from tanul.backends.schedule.loops import Loop, nest, reuse_memory, tasks_in, with_barriers
from tanul.errors import TanulError
from tanul.program.axes import Axes, Position, count, without
from tanul.program.graph import Program
from tanul.program.values import Value, Variable

_GRID_BARRIER = 2200  # cycles
_BLOCK_BARRIER = 40
_ALL_FROM_CACHE = 700  # numbers in a cycle that all multiprocessors together get from the cache


@dataclass(frozen=True)
class DeviceSpecs:
    """What the planner knows of a GPU."""

    multiprocessors: int
    shared_floats: int  # of shared memory that one block of threads may use
    threads: int = 512  # in a block


@dataclass(frozen=True)
class Strategy:
    blocks: int  # of threads
    block_size: int  # samples
    by_block: bool  # each block of threads takes its own rows, or else a share of each task


def best_plan(program: Program, batch_size: int, specs: DeviceSpecs, precision: str) -> Plan:
    whole = Plan(
        program, batch_size, Strategy(specs.multiprocessors, batch_size, False), specs, precision
    )
    if whole.products:
        return whole
    others = (Plan(program, batch_size, s, specs, None) for s in candidates(batch_size, specs))
    return min([whole, *others], key=lambda plan: plan.cycles)


def candidates(batch_size: int, specs: DeviceSpecs) -> list[Strategy]:
    fewest = 1 << (ceil_div(batch_size, specs.multiprocessors) - 1).bit_length()
    sizes = sorted({min(size, batch_size) for size in (fewest, 2 * fewest, 4 * fewest)})
    by_block = [Strategy(specs.multiprocessors, size, True) for size in sizes]
    return [*by_block, Strategy(1, batch_size, True)]


class Plan:
    def __init__(
        self,
        program: Program,
        batch_size: int,
        strategy: Strategy,
        specs: DeviceSpecs,
        precision: str | None,
    ) -> None:
        """With a `precision`, large products may go to cuBLAS."""
        self.strategy, self.specs, self.settings = strategy, specs, program.settings
        self.blocks = Blocks.of(batch_size, strategy.block_size)
        block = self.blocks.block
        program = self.blocks.split(program, partial_sums=block.size > 1)
        products: set[Value] = set()
        if precision:
            program, products = with_matrix_products(program, precision == "bfloat16")
        fused = fuse(program, block, one_by_one=False, alone=products)
        self.variables = fused.variables
        self.products: dict[Task, Product] = {
            k: Product.of(k) for k in fused.kernels if k.total in products
        }
        self.in_bfloat16: set[Buffer] = set()
        if precision == "bfloat16":
            for product in self.products.values():
                self.in_bfloat16 |= {product.a, product.b}
                self.in_bfloat16 |= {product.c} if block in product.c.axes else set()

        self.step = nest(fused.tasks, block, strategy.by_block)
        self.buffers = reuse_memory(self.step)
        for buffer in self.buffers:
            _lay_out(buffer)
        self.scratch_size = LARGEST_TILE * (specs.threads + specs.threads // WARP + 1)
        self.in_shared = self._in_shared_memory()

        if not self.products:
            self._add_barriers()
        self.mappings: dict[Task, Mapping] = {}
        self.teams: dict[Task, range] = {}  # the blocks that share each task
        self.cycles = self._map_items(self.step, ())

    def _in_shared_memory(self) -> dict[Buffer, int]:
        """The smallest of the buffers that only one block uses, each with where it starts."""
        alone = self.strategy.blocks == 1
        own = [b for b in self.buffers if alone or self.blocks.block in b.reused]
        in_shared, self.shared_size = {}, self.scratch_size
        for buffer in sorted(own, key=lambda buffer: buffer.size):
            fits = self.shared_size + buffer.size <= self.specs.shared_floats
            if fits and not isinstance(buffer.value, Variable) and not self.products:
                in_shared[buffer] = self.shared_size
                self.shared_size += buffer.size
        return in_shared

    def _map_items(self, items: Sequence[Task | Loop], around: Axes) -> float:
        """Maps each task to threads, and gives the cycles that all of them take."""
        block = self.blocks.block
        blocks = 1 if block in around else self.strategy.blocks
        cycles = 0.0
        for is_control, group in groupby(items, key=lambda item: isinstance(item, Barrier | Loop)):
            items = [item for item in group if item not in self.products]
            for item in items:
                if isinstance(item, Loop):
                    each = self._map_items(item.body, (*around, item.axis))
                    cycles += each * ceil_div(item.axis.size, blocks if item.axis is block else 1)
                elif isinstance(item, Barrier):
                    cycles += _GRID_BARRIER if blocks > 1 else _BLOCK_BARRIER
            if not is_control:
                cycles += self._map_concurrent(
                    [t for t in items if isinstance(t, Task)], around, blocks
                )
        return cycles

    def _map_concurrent(self, tasks: list[Task], around: Axes, blocks: int) -> float:
        """Tasks with no barrier between them each get some of the blocks, by their work."""
        shared = [task for task in tasks if task.axes]
        is_split = len(shared) < blocks and not self.products
        work = {
            t: count(t.axes) * (8 + count(t.summed if isinstance(t, Kernel) else ()))
            for t in shared
        }
        spare, first, busy = blocks - 1 - len(shared), 0, [0.0] * blocks
        for task in tasks:
            team = range(blocks - 1, blocks)  # single numbers stay together, and need no barrier
            if task in work and is_split:
                team = range(first, first := first + 1 + spare * work[task] // sum(work.values()))
            elif task in work:
                team = range(blocks)
            self.teams[task] = team
            cycles = self._map(task, around, len(team))
            for member in team:
                busy[member] += cycles
        return max(busy)

    def _map(self, task: Task, around: Axes, team: int) -> float:
        if not isinstance(task, Kernel):
            return 600 + count(without(task.axes, around)) / team / FROM_CACHE
        self.mappings[task] = best_mapping(task, around, self.specs.threads, team, self.in_shared)
        block = self.blocks.block
        if block not in around or task.recurrence:
            return self.mappings[task].cost
        # Every block of threads reads all the weights.
        read = sum(buffer.size for buffer in set(task.reads()) if block not in buffer.axes)
        rate = min(FROM_CACHE, _ALL_FROM_CACHE / min(block.size, self.strategy.blocks))
        return max(self.mappings[task].cost, read / rate)

    def _add_barriers(self) -> None:
        block = self.blocks.block
        tasks = {task for task, _ in tasks_in(self.step)}
        self.step = with_barriers(self.step, block, shared={task for task in tasks if task.axes})
        for item in self.step:
            if isinstance(item, Loop) and item.axis is block:  # its threads wait for each other
                item.body = with_barriers(item.body, None, shared=tasks)


def _lay_out(buffer: Buffer) -> None:
    """Row by row, with no gaps."""
    steps, start, size = {}, 0, 1
    for axis in reversed(without(buffer.axes, buffer.reused)):
        steps[axis], start = size, start + size * (axis in buffer.margins)
        size *= axis.size + 2 * (axis in buffer.margins)
    if size >= 1 << 30:
        raise TanulError(f"On a GPU, {buffer.value!r} is too large. Try a smaller batch.")
    buffer.layout, buffer.size = Position(steps, start), round_up(size, WARP)
