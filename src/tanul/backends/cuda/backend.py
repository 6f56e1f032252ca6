"""Gives compiled programs their memory on the GPU, and launches them."""

import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.backends.base import (
    Array,
    Backend,
    Batches,
    Runner,
    Settings,
    Types,
    compile_once,
    settings_table,
)
from tanul.backends.cuda.device import STREAMS, Launch, find_device
from tanul.backends.cuda.plan import best_plan
from tanul.backends.cuda.source import Call, SourceWriter
from tanul.backends.schedule.kernels import Buffer, Task
from tanul.backends.schedule.loops import Loop
from tanul.checks import whole
from tanul.program.graph import Program
from tanul.program.records import fingerprint

_AT_ONCE = 4  # networks side by side
_SPARE = 4  # multiprocessors that they leave for the small work between epochs, such as shuffling
_cublas_lock = threading.Lock()  # all graphs share its streams and workspaces


class CudaBackend(Backend):
    inference_rows = 2048

    def __init__(self, threads: int | None, precision: str) -> None:
        """`threads` counts the multiprocessors that a step may hold."""
        self.device, self.precision = find_device(), precision
        self.specs = specs = self.device.specs
        if threads is not None:
            share = min(whole("threads", threads), specs.multiprocessors)
            self.specs = replace(specs, multiprocessors=share)
        self.arrays, self.working_memory = self.device.arrays, self.device.memory // 32

    def zeros(self, shape: tuple[int, ...]) -> Array:
        with self.device.allocating():
            return self.arrays.zeros(shape, np.float32)

    def to_backend(self, array: Array) -> Array:
        with self.device.allocating():
            return self.arrays.asarray(array)

    def to_numpy(self, array: Array) -> NDArray[Any]:
        return np.asarray(self.arrays.asnumpy(array))

    def side_by_side(self, networks: int) -> tuple[int, int | None]:
        """A small network mostly waits, so each gets a share of the multiprocessors."""
        usable = max(1, self.specs.multiprocessors - _SPARE)
        at_once = min(networks, _AT_ONCE, usable)
        return at_once, usable // at_once

    def load(self, program: Program, variables: Sequence[Array], batch_size: int) -> Runner:
        return CudaRunner(self, program, variables, batch_size)


class Compiled:
    """A program's kernels. They hold no numbers, so networks of one shape share them."""

    def __init__(
        self, backend: CudaBackend, program: Program, batch_size: int, types: Types
    ) -> None:
        self.plan = best_plan(program, batch_size, backend.specs, backend.precision)
        self.writer = SourceWriter(self.plan, types)
        self.shared_bytes = 4 * self.plan.shared_size
        source = self.writer.write()
        self.kernels = backend.device.compile(
            source, list(self.writer.arguments), self.shared_bytes
        )


