"""The code for the loop over steps, which every thread runs and which calls the tasks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any

import numpy as np

from tanul.backends.native.arithmetic import KernelWriter
from tanul.backends.native.code import Code, Index, Int
from tanul.backends.native.frame import PARAMETERS, Call, Frame, thread_share
from tanul.backends.native.moves import write_move
from tanul.backends.native.plan import Plan
from tanul.backends.native.thread_pool import FLAG_STRIDE, spin_until, store_release
from tanul.backends.schedule.kernels import Barrier, Buffer, Kernel, Move, Task
from tanul.backends.schedule.loops import Loop
from tanul.program.axes import Axis

Ready = Callable[[str], bool]
_ATTRIBUTES = 'nounwind noinline "min-legal-vector-width"="512" "prefer-vector-width"="512"'


class ModuleWriter:
    """Writes `run(buffers, call, thread, threads)`. `slots` says what `buffers` must point to."""

    def __init__(
        self, plan: Plan, types: Sequence[np.dtype[Any]], ready: Ready = lambda name: False
    ) -> None:
        """`ready` tells whether an earlier module has a function of this name."""
        self.plan, self.types, self.ready = plan, types, ready
        self.slots: list[Buffer] = []
        self.functions: dict[str, str] = {}  # each body, under a hash: like layers share their code
        self.borrowed: dict[str, None] = {}
        self.declarations: set[str] = set()
        self.code = code = Code()
        self.thread, self.threads = Int(code, "%thread"), Int(code, "%threads")

    def write(self) -> str:
        code, lane = self.code, self.plan.blocks.lane
        steps = [code.load_int("%call", entry) for entry in (Call.FIRST_STEP, Call.END_STEP)]
        rows = code.load_pointer("%call", Call.ROWS)
        self.flags = code.load_pointer("%call", Call.FLAGS)
        self.yield_function = code.load_pointer("%call", Call.YIELD)
        with self._without_denormals(), code.loop(steps[0], steps[1]) as self.step:
            self.blocks = (code.load_int(rows, self.step) + lane.size - 1) // lane.size
            self._write_items(self.plan.step, {})
        parameters = "ptr %buffers, ptr %call, i64 %thread, i64 %threads"
        run = f"define void @run({parameters}) nounwind {self._body(code)}"
        barrier = self._barrier_function()
        tasks = [
            f"define fastcc void @{name}({PARAMETERS}) {_ATTRIBUTES} {body}"
            for name, body in self.functions.items()
        ]
        tasks += [f"declare fastcc void @{name}({PARAMETERS})" for name in self.borrowed]
        return "\n".join([*sorted(self.declarations), run, barrier, *tasks])

    def _body(self, code: Code) -> str:
        self.declarations |= code.declarations
        return "\n".join(["{", *code.lines, "ret void", "}"])

    def _write_items(self, items: Sequence[Task | Loop], around: dict[Axis, Index]) -> None:
        code, block = self.code, self.plan.blocks.block
        for item in items:
            if isinstance(item, Barrier):
                arguments = (
                    f"ptr {self.flags}, ptr {self.yield_function}, i64 %thread, i64 %threads"
                )
                code.emit(f"call void @barrier({arguments})")
            elif isinstance(item, Task):
                everyone = item in self.plan.shared or block in around
                with code.when("true" if everyone else code.compare(self.thread, "eq", 0)):
                    self._write_call(item, around)
            elif item.axis is block:
                with thread_share(code, self.blocks) as span, code.loop(*span) as index:
                    self._write_items(item.body, {**around, block: index})
            else:
                with code.loop(0, item.axis.size) as index:
                    time = item.axis.size - 1 - index if item.backwards else index
                    self._write_items(item.body, {**around, item.axis: time})

    def _write_call(self, task: Task, around: dict[Axis, Index]) -> None:
        frame = Frame(self.plan, task, tuple(around))
        if isinstance(task, Kernel):
            KernelWriter(task, frame).write()
        elif isinstance(task, Move):
            write_move(task, frame, self.types)
        body = self._body(frame.code)
        name = f"tanul_task_{sha256(body.encode()).hexdigest()[:32]}"
        if self.ready(name):
            self.borrowed[name] = None
        else:
            self.functions[name] = body
        buffers = self.code.at("%buffers", len(self.slots), "ptr")
        self.slots += frame.buffers
        time = around[task.recurrence.time] if task.recurrence else "poison"
        block = around.get(frame.block, "poison")
        numbers = self.step, self.thread, self.threads, self.blocks, block, time
        arguments = ", ".join(f"i64 {number}" for number in numbers)
        self.code.emit(f"call fastcc void @{name}(ptr {buffers}, ptr %call, {arguments})")

    def _barrier_function(self) -> str:
        """Each thread counts its barriers in its own flag, and goes on when all have caught up."""
        code = Code()
        own = code.at("%flags", Int(code, "%thread") * FLAG_STRIDE, "i64")
        reached = code.load_int(own) + 1
        store_release(code, own, reached)
        with code.loop(0, Int(code, "%threads")) as other:
            flag = code.at("%flags", other * FLAG_STRIDE, "i64")
            spin_until(code, self.plan.processor, flag, "sge", reached)
        parameters = "ptr %flags, ptr %yield, i64 %thread, i64 %threads"
        return f"define internal void @barrier({parameters}) nounwind {self._body(code)}"

    @contextmanager
    def _without_denormals(self) -> Iterator[None]:
        """Numbers below 1e-38 are slow, so they count as 0. The caller's flags are put back."""
        code, family = self.code, self.plan.processor.family
        if family == "x86_64":
            saved, changed = code.alloca(1), code.alloca(1)
            code.call("void", "x86.sse.stmxcsr", ("ptr", saved))
            flags = code.make(f"or i32 {code.make(f'load i32, ptr {saved}')}, {0x8040}")
            code.emit(f"store i32 {flags}, ptr {changed}")
            code.call("void", "x86.sse.ldmxcsr", ("ptr", changed))
            yield
            code.call("void", "x86.sse.ldmxcsr", ("ptr", saved))
        elif family == "aarch64":
            saved = code.call("i64", "aarch64.get.fpcr")
            code.call("void", "aarch64.set.fpcr", ("i64", code.make(f"or i64 {saved}, {1 << 24}")))
            yield
            code.call("void", "aarch64.set.fpcr", ("i64", saved))
        else:
            yield
