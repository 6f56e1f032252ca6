"""Gives compiled programs their memory, and calls them."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.backends.base import (
    Array,
    Backend,
    Batches,
    Port,
    Runner,
    Settings,
    Types,
    compile_once,
    settings_table,
)
from tanul.backends.native import compiling, winograd
from tanul.backends.native.compiling import Compiled
from tanul.backends.native.frame import Call
from tanul.backends.native.layout import CACHE_LINE, inner_axis, lay_out
from tanul.backends.native.plan import best_plan
from tanul.backends.native.processor import host
from tanul.backends.native.strategy import useful_threads
from tanul.backends.native.thread_pool import FLAG_STRIDE
from tanul.backends.native.threads import (
    MOST_THREADS,
    fast_cores,
    pool,
    usable_cores,
    yield_address,
)
from tanul.backends.schedule.kernels import Buffer
from tanul.checks import whole
from tanul.errors import TanulError
from tanul.program.axes import Axis
from tanul.program.graph import Program
from tanul.program.records import fingerprint
from tanul.program.values import Value

_LONGEST_WITH_GIL = 300_000  # cycles for which other Python threads may be kept waiting
_LONGEST_AT_A_PORT = 2_000_000  # cycles; a longer run gains nothing there
_MOST_AT_A_PORT = 1 << 19  # bytes; to copy more would take longer than to pass their address


class NativeBackend(Backend):
    has_ports = True

    def __init__(self, threads: int | None, precision: str) -> None:
        self.threads = None if threads is None else min(whole("threads", threads), MOST_THREADS)
        self.processor = host().with_bfloat16() if precision == "bfloat16" else host()

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return self.zeros_together([shape])[1][0]

    def zeros_together(self, shapes: Sequence[tuple[int, ...]]) -> tuple[Array, list[Array]]:
        """Arrays like any other to NumPy, whose rows lie as the machine code expects them."""
        buffers = [Buffer(Value(tuple(Axis("size", size) for size in shape))) for shape in shapes]
        for buffer in buffers:
            lay_out(buffer, inner_axis(buffer, None, lanes_are_samples=False), self.processor)
        flat, arrays, start = _aligned_zeros(sum(buffer.size for buffer in buffers)), [], 0
        for shape, buffer in zip(shapes, buffers, strict=True):
            strides = [4 * buffer.layout.step(axis) for axis in buffer.axes]
            arrays.append(np.ndarray(shape, np.float32, flat[start:], strides=strides))
            start += buffer.size
        return flat, arrays

    def with_fewer_products(self, forward: Program) -> Program:
        """Not in bfloat16, which has too few digits for it."""
        return forward if self.processor.uses_bfloat16 else winograd.with_fewer_products(forward)

    def side_by_side(self, networks: int) -> tuple[int, int | None]:
        """A core for each network: then nothing passes between cores."""
        return min(networks, self.threads or usable_cores()), 1

    def load(self, program: Program, variables: Sequence[Array], batch_size: int) -> Runner:
        return NativeRunner(self, program, variables, batch_size)


class Workspace:
    """The buffers for one call at a time, and the table of their addresses."""

    def __init__(self, compiled: Compiled, variables: Sequence[Array]) -> None:
        self.compiled, needs = compiled, compiled.needs
        # All are kept alive here, as the table holds only their addresses.
        self.memory = [*variables, *allocate_buffers(needs.sizes)]
        self.table = np.array([*map(_address, self.memory)], np.uint64)[needs.slots]
        self.table_address = _address(self.table)
        self._flags = np.zeros(needs.threads * FLAG_STRIDE, np.int64)
        run, flags = compiled.code.entry, _address(self._flags)
        self._header = [run, self.table_address, 0, 0, 0, flags, yield_address()]

    def call(self, addresses: list[int]) -> Any:
        """The array that describes a call. `Call` says what the addresses are of."""
        entries = [*self._header, *addresses]
        return (ctypes.c_int64 * len(entries))(*entries)

    def run(self, call: Any, threads: int, cycles: float) -> None:
        if threads > 1:
            pool.run(call, threads, cycles)
        else:
            self.compiled.code.run(self.table_address, call, 0, 1)

    def bound(self, arrays: list[NDArray[Any]], steps: int, cycles: float) -> Callable[[], object]:
        """The steps on these arrays, as a function that has nothing left to prepare."""
        call, tuner = self.call([*map(_address, arrays)]), self.compiled.tuner
        call[Call.END_STEP] = steps

        def shared() -> None:
            self.run(call, tuner.threads_for(cycles), cycles)

        run: Callable[[], object] = shared
        if cycles < tuner.worth_sharing or (tuner.threads == 1 and cycles < _LONGEST_WITH_GIL):
            table, number = ctypes.c_void_p(self.table_address), ctypes.c_int64
            run = partial(self.compiled.code.run_with_gil, table, call, number(0), number(1))
        vars(run)["kept_alive"] = self, arrays
        return run


class NativeRunner(Runner):
    def __init__(
        self, backend: NativeBackend, program: Program, variables: Sequence[Array], batch_size: int
    ) -> None:
        self.program, self.variables, self.batch_size = program, variables, batch_size
        self.processor = backend.processor
        self.threads = backend.threads or useful_threads(
            program, batch_size, fast_cores(), self.processor
        )
        self.idle: dict[Types, list[Workspace]] = {}  # several, if several threads call at once
        self.code: dict[Types, Compiled] = {}

    def run(self, data: Sequence[Array], batches: Batches, settings: Settings) -> list[Array]:
        types = tuple(array.dtype for array in data)
        idle = self.idle.setdefault(types, [])
        try:
            workspace = idle.pop()
        except IndexError:
            workspace = None
        workspace = workspace or Workspace(self._compile(types), self.variables)
        needs, steps = workspace.compiled.needs, len(batches.rows)

        table = settings_table(needs.settings, batches, settings)
        results = [np.empty(shape, np.float32) for shape in batches.result_shapes(self.program)]
        given = [batches.order, batches.first, batches.rows, table, *data, *results]
        call = workspace.call([*map(_address, given)])
        filled = batches.rows[0] / self.batch_size
        for first, end, threads in workspace.compiled.tuner.stretches(steps, filled):
            call[Call.FIRST_STEP], call[Call.END_STEP] = first, end
            workspace.run(call, threads, (end - first) * filled * needs.cycles)
        idle.append(workspace)
        return results

    def port(self, like: Sequence[Array]) -> Port | None:
        compiled, rows = self._compile(tuple(array.dtype for array in like)), len(like[0])
        cycles = compiled.needs.cycles * rows / self.batch_size
        if cycles > _LONGEST_AT_A_PORT or sum(array.nbytes for array in like) > _MOST_AT_A_PORT:
            return None
        batches = Batches.cut(np.arange(rows, dtype=np.int64), self.batch_size)
        steps, names = len(batches.rows), compiled.needs.settings
        inputs = [np.zeros(array.shape, array.dtype) for array in like]
        settings = np.zeros((steps, len(names)), np.float32)
        results = [np.zeros(shape, np.float32) for shape in batches.result_shapes(self.program)]
        arrays = [batches.order, batches.first, batches.rows, settings, *inputs, *results]
        run = Workspace(compiled, self.variables).bound(arrays, steps, cycles)
        return Port(inputs, batches, names, settings, results, run)

    def _compile(self, types: Types) -> Compiled:
        if types not in self.code:
            choices = self.batch_size, self.threads, self.processor
            key = f"{types} {choices} {fingerprint(self.program)}"
            plan = partial(best_plan, self.program, *choices)
            self.code[types] = compile_once(
                key, partial(compiling.compiled, key, plan, types, self.processor)
            )
        return self.code[types]


def allocate_buffers(sizes: Sequence[int]) -> list[NDArray[np.float32]]:
    """Zeros for a workspace's buffers, side by side in one allocation."""
    try:
        memory = _aligned_zeros(sum(sizes))
    except MemoryError:
        raise TanulError(
            f"One batch of this network needs {4e-9 * sum(sizes):.1f} GB, which is more memory "
            "than is free. Try a smaller batch_size, or smaller layers."
        ) from None
    return [memory[start:end] for start, end in pairwise([0, *accumulate(sizes)])]


def _address(array: NDArray[Any]) -> int:
    return int(array.ctypes.data)


def _aligned_zeros(size: int) -> NDArray[np.float32]:
    """Zeros that start on a cache line."""
    memory = np.zeros(size + CACHE_LINE, np.float32)
    return memory[-_address(memory) // 4 % CACHE_LINE :][:size]
