"""A table's default ensemble: members that each hold out other rows, joined in one network."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tanul.layers import Activation, Layer
from tanul.model.fitting.request import Fitted
from tanul.model.fitting.trainer import Member, Trainer, Watcher
from tanul.network import Network
from tanul.preprocessing.split import SLICES
from tanul.recipes.ensemble import EnsembleRecipe, Setting
from tanul.recipes.table_network import TableNetworks, stacked
from tanul.training import History
from tanul.typing import Floats, Indices

_FEWEST_TO_CHOOSE = 10  # held-out rows; with fewer, the best epoch is mostly luck


@dataclass(frozen=True, eq=False)
class Candidate:
    """A setting, and the samples that it holds out."""

    setting: Setting
    seed: int
    held_out: Indices


@dataclass(frozen=True)
class Trained:
    candidate: Candidate
    network: Network
    outputs: Floats  # for the held-out samples: numbers, or the logits of classes


@dataclass
class Curves(History):
    """The epochs of all members so far, one after another."""

    seconds_left: float = 0  # where that is estimated
    _seen: dict[str, int] = field(default_factory=dict)

    def add(self, member: Member, history: History) -> None:
        self.loss += history.loss[self._seen.get(member.name, 0) :]
        self.validation_loss += history.validation_loss[-1:]
        self._seen[member.name] = len(history.loss)


class Ensemble:
    """Trains candidates on the `chosen` samples, scores them, and joins them."""

    def __init__(self, trainer: Trainer, chosen: Indices) -> None:
        self.trainer, self.chosen, ready = trainer, chosen, trainer.ready
        assert ready.slices is not None
        self.slices, self.schema, self.rows = ready.slices[chosen], ready.schema, ready.rows
        if trainer.by_class is not None:
            self.rows = self.rows.times_classes(trainer.by_class)
        sizes = ready.count(chosen), self.schema.target.width, self.schema.quantiles
        self.recipe = EnsembleRecipe.choose(*sizes, self.schema.has_classes, trainer.request.effort)
        self.curves = Curves()

    def train(
        self, candidates: Sequence[Candidate], watch: Watcher | None, as_trials: bool = False
    ) -> list[Trained]:
        members = {self._member(one, as_trials): one for one in candidates}
        networks = self.trainer.fit([*members], watch)
        return [self._trained(members[member], network) for member, network in networks.items()]

    def _member(self, one: Candidate, is_trial: bool) -> Member:
        out = one.held_out
        can_choose = len(out) >= _FEWEST_TO_CHOOSE and self.rows.weights[out].any()
        name = f"{len(self.chosen)} rows, seed {one.seed}"
        learns = self.chosen[~np.isin(self.chosen, out, kind="table")]
        recipe, chooses = one.setting.member(), out if can_choose else out[:0]
        return Member(name, recipe, one.seed, learns, chooses, is_trial=is_trial)

    def _trained(self, candidate: Candidate, network: Network) -> Trained:
        x = self.rows.x[candidate.held_out]
        if network.history.stopped == "diverged":
            return Trained(candidate, network, np.full((len(x), self.recipe.outputs), np.nan))
        return Trained(candidate, network, network.predict(x).astype(np.float64))

    def loss(self, members: Sequence[Trained], factor: float = 1) -> float:
        """The summed loss on held-out rows, of the mean of those members that never saw each."""
        held_out = np.concatenate([member.candidate.held_out for member in members])
        rows, indices = np.unique(held_out, return_inverse=True)
        z = np.zeros((len(rows), self.recipe.outputs))
        np.add.at(z, indices, np.concatenate([member.outputs for member in members]))
        z *= factor / np.bincount(indices)[:, None]
        y, weights = self.rows.y[rows], self.rows.weights[rows]
        if self.recipe.classes:
            losses = np.logaddexp.reduce(z, axis=1) - z[np.arange(len(z)), y.astype(np.intp)]
        else:
            losses = ((z - y.reshape(z.shape)) ** 2).mean(axis=1)
        return float(losses @ weights)

    def inverse_temperature(self, members: Sequence[Trained]) -> float:
        """Temperature scaling: the factor on the logits that fits the held-out rows best."""
        if not self.recipe.classes:
            return 1
        # A few rows say little, so a factor far from 1 has to earn its place.
        factors = np.geomspace(0.5, 2, 13).tolist()
        return float(min(factors, key=lambda k: self.loss(members, k) + 5 * np.log(k) ** 2))

    def joined(self, members: Sequence[Trained], calibrating: Sequence[Trained]) -> Network:
        """One network that holds all the members, calibrated on the rows that some held out."""
        factor, request = self.inverse_temperature(calibrating), self.trainer.request
        for member in members:
            *hidden, bias, last = member.network.get_weights()
            member.network.set_weights([*hidden, factor * bias, factor * last])
        recipe, each = self.recipe, [member.candidate.setting.recipe for member in members]
        width, activations = max(r.width for r in each), tuple(r.activation for r in each)
        layers: list[Layer] = [
            TableNetworks(len(members), width, activations, recipe.outputs, recipe.quantiles)
        ]
        layers += [Activation("softmax")] if recipe.classes else []
        where = request.backend or "native", request.threads
        network = Network(layers, self.schema.shape, request.seed, *where)
        network.set_weights(stacked([member.network.get_weights() for member in members]))
        network.history = members[0].network.history
        return network


def fit_ensemble(trainer: Trainer, chosen: Indices) -> Fitted | None:
    """Two rivals try a bold and a gentle rate, and the followers take the better one.

    Member k holds out slices k and k + 1. On the slice that neighbours share, two can be scored
    together, which shows what averaging gains.
    """
    ensemble, request = Ensemble(trainer, chosen), trainer.request
    recipe, kept = ensemble.recipe, list[Trained]()

    def candidate(number: int, k: int, rate: float) -> Candidate:
        held_out = chosen[np.isin(ensemble.slices, [k % SLICES, (k + 1) % SLICES])]
        return Candidate(Setting(recipe, rate), 100 * request.seed + number, held_out)

    def watch(member: Member, history: History, is_news: bool) -> None:
        ensemble.curves.add(member, history)
        if is_news and request.progress:
            request.progress(ensemble.curves, (2 + recipe.followers) * recipe.epochs)

    with trainer.interruptible():
        rivals = ensemble.train([candidate(n, 0, r) for n, r in enumerate(recipe.rates)], watch)
        if rivals:
            rivals.sort(key=lambda member: ensemble.loss([member]))
            # The loser stays if the two together beat the winner alone.
            kept = rivals if ensemble.loss(rivals) <= ensemble.loss(rivals[:1]) else rivals[:1]
            rate = kept[0].candidate.setting.rate
            followers = [candidate(1 + k, k, rate) for k in range(1, 1 + recipe.followers)]
            trained = ensemble.train(followers, watch)
            kept += [one for one in trained if one.network.history.stopped == "epochs"]
    if not kept:
        return None
    members = [(member.network, member.candidate.held_out) for member in kept]
    return Fitted(ensemble.joined(kept, kept), recipe.batch_size, members)
