"""Checks the arrays that a network is given, because machine code checks nothing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tanul.backends.base import READABLE, Array, Backend
from tanul.backends.reference import NumpyBackend
from tanul.errors import TanulError
from tanul.io.mapped import is_on_disk, parts_of
from tanul.layers.architecture import Architecture, End
from tanul.layers.losses import JointLoss, Loss
from tanul.messages import quoted
from tanul.program import math as formula
from tanul.program.axes import SAMPLES, without
from tanul.program.values import Value
from tanul.runtime.examples import Examples, Form, Rows

LARGEST = 3.4e38  # of float32
_FEW = 64  # numbers, which Python checks in less time than a call to NumPy takes
_HOST = NumpyBackend()  # takes arrays as they are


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
    if network.inputs:
        return _packed_inputs(network, backend, x, lengths)
    if blocks and is_on_disk(x):
        return replace(checked_inputs(network, _HOST, x, lengths, finite), on_disk=True)
    x, lengths = _in_shape("x", x, lengths, network.x.shape, backend)
    is_read_as_it_is = network.item_count is None and x.dtype in READABLE and x.flags.c_contiguous
    is_looked_at = finite or not is_read_as_it_is
    low, high = _limits("x", x, lengths) if is_looked_at else (-math.inf, math.inf)
    if network.item_count is not None:
        _check_indices("x", x, low, high, network.item_count, lengths)
    arrays = Rows(backend.accept(x), lengths=lengths)
    return Examples(arrays, Form(padded=lengths is not None), max(-low, high))


def _in_shape(
    name: str, x: Any, lengths: Any, shape: tuple[int, ...], backend: Backend
) -> tuple[Array, Array | None]:
    x = _numbers(name, x, backend)
    # A last axis of size 1 may be left out: (n,) for one input, (n, 28, 28) for grey images.
    if not x.ndim or (x.shape[1:] != shape and (*x.shape[1:], 1) != shape):
        hint = " For one row, give [row]." if x.shape == shape else ""
        raise TanulError(
            f"{name} has shape {x.shape}, but the network takes {_rows_of(shape)}.{hint}"
        )
    if lengths is not None:
        lengths = backend.accept(_checked_lengths(lengths, len(x), shape[0], backend))
    return x, lengths


def one_for_each(what: str, given: Any, ends: Sequence[End], others: Any = ...) -> list[Any]:
    """From a list in their order, or from a dict by their names. `others` fills its gaps."""
    names = [end.name for end in ends]
    if isinstance(given, Mapping) and given.keys() <= set(names):
        given = [given.get(name, others) for name in names]
    if (
        not isinstance(given, list | tuple)
        or len(given) != len(ends)
        or any(v is ... for v in given)
    ):
        raise TanulError(f"{what} must be a list or a dict, with one for each of {quoted(names)}.")
    return list(given)


def _side_by_side(arrays: Sequence[Array], backend: Backend) -> Array:
    flat = [array.reshape(len(array), math.prod(array.shape[1:])) for array in arrays]
    return backend.accept(backend.arrays.concatenate(flat, axis=1, dtype=backend.dtype))


def _packed_inputs(network: Architecture, backend: Backend, x: Any, lengths: Any) -> Examples:
    ends, parts, all_lengths, largest = network.inputs, list[Array](), [], 0.0
    each = one_for_each("lengths", {} if lengths is None else lengths, ends, None)
    for end, given, own in zip(ends, one_for_each("x", x, ends), each, strict=True):
        name, shape = f"x for {end.name!r}", end.value.shape
        part, steps = _in_shape(name, given, own, shape, backend)
        if parts and len(part) != len(parts[0]):
            raise TanulError(f"{name} has {len(part):,} rows, but the first has {len(parts[0]):,}.")
        parts.append(_unpadded(part, 0, steps))
        low, high = _limits(name, parts[-1])
        if (items := network.items_of(end.value)) is not None:
            _check_indices(name, parts[-1], low, high, items)
        all_lengths.append(backend.arrays.full(len(part), shape[0]) if steps is None else steps)
        largest = max(largest, -low, high)
    padded = any(own is not None for own in each)
    packed = _side_by_side(all_lengths, backend) if padded else None
    return Examples(Rows(_side_by_side(parts, backend), lengths=packed), Form(padded), largest)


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
    network: Architecture, backend: Backend, loss: Loss, given: Rows, blocks: bool = False
) -> Examples:
    """x and y, with weights and lengths if there are any. `blocks` is as for `checked_inputs`."""
    on_disk = blocks and is_on_disk(given.x)
    backend = _HOST if on_disk else backend
    inputs = checked_inputs(network, backend, given.x, given.lengths)
    (x, _, _, lengths), rows, heads = inputs.arrays, inputs.rows, network.heads
    if not rows:
        raise TanulError("x has no rows.")

    def checked(name: str, y: Any, end: End, own: Loss) -> tuple[Array, bool, float]:
        padding = None if lengths is None else _lengths_of(end.value, network, lengths)
        return _checked_targets(
            name, _numbers(name, y, backend), rows, end.value.shape, own, padding
        )

    indices: bool | tuple[bool, ...]
    if isinstance(loss, JointLoss):
        names = [f"y for {end.name!r}" for end in heads]
        each = [
            *map(checked, names, one_for_each("y", given.y, heads), heads, loss.parts, strict=True)
        ]
        parts, indices, sizes = zip(*each, strict=True)
        y, largest = _side_by_side(parts, backend), max(sizes)
    else:
        y, indices, largest = checked("y", given.y, heads[0], loss)
    weights = None if given.weights is None else _checked_weights(given.weights, rows, backend)
    form = Form(inputs.form.padded, indices, weights is not None)
    arrays = Rows(x, backend.accept(y), weights, lengths)
    return Examples(arrays, form, max(inputs.largest, largest), on_disk=on_disk)


def _lengths_of(output: Value, network: Architecture, lengths: Array) -> Array | None:
    """Those of the input whose steps the output has."""
    for k, end in enumerate(network.tails):
        if end.value.axes[1] in output.axes:
            return lengths[:, k] if network.inputs else lengths
    return None


def _checked_targets(
    name: str, y: Array, rows: int, shape: tuple[int, ...], loss: Loss, padding: Array | None
) -> tuple[Array, bool, float]:
    """y, whether it holds class indices, and the size of its largest number."""
    classes = loss.target == "classes"
    indices = classes and shape[-1] > 1 and y.shape[1:] != shape
    wanted = (rows, *shape[:-1], 1 if indices else shape[-1])
    if wanted not in (y.shape, (*y.shape, 1)):
        expected = wanted[:-1] if indices else wanted
        raise TanulError(
            f"{name} has shape {y.shape}, but x and the last layer call for {expected}."
        )
    low, high = _limits(name, y, padding)
    if indices:
        _check_indices(name, y, low, high, shape[-1], padding)
    elif classes and not 0 <= low <= high <= 1:
        raise TanulError(
            f"With one number for each output unit, a loss for classes needs y from 0 to 1, but it "
            f"runs from {low:g} to {high:g}. One unit means the classes 0 and 1."
        )
    return y, indices, max(-low, high)


def checked_choice(examples: Examples, rows: Any, backend: Backend) -> Examples:
    """Only the rows with these indices."""
    chosen = _numbers("rows", rows, _HOST if examples.on_disk else backend)
    if chosen.ndim != 1 or not len(chosen) or chosen.dtype.kind not in "iu":
        raise TanulError("rows must be a list of row numbers.")
    _check_indices("rows", chosen, *_limits("rows", chosen), examples.rows)
    return examples.only(chosen, backend)


def class_counts(examples: Examples, network: Architecture, loss: Loss, backend: Backend) -> Array:
    """How many rows each class has, whether they are chosen or not."""
    counts, y = np.zeros(max(2, network.output.shape[-1]), np.int64), examples.arrays.y
    if not examples.rows:
        return counts
    if loss.target != "classes" or y.size != len(y):
        raise TanulError(
            "class_weight needs a loss for classes, such as cross_entropy, and one class index for "
            "each row."
        )
    for _, part in parts_of(y):
        labels = (_HOST if examples.on_disk else backend).to_numpy(part).ravel()
        counts += np.bincount(labels.round().astype(np.intp), minlength=len(counts))
    return counts


def faults_in(value: Value) -> Value:
    """1 if a number is not finite, or nearly so, else 0. For each row, if the value has rows."""
    is_bad, axes = formula.where(abs(value) < LARGEST, 0, 1), without(value.axes, [SAMPLES])
    return formula.max(is_bad, *axes) if axes else is_bad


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
    mask = np.ones_like(own, np.int64, shape=part.shape[1]).cumsum() <= own[:, None]
    return np.where(mask.reshape(*mask.shape, *[1] * (part.ndim - 2)), part, 0)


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
    return backend.accept(weights)
