"""Boosted trees beside an ensemble's networks, where held-out rows show that they earn a place."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import numpy as np

from tanul.classic.rule import Rule, log_losses, softmax
from tanul.network import Network
from tanul.preprocessing.samples import Samples
from tanul.recipes.boosting import Binned, Forest, Grower, squared_error_derivatives
from tanul.recipes.ensemble import EnsembleRecipe
from tanul.runtime.examples import Rows
from tanul.training.signals import stop_is_wanted
from tanul.typing import Floats, Indices

MOST_ROWS, MOST_HELD_OUT, MOST_CELLS = 20_000, 4000, 4_000_000
LEAST_GAIN = 0.005  # of the loss
_SHARES = np.linspace(0, 0.8, 9)


Side = tuple[Indices, Indices]  # the rows that a member learns, and those that it holds out


class Forests:
    """A forest for each side of the rows that a member has, grown on some of the `chosen`."""

    def __init__(self, rows: Rows, chosen: Indices, recipe: EnsembleRecipe, seed: int) -> None:
        most = min(MOST_ROWS, MOST_CELLS // rows.x.shape[1])
        self.rows, self.recipe, self.used = rows, recipe, chosen[:: len(chosen) // most + 1]
        self.seed, self._grown = seed, dict[int, Forest]()

    @cached_property
    def _grower(self) -> Grower:
        rows, recipe, y = self.rows, self.recipe, self.rows.y[self.used]
        y = y[:, None] == np.arange(recipe.outputs) if recipe.classes else y.astype(float)
        derivatives = _for_classes if recipe.classes else _DERIVATIVES[recipe.loss]
        binned = Binned(rows.x[self.used], recipe.quantiles)
        return Grower(binned, y, rows.weights[self.used], derivatives)

    def of(self, side: Side) -> Forest:
        if (key := crc32(side[0].tobytes())) not in self._grown:
            self._grown[key] = self._grow(side, key + self.seed)
        return self._grown[key]

    def _grow(self, side: Side, seed: int) -> Forest:
        learns, judges = (np.flatnonzero(np.isin(self.used, own)) for own in side)
        judges = judges[:: len(judges) // MOST_HELD_OUT + 1]

        def loss(z: Floats) -> float:
            if stop_is_wanted():
                raise KeyboardInterrupt
            return summed_loss(self.recipe, z, self.rows, self.used[judges])

        return self._grower.boost(learns, judges, loss, self.recipe.trees, seed)

    def share(self, sides: Sequence[Side], outputs: Sequence[Floats]) -> float:
        """How far to move from the members' outputs to the trees'. 0 if that gains little."""
        rows, networks = np.concatenate([side[1] for side in sides]), np.concatenate(outputs)
        apart = np.concatenate([self.of(side)(self.rows.x[side[1]]) for side in sides]) - networks
        losses = [summed_loss(self.recipe, networks + k * apart, self.rows, rows) for k in _SHARES]
        # With few rows, a share far from a third is mostly luck.
        doubts = 30 * (_SHARES - 0.35) ** 2
        best = int(np.argmin(len(rows) * np.log(np.add(losses, 1e-30)) + doubts))
        return float(_SHARES[best]) if losses[best] < (1 - LEAST_GAIN) * losses[0] else 0


def _for_classes(z: Floats, y: Floats) -> tuple[Floats, Floats]:
    chances = softmax(z)
    return y - chances, chances * (1 - chances)


def _for_absolute_errors(z: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Iteratively reweighted least squares."""
    sizes = np.abs(y - z)
    weights = (usual := np.median(sizes) + 1e-6) / np.maximum(sizes, usual / 2)
    return (y - z) * weights, weights


_DERIVATIVES = {"": squared_error_derivatives, "mae": _for_absolute_errors}


def summed_loss(recipe: EnsembleRecipe, z: Floats, rows: Rows, which: Indices) -> float:
    """Of the logits or the scaled numbers `z`, for these rows."""
    y, weights = rows.y[which], rows.weights[which]
    if recipe.classes:
        return float(log_losses(z, y) @ weights)
    errors = np.abs(z - y.reshape(z.shape))
    return float((errors if recipe.loss == "mae" else errors**2).mean(axis=1) @ weights)


@dataclass(frozen=True, eq=False)
class Pair(Rule):
    """One member's network and forest, for the rows that both held out. It needs no compiling."""

    network: Network
    forest: Forest
    share: float
    classes: bool

    @property
    def parameter_count(self) -> int:
        return self.network.parameter_count + self.forest.leaves.size

    def _room_for_one(self) -> int:
        return 1

    def _answer(self, samples: Samples) -> Floats:
        z = (1 - self.share) * self.network.predict(samples.x) + self.share * self.forest(samples.x)
        return softmax(z) if self.classes else z

    def about(self) -> str:
        return "a network and boosted trees"