class Workspace:
    """A program's buffers, and its launches on them."""

    def __init__(
        self, backend: CudaBackend, compiled: Compiled, variables: Sequence[Array], arrays: int
    ) -> None:
        self.backend, self.device, self.compiled = backend, backend.device, compiled
        self.plan = plan = compiled.plan
        self.call = backend.arrays.zeros(Call.ARRAYS + arrays, np.int64)
        self.memory = dict(zip(plan.variables, variables, strict=True))
        for buffer in plan.buffers:
            if buffer not in self.memory and buffer not in plan.in_shared:
                block = plan.blocks.block
                copies = min(plan.strategy.blocks, block.size) if block in buffer.reused else 1
                kind = np.uint16 if buffer in plan.in_bfloat16 else np.float32
                self.memory[buffer] = backend.arrays.zeros(copies * buffer.size, kind)
        self.replay: Callable[[], None] | None = None

    def run(self, steps: int) -> None:
        if not self.plan.products:
            self._launch("all_steps", self.plan.strategy.blocks, 0, None)
            return
        with _cublas_lock:
            self.replay = self.replay or self.device.capture(self._launches())
            for _ in range(steps):
                self.replay()
            self.device.wait()

    def _addresses(self, buffers: Sequence[Buffer]) -> list[int]:
        return [self.device.address(self.memory[buffer]) for buffer in buffers]

    def _launch(self, name: str, blocks: int, time: int, stream: int | None) -> None:
        compiled = self.compiled
        buffers = self._addresses(compiled.writer.arguments[name])
        arguments = [self.device.address(self.call), time, *buffers]
        shared_bytes = compiled.shared_bytes if name in compiled.writer.use_shared else 0
        self.device.launch(compiled.kernels[name], blocks, shared_bytes, arguments, stream)

    def _launcher(self, task: Task, time: int) -> Callable[[int], None]:
        writer = self.compiled.writer
        if product := self.plan.products.get(task):
            buffers = product.a, product.b, product.c
            in_bfloat16 = [buffer in self.plan.in_bfloat16 for buffer in buffers]
            tf32 = self.backend.precision == "tf32"
            return self.device.gemm(product, self._addresses(buffers), in_bfloat16, tf32)
        return functools.partial(self._launch, writer.kernel_of[task], writer.jobs(task), time)

    def _launches(self) -> list[Launch]:
        """Each launch waits only for those that share its buffers, and overlaps with the rest."""
        launches: list[Launch] = []
        written: dict[Buffer, int] = {}
        side_streams = itertools.cycle(range(1, STREAMS))
        read: dict[Buffer, list[int]] = {}
        for task, time in _unrolled(self.plan.step):
            after = [written[b] for b in task.buffers() if b in written]
            after += [k for buffer in task.writes() for k in read.pop(buffer, [])]
            # The rows' way forward and back is one chain. Work on weights goes beside it.
            beside = launches[max(after)].stream if after else 0
            stream = 0 if self.plan.blocks.block in task.axes else beside or next(side_streams)
            for buffer in task.reads():
                read.setdefault(buffer, []).append(len(launches))
            written |= dict.fromkeys(task.writes(), len(launches))
            launches.append(Launch(self._launcher(task, time), stream, after))
        ends = {launch.stream: k for k, launch in enumerate(launches)}
        next_step = functools.partial(self._launch, "next_step", 1, 0)
        return [*launches, Launch(next_step, 0, list(ends.values()))]


def _unrolled(items: Sequence[Task | Loop], time: int = 0) -> list[tuple[Task, int]]:
    tasks = []
    for item in items:
        if isinstance(item, Task):
            tasks.append((item, time))
        else:
            for step in range(item.axis.size)[:: -1 if item.backwards else 1]:
                tasks += _unrolled(item.body, step)
    return tasks


class CudaRunner(Runner):
    def __init__(
        self, backend: CudaBackend, program: Program, variables: Sequence[Array], batch_size: int
    ) -> None:
        self.backend, self.program = backend, program
        self.variables, self.batch_size = variables, batch_size
        self.workspaces: dict[Types, Workspace] = {}
        self._lock = threading.Lock()  # it has one set of buffers

    def run(self, data: Sequence[Array], batches: Batches, settings: Settings) -> list[Array]:
        backend, device = self.backend, self.backend.device
        with self._lock, device.allocating(), device.own_stream():
            workspace = self._workspace(tuple(array.dtype for array in data))
            table = settings_table(workspace.plan.settings, batches, settings)
            given = [batches.order, *map(backend.to_backend, (batches.first, batches.rows, table))]
            results = [backend.zeros(shape) for shape in batches.result_shapes(self.program)]
            call = np.zeros(workspace.call.shape, np.int64)
            call[Call.STEPS :] = [len(table), *map(device.address, [*given, *data, *results])]
            workspace.call[...] = backend.to_backend(call)
            workspace.run(len(table))
            return [backend.to_numpy(result) for result in results]

    def _workspace(self, types: Types) -> Workspace:
        if types not in self.workspaces:
            backend, program, size = self.backend, self.program, self.batch_size
            target = backend.device, backend.specs, backend.precision
            key = fingerprint(program), types, size, target
            compiled = compile_once(key, lambda: Compiled(backend, program, size, types))
            arrays = len(types) + len(program.results)
            self.workspaces[types] = Workspace(backend, compiled, self.variables, arrays)
        return self.workspaces[types]
