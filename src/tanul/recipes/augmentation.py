"""Layers that vary each sample a little while a network learns, and do nothing afterwards."""

from dataclasses import dataclass

from tanul.layers import Layer, Scope
from tanul.program import math
from tanul.program.axes import SAMPLES, Axis
from tanul.program.operations import Phase
from tanul.program.values import Value, as_value, copy_of, expand


def _draw(scope: Scope) -> Value:
    """A number from 0 to 1 for each sample."""
    return scope.noise(expand(as_value(0), (SAMPLES,)))


def _shifted(x: Value, axis: Axis, most: int, scope: Scope) -> Value:
    """By one of five distances, up to twice `most`. Zeros come in at the edge."""
    padded, choices = Axis("padded", axis.size + 4 * most), Axis("shifts", 5)
    wider = math.spread(
        tuple(padded if a is axis else a for a in x.axes), (x, {padded: axis + 2 * most})
    )
    drawn, k = 5 * _draw(scope), math.arange(choices)
    chosen = (k <= drawn) * (drawn < k + 1)
    return math.dot(math.view(wider, {padded: axis + choices * most}), chosen, choices)


@dataclass
class VaryPicture(Layer):
    """Moves it. A photograph is also mirrored and lit differently, but a digit must not be."""

    is_photo: bool

    def forward(self, x: Value, scope: Scope) -> Value:
        y, (_, height, width, _) = x, x.axes
        for axis in (height, width):
            if most := round(axis.size / (16 if self.is_photo else 28)):
                y = _shifted(y, axis, most, scope)
        if self.is_photo:
            mirrored = math.view(y, {width: width * -1 + (width.size - 1)})
            y = math.where(_draw(scope) < 0.5, y, mirrored)
            y = y * (0.75 + 0.5 * _draw(scope)) + 0.6 * (_draw(scope) - 0.5)
        return Phase(x.axes, (copy_of(y, x.axes), x))


@dataclass
class VarySpectrogram(Layer):
    """Changes the loudness, and blanks some bands and some frames (SpecAugment)."""

    def forward(self, x: Value, scope: Scope) -> Value:
        y = x + 0.6 * (_draw(scope) - 0.5)
        for axis, most in zip(x.axes[1:], (3, 4), strict=True):
            distance = abs(math.arange(axis) - axis.size * _draw(scope))
            y = math.where(distance < most * _draw(scope), 0, y)
        return Phase(x.axes, (copy_of(y, x.axes), x))
