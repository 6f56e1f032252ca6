"""Two ways to see that a gradient is right: nudge each weight, or take one step down."""

from dataclasses import dataclass

import numpy as np

from tanul.layers.losses import AnyLoss
from tanul.network import Network
from tanul.typing import Floats, Indices

NUDGE = 1e-6
MOST_CHECKED = 12


@dataclass(frozen=True)
class Exercise:
    """A network that computes in float64, and what it should learn."""

    network: Network
    x: Floats
    y: Floats
    loss: AnyLoss
    lengths: Indices | None = None

    def cost(self, weights: list[Floats]) -> float:
        """J for other weights. The network keeps its own."""
        own = self.network.get_weights()
        self.network.set_weights(weights)
        try:
            return self.network.loss(self.x, self.y, self.loss, lengths=self.lengths)
        finally:
            self.network.set_weights(own)


@dataclass(frozen=True)
class Check:
    weight: str
    index: tuple[int, ...]
    gradient: float
    estimate: float


@dataclass(frozen=True)
class Update:
    learning_rate: float
    weights: dict[str, Floats]
    before: float
    after: float


def finite_differences(exercise: Exercise, gradients: dict[str, Floats]) -> list[Check]:
    """(J(w + h) − J(w − h)) / 2h for each weight, or in a large network for the steepest."""
    weights, checks = exercise.network.get_weights(), list[Check]()
    few = sum(gradient.size for gradient in gradients.values()) <= MOST_CHECKED
    each = MOST_CHECKED if few else max(1, MOST_CHECKED // len(gradients))
    for variable, array in zip(exercise.network.architecture.weights, weights, strict=True):
        if variable.name not in gradients or len(checks) >= MOST_CHECKED:
            continue
        gradient = gradients[variable.name]
        for flat_index in sorted(np.argsort(-abs(gradient), axis=None)[:each]):
            index = tuple(map(int, np.unravel_index(flat_index, array.shape)))
            own, costs = array[index], []
            for nudge in (NUDGE, -NUDGE):
                array[index] = own + nudge
                costs.append(exercise.cost(weights))
            array[index] = own
            estimate = (costs[0] - costs[1]) / (2 * NUDGE)
            checks.append(Check(variable.name, index, float(gradient[index]), estimate))
    return checks


def update(exercise: Exercise, gradients: dict[str, Floats], rates: list[float]) -> Update:
    """W ← W − rate · ∂J/∂W, at the first of the rates that lowers J, or else the last."""
    names = [weight.name for weight in exercise.network.architecture.weights]
    old = exercise.network.get_weights()
    before = exercise.cost(old)
    for rate in rates:
        new = {name: w - rate * gradients.get(name, 0) for name, w in zip(names, old, strict=True)}
        if (after := exercise.cost(list(new.values()))) < before:
            break
    return Update(rate, {name: new[name] for name in names if name in gradients}, before, after)
