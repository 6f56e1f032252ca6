"""The ways to fit prepared data: one network, a table's default ensemble, or a classic method."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.checks import whole
from tanul.classic.rule import Examples
from tanul.errors import TanulError
from tanul.io.table import Reading
from tanul.layers import Layer
from tanul.messages import Message
from tanul.model import outputs
from tanul.model.fitting.journal import Journal
from tanul.model.fitting.members import Member, Members
from tanul.model.fitting.search import MOST_SETTINGS, Candidates, Search
from tanul.model.methods import Method
from tanul.model.preparing import Prepared
from tanul.model.rows import labelled
from tanul.model.schemas.base import Schema
from tanul.model.weights import ClassWeight, class_weights
from tanul.network import Network, State
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.targets import Classes
from tanul.recipes.ensemble import EnsembleRecipe, Setting
from tanul.recipes.table import Recipe
from tanul.training import History
from tanul.training.identity import Facts, digest
from tanul.typing import Indices

Progress = Callable[[History, int], None]
# x, y, weights and lengths
Rows = tuple[NDArray[Any], NDArray[Any], NDArray[np.float64], Indices | None]


@dataclass(frozen=True)
class Fitted:
    predictor: outputs.Predictor
    batch_size: int
    interrupted: bool
    # An ensemble's members, each with the prepared samples that it held out.
    members: Sequence[tuple[Network, Indices]] = ()

    @property
    def history(self) -> History:
        return outputs.history(self.predictor)


@dataclass(frozen=True)
class Trainer(ABC):
    """Fits afresh to parts of the prepared data."""

    ready: Prepared
    class_weight: ClassWeight
    seed: int
    backend: str | None
    threads: int | None
    progress: Progress | None
    checkpoint: str | PathLike[str] | None
    _journals: list[Journal] = field(default_factory=list, init=False)  # one, once it is open

    @property
    def schema(self) -> Schema:
        return self.ready.schema

    @abstractmethod
    def fit(self, chosen: Indices, checking: Rows | None, epochs: int | None = None) -> Fitted:
        """Learn from the chosen samples. `checking` rows choose the epoch, or else `epochs`."""

    def refit(self, checking: Rows | None, epochs: int | None) -> Fitted | None:
        """Learn from all samples. If that is interrupted, the first network is the better one."""
        try:
            fitted = self.fit(np.arange(len(self.ready.samples)), checking, epochs)
        except KeyboardInterrupt:
            return None
        return None if fitted.interrupted else fitted

    def rows(self, chosen: Indices) -> Rows:
        ready = self.ready
        return self._weighted(
            ready.samples[chosen], ready.truth[chosen], ready.answers.weights[chosen]
        )

    def given_rows(self, rows: Any, reading: Reading) -> Rows:
        """The user's own validation rows."""
        if isinstance(rows, Real):
            raise TanulError("validation is rows, not a share. By default some are set aside.")
        is_pair = isinstance(rows, tuple | list) and len(rows) == 2
        # A list of two may as well be two rows.
        is_pair = is_pair and (isinstance(rows, tuple) or hasattr(rows[0], "shape"))
        x, y = rows if is_pair else (rows, None)
        samples, values, _, notes = labelled(self.schema, x, y, reading)
        if unknown := outputs.unknown_classes(self.schema.target, values):
            raise TanulError(f"The validation rows have classes that training lacks: {unknown}.")
        self.ready.notes.extend(Message("In the validation rows: ", note) for note in notes)
        return self._weighted(samples, self.schema.target.truth(values), np.ones(len(samples)))

    def weights_of_classes(self) -> list[float]:
        """Scaled so that the mean row has weight 1."""
        target = self.schema.target
        if self.class_weight is None or not isinstance(target, Classes):
            return []
        weights = class_weights(self.class_weight, target, np.arange(target.width))
        return list((weights / (weights @ target.shares or 1.0)).tolist())

    def journal(self, checking: Rows | None, own: Callable[[], Facts]) -> Journal:
        """The first fit opens it. `own` gives the facts that only this kind of trainer knows."""
        if not self._journals:
            facts = None if self.checkpoint is None else self._facts(checking, own)
            self._journals.append(Journal(self.checkpoint, facts))
        return self._journals[0]

    def _facts(self, checking: Rows | None, own: Callable[[], Facts]) -> Facts:
        """What decides the result. Causes stand before their effects, for the first is named."""
        ready, schema, split = self.ready, self.schema, self.ready.split
        return {
            "the target": ", ".join(schema.target_names),
            "--task": schema.target.task,
            "the number of samples": len(ready.samples),
            "--seed": int(self.seed),
            "--backend": self.backend or "native",
            "the list of columns left out": sorted(ready.left_out),
            "the model": "a single network" if ready.slices is None else "the default ensemble",
            "the shape of the inputs": [*schema.shape],
            **own(),
            "the target's data": _digest(ready.truth),
            "the split (--group, --time or test)": _digest(split.training, ready.slices),
            "the input data": _digest(ready.samples.x, ready.samples.lengths),
            "sample_weight": _digest(ready.answers.weights),
            "--class-weight": _digest(np.array(self.weights_of_classes())),
            "validation": _digest(*checking or ()),
        }

    def _weighted(self, samples: Samples, truth: NDArray[Any], own: NDArray[np.float64]) -> Rows:
        weights = own * class_weights(self.class_weight, self.schema.target, truth)
        # Only the ratios of weights matter, and float32 holds them best near 1.
        weights /= weights.mean() or 1.0
        return samples.x, self.schema.target.encode(truth), weights, samples.lengths


