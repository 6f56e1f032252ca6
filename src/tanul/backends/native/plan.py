"""Plans a step: layouts, tiles, which thread does what, and the barriers between them."""

from tanul.backends.integers import ceil_div, round_up
from tanul.backends.native.bfloat16 import with_paired_products
from tanul.backends.native.convolutions import with_gathered_gradients
from tanul.backends.native.layout import CACHE_LINE, inner_axis, lay_out
from tanul.backends.native.panels import order_loops
from tanul.backends.native.processor import Processor
from tanul.backends.native.split_sums import with_split_sums
from tanul.backends.native.strategy import Strategy, candidates, keeping_rows
from tanul.backends.native.tiles import CACHE, Tiling, best_tiling
from tanul.backends.schedule.blocks import Blocks
from tanul.backends.schedule.fusion import fuse
from tanul.backends.schedule.kernels import Access, Barrier, Buffer, Kernel, Move, Task, add_move
from tanul.backends.schedule.loops import Loop, loop_axes, nest, reuse_memory, with_barriers
from tanul.program.axes import Axes, Axis, count, without
from tanul.program.graph import Program
from tanul.program.values import Value

WORTH_SHARING = 600  # cycles; a shorter task is quicker on one thread than with a barrier after it
_BETWEEN_CORES = 0.15  # cycles for each number
_BEYOND_CACHE = 0.5  # likewise


def best_plan(program: Program, batch_size: int, threads: int, processor: Processor) -> Plan:
    def best_of(strategies: list[Strategy], *others: Plan) -> Plan:
        plans = (Plan(program, batch_size, strategy, processor) for strategy in strategies)
        return min([*others, *plans], key=lambda plan: plan.cycles)

    program = with_gathered_gradients(program) if program.updates else program
    best = best_of(candidates(program, batch_size, threads, processor))
    return best_of(keeping_rows(best.strategy, program, batch_size, processor), best).finished()


