"""What every back end offers: memory for arrays, and a way to run a program on batches."""

import gc
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.program.graph import Program
from tanul.program.math import ROWS

Array = Any  # a NumPy array, or one that acts like it in a GPU's memory
Settings = Mapping[str, float | NDArray[np.float64]]  # one number for all steps, or one for each
Types = tuple[np.dtype[Any], ...]  # of the data, which a program is compiled for


@dataclass
class Batches:
    """The rows for each step: step k takes `order[first[k] : first[k] + rows[k]]`."""

    order: Array  # int64 row numbers, in the back end's memory
    first: NDArray[np.int64]
    rows: NDArray[np.int64]

    @classmethod
    def cut(cls, order: Array, batch_size: int, epochs: int = 1) -> Batches:
        """Cuts each of the epochs that `order` lists into batches. The last may be short."""
        length = len(order) // epochs
        edges = np.arange(0, length, batch_size)
        first = (np.arange(0, len(order), length)[:, None] + edges).ravel()
        rows = np.empty((epochs, len(edges)), np.int64)
        rows[:] = np.minimum(batch_size, length - edges)
        return cls(order, first, rows.ravel())

    def result_shapes(self, program: Program) -> list[tuple[int, ...]]:
        """A result has a row for each entry of the order or, with no samples, for each step."""
        steps, rows = len(self.rows), len(self.order)
        return [(rows, *value.shape) if value.axes else (steps,) for value in program.results]


def settings_table(names: Sequence[str], batches: Batches, settings: Settings) -> Array:
    """The named settings as (steps, names), in float32."""
    table = np.empty((len(batches.rows), len(names)), np.float32)
    for k, name in enumerate(names):
        table[:, k] = batches.rows if name == ROWS else settings[name]
    return table


@dataclass(slots=True)
class Port:
    """A run on arrays that stay in place, for one thread at a time: fill, run, read."""

    inputs: list[NDArray[Any]]
    batches: Batches
    names: list[str]  # of the settings
    settings: NDArray[np.float32]  # (steps, names)
    results: list[NDArray[np.float32]]
    run: Callable[[], object]


class Runner(ABC):
    """A program that is ready to run on certain variables."""

    @abstractmethod
    def run(self, data: Sequence[Array], batches: Batches, settings: Settings) -> list[Array]:
        """Runs one step for each batch, and gives a NumPy array for each of the results."""

    def port(self, like: Sequence[Array]) -> Port | None:
        """A quicker way to go through data like these again and again, if there is one."""
        return None


class Backend(ABC):
    """Runs programs. It knows their operations, and nothing of layers."""

    arrays: Any = np  # the module that makes arrays in this back end's memory
    dtype: type = np.float32
    inference_rows = 256  # in a batch, when only predicting
    has_ports = False  # whether a few rows are worth a program of their own
    working_memory = 64 << 20  # bytes for one batch's values; a larger batch is taken in parts

    @abstractmethod
    def zeros(self, shape: tuple[int, ...]) -> Array:
        """Room for a variable."""

    def zeros_together(self, shapes: Sequence[tuple[int, ...]]) -> tuple[Array, list[Array]]:
        """One flat array, which one message can carry, and variables that lie within it."""
        starts = [0, *accumulate(map(prod, shapes))]
        flat, parts = self.zeros((starts[-1],)), zip(shapes, pairwise(starts), strict=True)
        return flat, [flat[start:end].reshape(shape) for shape, (start, end) in parts]

    @abstractmethod
    def load(self, program: Program, variables: Sequence[Array], batch_size: int) -> Runner:
        """Prepares a program for batches of up to `batch_size` rows."""

    def accept(self, data: Array) -> Array:
        """Data in a form that programs can read. The usual forms are not copied."""
        in_place = (
            data.flags.c_contiguous
            and getattr(data.flags, "aligned", True)
            and data.dtype in READABLE
        )
        return data if in_place else self.arrays.array(data, dtype=np.float32, order="C")

    def with_fewer_products(self, forward: Program) -> Program:
        """The same but for rounding. It comes before backpropagation, which then gains too."""
        return forward

    def side_by_side(self, networks: int) -> tuple[int, int | None]:
        """How many of some small networks to train at once, and the `threads` for each."""
        return 1, None

    def to_backend(self, array: Array) -> Array:
        return np.asarray(array)

    def to_numpy(self, array: Array) -> NDArray[Any]:
        return np.array(array)


def compile_once[Compiled](key: Hashable, compile: Callable[[], Compiled]) -> Compiled:
    """What `compile` gives, from a least-recently-used cache if that has the key."""
    with compile_lock:  # threads that want the same program wait for the first, and share it
        compiled: Compiled = _compiled.pop(key, None) or _without_collecting(compile)
        _compiled[key] = compiled
        for old in list(_compiled)[:-_CACHED_PROGRAMS]:
            del _compiled[old]
    return compiled


def _without_collecting[Compiled](compile: Callable[[], Compiled]) -> Compiled:
    """Planning makes many small objects, which the garbage collector would search many times."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        return compile()
    finally:
        if was_on:
            gc.enable()


compile_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a compiler in the midst of its work
    os.register_at_fork(
        before=compile_lock.acquire,
        after_in_parent=compile_lock.release,
        after_in_child=compile_lock.release,
    )
_CACHED_PROGRAMS = 48
_compiled: dict[Hashable, Any] = {}  # clear it to time compiling
READABLE = tuple(map(np.dtype, ("float32", "float64", "uint8", "int32", "int64")))
