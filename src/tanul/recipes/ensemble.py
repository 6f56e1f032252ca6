"""The default recipe for a table: how many members learn, for how long, and how boldly."""

import math
from dataclasses import dataclass, replace

from tanul.checks import one_of
from tanul.layers import Layer
from tanul.layers.losses import LOSSES, Loss
from tanul.recipes.log_link import Exponential, LogLink
from tanul.recipes.table import Recipe
from tanul.recipes.table_network import BENDING, TableNetworks
from tanul.training import Adam, CosineDecay

# For each effort: members after the first two, units in a layer, and a factor on the steps.
EFFORTS = {"quick": (0, 96, 0.5), "normal": (4, 128, 1), "thorough": (12, 192, 2.5)}
TREES, MOST_OUTPUTS_OF_TREES = {"quick": 60, "normal": 120, "thorough": 400}, 12
MANY_ROWS = 500_000
LOOKS = 16  # at the held-out rows, in a member's training


@dataclass(frozen=True)
class EnsembleRecipe:
    """Two members try a bold and a gentle rate on the same rows. The rest take the better one.

    Noisy tables and useless columns want the bold rate, and fine, clean patterns the gentle one.
    """

    rates: tuple[float, float]
    followers: int
    width: int
    epochs: int
    batch_size: int
    steps: int
    classes: bool
    outputs: int
    quantiles: int
    activation: str
    decay: float = 0.02
    dropout: float = 0
    bending: float = BENDING
    trees: int = 0  # the most in each fold's forest
    loss: str = ""  # "mae", in place of the squared error
    link: LogLink | None = None

    @classmethod
    def choose(
        cls, rows: int, outputs: int, quantiles: int, classes: bool, effort: str
    ) -> EnsembleRecipe:
        rows = max(1, rows - min(rows // 5, 20_000))  # that one member trains on
        followers, width, factor = one_of("effort", effort, EFFORTS)
        batch_size = 64 if rows < 1000 else 128 if rows < 50_000 else 256 if rows < 400_000 else 512
        # Small tables need many passes to make enough steps, and huge ones learn within a few.
        seen = max(600 * batch_size, min(56 * rows, 330_000 * max(1, rows / 16_000) ** 0.65))
        steps_in_epoch = -(-rows // batch_size)
        epochs = math.ceil(factor * seen / batch_size / steps_in_epoch)
        rates = (0.12, 0.025) if classes else (0.4, 0.08)
        steps = epochs * steps_in_epoch
        activation = "selu" if classes else "silu"
        trees = TREES[effort.lower()] * (outputs <= MOST_OUTPUTS_OF_TREES)
        schedule = epochs, batch_size, steps
        return cls(
            rates, followers, width, *schedule, classes, outputs, quantiles, activation, trees=trees
        )

    def halved(self) -> EnsembleRecipe:
        """For `MANY_ROWS`, where each member is slow, and differs little from the next."""
        return replace(self, followers=self.followers // 2)

    def linked(self, layer: Layer) -> Layer:
        return Exponential(layer, self.link) if self.link else layer


@dataclass(frozen=True)
class Setting:
    """All that one member needs to know."""

    recipe: EnsembleRecipe
    rate: float

    def member(self) -> Recipe:
        own = self.recipe
        sizes = own.width, own.activation, own.outputs, own.quantiles
        # The mean of the last tenth of the steps is steadier than any one of them.
        average, schedule = max(0.5, 1 - 10 / own.steps), CosineDecay(warmup=0.1)
        optimizer = Adam(
            self.rate, beta2=0.95, weight_decay=own.decay, schedule=schedule, average=average
        )
        layer, every = TableNetworks(1, *sizes, own.dropout, own.bending), -(-own.epochs // LOOKS)
        recipe = Recipe.of(
            [own.linked(layer)], own.classes, optimizer, own.epochs, own.batch_size, every
        )
        loss = LOSSES[own.loss] if own.loss else Loss(own.link.deviance) if own.link else None
        return replace(recipe, settings=replace(recipe.settings, loss=loss)) if loss else recipe

    def __str__(self) -> str:
        recipe = self.recipe
        dropout = f", dropout {recipe.dropout:g}" if recipe.dropout else ""
        curves = ", stiff curves" if recipe.quantiles and recipe.bending < BENDING else ""
        return (
            f"{recipe.width} {recipe.activation} units{dropout}{curves}, rate {self.rate:.2g}, "
            f"decay {recipe.decay:.2g}, {recipe.epochs} epochs in batches of {recipe.batch_size}"
        )
