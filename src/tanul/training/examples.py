"""Checks the arrays that a network is given, because machine code checks nothing."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from tanul.backends.base import READABLE, Array, Backend
from tanul.checks import number, whole
from tanul.errors import TanulError
from tanul.layers.architecture import Architecture
from tanul.layers.losses import Loss, cross_entropy

ClassWeight = Mapping[int, float] | Literal["balanced"] | None
LARGEST = 3.4e38  # of float32
_PART = 1 << 17  # numbers checked at a time, so that they are read from memory only once
_FEW = 64  # numbers, which Python checks in less time than a call to NumPy takes


class Form(NamedTuple):
    """What comes with x. Each form needs a program of its own."""

    padded: bool
    indices: bool = False  # whether y holds class indices, with no axis for the units
    weighted: bool = False


@dataclass
class Examples:
    """x, then lengths, y and row weights where given, ready for a back end to read."""

    data: list[Array]
    form: Form
    largest: float  # the size of the largest number in x and y
    chosen: Array | None = None  # the numbers of the rows to use, if not all

    @property
    def rows(self) -> int:
        return len(self.data[0] if self.chosen is None else self.chosen)

    def numbered(self, order: Array) -> Array:
        """The data's row numbers, for numbers that count only the rows in use."""
        return order if self.chosen is None else self.chosen[order]

    def only(self, rows: Any, backend: Backend) -> Examples:
        """Some of the rows, without copying them."""
        chosen = _numbers("rows", rows, backend)
        if chosen.ndim != 1 or not len(chosen) or chosen.dtype.kind not in "iu":
            raise TanulError("rows must be a list of row numbers.")
        _check_indices("rows", chosen, int(chosen.min()), int(chosen.max()), self.rows)
        return replace(self, chosen=chosen.astype(np.int64))


def checked_inputs(
    network: Architecture, backend: Backend, x: Any, lengths: Any, finite: bool = True
) -> Examples:
    """Without `finite`, the caller must find out whether the numbers of x are."""
    x, shape = _numbers("x", x, backend), network.x.shape
    # A last axis of size 1 may be left out: (n,) for one input, (n, 28, 28) for grey images.
    if not x.ndim or (x.shape[1:] != shape and (*x.shape[1:], 1) != shape):
        hint = " For one row, give [row]." if x.shape == shape else ""
        raise TanulError(f"x has shape {x.shape}, but the network takes {_rows_of(shape)}.{hint}")
    is_plain = lengths is None and network.item_count is None
    if not finite and is_plain and x.dtype in READABLE and x.flags.c_contiguous:
        return Examples([backend.accept(x)], Form(padded=False), math.inf)
    data, real = [x], x
    if lengths is not None:
        data.append(_checked_lengths(lengths, len(x), shape[0], backend))
        real = _blanked(x, data[1], backend)
    low, high = _limits("x", real)
    if network.item_count is not None:
        _check_indices("x", real, low, high, network.item_count)
    form = Form(padded=lengths is not None)
    return Examples([backend.accept(array) for array in data], form, max(-low, high))


def checked_reading(network: Architecture, backend: Backend, reading: Any) -> Array:
    """One time step of one row of x, as a NumPy array."""
    reading, shape = _numbers("The reading", reading, backend), network.x.shape[1:]
    if reading.shape != shape and (*reading.shape, 1) != shape:
        raise TanulError(f"The reading has shape {reading.shape}, but the network takes {shape}.")
    low, high = _limits("The reading", reading[None])
    if network.item_count is not None:
        _check_indices("The reading", reading, low, high, network.item_count)
    return backend.to_numpy(reading).reshape(shape)


def checked_examples(
    network: Architecture,
    backend: Backend,
    loss: Loss,
    x: Any,
    y: Any,
    sample_weight: Any = None,
    lengths: Any = None,
    class_weight: ClassWeight = None,
) -> Examples:
    inputs = checked_inputs(network, backend, x, lengths)
    y, rows, shape = _numbers("y", y, backend), inputs.rows, network.output.shape
    if not rows:
        raise TanulError("x has no rows.")
    classes = loss is cross_entropy
    indices = classes and shape[-1] > 1 and y.shape[1:] != shape
    wanted = (rows, *shape[:-1], 1 if indices else shape[-1])
    if wanted not in (y.shape, (*y.shape, 1)):
        expected = wanted[:-1] if indices else wanted
        raise TanulError(f"y has shape {y.shape}, but x and the last layer call for {expected}.")
    padded = lengths is not None and network.x.axes[1] in network.output.axes
    real = _blanked(y, inputs.data[1], backend) if padded else y
    low, high = _limits("y", real)
    if indices:
        _check_indices("y", real, low, high, shape[-1])
    elif classes and not 0 <= low <= high <= 1:
        raise TanulError(
            f"With one number for each output unit, cross_entropy needs y from 0 to 1, but it "
            f"runs from {low:g} to {high:g}. One unit means the classes 0 and 1."
        )

    weights = None if sample_weight is None else _checked_weights(sample_weight, rows, backend)
    if class_weight is not None:
        if not classes or y.size != rows:
            raise TanulError("class_weight needs cross_entropy, and one class index for each row.")
        by_class = _class_weights(class_weight, backend.to_numpy(y).ravel(), max(2, shape[-1]))
        weights = _numbers("class_weight", by_class, backend) * (1 if weights is None else weights)
    given = [y] if weights is None else [y, weights]
    form = Form(inputs.form.padded, indices, weights is not None)
    data = [*inputs.data, *(backend.accept(array) for array in given)]
    return Examples(data, form, max(inputs.largest, -low, high))