def _digest(*arrays: NDArray[Any] | None) -> str:
    return digest(np.ascontiguousarray(array) for array in arrays if array is not None)


@dataclass(frozen=True)
class NetworkTrainer(Trainer):
    network: Network | Sequence[Layer] | None  # the user's own, if not the recipe's

    def fit(self, chosen: Indices, checking: Rows | None, epochs: int | None = None) -> Fitted:
        rows = self.rows(chosen)
        recipe = self.schema.recipe(*rows[:2])
        recipe = replace(recipe, epochs=epochs or recipe.epochs)
        network = self._fresh(recipe.layers if self.network is None else self.network)
        journal, name = self.journal(checking, lambda: _facts_of(network)), f"{len(chosen)} samples"
        if found := journal.finished(name):
            return Fitted(restored(*found, like=network), recipe.batch_size, interrupted=False)
        try:
            follow(recipe, network, rows, checking, self.progress, checkpoint=journal.store())
        except KeyboardInterrupt:
            if not network.history.loss:  # nothing has been learned that is worth keeping
                raise
        else:
            if self.checkpoint is not None:
                journal.finish(name, network.state(), network.history)
                journal.save()
        return Fitted(network, recipe.batch_size, network.history.stopped == "interrupted")

    def _fresh(self, given: Network | Sequence[Layer]) -> Network:
        if isinstance(given, Network):
            network = given.copy(backend=self.backend, threads=self.threads)
            # What its optimiser remembers is of other data, scaled in another way.
            network.set_weights(network.get_weights())
        else:
            layers, backend = [*self.schema.first_layers(), *given], self.backend or "native"
            network = Network(layers, self.schema.shape, self.seed, backend, self.threads)
        outputs.check_fits(network, self.schema)
        return network


def follow(
    recipe: Recipe, network: Network, rows: Sequence[Any], checking: Sequence[Any] | None,
    progress: Progress | None, **options: Any,
) -> None:  # fmt: skip
    """Fits the network as the recipe says. The options go to `Network.fit`."""
    x, y, weights, lengths = rows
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
        callback=(lambda history: progress(history, recipe.epochs)) if progress else None,
        **options,
    )


def restored(state: State, history: History, like: Network) -> Network:
    """A network that a checkpoint holds finished."""
    network = Network.from_state(*state, like.backend, like.threads, like.precision)
    network.history = history
    return network


def _facts_of(network: Network) -> Facts:
    layers = json.dumps(network.architecture.to_record()).encode()
    return {"network": digest([layers, _digest(*network.get_weights()).encode()])}


@dataclass(frozen=True)
class EnsembleTrainer(Trainer):
    effort: str
    search: int
    _winners: list[Setting] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if whole("search", self.search, least=0) > MOST_SETTINGS:
            raise TanulError(f"--search tries up to {MOST_SETTINGS:,} settings.")

    def fit(self, chosen: Indices, checking: Rows | None, epochs: int | None = None) -> Fitted:
        schema, slices = self.schema, self.ready.slices
        assert slices is not None
        recipe = EnsembleRecipe.choose(
            len(chosen), schema.target.width, schema.ranks, schema.has_classes, self.effort
        )
        own = {"--effort": self.effort.lower(), "--search": int(self.search)}
        given = (
            recipe, self.rows(chosen)[:3], slices[chosen], checking[:3] if checking else None,
            self.seed, self.backend or "native", self.threads, self.progress,
            self.journal(checking, lambda: own),
        )  # fmt: skip
        team = Search(*given, self._candidates(recipe)) if self.search else Members(*given)
        members = _trained(team)
        if isinstance(team, Search) and not self._winners:
            self._winners.extend(team.winners)
            self.ready.notes.append(Message(team.verdict()))
        held_out = [(member.network, chosen[team.witnesses(member)]) for member in members]
        batch_size = members[0].setting.recipe.batch_size
        return Fitted(team.joined(members), batch_size, team.interrupted, held_out)

    def _candidates(self, recipe: EnsembleRecipe) -> Candidates:
        if self._winners:  # the test is over, and all rows are learned with the same settings
            return Candidates(self._winners, len(self._winners))
        return Candidates.drawn(recipe, self.search, self.seed)


def _trained(team: Members) -> list[Member]:
    members: list[Member] = []
    try:
        with team.journal.saving_at_the_end():
            members = team.train()
    except KeyboardInterrupt:  # it has waited until the checkpoint was saved
        if not members:
            raise
        team.interrupted = True
    return members


@dataclass(frozen=True)
class RuleTrainer(Trainer):
    method: Method
    settings: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.checkpoint is not None:
            raise TanulError(f"--checkpoint is for networks, not for {self.method.name!r}.")

    def fit(self, chosen: Indices, checking: Rows | None, epochs: int | None = None) -> Fitted:
        method, target = self.method, self.schema.target
        assert method.fit is not None
        method.check(self.schema)
        x, y, weights, lengths = self.rows(chosen)
        if np.ptp(weights) and not method.takes_weights:
            raise TanulError(f"The method {method.name!r} has no use for row or class weights.")
        labels = target.labels if isinstance(target, Classes) else []
        if not weights.all():
            raise TanulError(f"The method {method.name!r} needs class weights above 0.")
        examples = Examples(
            x.astype(np.float64), y if labels else y.astype(np.float64), labels,
            weights if np.ptp(weights) else None, lengths, self.seed, self.ready.notes,
        )  # fmt: skip
        return Fitted(method.fit(examples, **self.settings), batch_size=0, interrupted=False)
