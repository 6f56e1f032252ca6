"""Tries many settings of a table's network, and joins the best.

The rows are dealt into five folds, and a trial trains one setting with one fold held out. Three
folds judge, one after another, and after each the worse half of the settings drop out. The other
two folds judge nothing, so the winners' error on them can be reported.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.backends import choose_backend
from tanul.errors import DivergenceError, TanulError
from tanul.messages import counted
from tanul.model.fitting.members import Labelled, Member, Members, Task
from tanul.network import Network
from tanul.preprocessing.split import SLICES
from tanul.recipes.ensemble import EnsembleRecipe, Setting
from tanul.recipes.search import settings
from tanul.training import History
from tanul.training.signals import stop_is_wanted

FOLDS, JUDGING_FOLDS = 5, 3
MOST_WINNERS, MOST_SETTINGS = 4, 1000
FEWEST_IN_FOLD = 5
_MOST_AT_ONCE = 32  # trials on this machine
_LONG_WAIT = 60  # seconds, of which the user is told even where there is no progress bar

Trial = tuple[int, int]  # the numbers of a setting and of a fold


def _winners_among(count: int) -> int:
    return min(MOST_WINNERS, math.ceil(count / 3))


@dataclass(frozen=True)
class Candidates:
    settings: Sequence[Setting]
    winners: int

    @classmethod
    def drawn(cls, default: EnsembleRecipe, count: int, seed: int) -> "Candidates":
        return cls(settings(default, count, seed), _winners_among(count))

    def left_at(self, fold: int) -> int:
        """How many settings are tried on this fold."""
        half = math.ceil(len(self.settings) / 2**fold)
        return max(half, self.winners) if fold < JUDGING_FOLDS else self.winners


@dataclass
class SearchProgress(History):
    """The epochs of all trials so far, one after another."""

    seconds_left: float = 0


@dataclass
class Stop:
    """A callback that ends the trials in this process once it is set."""

    is_set: bool = False

    def __call__(self, _: History) -> bool:
        return self.is_set or stop_is_wanted()


def run_trial(
    trial: Trial, task: Task, x: NDArray[Any], y: NDArray[Any], weights: NDArray[Any],
    validation: Labelled | None, stop: Stop,
) -> tuple[Trial, Network | None, History]:  # fmt: skip
    """No network if it diverged. The rows are separate arguments, which Dask sends only once."""
    try:
        network = task.run((x, y, weights), validation, stop)
    except DivergenceError:
        return trial, None, History(stopped="diverged")
    return trial, network, network.history  # a network travels without its history


@dataclass
class Search(Members):
    candidates: Candidates

    def __post_init__(self) -> None:
        super().__post_init__()
        self._folds = np.where((self.slices >= 0) & (self.slices < SLICES), self.slices % FOLDS, -1)
        if np.bincount(self._folds + 1, minlength=FOLDS + 1)[1:].min() < FEWEST_IN_FOLD:
            raise TanulError(
                f"There are too few rows or groups for --search, which needs {FOLDS} folds of "
                f"{FEWEST_IN_FOLD} rows or more, besides one row of each class."
            )
        backend = choose_backend(self.backend, self.threads)
        self._workers, self._threads_each = backend.side_by_side(_MOST_AT_ONCE)
        self._members: dict[Trial, Member] = {}
        self._losses: list[dict[int, float]] = [{} for _ in self.candidates.settings]  # by fold
        self._curves, self._started, self._has_told = SearchProgress(), monotonic(), False
        self._epochs_run = self._epochs_left = 0

    def train(self) -> list[Member]:
        """Each winner's members, one for each fold. After Ctrl-C, those that there are."""
        left, count = list(range(len(self._losses))), self.candidates.left_at
        try:
            for fold in range(JUDGING_FOLDS):
                self._try([(number, fold) for number in left], fold + 1)
                left = self._ranking()[: count(fold + 1)]
                self._members = {t: member for t, member in self._members.items() if t[0] in left}
            self._try([(n, fold) for fold in range(JUDGING_FOLDS, FOLDS) for n in left], FOLDS)
        except KeyboardInterrupt:
            self.interrupted = True
            if not self._members:
                raise
        if not (best := self._best()):
            raise DivergenceError("Training diverged with each setting that the search tried.")
        trials = ((number, fold) for number in best for fold in range(FOLDS))
        return [self._members[trial] for trial in trials if trial in self._members]

    def _ranking(self) -> list[int]:
        """Settings that came further stand first, and those that diverged nowhere."""
        judged = {n: losses for n, losses in enumerate(self._losses) if losses}
        totals = {n: math.fsum(losses.values()) for n, losses in judged.items()}
        sound = (n for n in judged if math.isfinite(totals[n]))
        return sorted(sound, key=lambda n: (-len(judged[n]), totals[n]))

    def _best(self) -> list[int]:
        kept = {number for number, _ in self._members}
        tried = sum(map(bool, self._losses))
        is_whole = tried == len(self._losses)
        count = self.candidates.winners if is_whole else _winners_among(tried)
        return [number for number in self._ranking() if number in kept][:count]

    def _task(self, trial: Trial) -> Task:
        number, fold = trial
        seed = (self.seed * MOST_SETTINGS + number) * FOLDS + fold
        setting = self.candidates.settings[number]
        return Task(setting, self._folds == fold, seed, self.backend, self._threads_each)

    def _try(self, trials: list[Trial], next_fold: int) -> None:
        to_run = []
        for trial in trials:
            if outcome := self._task(trial).noted(self.journal, self.rows[0].shape[1:]):
                self._record(trial, *outcome)
                self._curves.loss += outcome[1].loss
            else:
                to_run.append(trial)
        self._plan(trials, to_run, next_fold)
        self._run(to_run)

    def _run(self, trials: list[Trial]) -> None:
        from joblib import Parallel, delayed

        stop = Stop()
        jobs = (
            delayed(run_trial)(trial, self._task(trial), *self.rows, self.validation, stop)
            for trial in trials
        )
        # Threads share the compiled code, and machine code runs without Python's lock.
        run = Parallel(
            self._workers, prefer="threads", batch_size=1, return_as="generator_unordered"
        )
        results = run(jobs)
        try:
            for trial, network, history in results:
                if stop_is_wanted():
                    raise KeyboardInterrupt
                self._task(trial).note(self.journal, network, history)
                self._record(trial, network, history)
                self._report(trial, history)
        finally:
            stop.is_set = True
            with warnings.catch_warnings(action="ignore"):  # of trials that Ctrl-C cancelled
                results.close()

    def _record(self, trial: Trial, network: Network | None, history: History) -> None:
        if network is not None:
            network.history = history
            member = self._task(trial).member(network, self.rows[0])
            if np.isfinite(member.outputs).all():
                self._members[trial] = member
        number, fold = trial
        if fold < JUDGING_FOLDS:
            sound = self._members.get(trial)
            self._losses[number][fold] = self.loss([sound]) if sound else math.inf

    def _plan(self, trials: list[Trial], to_run: list[Trial], next_fold: int) -> None:
        """Who goes on is not known yet, so later trials count as long as the mean of these."""
        epochs = sum(map(self._epochs, trials))
        later = sum(map(self.candidates.left_at, range(next_fold, FOLDS)))
        self._epochs_left = sum(map(self._epochs, to_run)) + later * epochs // max(1, len(trials))

    def _epochs(self, trial: Trial) -> int:
        return self.candidates.settings[trial[0]].recipe.epochs

    def _report(self, trial: Trial, history: History) -> None:
        curves = self._curves
        curves.loss += history.loss
        curves.validation_loss += history.validation_loss[-1:]
        self._epochs_left -= self._epochs(trial)
        self._epochs_run += len(history.loss)
        if not self._epochs_run:
            return
        spent = monotonic() - self._started
        curves.seconds_left = spent * self._epochs_left / self._epochs_run
        if spent > _LONG_WAIT / 6 and curves.seconds_left > _LONG_WAIT and not self._has_told:
            self._has_told = True
            minutes = counted(round(curves.seconds_left / 60), "minute")
            warnings.warn(f"The search needs about {minutes} more.", stacklevel=1)
        if self.progress:
            self.progress(curves, len(curves.loss) + self._epochs_left)

    def witnesses(self, member: Member) -> NDArray[np.int64]:
        return member.held_out[self._folds[member.held_out] >= JUDGING_FOLDS]

    def calibrate(self, members: Sequence[Member]) -> float:
        return super().calibrate([member for member in members if not len(self.witnesses(member))])

    @property
    def winners(self) -> list[Setting]:
        return [self.candidates.settings[number] for number in self._best()]

    def verdict(self) -> str:
        """What won, for the user."""
        tried = counted(sum(map(bool, self._losses)), "setting")
        best = "; ".join(f"({k}) {setting}" for k, setting in enumerate(self.winners, 1))
        untested = not any(fold >= JUDGING_FOLDS for _, fold in self._members)
        note = " It stopped before their error was measured." if untested else ""
        return f"The search tried {tried}, and kept: {best}.{note}"
