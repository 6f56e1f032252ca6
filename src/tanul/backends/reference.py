"""The NumPy back end: each operation as plainly as it can be said, in float64."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tanul.backends.base import Array, Backend, Batches, Runner, Settings
from tanul.program.axes import SAMPLES, Axes, Axis, IndexMap, as_position, without
from tanul.program.derivatives import integer_hash
from tanul.program.graph import Program, Recurrence, in_running_order, needs
from tanul.program.math import ROWS
from tanul.program.operations import Contract, Delay, Gather, Scatter, Spread, View
from tanul.program.values import Arange, Constant, Map, Reduce, Setting, Value

Arrays = dict[Value, Array]
Sizes = Mapping[Axis, int]  # the axes whose size differs, for now, from their own

# Functions that NumPy lacks. The others have NumPy's names.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sigmoid": lambda s: np.exp(-np.logaddexp(0, -s)),
    "softplus": lambda s: np.logaddexp(0, s),
    "relu": lambda s: np.maximum(s, 0),
    "step": lambda s: np.where(s > 0, 1, -1),
    "erf": np.vectorize(math.erf, otypes=[float]),
    "stop_gradient": np.copy,
    "hash": lambda a, b: integer_hash(a.astype(np.uint32), b.astype(np.uint32)),
}


class NumpyBackend(Backend):
    dtype = np.float64

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return np.zeros(shape)

    def accept(self, data: Array) -> Array:
        return data

    def load(self, program: Program, variables: Sequence[Array], batch_size: int) -> Runner:
        return NumpyRunner(program, variables)


class NumpyRunner(Runner):
    def __init__(self, program: Program, variables: Sequence[Array]) -> None:
        self.program = program
        self.variables: Arrays = dict(zip(program.variables, variables, strict=True))
        self.order = in_running_order(program.roots)

    def run(self, data: Sequence[Array], batches: Batches, settings: Settings) -> list[Array]:
        results: list[list[Array]] = [[] for _ in self.program.results]
        for step, (first, rows) in enumerate(zip(batches.first, batches.rows, strict=True)):
            chosen = batches.order[first : first + rows]
            now = {name: np.take(given, step, mode="clip") for name, given in settings.items()}
            arrays = self.record([array[chosen] for array in data], now)
            for parts, value in zip(results, self.program.results, strict=True):
                parts.append(np.array(arrays[value], ndmin=1))
            new = {v: _aligned(arrays[n], n.axes, v.axes) for v, n in self.program.updates.items()}
            for variable, array in {v: array.copy() for v, array in new.items()}.items():
                self.variables[variable][...] = array
        return [np.concatenate(parts) for parts in results]

    def record(self, batch: Sequence[Array], settings: Mapping[str, Any]) -> Arrays:
        """Every value of one step, by its axes. No variable is changed."""
        rows = len(batch[0]) if batch else 0
        settings = {**settings, ROWS: rows}
        arrays = dict(self.variables)
        for value, array in zip(self.program.inputs, batch, strict=True):
            arrays[value] = np.asarray(array, np.float64).reshape(rows, *value.shape)
        with np.errstate(all="ignore"):  # what is not finite is reported by the caller
            for item in self.order:
                if isinstance(item, Recurrence):
                    _run_recurrence(item, arrays, rows)
                elif isinstance(item, Setting):
                    arrays[item] = np.array(settings[item.name], np.float64)
                elif item not in arrays:
                    inputs = [arrays[value] for value in needs(item)]
                    arrays[item] = _compute(item, inputs, {SAMPLES: rows})
        return arrays


def _compute(value: Value, inputs: list[Array], sizes: Sizes) -> Array:
    shape = _shape(value.axes, sizes)
    match value:
        case Constant():
            return np.array(value.number)
        case Arange():
            return np.arange(shape[0], dtype=np.float64)
        case Map():
            function = _FUNCTIONS.get(value.function) or getattr(np, value.function)
            pairs = zip(inputs, value.inputs, strict=True)
            result = function(*(_aligned(array, v.axes, value.axes) for array, v in pairs))
            return np.broadcast_to(np.asarray(result, np.float64), shape)
        case Reduce():
            gone = without(value.input_axes, value.axes)
            array = _aligned(inputs[0], value.inputs[0].axes, gone + value.axes)
            return getattr(np, value.function).reduce(array, axis=tuple(range(len(gone))))
        case Contract():
            number = value.input_axes.index
            a, b, result = ([*map(number, v.axes)] for v in (*value.inputs, value))
            return np.einsum(inputs[0], a, inputs[1], b, result, optimize=True)
        case Delay():
            steps = range(value.time.size)
            delayed = [_delayed(value, inputs[0], step) for step in steps]
            return np.concatenate(delayed, axis=value.axes.index(value.time))
    return _rearrange(value, inputs, sizes)


def _rearrange(value: Value, inputs: list[Array], sizes: Sizes) -> Array:
    shape = _shape(value.axes, sizes)
    match value:
        case View():
            return inputs[0][_indices(value.axes, value.index_map, value.inputs[0].axes, sizes)]
        case Spread():
            total = np.zeros(shape)
            for array, piece, index_map in zip(inputs, value.inputs, value.index_maps, strict=True):
                np.add.at(total, _indices(piece.axes, index_map, value.axes, sizes), array)
            return total
        case Gather():
            return inputs[0][_looked_up(value, value, value.inputs[0], inputs[1], sizes)]
        case Scatter():
            total = np.zeros(shape)
            np.add.at(total, _looked_up(value, value.inputs[0], value, inputs[1], sizes), inputs[0])
            return total
    raise NotImplementedError(value)


def _run_recurrence(recurrence: Recurrence, arrays: Arrays, rows: int) -> None:
    time = recurrence.time
    for value in recurrence.values:
        arrays[value] = np.zeros(_shape(value.axes, {SAMPLES: rows}))
    for step in range(time.size)[:: -1 if recurrence.backwards else 1]:
        for value in recurrence.values:
            if isinstance(value, Delay):
                result = _delayed(value, arrays[needs(value)[0]], step)
            else:
                inputs = [_at_step(arrays[v], v.axes, time, step) for v in value.inputs]
                result = _compute(value, inputs, {SAMPLES: rows, time: 1})
            _at_step(arrays[value], value.axes, time, step)[...] = result


def _delayed(delay: Delay, source: Array, step: int) -> Array:
    source = _aligned(source, needs(delay)[0].axes, delay.axes)
    if 0 <= step - delay.shift < delay.time.size:
        return _at_step(source, delay.axes, delay.time, step - delay.shift)
    return np.zeros_like(_at_step(source, delay.axes, delay.time, step))


def _at_step(array: Array, axes: Axes, time: Axis, step: int) -> Array:
    return array[tuple(slice(step, step + 1) if axis is time else slice(None) for axis in axes)]


def _shape(axes: Axes, sizes: Sizes) -> tuple[int, ...]:
    return tuple(sizes.get(axis, axis.size) for axis in axes)


def _aligned(array: Array, axes: Axes, wanted: Axes) -> Array:
    """The array with its axes in the wanted order, and a size of 1 for those that it lacks."""
    ordered = np.transpose(array, [axes.index(axis) for axis in wanted if axis in axes])
    return ordered[(*(slice(None) if axis in axes else None for axis in wanted), ...)]


def _indices(part: Axes, index_map: IndexMap, whole: Axes, sizes: Sizes) -> tuple[Array, ...]:
    """For each element of the part, its index along each axis of the whole."""
    grid = dict(zip(part, np.indices(_shape(part, sizes), sparse=True), strict=True))
    positions = [as_position(index_map.get(axis, axis)) for axis in whole]
    return tuple(p.start + sum(step * grid[a] for a, step in p.steps.items()) for p in positions)


def _looked_up(
    lookup: Gather | Scatter, entries: Value, table: Value, index: Array, sizes: Sizes
) -> tuple[Array, ...]:
    """For each of the entries, its index along each axis of the table."""
    indices = list(_indices(entries.axes, {lookup.axis: as_position(0)}, table.axes, sizes))
    index = np.nan_to_num(index).clip(0, lookup.axis.size - 1).astype(int)
    indices[table.axes.index(lookup.axis)] = _aligned(index, lookup.inputs[1].axes, entries.axes)
    return tuple(indices)
