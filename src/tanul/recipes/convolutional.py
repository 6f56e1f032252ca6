"""The recipes for signals, images and volumes: convolutions, and as many epochs as work allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, prod

from tanul.layers import (
    Activation,
    BatchNorm,
    Conv,
    Dense,
    Dropout,
    Flatten,
    GlobalAveragePool,
    Layer,
    MaxPool,
    Scope,
)
from tanul.layers.graphs import Graph
from tanul.layers.tracing import trace
from tanul.program.values import Value
from tanul.recipes.augmentation import VarySpectrogram
from tanul.recipes.spectrogram import BANDS, frame_size
from tanul.recipes.table import Recipe
from tanul.training import Adam, CosineDecay

Shape = tuple[int, ...]

# Work is counted in multiplications forward. Counting, unlike timing, is the same on every run.
SMALL_WORK, LARGE_WORK = 2.5e11, 8e11
MANY_SAMPLES = 2000
WIDTHS = 1, 0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125  # as shares, for a model that must be small
LENGTH_STEP = 16  # every stride divides this, so a signal this much longer is cut up alike


@dataclass(repr=False)
class Rescale(Layer):
    """(x − mean) / deviation for each channel, so that pixels can stay bytes in memory."""

    mean: Sequence[float]
    deviation: Sequence[float]

    def forward(self, x: Value, scope: Scope) -> Value:
        mean = scope.weight("centre", x.axes[-1:], self.mean, rate=0)
        deviation = scope.weight("spread", x.axes[-1:], self.deviation, rate=0)
        return (x - mean) * (1 / deviation)

    def describe(self) -> str:
        return "Rescale()"


def signal_layers(length: int, outputs: int) -> list[Layer]:
    """A fully convolutional network: its weights suit signals of any length."""
    first = next(stride for stride in (1, 2, 4, 8) if length <= 600 * stride or stride == 8)
    second = 2 if length > 200 else 1
    layers: list[Layer] = []
    blocks = (32, 9, first, 1), (64, 5, second, 2), (64, 3, 1, 4 // second)
    for filters, size, stride, dilation in blocks:
        convolution = Conv(filters, size, None, stride, dilation, padding="same", bias=False)
        layers += [convolution, BatchNorm(epsilon=1e-5), Activation("relu")]
    return [*layers, GlobalAveragePool(), Dense(outputs)]


def signal_recipe(samples: int, shape: Shape, outputs: int, classes: bool) -> Recipe:
    layers = signal_layers(shape[0], outputs)
    optimizer = Adam(0.003, weight_decay=0.5, schedule=CosineDecay(warmup=0.05))
    schedule = _schedule(layers, shape, samples, steps=4000, epochs=40)
    return Recipe.of(layers, classes, optimizer, *schedule)


def sound_recipe(samples: int, length: int, rate: int, outputs: int, classes: bool) -> Recipe:
    """For the spectrogram of so many samples of sound."""
    frames = -(-2 * length // frame_size(rate))
    layers: list[Layer] = [BatchNorm(), VarySpectrogram()]
    for size, stride, dilation in (5, 1 + frames // 128, 1), (5, 2, 1), (3, 1, 2):
        convolution = Conv(64, size, None, stride, dilation, padding="same", bias=False)
        layers += [convolution, BatchNorm(epsilon=1e-5), Activation("relu")]
    layers += [GlobalAveragePool(), Dense(outputs)]
    optimizer = Adam(0.005, weight_decay=0.3, schedule=CosineDecay(warmup=0.05))
    return Recipe.of(
        layers, classes, optimizer, *_schedule(layers, (frames, BANDS), samples, 3000, 30)
    )


def narrowed(layers: Sequence[Layer], share: float) -> list[Layer]:
    """With that share of the filters and units in all but the last."""

    def narrow(layer: Layer) -> Layer:
        if isinstance(layer, Conv):
            return replace(layer, filters=ceil(share * layer.filters))
        return (
            replace(layer, units=ceil(share * layer.units)) if isinstance(layer, Dense) else layer
        )

    return [*map(narrow, layers[:-1]), layers[-1]]


def image_layers(shape: Shape, outputs: int) -> list[Layer]:
    """Blocks that halve an image or a volume until it is small, then a dense layer."""
    sides, layers = list(shape[:-1]), list[Layer]()
    filters, size = (16, 5) if len(sides) == 2 else (8, 3)
    stride = 2 if min(sides) > 64 else 1
    while max(sides) > 5 or len(layers) < 8:
        sides = [ceil(side / stride) for side in sides]
        pool = tuple(2 if side >= 4 else 1 for side in sides)
        convolution = Conv(filters, size, stride=stride, padding="same", bias=False)
        layers += [convolution, MaxPool(pool), BatchNorm(), Activation("relu")]
        sides = [side // step for side, step in zip(sides, pool, strict=True)]
        filters, size, stride = min(2 * filters, 64), 3, 1
    return [*layers, Flatten(), Dropout(0.25), Dense(128, "relu"), Dense(outputs)]


def image_recipe(samples: int, shape: Shape, outputs: int, classes: bool) -> Recipe:
    layers = image_layers(shape, outputs)
    optimizer = Adam(0.005, weight_decay=0.1, schedule=CosineDecay(warmup=0.1))
    schedule = _schedule(layers, shape, samples, steps=2000, epochs=20)
    return Recipe.of(layers, classes, optimizer, *schedule)


def _schedule(
    layers: list[Layer], shape: Shape, samples: int, steps: int, epochs: int
) -> tuple[int, int]:
    """Epochs and batch size. Few samples need enough `steps`, and many need enough `epochs`."""
    batches = ceil(samples / (16 if samples < MANY_SAMPLES else 64))
    stages = trace(Graph.chain(layers, shape), 0).architecture.stages
    work = samples * sum(stage.weight_count * prod(stage.output.shape[:-1]) for stage in stages)
    passes = max(min(steps / batches, SMALL_WORK / work), min(epochs, LARGE_WORK / work))
    # Batches of even size: a last one of two samples would upset batch normalisation.
    return max(round(passes), 2), ceil(samples / batches)
