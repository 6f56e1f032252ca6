"""Trains an ensemble's members, each with rows of its own held out, and joins them."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.backends import choose_backend
from tanul.layers import Activation, Layer
from tanul.model.fitting.journal import Journal
from tanul.network import Network
from tanul.preprocessing.split import SLICES
from tanul.recipes.ensemble import EnsembleRecipe, Setting
from tanul.recipes.table_network import TableNetworks, stacked
from tanul.training import History
from tanul.training.epochs import Callback
from tanul.training.signals import stop_is_wanted

Floats = NDArray[np.float64]
Labelled = tuple[NDArray[Any], NDArray[Any], Floats]  # x, y and weights
Outcome = tuple[Network | None, History]  # no network if it diverged
_FEWEST_TO_CHOOSE = 10  # held-out rows; with fewer, the best epoch is mostly luck


@dataclass
class Member:
    network: Network
    setting: Setting
    held_out: NDArray[np.int64]
    outputs: Floats  # for the held-out rows: numbers, or the logits of classes


@dataclass(frozen=True)
class Task:
    """One member's training. It can be sent to another machine."""

    setting: Setting
    held_out: NDArray[np.bool_]  # for each row
    seed: int
    backend: str
    threads: int | None

    def network(self, inputs: Sequence[int]) -> Network:
        return Network(self.setting.recipe.layers(1), inputs, self.seed, self.backend, self.threads)

    def run(self, rows: Labelled, validation: Labelled | None, callback: Callback) -> Network:
        recipe, (x, y, weights), out = self.setting.recipe, rows, self.held_out
        if validation is None and weights[out].any() and out.sum() >= _FEWEST_TO_CHOOSE:
            validation = x[out], y[out], weights[out]
        network = self.network(x.shape[1:])
        network.fit(
            x,
            y,
            "cross_entropy" if recipe.classes else "mse",
            recipe.optimizer(self.setting.rate),
            recipe.epochs,
            recipe.batch_size,
            sample_weight=weights,
            rows=np.flatnonzero(~out),
            validation=validation,
            callback=callback,
            watch_every=recipe.watch_every,
        )
        return network

    @property
    def _name(self) -> str:
        return f"{len(self.held_out)} rows, seed {self.seed}"

    def note(self, journal: Journal, network: Network | None, history: History) -> None:
        weights = network.get_weights() if network else []
        journal.finish(self._name, ({}, {str(k): w for k, w in enumerate(weights)}), history)

    def noted(self, journal: Journal, inputs: Sequence[int]) -> Outcome | None:
        """How this task ended in an earlier run, if it did."""
        if (found := journal.finished(self._name)) is None:
            return None
        (_, arrays), history = found
        if history.stopped == "diverged":
            return None, history
        network = self.network(inputs)
        with journal.reading():
            network.set_weights([arrays[str(k)] for k in range(len(network.architecture.weights))])
        network.history = history
        return network, history

    def member(self, network: Network, x: NDArray[Any]) -> Member:
        outputs = network.predict(x[self.held_out]).astype(np.float64)
        return Member(network, self.setting, np.flatnonzero(self.held_out), outputs)


