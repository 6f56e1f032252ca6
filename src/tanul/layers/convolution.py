"""Layers that slide a window along signals, images and volumes. Channels come last."""

from collections.abc import Sequence
from dataclasses import dataclass

from tanul.checks import one_of, whole
from tanul.errors import TanulError
from tanul.layers.activations import Formula
from tanul.layers.dense import activated, neurons
from tanul.layers.layer import BuiltIn, Scope
from tanul.program import math
from tanul.program.axes import Axes, Axis, LayerAxis
from tanul.program.values import Value, as_value, expand

Sizes = int | Sequence[int]  # one for all directions, or one for each
VERY_LOW = -3e38  # loses every maximum, yet is finite


@dataclass
class Window:
    """A window's way along one axis: at each of `positions`, it sees the elements at its `taps`."""

    axis: Axis
    positions: Axis
    taps: Axis
    stride: int
    dilation: int
    before: int  # zeros added at the start
    after: int

    @classmethod
    def along(cls, axis: Axis, size: int, stride: int, dilation: int, padding: str | int) -> Window:
        span = (size - 1) * dilation + 1
        missing = max(0, (axis.size - 1) // stride * stride + span - axis.size)
        halves = (missing // 2, missing - missing // 2)
        choices = {"valid": (0, 0), "same": halves, "causal": (span - 1, 0)}
        if isinstance(padding, str):
            before, after = one_of("padding", padding, choices)
        else:
            before = after = whole("padding", padding, least=0)
        if span > before + axis.size + after:
            raise TanulError(f"A window that spans {span} does not fit into {axis.size}.")
        positions = LayerAxis(axis.name, (before + axis.size + after - span) // stride + 1)
        return cls(axis, positions, Axis("taps", size), stride, dilation, before, after)


def slide(x: Value, windows: list[Window]) -> Value:
    """x[position · stride + tap · dilation], in each direction, after padding with zeros."""
    padded = {w.axis: Axis("padded", w.before + w.axis.size + w.after) for w in windows}
    if any(w.before or w.after for w in windows):
        axes = tuple(padded.get(axis, axis) for axis in x.axes)
        x = math.spread(axes, (x, {padded[w.axis]: w.axis + w.before for w in windows}))
    else:
        padded = {axis: axis for axis in padded}
    positions = {padded[w.axis]: w.positions * w.stride + w.taps * w.dilation for w in windows}
    return math.view(x, positions)


def directions(x: Value) -> Axes:
    if not 2 <= len(x.shape) <= 4:
        raise TanulError(
            "Expected (time, channels), (height, width, channels) or a volume with channels. "
            "One channel needs its axis too, as in (28, 28, 1)."
        )
    return x.axes[1:-1]


def for_each_direction(x: Value, name: str, given: Sizes) -> list[int]:
    count = len(directions(x))
    sizes = given if isinstance(given, Sequence) else [given] * count
    if len(sizes) != count:
        raise TanulError(f"{name} {given} does not suit an input with {count} directions.")
    return [whole(name, number) for number in sizes]


def _windows(
    x: Value, size: Sizes, stride: Sizes, dilation: Sizes, padding: str | int
) -> list[Window]:
    axes, given = directions(x), {"size": size, "stride": stride, "dilation": dilation}
    columns = [for_each_direction(x, name, sizes) for name, sizes in given.items()]
    return [
        Window.along(axis, size, stride, dilation, padding)
        for axis, size, stride, dilation in zip(axes, *columns, strict=True)
    ]


def _shorten_sequences(x: Value, window: Window, scope: Scope) -> None:
    """An output is within its sequence if the sequence without its padding would give it."""
    if scope.has_time(x) and window.axis in (mask := scope.mask_for(x)).axes:
        is_padded = window.before or window.after
        last = 0 if is_padded else (window.taps.size - 1) * window.dilation
        scope.pad(math.view(mask, {window.axis: window.positions * window.stride + last}))


@dataclass
class Conv(BuiltIn):
    """The same neurons at every position: (positions..., channels) to (positions..., filters).

    The input's shape decides between 1D, 2D and 3D. `padding` is "valid", "same", "causal" or
    the zeros at each end. With `groups`, each filter sees only its group's share of the channels.
    Weights: W (size..., channels / groups, filters), and b (filters,) unless `bias` is False.
    """

    filters: int
    size: Sizes
    activation: str | Formula | None = None
    stride: Sizes = 1
    dilation: Sizes = 1
    padding: str | int = "valid"
    bias: bool = True
    groups: int = 1

    def forward(self, x: Value, scope: Scope) -> Value:
        windows = _windows(x, self.size, self.stride, self.dilation, self.padding)
        seen = slide(scope.unpadded(x), windows)
        _shorten_sequences(x, windows[0], scope)
        inputs = (*(window.taps for window in windows), x.axes[-1])
        filters = LayerAxis("filters", whole("filters", self.filters))
        if whole("groups", self.groups) == 1:
            return neurons(seen, inputs, filters, self.activation, self.bias, scope)
        z = _in_groups(seen, inputs, filters, self.groups, scope)
        return activated(z, self.activation, self.bias, scope)


def _in_groups(seen: Value, inputs: Axes, filters: Axis, count: int, scope: Scope) -> Value:
    *taps, channels = inputs
    if channels.size % count or filters.size % count:
        raise TanulError("groups must divide both the channels and the filters.")
    scope.depth += 1
    own, made = Axis("channels", channels.size // count), Axis("filters", filters.size // count)
    if own.size == made.size == 1:  # depthwise: each channel has one filter to itself
        weights = scope.weight(f"W{scope.depth}", [*taps, own, channels])
        return math.dot(seen, math.view(weights, {own: 0}), *taps)
    weights = scope.weight(f"W{scope.depth}", [*taps, own, filters])
    groups = Axis("groups", count)
    seen = math.view(seen, {channels: groups * own.size + own})
    z = math.dot(seen, math.view(weights, {filters: groups * made.size + made}), *taps, own)
    return math.spread((*z.axes[:-2], filters), (z, {filters: groups * made.size + made}))


@dataclass
class _Pool(BuiltIn):
    size: Sizes = 2
    stride: Sizes | None = None  # by default the size, so that windows do not overlap
    padding: str | int = "valid"

    def forward(self, x: Value, scope: Scope) -> Value:
        stride = self.size if self.stride is None else self.stride
        windows = _windows(x, self.size, stride, 1, self.padding)
        real = None  # 1 at the taps that are not padding, if any can be
        if any(window.before or window.after for window in windows):
            real = slide(scope.unpadded(expand(as_value(1), x.axes[:-1])), windows)
        seen = slide(scope.unpadded(x), windows)
        _shorten_sequences(x, windows[0], scope)
        return self.pool(seen, real, [window.taps for window in windows])

    def pool(self, seen: Value, real: Value | None, taps: list[Axis]) -> Value:
        raise NotImplementedError


class MaxPool(_Pool):
    """The largest value in each window, channel by channel."""

    def pool(self, seen: Value, real: Value | None, taps: list[Axis]) -> Value:
        if real is None:
            return math.max(seen, *taps)
        largest = math.max(math.where(real, seen, VERY_LOW), *taps)
        return math.where(largest > VERY_LOW, largest, 0)


class AveragePool(_Pool):
    """The mean of each window, channel by channel. Padding does not count."""

    def pool(self, seen: Value, real: Value | None, taps: list[Axis]) -> Value:
        if real is None:
            return math.mean(seen, *taps)
        return math.sum(seen, *taps) / math.maximum(math.sum(real, *taps), 1)


@dataclass
class GlobalMaxPool(BuiltIn):
    """Each channel's largest value: (positions..., channels) to (channels,)."""

    def forward(self, x: Value, scope: Scope) -> Value:
        largest = math.max(scope.unpadded(x, VERY_LOW), *directions(x))
        return math.where(largest > VERY_LOW, largest, 0)  # 0 for a sequence with nothing left


@dataclass
class GlobalAveragePool(BuiltIn):
    """Each channel's mean: (positions..., channels) to (channels,)."""

    def forward(self, x: Value, scope: Scope) -> Value:
        return scope.mean(x, *directions(x))
