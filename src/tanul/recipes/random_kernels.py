"""Features of signals from many fixed random kernels, for a linear head to learn from.

The pooling follows MultiRocket (Tan and others, 2022), and the kernels that compete in groups
follow Hydra (Dempster, Schmidt and Webb, 2023).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.layers import Layer, Scope
from tanul.layers.convolution import VERY_LOW
from tanul.layers.initializers import Shape
from tanul.layers.merging import Concatenate
from tanul.network import Network
from tanul.preprocessing.samples import Samples
from tanul.program import math
from tanul.program.axes import SAMPLES, Axis
from tanul.program.values import Value
from tanul.typing import Floats

TAPS, GROUPS, RIVALS, LEVELS = 9, 24, 8, 2
MOST_DILATIONS, MOST_POSITIONS = 10, 600
MOST_SAMPLES, MOST_NUMBERS = 2000, 20_000  # in all, and in each. Beyond, a trained network is used


def dilations_for(length: int) -> list[int]:
    """Evenly in logarithms, up to where a kernel spans the signal. Small ones may repeat."""
    return list(
        np.geomspace(1, max((length - 1) / (TAPS - 1), 1), MOST_DILATIONS).astype(int).tolist()
    )


def _kernels(random: np.random.Generator, shape: Shape) -> Floats:
    """Each sums to 0, so that it sees shapes, and looks at only a few channels."""
    *_, channels, kernels = shape
    weights = random.normal(size=shape)
    weights -= weights.mean(axis=2, keepdims=True)
    ranks = random.random((*shape[:2], 1, channels, kernels)).argsort(axis=3)
    weights *= ranks < 2 ** random.uniform(0, np.log2(min(channels, 8) + 1), kernels) - 0.99
    return np.asarray(weights / np.abs(weights).sum(axis=(2, 3), keepdims=True))


@dataclass
class RandomKernels(Layer):
    """(time, channels) to (2, dilations, positions, kernels): the signal, then its differences."""

    length: int  # of the signals that it was made for

    def forward(self, x: Value, scope: Scope) -> Value:
        (_, time, channels), each = x.axes, dilations_for(self.length)
        stride, reach = -(-self.length // MOST_POSITIONS), TAPS // 2 * max(each)
        sides, dilations, taps = Axis("sides", 2), Axis("dilations", len(each)), Axis("taps", TAPS)
        padded, positions = (
            Axis("padded", time.size + 2 * reach),
            Axis("time", -(-time.size // stride)),
        )
        mask, pieces = scope.mask_for(x), [(scope.unpadded(x), {sides: 0, padded: time + reach})]
        if time.size > 1:
            steps = Axis("steps", time.size - 1)
            rises = math.view(x, {time: steps + 1}) - math.view(x, {time: steps})
            rises = math.where(math.view(mask, {time: steps + 1}), rises, 0)
            pieces.append((rises, {sides: 1, padded: steps + reach}))
        both = math.spread((SAMPLES, sides, padded, channels), *pieces)  # type: ignore[arg-type]
        windows = (
            (
                math.view(both, {padded: positions * stride + taps * d + (reach - TAPS // 2 * d)}),
                {dilations: k},
            )
            for k, d in enumerate(each)
        )
        seen = math.spread((SAMPLES, sides, dilations, positions, taps, channels), *windows)
        axes = [sides, dilations, taps, channels, Axis("kernels", GROUPS * RIVALS)]
        scope.pad(math.view(mask, {time: positions * stride}))
        return math.dot(seen, scope.weight("kernels", axes, _kernels, rate=0), taps, channels)


@dataclass(eq=False)
class Pooling(Layer):
    """How often, how far and where each kernel passes some levels, and how often it wins."""

    levels: Any = 0

    def forward(self, z: Value, scope: Scope) -> Value:
        _, sides, dilations, time, kernels = z.axes
        own = [sides, dilations, Axis("levels", LEVELS), kernels]
        levels, mask = scope.weight("levels", own, self.levels, rate=0), scope.mask_for(z)
        count, high = math.sum(mask + 0 * math.arange(time), time), scope.unpadded(z, VERY_LOW)
        times = math.sum(high > levels, time)
        passing = math.maximum(times, 1)
        features = [
            times / count,
            math.sum(math.relu(high - levels), time) / passing,
            math.sum(math.where(high > levels, math.arange(time) + 1, 0), time) / passing / count,
        ]
        groups, rivals = Axis("groups", GROUPS), Axis("rivals", RIVALS)
        z = math.view(z, {kernels: groups * RIVALS + rivals})
        wins = math.where(z < math.max(z, rivals), 0, z)
        losses = -z >= math.max(-z, rivals)
        features += [
            math.sqrt(math.relu(math.sum(scope.unpadded(v), time)) / count) for v in (wins, losses)
        ]
        flat = [math.flatten(one, one.axes[1:]) for one in features]
        return Concatenate().forward(flat, scope)

    def describe(self) -> str:
        return "Pooling()"


def kernel_layers(samples: Samples, seed: int) -> list[Layer]:
    """Each level is some quantile of what its kernel gives for one of these samples."""
    random, first = np.random.default_rng(seed), RandomKernels(samples.x.shape[1])
    few = samples[np.sort(random.permutation(len(samples))[:8])]
    z = Network([first], few.x.shape[1:], seed, "numpy").predict(few.x, lengths=few.lengths)
    shape = (*z.shape[1:3], LEVELS, z.shape[-1])
    sides, dilations, _, kernels = np.indices(shape)
    chosen = random.integers(len(z), size=shape)
    # The value at a random position is a random quantile.
    inside = few.mask.mean(axis=1)[chosen] * z.shape[3] * random.random(shape)
    levels = z[chosen, sides, dilations, inside.astype(int), kernels]
    # Never exactly on a value, where rounding would decide.
    return [
        first,
        Pooling(levels + random.normal(0, 0.01, shape) * z.std(axis=(0, 3))[:, :, None] + 1e-6),
    ]


def emphasis(features: int) -> NDArray[np.float32]:
    """The counts of wins and losses are few, but should weigh as much as the rest together."""
    others = features * 3 * LEVELS // (3 * LEVELS + 2)
    return np.where(np.arange(features) < others, 1, np.sqrt(1.5 * LEVELS)).astype(np.float32)
