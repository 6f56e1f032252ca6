"""The seeded data and starting weights that every contender is given."""

from dataclasses import dataclass
from math import prod, sqrt

import numpy as np

from benchmarks.layers import BatchNorm, Layer, Shape
from benchmarks.workloads import Workload


@dataclass(frozen=True)
class Problem:
    workload: Workload
    x: np.ndarray
    y: np.ndarray  # class indices (rows,), or numbers (rows, outputs)
    weights: list[list[np.ndarray]]  # for each layer, in Keras's shapes and order

    @property
    def flat_weights(self) -> list[np.ndarray]:
        return [array for layer in self.weights for array in layer]


def make_problem(workload: Workload) -> Problem:
    rng = np.random.default_rng(0)
    weights = [_weights(layer, shape, rng) for layer, shape in workload.walk()]
    return Problem(workload, *_data(workload, rng), weights)


def _data(workload: Workload, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Hidden causes set the targets, and show in the inputs as patterns under noise."""
    rows, shape = workload.steps * workload.batch, workload.input_shape
    outputs = workload.layers[-1].units
    causes = rng.standard_normal((rows, outputs), np.float32)
    patterns = rng.standard_normal((outputs, *shape), np.float32) / sqrt(outputs)
    for axis, length in enumerate(shape[:-1], 1):  # patches of 4 positions survive pooling
        patterns = patterns.take(np.arange(length) // 4, axis)
    noise = rng.standard_normal((rows, *shape), np.float32)
    x = (np.tensordot(causes, patterns, 1) + noise) / sqrt(2)
    if workload.loss == "cross_entropy":
        return x, causes.argmax(axis=1).astype(np.int32)
    return x, 1 / (1 + np.exp(-causes))


def _weights(layer: Layer, shape: Shape, rng: np.random.Generator) -> list[np.ndarray]:
    shapes = layer.weights(shape)
    if isinstance(layer, BatchNorm):  # scale, offset, running mean, running variance
        return [np.full(s, v, np.float32) for s, v in zip(shapes, (1, 0, 0, 1), strict=True)]
    return [_glorot(s, rng) if len(s) > 1 else np.zeros(s, np.float32) for s in shapes]


def _glorot(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    limit = sqrt(6 / (prod(shape[:-2]) * sum(shape[-2:])))
    return rng.uniform(-limit, limit, shape).astype(np.float32)
