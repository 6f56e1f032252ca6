"""Checks the arrays that a network is given, because machine code checks nothing."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from tanul.backends.base import READABLE, Array, Backend
from tanul.backends.reference import NumpyBackend
from tanul.checks import number, whole
from tanul.errors import TanulError
from tanul.layers.architecture import Architecture
from tanul.layers.losses import Loss, cross_entropy
from tanul.training import mapped
from tanul.training.mapped import Reader, Run, parts_of

ClassWeight = Mapping[int, float] | Literal["balanced"] | None
LARGEST = 3.4e38  # of float32
_FEW = 64  # numbers, which Python checks in less time than a call to NumPy takes
_HOST = NumpyBackend()  # takes arrays as they are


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
    on_disk: bool = False  # then the arrays are the user's own, and must be `read` in blocks
    by_class: Array | None = None  # on disk: the weight of each class, which `read` applies

    @classmethod
    def none(cls) -> Examples:
        """For a rank that has no rows."""
        return cls([np.zeros(0)], Form(padded=False), 0)

    @property
    def rows(self) -> int:
        return len(self.data[0] if self.chosen is None else self.chosen)

    @property
    def block_rows(self) -> int:
        """How many rows to read from disk at a time. Each also needs its place in the order."""
        row_bytes = 16 + sum(array[:1].size * _read_as(array).itemsize for array in self.data)
        return max(1, mapped.BLOCK_BYTES // int(row_bytes))

    def numbered(self, order: Array) -> Array:
        """The data's row numbers, for numbers that count only the rows in use."""
        return order if self.chosen is None else self.chosen[order]

    def only(self, rows: Any, backend: Backend) -> Examples:
        """Some of the rows, without copying them."""
        chosen = _numbers("rows", rows, _HOST if self.on_disk else backend)
        if chosen.ndim != 1 or not len(chosen) or chosen.dtype.kind not in "iu":
            raise TanulError("rows must be a list of row numbers.")
        _check_indices("rows", chosen, *_limits("rows", chosen), len(self.data[0]))
        return replace(self, chosen=chosen if self.on_disk else chosen.astype(np.int64))

    def in_file_order(self) -> Examples:
        """The same rows, sorted, so that neighbours can be read together."""
        last = -1
        for _, part in parts_of(np.zeros(0) if self.chosen is None else self.chosen):
            if part[0] < last or (part[1:] < part[:-1]).any():
                return replace(self, chosen=np.sort(np.asarray(self.chosen)))
            last = int(part[-1])
        return self

    def read(self, runs: list[slice]) -> list[Array]:
        """Copies these runs of the rows in use from disk into NumPy arrays."""
        rows = sum(run.stop - run.start for run in runs)
        places: list[Run] = [*runs]
        if self.chosen is not None:
            numbers = np.empty(rows, np.int64)
            Reader(self.chosen).read(places, numbers)
            places = [numbers]
        data = [np.empty((rows, *array.shape[1:]), _read_as(array)) for array in self.data]
        for array, copy in zip(self.data, data, strict=True):
            Reader(array).read(places, copy)
        return data if self.by_class is None else _weighted(data, self.form, self.by_class)

    def taken(self, runs: list[slice], backend: Backend) -> Examples:
        """Some rows from disk, as examples in the back end's memory."""
        data = [backend.accept(backend.to_backend(array)) for array in self.read(runs)]
        return Examples(data, self.form, self.largest)

    def blocks(self, backend: Backend) -> Iterator[Examples]:
        """All the rows in order, in parts that the back end can read."""
        if not self.on_disk:
            yield self
            return
        for first in range(0, self.rows, size := self.block_rows):
            yield self.taken([slice(first, min(first + size, self.rows))], backend)


def checked_inputs(
    network: Architecture,
    backend: Backend,
    x: Any,
    lengths: Any,
    finite: bool = True,
    blocks: bool = False,
) -> Examples:
    """Without `finite`, the caller must find out whether the numbers of x are.

    With `blocks`, a large memory-mapped x stays on disk.
    """
    if blocks and mapped.is_on_disk(x):
        return replace(checked_inputs(network, _HOST, x, lengths, finite), on_disk=True)
    x, shape = _numbers("x", x, backend), network.x.shape
    # A last axis of size 1 may be left out: (n,) for one input, (n, 28, 28) for grey images.
    if not x.ndim or (x.shape[1:] != shape and (*x.shape[1:], 1) != shape):
        hint = " For one row, give [row]." if x.shape == shape else ""
        raise TanulError(f"x has shape {x.shape}, but the network takes {_rows_of(shape)}.{hint}")
    data = [x] if lengths is None else [x, _checked_lengths(lengths, len(x), shape[0], backend)]
    is_read_as_it_is = network.item_count is None and x.dtype in READABLE and x.flags.c_contiguous
    low, high = _limits("x", *data) if finite or not is_read_as_it_is else (-math.inf, math.inf)
    if network.item_count is not None:
        _check_indices("x", x, low, high, network.item_count, *data[1:])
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
    *,
    blocks: bool = False,
) -> Examples:
    on_disk = blocks and mapped.is_on_disk(x)
    backend = _HOST if on_disk else backend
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
    padding = inputs.data[1] if padded else None
    low, high = _limits("y", y, padding)
    if indices:
        _check_indices("y", y, low, high, shape[-1], padding)
    elif classes and not 0 <= low <= high <= 1:
        raise TanulError(
            f"With one number for each output unit, cross_entropy needs y from 0 to 1, but it "
            f"runs from {low:g} to {high:g}. One unit means the classes 0 and 1."
        )

    weights = None if sample_weight is None else _checked_weights(sample_weight, rows, backend)
    given = [y] if weights is None else [y, weights]
    form = Form(inputs.form.padded, indices, weights is not None)
    data = [*inputs.data, *(backend.accept(array) for array in given)]
    examples = Examples(data, form, max(inputs.largest, -low, high), on_disk=on_disk)
    if class_weight is None:
        return examples
    counts = class_counts(examples, network, loss, backend)
    return with_class_weights(examples, class_weights(class_weight, counts), backend)


