"""Training on rows that are not all at hand: they lie on disk, or are shared out among ranks."""

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from tanul.io.spill import Spill
from tanul.layers import Activation, Layer
from tanul.model import sharing
from tanul.model.fitting.journal import Journal
from tanul.model.fitting.trainers import Fitted, NetworkTrainer, Rows, follow, restored
from tanul.model.footprint import block_places, copied
from tanul.model.preparing import Share
from tanul.model.schemas.table import TableSchema
from tanul.network import Network
from tanul.recipes.ensemble import LOOKS, EnsembleRecipe
from tanul.recipes.table import Recipe, table_loss
from tanul.recipes.table_network import stacked
from tanul.training.checkpoints import Store
from tanul.training.identity import Facts, digest
from tanul.training.mapped import parts_of
from tanul.training.ranks import Ranks
from tanul.typing import Indices

Own = tuple[NDArray[Any], NDArray[Any], NDArray[Any] | None, NDArray[Any] | None]  # like Rows
MOST_ROWS_FOR_RIVALS = 1_000_000  # with more, the gentle rate is taken untried


@dataclass(frozen=True)
class ShareTrainer(NetworkTrainer):
    """Fits to the share. `chosen` are held-out samples that join it, once the test is over."""

    effort: str
    ranks: Ranks | None
    _rate: list[float] = field(default_factory=list)  # a table's, once it has been chosen

    @property
    def share(self) -> Share:
        assert self.ready.share is not None
        return self.ready.share

    def fit(self, chosen: Indices, checking: Rows | None, epochs: int | None = None) -> Fitted:
        rows, name = self._own_rows(chosen), f"plus {len(chosen)}"
        if not isinstance(self.schema, TableSchema) or self.network is not None:
            recipe = replace(self.share.recipe, epochs=epochs or self.share.recipe.epochs)
            with sharing.checking(self.ranks):
                network = self._fresh(recipe.layers if self.network is None else self.network)
            return self._fit_one(network, recipe, rows, checking, name)
        sizes = self.share.count, self.schema.target.width, self.schema.ranks
        usual = EnsembleRecipe.choose(*sizes, self.schema.has_classes, self.effort)
        if self._rate:
            return self._team(replace(usual, epochs=epochs or usual.epochs), rows, checking)
        return self._best_rival(usual, rows, checking)

    def _best_rival(self, usual: EnsembleRecipe, rows: Own, checking: Rows | None) -> Fitted:
        """A table gets one member of its usual ensemble, with the gentle rate or the bold one."""
        tries_both = checking is not None and self.share.count <= MOST_ROWS_FOR_RIVALS
        rivals: dict[float, Fitted] = {}
        for number, rate in enumerate(sorted(usual.rates)[: 1 + tries_both]):
            try:
                rivals[rate] = self._member(usual, rate, number, rows, checking)
            except KeyboardInterrupt:
                if not rivals:
                    raise
                return replace(*rivals.values(), interrupted=True)
            if rivals[rate].interrupted:
                break
        best = min(rivals, key=lambda k: min(rivals[k].history.validation_loss, default=np.inf))
        self._rate.append(best)
        return replace(rivals[best], interrupted=any(one.interrupted for one in rivals.values()))

    def _team(self, usual: EnsembleRecipe, rows: Own, checking: Rows | None) -> Fitted:
        """A small table is learned again after its test, and then can afford several members."""
        members = []
        for number in range(2, 2 + max(1, usual.followers)):
            fitted = self._member(usual, self._rate[0], number, rows, checking)
            if fitted.interrupted:
                return fitted
            members.append(cast(Network, fitted.predictor).get_weights())
        network = self._fresh(_layers(usual, len(members)))
        network.set_weights(stacked(members))
        network.history = fitted.history
        return replace(fitted, predictor=network)

    def _member(
        self, usual: EnsembleRecipe, rate: float, number: int, rows: Own, checking: Rows | None
    ) -> Fitted:
        layers, loss = _layers(usual, 1), table_loss(usual.classes)
        recipe = Recipe(layers, loss, usual.optimizer(rate), usual.epochs, usual.batch_size)
        with sharing.checking(self.ranks):
            network = replace(self, seed=100 * self.seed + number)._fresh(layers)
        return self._fit_one(network, recipe, rows, checking, f"member {number}")

    def _own_rows(self, chosen: Indices) -> Own:
        share, extra = self.share, chosen[self.share.rank :: self.share.ranks]
        x, y, weights, lengths = share.x, share.y, share.weights, share.lengths
        if len(extra):
            more, truth = self.ready.samples[extra], self.ready.truth[extra]
            x = np.concatenate([x, more.x])
            y = np.concatenate([y, self.schema.target.encode(truth)])
            if weights is not None:
                weights = np.concatenate([weights, self.ready.answers.weights[extra]])
            if lengths is not None and more.lengths is not None:
                lengths = np.concatenate([lengths, more.lengths])
        if by_class := self.weights_of_classes():
            weights = _times_classes(weights, y, np.array(by_class))
        return x, y, weights, lengths

    def _fit_one(
        self, network: Network, recipe: Recipe, rows: Own, checking: Rows | None, name: str
    ) -> Fitted:
        """Or take it from the checkpoint, which only the first rank reads and writes."""
        ranks, leads = self.ranks, not self.share.rank
        own = self._own_facts(network) if self.checkpoint and not self._journals else {}
        with sharing.checking(ranks):
            if not (leads or self._journals):
                self._journals.append(Journal())
            journal = self.journal(checking, lambda: own)
            found = journal.finished(name)
        if found := ranks.broadcast(found) if ranks else found:
            return Fitted(restored(*found, like=network), recipe.batch_size, interrupted=False)
        try:
            self._run(network, recipe, rows, checking, journal.store() or self.checkpoint)
        except KeyboardInterrupt:
            if not network.history.loss:  # nothing has been learned that is worth keeping
                raise
            return Fitted(network, recipe.batch_size, interrupted=True)
        with sharing.checking(ranks):
            journal.finish(name, network.state(), network.history)
            journal.save()
        return Fitted(network, recipe.batch_size, interrupted=False)

    def _run(
        self, network: Network, recipe: Recipe, rows: Own, checking: Rows | None,
        checkpoint: Store | str | PathLike[str] | None,
    ) -> None:  # fmt: skip
        own = slice(self.share.rank, None, self.share.ranks)
        follow(
            recipe,
            network,
            rows,
            [None if a is None else a[own] for a in checking] if checking else None,
            None if self.share.rank else self.progress,
            watch_every=-(-recipe.epochs // (2 * LOOKS)),
            checkpoint=checkpoint,
            distributed=self.ranks is not None,
        )

    def _own_facts(self, network: Network) -> Facts:
        """What a checkpoint must agree on, besides what every trainer's must."""
        share, (description, weights) = self.share, network.state()
        arrays = (a for a in (share.x, share.y, share.weights, share.lengths) if a is not None)
        data = digest(np.ascontiguousarray(part) for a in arrays for _, part in parts_of(a))
        return {
            "the number of samples": self.ready.count,
            "the number of ranks": share.ranks,
            "--effort": self.effort.lower(),
            "network": digest(
                [repr(description).encode(), *(w.tobytes() for w in weights.values())]
            ),
            "the training data": self.ranks.gather(data) if self.ranks else [data],
        }


def _layers(usual: EnsembleRecipe, members: int) -> list[Layer]:
    return [*usual.layers(members), *[Activation("softmax")] * usual.classes]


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
