"""A forecast of one distance: a linear autoregression, and an LSTM that learns what that misses.

It serves distances too long for the default forecaster, and checkpoints of format version 1.
"""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.layers import LSTM, Layer, Scope
from tanul.program import math
from tanul.program.axes import Axis
from tanul.program.values import Value
from tanul.recipes.table import Recipe
from tanul.training import Adam, CosineDecay

BATCH_SIZE, STEPS, MOST_EPOCHS = 32, 4000, 60


@dataclass(eq=False)
class LinearPlusLSTM(Layer):
    """(time, channels) to (1,). Channel 0 is the series itself."""

    lags: NDArray[np.float64]  # a factor for each step of the window
    constant: float

    def forward(self, x: Value, scope: Scope) -> Value:
        _, time, channels = x.axes
        output = Axis("units", 1)
        lags = scope.weight("lags", [time, output], self.lags[:, None], rate=0)
        linear = math.dot(math.view(x, {channels: 0}), lags, time).named("linear")
        memory = scope.apply(LSTM(16), x)
        # The correction starts at 0, so learning starts from the linear forecast.
        mix = scope.weight("mix", [memory.axes[-1], output], start=0)
        correction = math.dot(memory, mix, memory.axes[-1]).named("correction")
        return linear + correction + scope.weight("constant", [output], self.constant, decay=0)

    def describe(self) -> str:
        return "LinearPlusLSTM()"


def one_distance_recipe(x: NDArray[Any], y: NDArray[Any]) -> Recipe:
    """For windows x (samples, time, channels), and the later values y (samples, 1)."""
    optimizer = Adam(0.005, weight_decay=0.1, schedule=CosineDecay(warmup=0.05))
    epochs = min(max(ceil(STEPS * BATCH_SIZE / len(x)), 3), MOST_EPOCHS)
    layer = LinearPlusLSTM(*_autoregression(x[:, :, 0].astype(np.float64), y[:, 0]))
    return Recipe.of([layer], False, optimizer, epochs, BATCH_SIZE)


def _autoregression(past: NDArray[np.float64], y: NDArray[Any]) -> tuple[NDArray[Any], float]:
    """Least squares for the change from the last value, so that in doubt that is repeated."""
    change, centred = y - past[:, -1], past - past.mean(axis=0)
    doubt = (past.shape[1] * change.var() + 1e-9) * np.eye(past.shape[1])
    lags = np.linalg.solve(centred.T @ centred + doubt, centred.T @ change)
    lags[-1] += 1
    return lags, float(np.mean(y - past @ lags))
