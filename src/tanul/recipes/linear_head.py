"""A linear layer on fixed features, by ridge regression. Leave-one-out chooses its penalty."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.classic.rule import log_losses
from tanul.layers import Layer, Scope
from tanul.program import math
from tanul.program.axes import Axis
from tanul.program.values import Value
from tanul.typing import Floats

PENALTIES = np.geomspace(1e-4, 10, 16)  # over the number of features
_FACTORS = np.geomspace(0.5, 100, 40)


@dataclass(eq=False)
class LinearHead(Layer):
    outputs: int
    centre: Any = 0
    slopes: Any = 0
    constants: Any = 0

    def forward(self, x: Value, scope: Scope) -> Value:
        features, units = x.axes[-1], Axis("units", self.outputs)
        x = x - scope.weight("centre", [features], self.centre, rate=0)
        # With so many inputs, a usual step would move the sum too far.
        slopes = scope.weight("W", [features, units], self.slopes, rate=min(1, 100 / features.size))
        return math.dot(x, slopes, features) + scope.weight("b", [units], self.constants)

    def describe(self) -> str:
        return f"LinearHead({self.outputs})"


def fit_head(
    features: NDArray[np.float32], y: NDArray[Any], weights: Floats, classes: int, floor: float,
    emphasis: Any = 1,
) -> LinearHead:  # fmt: skip
    """For so many `classes`, or for numbers if that is 0.

    Each feature is divided by its spread plus `floor` times the usual one, and gets its `emphasis`.
    """
    centre = np.average(features, axis=0, weights=weights.astype(np.float32))
    spreads = features.std(axis=0)
    spreads = (spreads + floor * np.median(spreads) + 1e-6 * abs(centre) + 1e-12) / emphasis
    root = np.sqrt(weights / weights.mean()).astype(np.float32)[:, None]
    targets = np.eye(classes)[y] if classes else y.astype(np.float64)
    mean = np.average(targets, axis=0, weights=weights)
    x = (features - centre) / spreads * root
    vectors, squares = _principal_axes(x)
    wanted = (targets - mean) * root
    along, size = vectors.T @ wanted, squares.sum() / len(x) + 1e-12

    def left_out(penalty: float) -> Floats:
        """Each row's answer had it not been learned, from its leverage."""
        kept = squares / (squares + penalty * size)
        leverages = vectors**2 @ kept + root[:, 0] ** 2 / len(x)
        errors = wanted - vectors @ (kept[:, None] * along)
        return np.asarray(wanted - errors / np.maximum(1 - leverages, 1e-9)[:, None])

    penalty = min(PENALTIES, key=lambda one: float(np.sum((left_out(one) - wanted) ** 2)))
    dual = vectors @ (along / (squares + penalty * size)[:, None])
    slopes = x.T @ dual.astype(np.float32) / spreads[:, None]
    factor = (
        _sharpness(left_out(penalty) / np.maximum(root, 1e-9) + mean, y, weights) if classes else 1
    )
    return LinearHead(targets.shape[1], centre, factor * slopes, factor * mean)


def _principal_axes(x: NDArray[np.float32]) -> tuple[Floats, Floats]:
    """The left singular vectors and the squared singular values, from the smaller product."""
    is_wide = len(x) <= x.shape[1]
    squares, vectors = np.linalg.eigh((x @ x.T if is_wide else x.T @ x).astype(np.float64))
    kept = squares > 1e-6 * squares[-1] + 1e-30
    squares, vectors = squares[kept], vectors[:, kept]
    return vectors if is_wide else x @ vectors / np.sqrt(squares), squares


def _sharpness(scores: Floats, y: NDArray[Any], weights: Floats) -> float:
    """The inverse temperature. As in Platt's scaling, one more sample is taken to be wrong."""
    others = (y + 1) % scores.shape[1]

    def loss(factor: float) -> float:
        doubt = log_losses(factor * scores, others).mean() * weights.mean() / 2
        return float(log_losses(factor * scores, y) @ weights + doubt)

    return float(min(_FACTORS, key=loss))