def _rows_of(shape: tuple[int, ...]) -> str:
    return f"(rows, {', '.join(map(str, shape))})"


def _numbers(name: str, given: Any, backend: Backend) -> Array:
    if isinstance(given, backend.arrays.ndarray) and given.dtype.kind in "buif":
        is_masked = hasattr(given, "mask")  # what is masked is missing, not what lies beneath
        return given.astype(float).filled(np.nan) if is_masked else backend.to_backend(given)
    try:
        array = np.asarray(given)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TanulError(f"{name} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "buif":
        raise TanulError(
            f"{name} must hold numbers, not {array.dtype}. tanul.train takes text and labels."
        )
    return backend.to_backend(array)


def _blanked(array: Array, lengths: Array, backend: Backend) -> Array:
    """A copy with zeros for padding, which may hold anything."""
    present = backend.arrays.arange(array.shape[1]) < lengths[:, None]
    return backend.arrays.where(present.reshape(*present.shape, *[1] * (array.ndim - 2)), array, 0)


def _limits(name: str, array: Array) -> tuple[float, float]:
    """The lowest and highest number, of an array that must be finite."""
    if 0 < array.size <= _FEW:
        numbers = array.ravel().tolist()
        if math.hypot(*numbers) < LARGEST:
            return float(min(numbers)), float(max(numbers))
    low, high = np.inf, -np.inf
    rows = max(1, _PART * len(array) // max(1, array.size))
    rows = rows if isinstance(array, np.ndarray) else max(1, len(array))
    for first in range(0, len(array), rows):
        part = array[first : first + rows]
        least, most = float(part.min()), float(part.max())
        if not -LARGEST <= least <= most <= LARGEST:
            bad = ~(abs(part.astype(float)) <= LARGEST).reshape(len(part), -1)
            row, column = divmod(int(bad.argmax()), bad.shape[1])
            value = float(part[row].ravel()[column])
            raise TanulError(
                f"{name} holds {value:g} in row {first + row} (counted from 0). A network needs "
                "finite numbers below 3.4e38; tanul.train fills empty cells and scales for you."
            )
        low, high = min(low, least), max(high, most)
    return low, high


def _check_indices(name: str, array: Array, low: float, high: float, count: int) -> None:
    if low < 0 or high >= count:
        raise TanulError(
            f"{name} runs from {low:g} to {high:g}, but must hold indices from 0 to {count - 1}."
        )
    if array.dtype.kind == "f" and (array.round() != array).any():
        raise TanulError(f"{name} holds fractions, but must hold indices from 0 to {count - 1}.")


def _per_row(name: str, given: Any, rows: int, backend: Backend) -> Array:
    array = _numbers(name, given, backend)
    if array.shape != (rows,):
        raise TanulError(f"{name} has shape {array.shape}, but x calls for {(rows,)}.")
    return array


def _checked_lengths(given: Any, rows: int, longest: int, backend: Backend) -> Array:
    lengths = _per_row("lengths", given, rows, backend)
    low, high = _limits("lengths", lengths)
    if low < 1 or high > longest or (lengths % 1).any():
        raise TanulError(f"lengths must be whole numbers from 1 to {longest}.")
    return lengths


def _checked_weights(given: Any, rows: int, backend: Backend) -> Array:
    weights = _per_row("sample_weight", given, rows, backend)
    low, high = _limits("sample_weight", weights)
    if low < 0 or high == 0:
        raise TanulError("sample_weight must be 0 or more in each row, and above 0 in some.")
    return weights


def _class_weights(class_weight: ClassWeight, y: Array, class_count: int) -> Array:
    labels = y.round().astype(np.intp)
    if isinstance(class_weight, Mapping):
        by_class = np.ones(class_count)
        for label, weight in class_weight.items():
            index = whole("Each class in class_weight", label, least=0)
            if index >= class_count:
                last = class_count - 1
                raise TanulError(f"class_weight names class {label}; the classes are 0 to {last}.")
            by_class[index] = number(f"The weight of class {label}", weight)
        return by_class[labels]
    if not isinstance(class_weight, str) or class_weight != "balanced":
        raise TanulError("class_weight must be 'balanced', or like {0: 1.0, 1: 5.0}.")
    counts = np.bincount(labels)
    return len(labels) / (np.count_nonzero(counts) * counts[labels])