class Plan:
    def __init__(
        self, program: Program, batch_size: int, strategy: Strategy, processor: Processor
    ) -> None:
        self.strategy, self.processor = strategy, processor
        self.settings = program.settings
        # In inference, every plan adds a sum's terms in the same order, and so gives the same bits.
        self.is_inference = not program.updates
        self.blocks = Blocks.of(batch_size, strategy.block_size)
        block = self.blocks.block
        partial_sums = strategy.by_block and block.size > 1
        program = self.blocks.split(program, partial_sums, 1 if strategy.keeps_rows else 4, CACHE)
        if not strategy.by_block and strategy.threads > 1 and not self.is_inference:
            program = with_split_sums(program, block, batch_size, strategy.threads)
        if processor.uses_bfloat16 and not self.is_inference:
            program = with_paired_products(program, block)
        fused = fuse(program, block, one_by_one=True)
        self.variables, self.tasks = fused.variables, fused.tasks

        self.inner: dict[Buffer, Axis | None] = {}
        for buffer in [*fused.variables, *(b for task in self.tasks for b in task.writes())]:
            self._lay_out(buffer, inner_axis(buffer, self.blocks, strategy.lanes_are_samples))

        self.tilings: dict[Task, Tiling] = {}
        self.shared: set[Task] = set()  # tasks whose own loops are split between the threads
        self._transposed: dict[tuple[Buffer, Axis], Buffer] = {}
        loops = loop_axes(self._nested())
        # Products first: the transposed copies that they need are then free for the others.
        for kernel in sorted(fused.kernels, key=lambda k: -count(k.axes + k.summed)):
            self._tile(kernel, loops[kernel])

        self.step = self._nested()
        self.buffers = reuse_memory(self.step)
        for buffer in self.buffers:
            buffer.reused -= {self.inner[buffer]}
            self._lay_out(buffer, self.inner[buffer])
        self.cycles = 0.0
        for task, around in loop_axes(self.step).items():
            self._add_cost(task, around)
        whole_batch = sum(b.size for b in self.buffers if block in b.axes and block not in b.reused)
        self.cycles += _BEYOND_CACHE * max(0, whole_batch / strategy.threads - CACHE / 2)
        if strategy.threads > 1:
            self.step = with_barriers(self.step, block, self.shared)
            loops = loop_axes(self.step)
            barriers = sum(count(loops[task]) for task in loops if isinstance(task, Barrier))
            self.cycles += WORTH_SHARING / 2 * strategy.threads * barriers

    def finished(self) -> Plan:
        """Makes the choices that do not bear on which plan is best."""
        for task, around in loop_axes(self.step).items():
            if isinstance(task, Kernel):
                order_loops(task, self.tilings[task], around, self.is_inference)
        sizes = (t.tile_count * t.tile_floats for t in self.tilings.values() if t.panel)
        self.spilled = Buffer(Value(()), reused={self.blocks.block})  # one for each thread
        self.spilled.size = round_up(max(sizes, default=0), CACHE_LINE)
        self.buffers.append(self.spilled)
        return self

    def _nested(self) -> list[Task | Loop]:
        return nest(self.tasks, self.blocks.block, self.strategy.by_block)

    def _lay_out(self, buffer: Buffer, inner: Axis | None) -> None:
        self.inner[buffer] = inner
        lay_out(buffer, inner, self.processor)

    def _tile(self, kernel: Kernel, around: Axes) -> None:
        def best(threads: int) -> Tiling:
            return best_tiling(
                kernel,
                around,
                self.blocks.block,
                threads,
                self.processor,
                has_transposed_copy,
                self.is_inference,
            )

        def has_transposed_copy(buffer: Buffer, axis: Axis) -> bool:
            return (buffer, axis) in self._transposed

        threads = 1 if self.blocks.block in around else self.strategy.threads
        tiling = best(threads)
        if tiling.split and tiling.cost * threads < WORTH_SHARING:
            tiling = best(1)
        self.tilings[kernel] = tiling
        for value, axis in tiling.transposed.items():
            access = kernel.loads[value]
            copy = self._transposed_copy(access.buffer, axis)
            kernel.loads[value] = Access(copy, access.index_map)

    def _transposed_copy(self, buffer: Buffer, inner: Axis) -> Buffer:
        if (buffer, inner) not in self._transposed:
            # What lay side by side stays near, so that a sum along it reads both in order.
            axes = tuple(sorted(buffer.axes, key=lambda axis: axis is self.inner[buffer]))
            copy = Buffer(Value(axes), margins=buffer.margins)
            self._lay_out(copy, inner)
            add_move(self.tasks, Move(buffer.axes, None, buffer, copy), at_once=inner)
            self._transposed[buffer, inner] = copy
        return self._transposed[buffer, inner]

    def _add_cost(self, task: Task, around: Axes) -> None:
        if task in self.tilings:
            cycles, shared = self.tilings[task].cost, self.tilings[task].split is not None
        else:
            is_far = any(buffer.size > CACHE // 4 for buffer in task.writes())
            cycles = 20 + count(without(task.axes, around)) * (0.6 if is_far else 0.15)
            shared = cycles > WORTH_SHARING and any(task.writes())
        if shared and self.strategy.threads > 1 and self.blocks.block not in around:
            self.shared.add(task)
            cycles /= 1 if task in self.tilings else self.strategy.threads
        if self.blocks.block in around:
            iterations = count(without(around, [self.blocks.block]))
            cycles *= iterations * ceil_div(self.blocks.block.size, self.strategy.threads)
            if self.strategy.threads > 1 and not self.is_inference:  # each needs all updates
                weights = {b for b in task.reads() if self.blocks.block not in b.axes}
                cycles += _BETWEEN_CORES * sum(buffer.size for buffer in weights)
        else:
            if task in self.shared and self.blocks.block in task.axes:
                # What one core writes, another will read.
                cycles += _BETWEEN_CORES * count(without(task.axes, around)) / 2
            elif task in self.shared:  # a sum over the batch reads the other threads' blocks
                rows = {b for b in task.reads() if self.blocks.block in b.axes}
                cycles += _BETWEEN_CORES * sum(buffer.size for buffer in rows) / 2
            cycles *= count(around)
        self.cycles += cycles
