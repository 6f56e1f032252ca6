"""What the function for one task is given, and how it finds its elements."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from enum import IntEnum

from tanul.backends.native.code import Code, Index, Int
from tanul.backends.native.plan import Plan
from tanul.backends.schedule.kernels import Buffer, Task
from tanul.program.axes import Axes, Axis, Position

PARAMETERS = (
    "ptr %buffers, ptr %call, i64 %step, i64 %thread, i64 %threads, i64 %blocks, "
    "i64 %block, i64 %time"
)
Point = Mapping[Axis, Index]


class Call(IntEnum):
    """The entries of the array that describes one call. The data and the results follow."""

    RUN = 0
    BUFFERS = 1
    THREADS = 2  # that take part, once that is settled
    FIRST_STEP = 3
    END_STEP = 4
    FLAGS = 5
    YIELD = 6
    ORDER = 7
    FIRST = 8
    ROWS = 9
    SETTINGS = 10
    ARRAYS = 11


class Frame:
    def __init__(self, plan: Plan, task: Task, around: Axes) -> None:
        self.plan, self.code = plan, Code()
        self.block = plan.blocks.block
        self.is_shared = task in plan.shared
        self.buffers = list(dict.fromkeys(task.buffers()))
        if task in plan.tilings and plan.tilings[task].panel:
            self.buffers.append(plan.spilled)
        self.outer: dict[Axis, Index] = {
            axis: self.given("block" if axis is self.block else "time") for axis in around
        }
        self.starts = {buffer: self._start(k, buffer) for k, buffer in enumerate(self.buffers)}

    def given(self, name: str) -> Int:
        return Int(self.code, f"%{name}")

    def from_call(self, entry: int) -> str:
        return self.code.load_pointer("%call", entry)

    def for_this_step(self, entry: Call) -> Int:
        return self.code.load_int(self.from_call(entry), self.given("step"))

    def settings(self) -> str:
        """Where this step's settings lie."""
        before = self.given("step") * len(self.plan.settings)
        return self.code.at(self.from_call(Call.SETTINGS), before)

    def _start(self, slot: int, buffer: Buffer) -> str:
        start = self.code.load_pointer("%buffers", slot)
        # A buffer that holds one block only is there once for each thread.
        is_private = self.block in buffer.reused and self.plan.strategy.threads > 1
        return self.code.at(start, self.given("thread") * buffer.size) if is_private else start

    def address(self, buffer: Buffer, offset: Position, point: Point) -> str:
        return self.code.at(self.starts[buffer], offset_at(offset, point))

    def length(self, axis: Axis) -> Index:
        """A short batch fills fewer blocks."""
        return self.given("blocks") if axis is self.block and axis.size > 1 else axis.size

    @contextmanager
    def loops(self, axes: Sequence[Axis], point: Point) -> Iterator[dict[Axis, Index]]:
        with ExitStack() as stack:
            inner = {a: stack.enter_context(self.code.loop(0, self.length(a))) for a in axes}
            yield {**point, **inner}


@contextmanager
def thread_share(code: Code, iterations: Index) -> Iterator[tuple[Index, Index]]:
    """This thread's part of a loop. The body is skipped if that is empty."""
    thread, threads = Int(code, "%thread"), Int(code, "%threads")
    low, high = ((threads - 1 + k * iterations) // threads for k in (thread, thread + 1))
    with code.when(code.compare(low, "slt", high)):
        yield low, high


def offset_at(offset: Position, point: Point) -> Index:
    """Outer loops' terms come first, so that LLVM can lift them out of the inner loops."""
    return sum((index * offset.step(axis) for axis, index in point.items()), offset.start)
