"""The recipe for a table: one plain network, sized by the number of rows."""

import math
from dataclasses import dataclass

from tanul.layers import Dense, Layer
from tanul.layers.losses import LOSSES
from tanul.training import Adam, CosineDecay
from tanul.training.fit import FitSettings


@dataclass(frozen=True)
class Recipe:
    layers: list[Layer]
    settings: FitSettings

    @classmethod
    def of(
        cls, layers: list[Layer], classes: bool, optimizer: Adam, epochs: int, batch_size: int,
        watch_every: int = 1,
    ) -> Recipe:  # fmt: skip
        loss = LOSSES[usual_loss(classes)]
        return cls(
            layers, FitSettings(loss, optimizer, epochs, batch_size, watch_every=watch_every)
        )


def table_recipe(rows: int, outputs: int, classes: bool) -> Recipe:
    """Choose for `rows` training rows. Validation rows then pick the epoch that is kept."""
    width, batch_size, steps = (64, 32, 20_000) if rows < 3000 else (128, 128, 10_000)
    steps_in_epoch = math.ceil(rows / batch_size)
    # Small tables need many passes to make enough steps, and huge ones learn within a few.
    epochs = min(max(math.ceil(steps / steps_in_epoch), 5), 400)
    hidden = [Dense(width, activation="silu") for _ in range(3)]
    last = Dense(outputs, activation="softmax" if classes else None)
    optimizer = Adam(0.01, weight_decay=0.1, schedule=CosineDecay(warmup=0.05))
    return Recipe.of([*hidden, last], classes, optimizer, epochs, batch_size)


def usual_loss(classes: bool) -> str:
    return "cross_entropy" if classes else "mse"