def class_counts(examples: Examples, network: Architecture, loss: Loss, backend: Backend) -> Array:
    counts = np.zeros(max(2, network.output.shape[-1]), np.int64)
    if not examples.rows:
        return counts
    y = examples.data[1 + examples.form.padded]
    if loss is not cross_entropy or y.size != len(y):
        raise TanulError("class_weight needs cross_entropy, and one class index for each row.")
    for _, part in parts_of(y):
        labels = (_HOST if examples.on_disk else backend).to_numpy(part).ravel()
        counts += np.bincount(labels.round().astype(np.intp), minlength=len(counts))
    return counts


def with_class_weights(examples: Examples, by_class: Array, backend: Backend) -> Examples:
    form = examples.form._replace(weighted=True)
    if examples.on_disk:
        return replace(examples, form=form, by_class=by_class)
    data = _weighted(examples.data, form, backend.to_backend(by_class))
    return replace(examples, form=form, data=data)


def _weighted(data: list[Array], form: Form, by_class: Array) -> list[Array]:
    """The data with each row's weight times that of its class."""
    given, own = data[: 2 + form.padded], data[2 + form.padded :]
    weights = by_class[given[-1].ravel().round().astype(np.intp)]
    return [*given, weights * own[0] if own else weights]


def _read_as(array: Array) -> np.dtype[Any]:
    return np.dtype(array.dtype if array.dtype in READABLE else np.float32)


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


def _unpadded(part: Array, first: int, lengths: Array | None) -> Array:
    """Rows from number `first` on, with zeros for padding, which may hold anything."""
    if lengths is None:
        return part
    own = lengths[first : first + len(part)]
    present = np.ones_like(own, np.int64, shape=part.shape[1]).cumsum() <= own[:, None]
    return np.where(present.reshape(*present.shape, *[1] * (part.ndim - 2)), part, 0)


def _has_fractions(array: Array, lengths: Array | None = None) -> bool:
    parts = (_unpadded(part, first, lengths) for first, part in parts_of(array))
    return array.dtype.kind == "f" and any((part.round() != part).any() for part in parts)


def _limits(name: str, array: Array, lengths: Array | None = None) -> tuple[float, float]:
    """The lowest and highest number, of an array that must be finite."""
    if 0 < array.size <= _FEW and lengths is None:
        numbers = array.ravel().tolist()
        if math.hypot(*numbers) < LARGEST:
            return float(min(numbers)), float(max(numbers))
    low, high = np.inf, -np.inf
    for first, given in parts_of(array):
        part = given.astype(np.float32) if given.dtype == np.float16 else given  # for speed
        least, most = float(part.min()), float(part.max())
        # Only if the part sets a new limit does it matter whether that lies in the padding.
        if lengths is not None and not low <= least <= most <= high:
            part = _unpadded(part, first, lengths)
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


def _check_indices(
    name: str, array: Array, low: float, high: float, count: int, lengths: Array | None = None
) -> None:
    if low < 0 or high >= count:
        raise TanulError(
            f"{name} runs from {low:g} to {high:g}, but must hold indices from 0 to {count - 1}."
        )
    if _has_fractions(array, lengths):
        raise TanulError(f"{name} holds fractions, but must hold indices from 0 to {count - 1}.")


def _per_row(name: str, given: Any, rows: int, backend: Backend) -> Array:
    array = _numbers(name, given, backend)
    if array.shape != (rows,):
        raise TanulError(f"{name} has shape {array.shape}, but x calls for {(rows,)}.")
    return array


def _checked_lengths(given: Any, rows: int, longest: int, backend: Backend) -> Array:
    lengths = _per_row("lengths", given, rows, backend)
    low, high = _limits("lengths", lengths)
    if low < 1 or high > longest or _has_fractions(lengths):
        raise TanulError(f"lengths must be whole numbers from 1 to {longest}.")
    return lengths


def _checked_weights(given: Any, rows: int, backend: Backend) -> Array:
    weights = _per_row("sample_weight", given, rows, backend)
    low, high = _limits("sample_weight", weights)
    if low < 0 or high == 0:
        raise TanulError("sample_weight must be 0 or more in each row, and above 0 in some.")
    return weights


def class_weights(class_weight: ClassWeight, counts: Array) -> Array:
    """The weight of each class, given how many rows each has."""
    class_count = len(counts)
    if isinstance(class_weight, Mapping):
        by_class = np.ones(class_count)
        for label, weight in class_weight.items():
            index = whole("Each class in class_weight", label, least=0)
            if index >= class_count:
                last = class_count - 1
                raise TanulError(f"class_weight names class {label}; the classes are 0 to {last}.")
            by_class[index] = number(f"The weight of class {label}", weight)
        return by_class
    if not isinstance(class_weight, str) or class_weight != "balanced":
        raise TanulError("class_weight must be 'balanced', or like {0: 1.0, 1: 5.0}.")
    return counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1))
