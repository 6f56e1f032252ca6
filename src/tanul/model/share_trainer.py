"""Training on rows that are not all at hand: they lie on disk, or are shared out among ranks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.data.large import block_places, copied
from tanul.data.spill import Spill
from tanul.data.split import Indices
from tanul.layers import Activation, Layer
from tanul.model.kinds.table import TableSchema
from tanul.model.preparing import Share
from tanul.model.trainers import Fitted, NetworkTrainer, Rows
from tanul.recipes.ensemble import LOOKS, EnsembleRecipe
from tanul.recipes.table import Recipe, table_loss
from tanul.training import History

MOST_ROWS_FOR_RIVALS = 1_000_000  # with more, the gentle rate is taken untried


@dataclass(frozen=True)
class ShareTrainer(NetworkTrainer):
    """Fits to the share. `chosen` are held-out samples that join it, once the test is over."""

    effort: str
    distributed: bool
    _winner: list[int] = field(default_factory=list)  # of the recipes, once they have been tried

    @property
    def share(self) -> Share:
        assert self.ready.share is not None
        return self.ready.share

    def fit(self, chosen: Indices, checking: Rows | None, epochs: int | None = None) -> Fitted:
        rows, recipes = self._own_rows(chosen), self._recipes()
        rivals: dict[int, Fitted] = {}
        for k in self._winner or range(len(recipes) if checking else 1):
            recipe = replace(recipes[k], epochs=epochs or recipes[k].epochs)
            try:
                rivals[k] = self._fit_one(recipe, rows, checking, f"{k}-{len(chosen)}")
            except KeyboardInterrupt:
                if not rivals:
                    raise
                return replace(rivals[0], interrupted=True)
            if rivals[k].interrupted:
                break
        best = min(rivals, key=lambda k: min(rivals[k].history.validation_loss, default=np.inf))
        self._winner[:] = [best]
        return replace(rivals[best], interrupted=any(one.interrupted for one in rivals.values()))

    def _recipes(self) -> list[Recipe]:
        """A table gets one member of its usual ensemble, with the gentle rate or the bold one."""
        schema, count = self.schema, self.share.count
        if not isinstance(schema, TableSchema) or self.network is not None:
            return [self.share.recipe]
        classes = schema.has_classes
        usual = EnsembleRecipe.choose(
            count, schema.target.width, schema.ranks, classes, self.effort
        )
        layers: Sequence[Layer] = usual.layers(1) + [Activation("softmax")] * classes
        return [
            Recipe(
                [*layers],
                table_loss(classes),
                usual.optimizer(rate),
                usual.epochs,
                usual.batch_size,
            )
            for rate in sorted(usual.rates)[: 1 + (count <= MOST_ROWS_FOR_RIVALS)]
        ]

    def _own_rows(self, chosen: Indices) -> tuple[Any, ...]:
        share, extra = self.share, chosen[self.share.rank :: self.share.ranks]
        x, y, weights, lengths = share.x, share.y, share.weights, share.lengths
        if len(extra):
            more, truth = self.ready.samples[extra], self.ready.truth[extra]
            x, y = (
                np.concatenate([x, more.x]),
                np.concatenate([y, self.schema.target.encode(truth)]),
            )
            if weights is not None:
                weights = np.concatenate([weights, self.ready.answers.weights[extra]])
            if lengths is not None and more.lengths is not None:
                lengths = np.concatenate([lengths, more.lengths])
        if by_class := self.weights_of_classes():
            weights = _times_classes(weights, y, np.array(by_class))
        return x, y, weights, lengths

    def _fit_one(
        self, recipe: Recipe, rows: tuple[Any, ...], checking: Rows | None, name: str
    ) -> Fitted:
        x, y, weights, lengths = rows
        network = self._fresh(recipe.layers if self.network is None else self.network)

        def watch(history: History) -> None:
            if self.progress and not self.share.rank:
                self.progress(history, recipe.epochs)

        try:
            network.fit(
                x,
                y,
                loss=recipe.loss,
                optimizer=recipe.optimizer,
                epochs=recipe.epochs,
                batch_size=recipe.batch_size,
                sample_weight=weights,
                lengths=lengths,
                validation=checking,
                callback=watch,
                watch_every=-(-recipe.epochs // (2 * LOOKS)),
            )
        except KeyboardInterrupt:
            if not network.history.loss:  # nothing has been learned that is worth keeping
                raise
        return Fitted(network, recipe.batch_size, network.history.stopped == "interrupted")


def _times_classes(
    weights: NDArray[Any] | None, y: NDArray[Any], by_class: NDArray[np.float64]
) -> NDArray[Any]:
    """Each row's weight times that of its class. They lie on disk if the classes do."""
    if not isinstance(y, np.memmap):
        return np.asarray(by_class[y] * (1 if weights is None else weights))
    spill = Spill()
    for rows in block_places(y):
        own = 1 if weights is None else copied(weights, rows)
        spill.add((by_class[copied(y, rows)] * own).astype(np.float32))
    return spill.array()
