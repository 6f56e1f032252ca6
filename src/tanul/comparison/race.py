"""Runs each method on each fold, through joblib, and keeps what it said."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from time import perf_counter

import numpy as np

from tanul.comparison import contenders
from tanul.comparison.folds import Fold, Material
from tanul.comparison.ranking import Trial
from tanul.errors import TanulError
from tanul.messages import Message, Option
from tanul.model import outputs
from tanul.model.methods import Method
from tanul.typing import Indices

TIMED_SAMPLES = 1000
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Lap:
    """One method on one fold."""

    trial: Trial
    notes: list[Message]
    seconds: float


def run_lap(method: Method, fold: Fold, seed: int) -> Lap | str:
    """Or else what stopped the method. Whatever that was, the others go on."""
    try:
        return _lap(method, fold, seed)
    except TanulError as error:
        return error.message
    except Exception as error:
        return f"It failed with {error!r:.300}."


def _lap(method: Method, fold: Fold, seed: int) -> Lap:
    target, started = fold.ready.schema.target, perf_counter()
    predictor, notes = contenders.learn(method, fold.ready, seed)
    learning = perf_counter() - started
    answers = outputs.answers(predictor, target, fold.test)
    if not np.isfinite(answers).all():
        raise TanulError("Some of its answers were not finite numbers.")
    # Recall is timed on a second call, when all is compiled and loaded.
    timed, asked = fold.test[np.arange(min(len(fold.test), TIMED_SAMPLES))], perf_counter()
    outputs.answers(predictor, target, timed)
    recall = (perf_counter() - asked) * 1000 / len(timed)
    return Lap(Trial(answers, learning, recall), notes, perf_counter() - started)


@dataclass
class Race:
    """Keeps what each method said of each fold, and why any dropped out."""

    material: Material
    folds: Indices
    time_limit: float
    laps: dict[str, list[Trial]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: dict[str, Message] = field(default_factory=dict)  # the first of each method

    @property
    def count(self) -> int:
        return int(self.folds.max()) + 1

    def run(self, entrants: list[Method], progress: Progress | None) -> None:
        """The first fold goes ahead, for it shows which methods are too slow for the rest."""
        for numbers in (range(1), range(1, self.count)):
            self._heat(numbers, entrants, progress)

    def _heat(
        self, numbers: Sequence[int], entrants: list[Method], progress: Progress | None
    ) -> None:
        from joblib import Parallel, delayed

        steps = [(k, method) for k in numbers for method in entrants if self._is_in(method)]
        fold, seed = lru_cache(3)(self._fold), self.material.choices.seed  # methods share a fold
        tasks = (delayed(run_lap)(m, fold(k, not m.fit, m.is_straight), seed) for k, m in steps)
        # Unless joblib is told otherwise, laps take turns: the slow methods use all cores anyway,
        # and the times that are reported would suffer.
        laps = Parallel(prefer="threads", batch_size=1, return_as="generator")(tasks)
        for number, method in steps:
            if progress:
                done = number * len(entrants) + entrants.index(method)
                progress(f"fold {number + 1}, {method.name}", done, self.count * len(entrants))
            self._record(method, next(laps))
        next(laps, None)  # at its end, joblib lets go of its workers

    def _is_in(self, method: Method) -> bool:
        return method.name not in self.skipped

    def _fold(self, number: int, ensemble: bool, straight: bool) -> Fold:
        rest, tested = np.flatnonzero(self.folds != number), np.flatnonzero(self.folds == number)
        return self.material.fold(rest, tested, ensemble, straight)

    def _record(self, method: Method, lap: Lap | str) -> None:
        if isinstance(lap, str):
            self.skipped.setdefault(method.name, lap)
            return
        laps = self.laps.setdefault(method.name, [])
        laps.append(lap.trial)
        if lap.notes:
            self.notes.setdefault(method.name, lap.notes[0])
        if len(laps) == 1 and (needed := self.count * lap.seconds) > self.time_limit:
            self.skipped[method.name] = Message(
                f"It would be too slow: about {needed:,.1f} s, and ",
                Option("time_limit"),
                f" is {self.time_limit:,g}.",
            )

    def trials(self) -> dict[str, Trial]:
        """The folds joined, with the samples in their own order."""
        order = np.argsort(np.argsort(self.folds[self.folds >= 0], kind="stable"))
        return {
            name: Trial(
                np.concatenate([lap.answers for lap in laps])[order],
                float(np.median([lap.learning for lap in laps])),
                float(np.median([lap.recall for lap in laps])),
            )
            for name, laps in self.laps.items()
            if name not in self.skipped
        }
