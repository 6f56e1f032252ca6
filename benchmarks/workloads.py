"""The networks that are timed, and their groups."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import exp, log, log2
from random import Random

from benchmarks.layers import LSTM, BatchNorm, Conv, Dense, Flatten, Layer, MaxPool, Shape

# Keras's defaults, which every contender is given.
ADAM_EPSILON = 1e-7
NORM_EPSILON = 1e-3


@dataclass(frozen=True)
class Workload:
    name: str
    input_shape: Shape
    layers: tuple[Layer, ...]
    batch: int
    loss: str = "cross_entropy"
    optimizer: str = "adam"
    rate: float = 1e-3

    def walk(self) -> Iterator[tuple[Layer, Shape]]:
        """Each layer with the shape of its input."""
        shape = self.input_shape
        for layer in self.layers:
            yield layer, shape
            shape = layer.output(shape)

    def has(self, kind: type[Layer]) -> bool:
        return any(isinstance(layer, kind) for layer in self.layers)

    @property
    def is_dense(self) -> bool:
        return all(isinstance(layer, Dense) for layer in self.layers)

    @property
    def flops(self) -> int:
        """Operations in the sums of products of one step; element-wise work is not counted."""
        products = (layer.products(shape, i == 0) for i, (layer, shape) in enumerate(self.walk()))
        return 2 * self.batch * sum(products)

    @property
    def steps(self) -> int:
        """Steps in an epoch: more for a small network, to hide what an epoch itself costs."""
        return min(max(2 ** round(log2(4e8 / self.flops)), 16 if self.flops < 1e9 else 4), 512)


def dense(*widths: int) -> tuple[Layer, ...]:
    return (*(Dense(width, "relu") for width in widths[:-1]), Dense(widths[-1]))


def convolutional(
    stages: list[tuple[int, int]], *widths: int, normalise: bool = False
) -> tuple[Layer, ...]:
    """A pooled convolution for each (filters, size), then dense layers."""
    after = (BatchNorm(), MaxPool(2)) if normalise else (MaxPool(2),)
    body = (layer for stage in stages for layer in (Conv(*stage), *after))
    return (*body, Flatten(), *dense(*widths))


def stacked(*channels: int) -> tuple[Layer, ...]:
    """Convolutions of 3 × 3 with no pool between them."""
    *first, last = channels
    return (*(Conv(n, 3) for n in first), *convolutional([(last, 3)], 10))


def at_batch(workload: Workload, batch: int) -> Workload:
    return replace(workload, name=f"{workload.name}-b{batch}", batch=batch)


def drawn(name: str, seed: int, count: int = 30) -> list[Workload]:
    """Random networks: in turn dense, 1D convolution, 2D or 3D convolution, and recurrent."""
    random = Random(seed)

    def between(low: int, high: int) -> int:
        return round(exp(random.uniform(log(low), log(high))))

    def stages(*sizes: int) -> list[tuple[int, int]]:
        return [(between(4, 64), random.choice(sizes)) for _ in range(2)]

    def one(number: int) -> Workload:
        batch, width, classes = between(8, 512), between(16, 512), between(2, 10)
        if number % 4 == 0:
            widths = [between(16, 512) for _ in range(random.randint(1, 3))]
            kind, shape, layers = "dense", (width,), dense(*widths, classes)
        elif number % 4 == 1:
            kind, shape = "conv1d", (between(16, 256), between(4, 64))
            layers = convolutional(stages(3, 5), width, classes)
        elif number % 8 == 2:
            kind, shape = "conv2d", (*[between(16, 32)] * 2, random.choice([1, 3]))
            layers = convolutional(stages(3, 5), width, classes)
        elif number % 8 == 6:
            kind, shape = "conv3d", (*[between(10, 16)] * 3, 1)
            layers = convolutional(stages(3), width, classes)
        else:
            kind, shape = "lstm", (between(16, 256), between(4, 64))
            layers = LSTM(width), Dense(classes)
        return Workload(f"{name}{number}-{kind}", shape, layers, batch)

    return [one(number) for number in range(count)]


SIGMOIDS = (Dense(3, "sigmoid", bias=False), Dense(1, "sigmoid", bias=False))
CONV1D = Workload("conv1d", (128, 3), convolutional([(32, 7), (32, 5)], 6), 32)
LENET = Workload("lenet", (28, 28, 1), convolutional([(6, 5), (16, 5)], 120, 84, 10), 64)
CONV3D = Workload("conv3d", (16, 16, 16, 1), convolutional([(8, 3), (16, 3)], 4), 16)
RECURRENT = Workload("lstm", (50, 8), (LSTM(64), Dense(1)), 32, "mse")
TINY = Workload("tiny", (2,), SIGMOIDS, 7, "sse", "sgd", 0.5)
TABLE = Workload("table", (16,), dense(64, 64, 1), 32, "mse")
WIDE = Workload("wide", (54,), dense(256, 256, 256, 7), 256)
DIGITS = Workload("digits", (784,), dense(128, 10), 64)

GROUPS = {
    "dense": [TINY, TABLE, WIDE, DIGITS],
    "deep": [CONV1D, LENET, CONV3D, RECURRENT],
    "shapes": [
        Workload(f"w{width}-b{batch}", (20,), dense(width, width, 3), batch)
        for width in (7, 50, 300)
        for batch in (13, 40, 200)
    ],
    "deep-shapes": [
        at_batch(CONV3D, 12),
        at_batch(LENET, 20),
        at_batch(CONV1D, 25),
        at_batch(RECURRENT, 20),
        at_batch(RECURRENT, 48),
        Workload("norm", (28, 28, 1), convolutional([(16, 3), (32, 3)], 10, normalise=True), 32),
        Workload("channels64", (16, 16, 3), convolutional([(64, 3), (64, 3)], 10), 32),
    ],
    "larger": [
        Workload("dense600", (600,), dense(300, 200, 5), 128),
        Workload("dense400", (400,), dense(500, 3), 48),
        Workload("conv48", (24, 24, 3), stacked(48, 48, 96), 32),
        Workload("conv128", (16, 16, 3), stacked(64, 128, 128), 64),
        Workload("lstm128", (60, 16), (LSTM(128), Dense(4)), 64),
        Workload("lstm256", (40, 32), (LSTM(256), Dense(4)), 32),
    ],
    "practice": drawn("practice", seed=1),  # for tuning the planner
    "drawn": drawn("drawn", seed=3),  # only for judging it
    "extremes": [
        # At the usual rate, steps on single rows are chaotic and rounding parts the losses.
        *(
            replace(at_batch(workload, 1), rate=1e-4)
            for workload in (TABLE, WIDE, DIGITS, CONV1D, LENET, RECURRENT)
        ),
        Workload("w1", (20,), (Dense(1, "sigmoid"), Dense(1, "sigmoid"), Dense(3)), 32),
        Workload("w2048", (20,), dense(2048, 2048, 3), 32),
        Workload("w2048-b1", (20,), dense(2048, 2048, 3), 1, rate=1e-5),
        Workload("w2048-b256", (20,), dense(2048, 2048, 3), 256),
        Workload("lstm1", (50, 8), (LSTM(1), Dense(1)), 32, "mse"),
    ],
    "large": [Workload("large", (1024,), dense(1024, 1024, 1024, 10), 4096)],
}
WORKLOADS = {workload.name: workload for group in GROUPS.values() for workload in group}


def select(names: list[str]) -> list[Workload]:
    """The workloads and groups of these names, each workload once."""
    chosen = (w for name in names for w in GROUPS.get(name) or [WORKLOADS[name]])
    return list(dict.fromkeys(chosen))
