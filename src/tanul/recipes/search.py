"""What a search tries: variations on a table's default recipe."""

import math
from dataclasses import replace

import numpy as np

from tanul.recipes.ensemble import EnsembleRecipe, Setting
from tanul.recipes.table_network import BENDING

# Each build is compiled, so there are few. Rates, decay and epochs are free to vary.
# Activation, factor on the units, factor on the batch, dropout, and the curves' rate:
BUILDS = [
    ("silu", 1, 1, 0, BENDING),
    ("selu", 1, 1, 0, BENDING),
    ("relu", 1.5, 1, 0, BENDING / 10),
    ("silu", 1, 1, 0.1, BENDING),
    ("selu", 1, 0.5, 0, BENDING / 10),
]
DECAYS, EPOCH_FACTORS = (0.003, 0.15), (0.6, 5)
MOST_WINNERS, MOST_SETTINGS = 4, 1000


def winners_among(count: int) -> int:
    return min(MOST_WINNERS, math.ceil(count / 3))


def settings(default: EnsembleRecipe, count: int, seed: int) -> list[Setting]:
    """The default's own two, then random ones. A longer search tries all that a shorter does."""
    random = np.random.default_rng(seed)

    def between(low: float, high: float) -> float:
        return math.exp(random.uniform(math.log(low), math.log(high)))

    found = [Setting(default, rate) for rate in reversed(default.rates)]
    for k in range(count - len(found)):
        activation, wider, larger, dropout, bending = BUILDS[k % len(BUILDS)]
        epochs = math.ceil(default.epochs * between(*EPOCH_FACTORS))
        recipe = replace(
            default, activation=activation, width=int(wider * default.width), epochs=epochs,
            batch_size=int(larger * default.batch_size), dropout=dropout, bending=bending,
            steps=math.ceil(default.steps * epochs / default.epochs / larger),
            decay=between(*DECAYS),
        )  # fmt: skip
        found.append(Setting(recipe, between(min(default.rates) / 3, max(default.rates))))
    return found[:count]
