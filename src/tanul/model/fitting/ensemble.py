"""A table's default ensemble: members that each hold out other rows, joined in one network."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from tanul.inspection.calibration import inverse_temperature
from tanul.inspection.predictors import Predictor
from tanul.layers import Activation
from tanul.model.fitting.forests import Forests, Pair, Side, summed_loss
from tanul.model.fitting.request import Fitted, Tested
from tanul.model.fitting.sizing import fitting_ensemble
from tanul.model.fitting.trainer import Member, Trainer, Watcher
from tanul.model.fitting.trends import MOST_ROWS, Trends, fit_trends
from tanul.network import Network
from tanul.preprocessing.edges import Edges
from tanul.preprocessing.split import FOLDS, MAX_HELD_OUT_ROWS, MOST_ALIKE, SLICES
from tanul.preprocessing.targets import Quantities
from tanul.recipes.boosting import Blend, Forest
from tanul.recipes.ensemble import MANY_ROWS, EnsembleRecipe, Setting
from tanul.recipes.extrapolation import Extrapolating
from tanul.recipes.log_link import LogLink
from tanul.recipes.table_network import TableNetworks, stacked
from tanul.training import History
from tanul.typing import Floats, Indices

_FEWEST_TO_CHOOSE = 10  # held-out rows; with fewer, the best epoch is mostly luck
_FACTORS = np.geomspace(0.5, 2, 13)
# For each test on later rows, as shares of the rows: up to where some choose the epoch, up to where
# they are learned, and up to where they are tested.
_ORIGINS = (0.7, 0.8, 1.0), (0.5, 0.6, 0.8)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A setting, and the samples that it holds out."""

    setting: Setting
    seed: int
    held_out: Indices  # that choose its epoch
    unseen: Indices | None = None  # that it does not learn either
    name: str = ""  # if the seed does not tell it from the others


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
        if trainer.request.recipe == 1:
            self.recipe = replace(self.recipe, trees=0)
        elif trainer.request.metric == "mae":
            self.recipe = replace(self.recipe, loss="mae")
        if trainer.request.recipe > 1 and sizes[0] >= MANY_ROWS:
            self.recipe = self.recipe.halved()
        if trainer.request.max_size is not None:
            self.recipe = fitting_ensemble(self.schema, self.recipe, trainer.request.max_size)
        self.curves = Curves()
        self.forests = Forests(self.rows, chosen, self.recipe, trainer.request.seed)
        self.share, self.factor = 0.0, 1.0  # of the trees in an answer; that calibrates the logits

    def rivals(self) -> list[Setting]:
        """A bold and a gentle rate. For a skewed amount, each also with a log link."""
        recipes, target = [self.recipe], self.schema.target
        if isinstance(target, Quantities) and self.trainer.request.recipe > 1:
            link = LogLink.worth_trying(
                self.rows.y[self.chosen], target.mean[0] / target.deviation[0]
            )
            recipes += [replace(self.recipe, link=link)] * bool(link)
        return [Setting(recipe, rate) for recipe in recipes for rate in recipe.rates]

    def train(
        self, candidates: Sequence[Candidate], watch: Watcher | None, as_trials: bool = False
    ) -> list[Trained]:
        members = {self._member(one, as_trials): one for one in candidates}
        networks = self.trainer.fit([*members], watch)
        return [self._trained(members[member], network) for member, network in networks.items()]

    def learned_by(self, one: Candidate) -> Indices:
        unseen = one.held_out if one.unseen is None else np.append(one.held_out, one.unseen)
        return self.chosen[~np.isin(self.chosen, unseen, kind="table")]

    def fold(self, k: int) -> Indices:
        return self.chosen[np.isin(self.slices, range(k % FOLDS, SLICES, FOLDS))]

    def candidate(self, setting: Setting, seed: int, k: int) -> Candidate:
        """It holds out fold k, and a few rows of the next.

        On those, two members can be scored together, which shows what averaging gains. If rows are
        tied together, it also leaves some out at random, to show how much those ties would flatter.
        """
        ready = self.trainer.ready
        if self.trainer.request.recipe == 1:
            own = np.isin(self.slices, [k % SLICES, (k + 1) % SLICES])
            return Candidate(setting, seed, self.chosen[own])
        following = self.fold(k + 1)
        groups = np.unique(ready.structure.groups[following])[5::6]
        shared = following[np.isin(ready.structure.groups[following], groups)]
        one = Candidate(setting, seed, np.union1d(self.fold(k), shared))
        if not (ready.structure.is_found and ready.is_tested):
            return one
        rest = np.random.default_rng(seed).permutation(self.learned_by(one))
        return replace(one, unseen=np.sort(rest[: min(len(rest) // 20, MOST_ALIKE)]))

    def _member(self, one: Candidate, is_trial: bool) -> Member:
        out = one.held_out
        can_choose = len(out) >= _FEWEST_TO_CHOOSE and self.rows.weights[out].any()
        name = f"{len(self.chosen)} rows, seed {one.seed}{one.name}"
        learns = self.learned_by(one)
        recipe, chooses = one.setting.member(), out if can_choose else out[:0]
        return Member(name, recipe, one.seed, learns, chooses, is_trial=is_trial)

    def _trained(self, candidate: Candidate, network: Network) -> Trained:
        x = self.rows.x[candidate.held_out]
        if network.history.stopped == "diverged":
            return Trained(candidate, network, np.full((len(x), self.recipe.outputs), np.nan))
        return Trained(candidate, network, network.predict(x).astype(np.float64))

    def _side(self, member: Trained) -> Side:
        return self.learned_by(member.candidate), member.candidate.held_out

    def add_trees(self, judges: Sequence[Trained], others: Sequence[Trained] = ()) -> None:
        """The first member's fold shows whether they are worth growing for the rest."""
        sides, outputs = [*map(self._side, judges)], [one.outputs for one in judges]
        is_possible = judges and self.recipe.trees and not self.trainer.interrupted
        if not is_possible or min(len(held_out) for _, held_out in sides) < _FEWEST_TO_CHOOSE:
            return
        if self.forests.share(sides[:1], outputs[:1]):
            share = self.forests.share(sides, outputs)
            for one in others if share else ():
                self.forests.of(self._side(one))
            self.share = share

    def predictor(self, member: Trained) -> Predictor:
        if not self.share:
            return member.network
        forest = Forest.mean([self.forests.of(self._side(member))], self.factor)
        return Pair(member.network, forest, self.share, self.recipe.classes)

    def _blended(self, member: Trained) -> Trained:
        if not self.share:
            return member
        trees = self.forests.of(self._side(member))(self.rows.x[member.candidate.held_out])
        return replace(member, outputs=member.outputs + self.share * (trees - member.outputs))

    def loss(self, members: Sequence[Trained], factor: float = 1) -> float:
        """The summed loss on held-out rows, of the mean of those members that never saw each."""
        held_out = np.concatenate([member.candidate.held_out for member in members])
        rows, indices = np.unique(held_out, return_inverse=True)
        z = np.zeros((len(rows), self.recipe.outputs))
        np.add.at(z, indices, np.concatenate([member.outputs for member in members]))
        return summed_loss(self.recipe, z * factor / np.bincount(indices)[:, None], self.rows, rows)

    def calibrate(self, members: Sequence[Trained], judges: Sequence[Trained]) -> None:
        """Scales the members' logits by what suits the rows that the `judges` held out."""
        if self.recipe.classes and members:
            loss = partial(self.loss, [*map(self._blended, judges)])
            self.factor = inverse_temperature(loss, _FACTORS, doubt=5)
            for member in members:
                scale_last_layer(member.network, self.factor)

    def _forest(self, members: Sequence[Trained]) -> Forest | None:
        grown = [self.forests.of(self._side(member)) for member in members if self.share]
        return Forest.mean([*dict.fromkeys(grown)], self.factor) if grown else None

    def joined(self, members: Sequence[Trained], edges: Edges) -> tuple[Network, Floats | None]:
        """One network that holds all the members, and the doubts of its trends."""
        recipe, request = self.recipe, self.trainer.request
        each = [member.candidate.setting.recipe for member in members]
        width, activations = max(r.width for r in each), tuple(r.activation for r in each)
        layer = each[0].linked(
            TableNetworks(len(members), width, activations, recipe.outputs, recipe.quantiles)
        )
        if forest := self._forest(members):
            layer = Blend(layer, forest, self.share)
        trends = None
        if request.recipe > 1:
            trends = None if recipe.classes else self._trends(members[0], edges)
            edges = self._before_the_end(edges, trends, members[0]) if trends else edges
            layer = Extrapolating(layer, edges, trends.slopes if trends else None)
        layers = [layer, *[Activation("softmax")] * recipe.classes]
        where = request.backend or "native", request.threads
        network = Network(layers, self.schema.shape, request.seed, *where)
        weights, first = network.get_weights(), 2 * isinstance(layer, Extrapolating)
        learned = stacked([member.network.get_weights() for member in members])
        weights[first : first + len(learned)] = learned
        network.set_weights(weights)
        network.history = members[0].network.history
        return network, trends.doubts if trends else None

    def _trends(self, member: Trained, edges: Edges) -> Trends:
        rows = np.union1d(self.learned_by(member.candidate), member.candidate.held_out)
        rows = rows[:: len(rows) // MOST_ROWS + 1]
        return fit_trends(member.network, self.rows.x[rows], self.rows.y[rows], edges)

    def _before_the_end(self, edges: Edges, trends: Trends, member: Trained) -> Edges:
        """A network flattens out over its latest rows, so a trend in time takes over earlier."""
        clock = self.trainer.ready.structure.clock
        k = self.schema.index_of(clock.name) if clock else None
        if k is None or not trends.slopes[1, k].any():
            return edges
        high, own = edges.high.copy(), edges.numbers[k]
        known = self.rows.x[np.ix_(self.learned_by(member.candidate), np.array(own))]
        high[own] = np.quantile(known, 0.93, axis=0).round(3)
        return replace(edges, high=high)

    def forecasters(self, setting: Setting) -> list[tuple[Candidate, Indices]]:
        """Members that learn only up to some time, each with the rows that come next."""
        times, each = self.trainer.ready.structure.times, []
        if times is None or not self.trainer.ready.is_tested or self.trainer.request.recipe == 1:
            return []
        own = times[self.chosen]
        for k, shares in enumerate(_ORIGINS):
            early, now, end = np.quantile(own, shares, method="lower")
            held_out = np.intersect1d(self.fold(k), self.chosen[own <= early])
            following = self.chosen[(now < own) & (own <= end)]
            seed, unseen = 100 * self.trainer.request.seed + k, self.chosen[own > now]
            if len(following):
                one = Candidate(setting, seed, held_out, unseen, " in the past")
                each.append((one, following[:: len(following) // MAX_HELD_OUT_ROWS + 1]))
        return each

    def later(self, setting: Setting, watch: Watcher | None, like: Sequence[Trained]) -> Tested:
        """Rolling-origin evaluation: beyond the past, they go on as the model will."""
        following = dict(self.forecasters(setting))
        trained = [one for one in self.train([*following], watch) if _has_ended(one)]
        self.calibrate(trained, like)
        tested = []
        for one in trained:
            assert self.schema.edges
            edges = self.schema.edges.around(self.rows.x[self.learned_by(one.candidate)])
            tested.append((self.joined([one], edges)[0], following[one.candidate]))
        return tested

    def fitted(self, members: Sequence[Trained], tested: Tested, later: Tested) -> Fitted:
        assert self.schema.edges
        network, doubts = self.joined(members, self.schema.edges)
        alike = [
            (self.predictor(m), m.candidate.unseen)
            for m in members
            if m.candidate.unseen is not None
        ]
        alike *= sum(len(rows) for _, rows in alike) >= _FEWEST_TO_CHOOSE
        batch_size = members[0].candidate.setting.recipe.batch_size
        trees = len(forest.inputs) if (forest := self._forest(members)) else 0
        return Fitted(network, batch_size, len(members), tested, later, alike, doubts, trees=trees)


def _has_ended(member: Trained) -> bool:
    return member.network.history.stopped == "epochs"


def scale_last_layer(network: Network, factor: float) -> None:
    """Its last two arrays of weights are those of the sums that give the logits."""
    *hidden, one, other = network.get_weights()
    network.set_weights([*hidden, factor * one, factor * other])


def fit_ensemble(trainer: Trainer, chosen: Indices) -> Fitted | None:
    """Two rivals try a bold and a gentle rate, and the followers take the better one."""
    ensemble, request = Ensemble(trainer, chosen), trainer.request
    recipe, kept, later = ensemble.recipe, list[Trained](), list[tuple[Predictor, Indices]]()
    settings = ensemble.rivals()
    planned = len(settings) + recipe.followers + len(ensemble.forecasters(Setting(recipe, 0)))

    def candidate(number: int, k: int, setting: Setting) -> Candidate:
        return ensemble.candidate(setting, 100 * request.seed + number, k)

    def watch(member: Member, history: History, is_news: bool) -> None:
        ensemble.curves.add(member, history)
        if is_news and request.progress:
            request.progress(ensemble.curves, planned * recipe.epochs)

    with trainer.interruptible():
        rivals = ensemble.train([candidate(n, 0, one) for n, one in enumerate(settings)], watch)
        if rivals:
            rivals.sort(key=lambda member: ensemble.loss([member]))
            best, first = rivals[0].candidate.setting, len(settings) - 1
            rivals = [one for one in rivals if one.candidate.setting.recipe == best.recipe]
            # The loser stays if the two together beat the winner alone.
            kept = rivals if ensemble.loss(rivals) <= ensemble.loss(rivals[:1]) else rivals[:1]
            followers = [candidate(first + k, k, best) for k in range(1, 1 + recipe.followers)]
            kept += filter(_has_ended, ensemble.train(followers, watch))
            ensemble.add_trees(kept)
            later += ensemble.later(best, watch, kept)
    if not kept:
        return None
    ensemble.calibrate(kept, kept)
    tested = [(ensemble.predictor(one), one.candidate.held_out) for one in kept]
    return ensemble.fitted(kept, tested, later)
