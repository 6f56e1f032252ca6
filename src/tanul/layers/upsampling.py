"""Layers that make signals, images and volumes larger."""

from dataclasses import dataclass

from tanul.checks import one_of, whole
from tanul.layers.activations import Formula
from tanul.layers.convolution import Sizes, directions, for_each_direction
from tanul.layers.dense import activated
from tanul.layers.layer import MASK, BuiltIn, Scope
from tanul.program import math
from tanul.program.axes import SAMPLES, Axis, LayerAxis, Position
from tanul.program.values import Value, expand


def _repeated(x: Value, axes: dict[Axis, Axis]) -> Value:
    """Each element, so often that these axes become the longer ones."""
    copies = {old: Axis("copies", new.size // old.size) for old, new in axes.items()}
    positions = {axes[old]: old * each.size + each for old, each in copies.items()}
    larger = tuple(axes.get(axis, axis) for axis in x.axes)
    return math.spread(larger, (expand(x, (*x.axes, *copies.values())), positions))


def _lengthen_sequences(x: Value, longer: Axis, scope: Scope) -> None:
    if scope.has_time(x) and longer.size % x.axes[1].size == 0:
        scope.pad(_repeated(scope.mask_for(x), {x.axes[1]: longer}).named(MASK))


@dataclass
class UpSampling(BuiltIn):
    """Repeats each position `size` times, in each direction."""

    size: Sizes = 2

    def forward(self, x: Value, scope: Scope) -> Value:
        sizes = zip(directions(x), for_each_direction(x, "size", self.size), strict=True)
        axes: dict[Axis, Axis] = {a: LayerAxis(a.name, a.size * size) for a, size in sizes}
        _lengthen_sequences(x, axes[x.axes[1]], scope)
        return _repeated(x, axes)


@dataclass
class ConvTranspose(BuiltIn):
    """A convolution run backwards: each position paints a window, and the windows are added up.

    With "same" `padding`, each direction grows `stride` times. Weights: W (size..., filters,
    channels), and b (filters,) unless `bias` is False.
    """

    filters: int
    size: Sizes
    activation: str | Formula | None = None
    stride: Sizes = 1
    padding: str = "valid"
    bias: bool = True

    def forward(self, x: Value, scope: Scope) -> Value:
        is_same = one_of("padding", self.padding, {"valid": False, "same": True})
        taps = [Axis("taps", size) for size in for_each_direction(x, "size", self.size)]
        strides = for_each_direction(x, "stride", self.stride)
        filters = LayerAxis("filters", whole("filters", self.filters))
        positions, cropped = dict[Axis, Position](), dict[Axis, Position]()
        for axis, tap, stride in zip(directions(x), taps, strides, strict=True):
            extra = max(tap.size - stride, 0)
            full = LayerAxis(axis.name, axis.size * stride + extra)
            positions[full] = axis * stride + tap
            if is_same and extra:
                cropped[full] = LayerAxis(axis.name, axis.size * stride) + extra // 2
        scope.depth += 1
        weights = scope.weight(f"W{scope.depth}", [*taps, filters, x.axes[-1]])
        painted = math.dot(scope.unpadded(x), weights, x.axes[-1])
        z = math.spread((SAMPLES, *positions, filters), (painted, positions))
        z = math.view(z, cropped) if cropped else z
        if z.shape[0] == x.shape[0] * strides[0]:
            _lengthen_sequences(x, z.axes[1], scope)
        elif scope.has_time(x):  # a step is real if any real position paints it
            mask = expand(scope.mask_for(x), (SAMPLES, x.axes[1], taps[0]))
            time = z.axes[1]
            painters = math.spread((SAMPLES, time), (mask, {time: positions[time]})).named(MASK)
            scope.pad(math.minimum(painters, 1).named(MASK))
        return activated(z, self.activation, self.bias, scope)
