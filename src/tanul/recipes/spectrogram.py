"""The log-mel spectrogram as a layer, so that a model of sound takes raw samples everywhere."""

from dataclasses import dataclass

import numpy as np

from tanul.layers import Layer, Scope
from tanul.program import math
from tanul.program.axes import SAMPLES, Axis, LayerAxis
from tanul.program.values import Value

BANDS, LOWEST_HERTZ, QUIETEST = 40, 50, 1e-3
RADIX = 16

Complex = tuple[Value, Value]


def frame_size(rate: int) -> int:
    """About 32 ms. Frames overlap by half."""
    return 256 if rate < 12_000 else 512


def mel_edges(rate: int) -> np.ndarray:
    """In hertz, evenly spaced as the ear hears pitch. Each band rises and falls over three."""
    low, high = np.log1p(np.array([LOWEST_HERTZ * min(1, rate / 8000), rate / 2]) / 700)
    return np.asarray(700 * np.expm1(np.linspace(low, high, BANDS + 2)))


def _roots(scope: Scope, k: Axis, n: Axis, size: int) -> Complex:
    """e^(−2πi k n / size), as its real part and its imaginary one."""
    angles = -2 * np.pi * np.outer(range(k.size), range(n.size)) / size
    real, imaginary = (
        scope.weight(f.__name__, [k, n], f(angles), rate=0) for f in (np.cos, np.sin)
    )
    return real, imaginary


@dataclass
class LogMel(Layer):
    """(time, 1) to (frames, bands).

    The Fourier transform is taken in two steps (Cooley and Tukey), which needs only small tables.
    """

    rate: int

    def forward(self, x: Value, scope: Scope) -> Value:
        (_, time, channels), size = x.axes, frame_size(self.rate)
        frames = LayerAxis("frames", -(-time.size // (size // 2)))
        padded = Axis("padded", (frames.size + 1) * size // 2)
        n1, n2 = Axis("n1", RADIX), Axis("n2", size // RADIX)
        k1, k2 = Axis("k1", RADIX), Axis("k2", n2.size // 2)
        sound = math.view(scope.unpadded(x), {channels: 0})
        sound = math.spread((SAMPLES, padded), (sound, {padded: time}))
        scope.pad(math.view(scope.mask_for(x), {time: frames * (size // 2)}))
        hann = scope.weight("hann", [n1, n2], np.hanning(size + 1)[:-1].reshape(RADIX, -1), rate=0)
        seen = math.view(sound, {padded: frames * (size // 2) + n1 * n2.size + n2}) * hann

        a, b = (math.dot(seen, root, n1) for root in _roots(scope, k1, n1, RADIX))
        c, d = _roots(scope, k1, n2, size)
        a, b = a * c - b * d, a * d + b * c
        c, d = _roots(scope, k2, n2, n2.size)
        real, imaginary = (
            math.dot(a, c, n2) - math.dot(b, d, n2),
            math.dot(a, d, n2) + math.dot(b, c, n2),
        )

        bands, edges = LayerAxis("bands", BANDS), mel_edges(self.rate) * size / self.rate
        low, peak, high = (
            scope.weight("edge", [bands], edges[k:][:BANDS], rate=0) for k in range(3)
        )
        f = RADIX * math.arange(k2) + math.arange(k1)
        triangles = math.relu(math.minimum((f - low) / (peak - low), (high - f) / (high - peak)))
        power = math.dot((real**2 + imaginary**2).named("power"), triangles, k2, k1)
        return math.log(power + QUIETEST).named("log-mel")
