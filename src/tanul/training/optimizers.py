"""Optimisers: how the gradient changes the weights.

Rates and other numbers enter the program as settings, so changing them compiles nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from tanul.checks import number, positive
from tanul.errors import TanulError
from tanul.program import math
from tanul.program.values import Setting, Value, Variable
from tanul.storage.records import record
from tanul.training.schedules import Schedule, factors
from tanul.typing import Floats

Updates = dict[Variable, Value]
Slot = Callable[[str], Variable]  # by name: numbers that start at 0, shaped like the weight


def _setting(name: str) -> Value:
    return Setting((), name=name)


@dataclass
class Optimizer(ABC):
    """What all optimisers share.

    `weight_decay` shrinks each weight by rate · decay of itself at each step. `clip_norm` limits
    the length of the whole gradient, and `clip_value` each of its elements. With `average`, the
    weights that are validated and kept are a running mean, which forgets at that rate a step.
    """

    learning_rate: float
    _: KW_ONLY
    schedule: Schedule | Callable[[float], float] | None = None
    weight_decay: float = 0
    clip_norm: float | None = None
    clip_value: float | None = None
    average: float = 0

    def __post_init__(self) -> None:
        if self.schedule is not None and not callable(self.schedule):
            raise TanulError("schedule must be a function, such as tanul.CosineDecay().")
        self.settings(np.zeros(1), np.zeros(1))  # so that a bad number is refused at once

    @abstractmethod
    def change(self, gradient: Value, slot: Slot) -> tuple[Value, Updates]:
        """What to take off one weight, and what to remember for the next step."""

    @property
    def form(self) -> Hashable:
        """Equal for optimisers whose formulas are the same."""
        options = self.weight_decay, self.clip_norm, self.clip_value, self.average
        return type(self), *map(bool, options)

    def settings(self, steps: Floats, progress: Floats) -> dict[str, float | Floats]:
        """The formulas' numbers, given each step's count from 0 and its progress in this fit."""
        rate = number("learning_rate", self.learning_rate)
        limits = {"clip_norm": self.clip_norm, "clip_value": self.clip_value}
        fading = 1 - number("average", self.average, below=1)
        return {
            # At first it is a plain mean, so that the zeros it starts from do not count.
            "newest": np.maximum(fading, 1 / (steps + 1)) if self.average else 1,
            "rate": rate if self.schedule is None else rate * factors(self.schedule, progress),
            "decay": number("weight_decay", self.weight_decay),
            **{name: positive(name, limit) for name, limit in limits.items() if limit is not None},
        }

    def updates(self, gradients: Updates, slot: Callable[[Variable, str], Variable]) -> Updates:
        updates: Updates = {}
        for weight, gradient in self._clipped(gradients).items():
            change, remembered = self.change(gradient, partial(slot, weight))
            if self.weight_decay and weight.decay:
                change = change + weight.decay * _setting("rate") * _setting("decay") * weight
            updates |= {weight: weight - weight.rate * change, **remembered}
            if self.average:
                mean = slot(weight, "average")
                updates[mean] = mean + _setting("newest") * (updates[weight] - mean)
        return updates

    def _clipped(self, gradients: Updates) -> Updates:
        if self.clip_value:
            limit = _setting("clip_value")
            gradients = {w: math.clip(g, -limit, limit) for w, g in gradients.items()}
        if self.clip_norm and gradients:
            first, *others = (math.sum(g**2, *g.axes) for g in gradients.values())
            length = math.sqrt(sum(others, first))
            shrink = math.minimum(_setting("clip_norm") / length, 1)
            gradients = {w: g * shrink for w, g in gradients.items()}
        return gradients


@record(
    "learning_rate schedule weight_decay clip_norm clip_value average momentum", {"kind": "SGD"}
)
@dataclass
class SGD(Optimizer):
    """Gradient descent: W ← W − learning rate · ∂J/∂W, plus `momentum` times the last change."""

    learning_rate: float = 0.01
    momentum: float = 0

    @property
    def form(self) -> Hashable:
        return super().form, not self.momentum

    def change(self, gradient: Value, slot: Slot) -> tuple[Value, Updates]:
        change = _setting("rate") * gradient
        if not self.momentum:
            return change, {}
        last = slot("velocity")
        change = change + _setting("momentum") * last
        return change, {last: change}

    def settings(self, steps: Floats, progress: Floats) -> dict[str, float | Floats]:
        momentum = number("momentum", self.momentum, below=1)
        return {**super().settings(steps, progress), "momentum": momentum}


@record(
    "learning_rate schedule weight_decay clip_norm clip_value average beta1 beta2 epsilon",
    {"kind": "Adam"},
)
@dataclass
class Adam(Optimizer):
    """Each weight moves by its recent mean gradient, over the root of its recent mean square."""

    learning_rate: float = 0.001
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-7

    def change(self, gradient: Value, slot: Slot) -> tuple[Value, Updates]:
        old_mean, old_square = slot("mean"), slot("square")
        mean = old_mean + _setting("1 - beta1") * (gradient - old_mean)
        square = old_square + _setting("1 - beta2") * (gradient**2 - old_square)
        rate = _setting("rate") * _setting("correction")
        change = rate * mean / (math.sqrt(square) + _setting("epsilon"))
        return change, {old_mean: mean, old_square: square}

    def settings(self, steps: Floats, progress: Floats) -> dict[str, float | Floats]:
        beta1, beta2 = number("beta1", self.beta1, below=1), number("beta2", self.beta2, below=1)
        return {
            **super().settings(steps, progress),
            "1 - beta1": 1 - beta1,
            "1 - beta2": 1 - beta2,
            "epsilon": positive("epsilon", self.epsilon),
            # Both means start at 0, so at first they are too small by these factors.
            "correction": np.sqrt(_filled(beta2, steps)) / _filled(beta1, steps),
        }


def _filled(beta: float, steps: Floats) -> Floats:
    """1 − β^(step + 1). The exponent is capped where the power is nothing, as underflow is slow."""
    return np.asarray(-np.expm1(np.maximum((steps + 1) * np.log(max(beta, 1e-30)), -50)))
