"""Tries many settings of a table's network by successive halving, and joins the best.

The rows are dealt into five folds, and a trial trains one setting with one fold held out. Three
folds select, one after another, and after each the worse half of the settings drop out. The last
fold is sealed: no trial that selects has seen it, so the winners' error on it can be reported. Then
the winners learn again, with it.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from time import monotonic

import numpy as np

from tanul.errors import DivergenceError, TanulError
from tanul.messages import Message, Option, counted
from tanul.model.fitting.ensemble import Candidate, Ensemble, Trained
from tanul.model.fitting.request import Fitted, Tested
from tanul.model.fitting.trainer import Member, Trainer
from tanul.preprocessing.split import FOLDS
from tanul.recipes import search as recipes
from tanul.recipes.ensemble import Setting
from tanul.training import History
from tanul.typing import Indices

SELECTING_FOLDS = 3
FEWEST_IN_FOLD = 5
_LONG_WAIT = 60  # seconds, of which the user is told even where there is no progress bar


class Search:
    """`known` are the winners of an earlier search, which then all learn again."""

    def __init__(self, trainer: Trainer, chosen: Indices, known: Sequence[Setting]) -> None:
        self.trainer, self.request, self.is_first = trainer, trainer.request, not known
        self.ensemble = Ensemble(trainer, chosen)
        count, seed = self.request.search, self.request.seed
        self.settings = known or recipes.settings(self.ensemble.recipe, count, seed)
        self.winners = len(known) or recipes.winners_among(count)
        self.folds = [self.ensemble.fold(k) for k in range(FOLDS)]
        self.sealed = self.folds[-1] if self.request.recipe > 1 else None
        # A trial's turn: those that select, and then those whose networks are kept.
        self.last_turns = range(
            SELECTING_FOLDS, FOLDS + SELECTING_FOLDS * (self.sealed is not None)
        )
        if min(map(len, self.folds)) < FEWEST_IN_FOLD:
            raise TanulError(
                "There are too few rows or groups for ",
                Option("search"),
                f", which needs {FOLDS} folds of {FEWEST_IN_FOLD} rows or more, besides one row of "
                "each class.",
            )
        self._trials: dict[tuple[int, int], Trained] = {}  # by the setting's index and the turn
        self._losses: list[list[float]] = [[] for _ in self.settings]  # on the selecting folds
        self._later: Tested = ()
        self._started, self._has_told = monotonic(), False
        self._epochs_run = self._epochs_left = 0

    def fit(self) -> Fitted | None:
        """Each winner gives a member for each fold. After Ctrl-C, those that there are."""
        with self.trainer.interruptible():
            left = list(range(len(self.settings)))
            for fold in range(SELECTING_FOLDS):
                self._try(left, [fold])
                if not self.trainer.interrupted:
                    left = self._ranking()[: self._left_at(fold + 1)]
                    self._trials = {k: one for k, one in self._trials.items() if k[0] in left}
            self._try(left, self.last_turns)
            if left and (best := self._best()):
                known = [one for (k, _), one in self._trials.items() if k == best[0]]
                self.ensemble.add_trees(known[:SELECTING_FOLDS], [*self._trials.values()])
                self._later = self.ensemble.later(self.settings[best[0]], None, known)
        if self.trainer.interrupted and not self._trials:
            return None
        if not (best := self._best()):
            raise DivergenceError("Training diverged with each setting that the search tried.")
        return self._joined(best)

    def _left_at(self, fold: int) -> int:
        """How many settings are tried on this fold."""
        half = math.ceil(len(self.settings) / 2**fold)
        return max(half, self.winners) if fold < SELECTING_FOLDS else self.winners

    def _try(self, indices: Sequence[int], folds: Sequence[int]) -> None:
        trials = {self._candidate(k, fold): (k, fold) for fold in folds for k in indices}
        # Who goes on is not known yet, so later trials count as long as the mean of these.
        epochs = sum(candidate.setting.recipe.epochs for candidate in trials)
        later = sum(map(self._left_at, range(folds[-1] + 1, self.last_turns.stop)))
        self._epochs_left = epochs + later * epochs // max(1, len(trials))
        for one in self.ensemble.train([*trials], self._watch, as_trials=True):
            (k, fold), is_sound = trials[one.candidate], np.isfinite(one.outputs).all()
            if is_sound:
                self._trials[k, fold] = one
            if fold < SELECTING_FOLDS:
                self._losses[k].append(self.ensemble.loss([one]) if is_sound else math.inf)

    def _candidate(self, k: int, turn: int) -> Candidate:
        fold, name = turn % FOLDS, " again" * (turn >= FOLDS)
        seed = (self.request.seed * recipes.MOST_SETTINGS + k) * FOLDS + fold
        if self.sealed is None or turn < SELECTING_FOLDS:
            return Candidate(self.settings[k], seed, self.folds[fold], self.sealed)
        return replace(self.ensemble.candidate(self.settings[k], seed, fold), name=name)

    def _ranking(self) -> list[int]:
        """Settings that came further stand first, and those that diverged nowhere."""
        totals = {k: math.fsum(losses) for k, losses in enumerate(self._losses) if losses}
        sound = (k for k, total in totals.items() if math.isfinite(total))
        return sorted(sound, key=lambda k: (-len(self._losses[k]), totals[k]))

    def _best(self) -> list[int]:
        kept, tried = {k for k, _ in self._trials}, sum(map(bool, self._losses))
        count = self.winners if tried == len(self.settings) else recipes.winners_among(tried)
        return [k for k in self._ranking() if k in kept][:count]

    def _joined(self, best: list[int]) -> Fitted:
        keys = ((k, turn) for k in best for turn in range(self.last_turns.stop))
        trials = [(self._trials[key], key[1]) for key in keys if key in self._trials]
        selecting = [one for one, turn in trials if turn < SELECTING_FOLDS]
        others = [one for one, turn in trials if turn >= SELECTING_FOLDS]
        self.ensemble.calibrate(selecting + others, judges=selecting)
        tested = [(self.ensemble.predictor(one), one.candidate.held_out) for one in others]
        members = [one for one, _ in trials]
        if self.sealed is not None:
            tested = [(self.ensemble.predictor(one), self.sealed) for one in selecting]
            members = others if len(others) == FOLDS * len(best) else members
            members = [_without(one, self.sealed) for one in members]
        winners = [self.settings[k] for k in best]
        if self.is_first:
            self.trainer.ready.notes.append(self._verdict(winners, bool(tested)))
        return replace(self.ensemble.fitted(members, tested, self._later), winners=winners)

    def _verdict(self, winners: list[Setting], is_tested: bool) -> Message:
        tried = counted(sum(map(bool, self._losses)), "setting")
        best = "; ".join(f"({k}) {setting}" for k, setting in enumerate(winners, 1))
        note = "" if is_tested else " It stopped before their error was measured."
        return Message(f"The search tried {tried}, and kept: {best}.{note}")

    def _watch(self, member: Member, history: History, is_news: bool) -> None:
        curves = self.ensemble.curves
        curves.add(member, history)
        self._epochs_left -= member.recipe.settings.epochs
        self._epochs_run += len(history.loss) * is_news
        if not (is_news and self._epochs_run):
            return
        spent = monotonic() - self._started
        curves.seconds_left = spent * self._epochs_left / self._epochs_run
        if spent > _LONG_WAIT / 6 and curves.seconds_left > _LONG_WAIT and not self._has_told:
            self._has_told = True
            minutes = counted(round(curves.seconds_left / 60), "minute")
            warnings.warn(f"The search needs about {minutes} more.", stacklevel=1)
        if self.request.progress:
            self.request.progress(curves, len(curves.loss) + self._epochs_left)


def _without(member: Trained, sealed: Indices) -> Trained:
    """The sealed fold is no sample of rows like the training rows."""
    is_sealed = member.candidate.unseen is sealed
    return (
        replace(member, candidate=replace(member.candidate, unseen=None)) if is_sealed else member
    )
