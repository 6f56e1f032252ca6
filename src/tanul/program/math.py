"""The functions that activations, losses and layers are written with."""

from collections.abc import Mapping, Sequence

from tanul.errors import TanulError
from tanul.program.axes import (
    SAMPLES,
    Axes,
    Axis,
    IndexMap,
    LayerAxis,
    PositionLike,
    as_position,
    count,
    in_row_order,
    joined,
    without,
)
from tanul.program.operations import Contract, Gather, Spread, View
from tanul.program.values import Arange, Operand, Reduce, Setting, Value, as_value, lined_up

ROWS = "rows"  # the setting that holds the number of real rows in the batch


def exp(x: Value) -> Value:
    """eˣ."""
    return x.apply("exp")


def log(x: Value) -> Value:
    """The natural logarithm."""
    return x.apply("log")


def sqrt(x: Value) -> Value:
    """The square root."""
    return x.apply("sqrt")


def sin(x: Value) -> Value:
    """The sine of an angle in radians."""
    return x.apply("sin")


def cos(x: Value) -> Value:
    """The cosine of an angle in radians."""
    return x.apply("cos")


def erf(x: Value) -> Value:
    """The error function."""
    return x.apply("erf")


def tanh(x: Value) -> Value:
    """The hyperbolic tangent."""
    return x.apply("tanh")


def sigmoid(x: Value) -> Value:
    """1 / (1 + e⁻ˣ)."""
    return x.apply("sigmoid")


def softplus(x: Value) -> Value:
    """log(1 + eˣ), without overflow."""
    return x.apply("softplus")


def relu(x: Value) -> Value:
    """max(0, x)."""
    return x.apply("relu")


def maximum(a: Operand, b: Operand) -> Value:
    """The larger of two, element by element."""
    return as_value(a).apply("maximum", b)


def minimum(a: Operand, b: Operand) -> Value:
    """The smaller of two, element by element."""
    return as_value(a).apply("minimum", b)


def clip(x: Value, low: Operand, high: Operand) -> Value:
    """x, kept between two limits."""
    return minimum(maximum(x, low), high)


def equal(a: Operand, b: Operand) -> Value:
    """1 where the two are equal, else 0."""
    return as_value(a).apply("equal", b)


def where(test: Value, if_true: Operand, if_false: Operand) -> Value:
    """One of two values, chosen by a comparison such as `s > 0`."""
    return as_value(test).choose(if_true, if_false)


def stop_gradient(x: Value) -> Value:
    """x, treated as a constant by backpropagation."""
    return x.apply("stop_gradient")


def arange(axis: Axis) -> Value:
    """0, 1, 2, ... along an axis."""
    return Arange((axis,))


def sum(x: Value, *axes: Axis) -> Value:
    """The sum over the given axes."""
    return Reduce(_others(x.axes, axes), (_real_rows(x) if SAMPLES in axes else x,))


def mean(x: Value, *axes: Axis) -> Value:
    """The mean over the given axes."""
    total = (1 / count(axes)) * sum(x, *axes)
    return total / Setting((), name=ROWS) if SAMPLES in axes else total


def max(x: Value, *axes: Axis) -> Value:
    """The largest value along the given axes."""
    if SAMPLES in axes:
        raise TanulError("tanul.math.max works within each row, not across the samples.")
    return Reduce(_others(x.axes, axes), (x,), function="maximum")


def dot(a: Value, b: Value, *axes: Axis) -> Value:
    """The sum of a · b over the given axes: a matrix product, for one."""
    if not {*axes} <= {*b.axes} and SAMPLES in b.axes and len(a.axes) >= len(b.axes):
        a, b = lined_up([a, b])
    if SAMPLES in axes:
        a, b = _real_rows(a), _real_rows(b)
    return Contract(_others(joined(a.axes, b.axes), axes), (a, b))


def view(x: Value, index_map: Mapping[Axis, PositionLike]) -> Value:
    """x at other positions: `view(x, {time: 2 * window + tap})` has axes `window` and `tap`."""
    positions = _as_positions(index_map)
    axes = joined(*(positions[axis].steps if axis in index_map else [axis] for axis in x.axes))
    return View(axes, (x,), index_map=positions)


def spread(axes: Axes, *pieces: tuple[Value, Mapping[Axis, PositionLike]]) -> Value:
    """Zeros with the given axes, to which each piece is added at its indices."""
    index_maps = tuple(_as_positions(index_map) for _, index_map in pieces)
    return Spread(axes, tuple(piece for piece, _ in pieces), index_maps=index_maps)


def gather(table: Value, axis: Axis, index: Value) -> Value:
    """The table's entries at the given whole-number indices along one of its axes."""
    return Gather(joined(index.axes, _others(table.axes, [axis])), (table, index), axis=axis)


def flatten(x: Value, axes: Sequence[Axis]) -> Value:
    """x with the given axes merged into one, which comes last."""
    merged = LayerAxis("features", count(axes))
    return spread((*_others(x.axes, axes), merged), (x, {merged: in_row_order(tuple(axes))}))


def _as_positions(index_map: Mapping[Axis, PositionLike]) -> IndexMap:
    return {axis: as_position(index) for axis, index in index_map.items()}


def _others(axes: Axes, chosen: Sequence[Axis]) -> Axes:
    if not set(chosen) <= set(axes):
        raise TanulError(f"Expected some of the value's own axes, but got {chosen}.")
    return without(axes, chosen)


def _real_rows(x: Value) -> Value:
    # Chosen, not multiplied by 0, because 0 × NaN is NaN.
    return where(arange(SAMPLES) < Setting((), name=ROWS), x, 0)