@dataclass
class Members:
    """Member k holds out the rows of slices k and k + 1, so neighbours share a slice.

    On that slice two of them can be judged together, which shows what averaging gains.
    """

    recipe: EnsembleRecipe
    rows: Labelled
    slices: NDArray[np.int64]  # each row's slice, or -1 if it is never held out
    validation: Labelled | None  # the user's own rows, which then choose the epochs
    seed: int
    backend: str
    threads: int | None
    progress: Callable[[History, int], None] | None
    journal: Journal

    def __post_init__(self) -> None:
        self.interrupted = False
        self._epochs_done: dict[int, int] = {}
        self._all_curves = History()  # every member's epochs, as they end
        self._reporting = threading.Lock()

    def train(self) -> list[Member]:
        """The members that are worth keeping. After Ctrl-C, those that there are."""
        backend, followers = choose_backend(self.backend, self.threads), self.recipe.followers
        workers, self._threads_each = backend.side_by_side(max(2, followers))
        with ThreadPoolExecutor(workers) as pool:
            rivals = self._results(
                [pool.submit(self._fit, k, 0, rate) for k, rate in enumerate(self.recipe.rates)]
            )
            if not rivals:
                raise KeyboardInterrupt
            rivals.sort(key=lambda member: self.loss([member]))
            # The loser stays if the two together beat the winner alone.
            kept = rivals if self.loss(rivals) <= self.loss(rivals[:1]) else rivals[:1]
            places = range(1, 1 + followers)
            rest = self._results(
                [pool.submit(self._fit, 1 + k, k, kept[0].setting.rate) for k in places]
            )
        return kept + [member for member in rest if member.network.history.stopped == "epochs"]

    def _results(self, futures: Sequence[Future[Member | None]]) -> list[Member]:
        try:
            while wait(futures, timeout=0.1).not_done:  # short waits, which Ctrl-C can end
                pass
            return [member for future in futures if (member := future.result())]
        except KeyboardInterrupt:
            self.interrupted = True
            done = (future.result() for future in futures if not future.exception())
            return [member for member in done if member]

    def _fit(self, number: int, place: int, rate: float) -> Member | None:
        if self.interrupted:
            return None
        out = np.isin(self.slices, [place % SLICES, (place + 1) % SLICES])
        seed = 100 * self.seed + number
        task = Task(Setting(self.recipe, rate), out, seed, self.backend, self._threads_each)
        network, history = task.noted(self.journal, self.rows[0].shape[1:]) or (None, History())
        if network:
            self._watch(number, history)
        else:
            network = task.run(self.rows, self.validation, partial(self._watch, number))
            if network.history.stopped == "epochs":
                task.note(self.journal, network, network.history)
        return task.member(network, self.rows[0])

    def _watch(self, number: int, history: History) -> bool:
        self.journal.save_if_due()
        with self._reporting:
            if stop_is_wanted():
                self.interrupted = True
            self._all_curves.loss += history.loss[self._epochs_done.get(number, 0) :]
            self._all_curves.validation_loss += history.validation_loss[-1:]
            self._epochs_done[number] = len(history.loss)
            try:
                if self.progress and not self.interrupted:
                    self.progress(
                        self._all_curves, (2 + self.recipe.followers) * self.recipe.epochs
                    )
            except KeyboardInterrupt:
                self.interrupted = True
        return self.interrupted

    def loss(self, members: Sequence[Member], sharpness: float = 1) -> float:
        """The summed loss on held-out rows, of the mean of those members that never saw each."""
        rows, places = np.unique(np.concatenate([m.held_out for m in members]), return_inverse=True)
        z = np.zeros((len(rows), self.recipe.outputs))
        np.add.at(z, places, np.concatenate([member.outputs for member in members]))
        z *= sharpness / np.bincount(places)[:, None]
        y, weights = self.rows[1][rows], self.rows[2][rows]
        if self.recipe.classes:
            losses = np.logaddexp.reduce(z, axis=1) - z[np.arange(len(z)), y.astype(np.intp)]
        else:
            losses = ((z - y.reshape(z.shape)) ** 2).mean(axis=1)
        return float(losses @ weights)

    def witnesses(self, member: Member) -> NDArray[np.int64]:
        """The rows on which this member's error is reported."""
        return member.held_out

    def calibrate(self, members: Sequence[Member]) -> float:
        """The factor on the logits that makes the held-out probabilities truest."""
        if not self.recipe.classes:
            return 1
        # A few rows say little, so a factor far from 1 has to earn its place.
        factors = np.geomspace(0.5, 2, 13).tolist()
        return float(min(factors, key=lambda k: self.loss(members, k) + 5 * np.log(k) ** 2))

    def joined(self, members: Sequence[Member]) -> Network:
        """Calibrates the members, and gives one network that holds them all."""
        sharpness = self.calibrate(members)
        for member in members:
            *hidden, bias, last = member.network.get_weights()
            member.network.set_weights([*hidden, sharpness * bias, sharpness * last])
        recipe, each = self.recipe, [member.setting.recipe for member in members]
        width, activations = max(r.width for r in each), tuple(r.activation for r in each)
        layers: list[Layer] = [
            TableNetworks(len(members), width, activations, recipe.outputs, recipe.ranks)
        ]
        layers += [Activation("softmax")] if self.recipe.classes else []
        network = Network(layers, self.rows[0].shape[1:], self.seed, self.backend, self.threads)
        network.set_weights(stacked([member.network.get_weights() for member in members]))
        network.history = members[0].network.history
        return network
