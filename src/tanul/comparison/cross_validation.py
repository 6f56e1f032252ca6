"""k-fold cross-validation of several methods, through joblib."""

from dataclasses import dataclass, field
from functools import lru_cache
from time import perf_counter

import numpy as np

from tanul.comparison import contenders
from tanul.comparison.folds import Dataset, Fold
from tanul.comparison.ranking import OutOfFold
from tanul.errors import TanulError
from tanul.messages import Message, Option
from tanul.model import outputs
from tanul.model.fitting.workers import through_joblib
from tanul.model.methods import Method
from tanul.typing import Indices, StepProgress

TIMED_SAMPLES = 1000


@dataclass(frozen=True)
class FoldResult:
    """One method on one fold."""

    predicted: OutOfFold
    notes: list[Message]
    seconds: float


def try_fold(method: Method, fold: Fold, seed: int) -> FoldResult | str:
    """Or else what stopped the method. Whatever that was, the others go on."""
    try:
        return _fit_and_predict(method, fold, seed)
    except TanulError as error:
        return error.message
    except Exception as error:
        return f"It failed with {error!r:.300}."


def _fit_and_predict(method: Method, fold: Fold, seed: int) -> FoldResult:
    target, started = fold.ready.schema.target, perf_counter()
    predictor, notes = contenders.learn(method, fold.ready, seed)
    fit_seconds = perf_counter() - started
    answers = outputs.answers(predictor, target, fold.test)
    if not np.isfinite(answers).all():
        raise TanulError("Some of its answers were not finite numbers.")
    # Prediction is timed on a second call, when all is compiled and loaded.
    timed, asked = fold.test[np.arange(min(len(fold.test), TIMED_SAMPLES))], perf_counter()
    outputs.answers(predictor, target, timed)
    predict_seconds = (perf_counter() - asked) * 1000 / len(timed)
    predicted = OutOfFold(answers, fit_seconds, predict_seconds)
    return FoldResult(predicted, notes, perf_counter() - started)


@dataclass
class CrossValidation:
    """Keeps each method's answers for each fold, and why any dropped out."""

    data: Dataset
    folds: Indices
    time_limit: float
    parts: dict[str, list[OutOfFold]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: dict[str, Message] = field(default_factory=dict)  # the first of each method

    @property
    def count(self) -> int:
        return int(self.folds.max()) + 1

    def run(self, methods: list[Method], progress: StepProgress | None) -> None:
        """The first fold goes ahead, for it shows which methods are too slow for the rest."""
        for numbers in (range(1), range(1, self.count)):
            self._run_folds(numbers, methods, progress)

    def _run_folds(
        self, numbers: range, methods: list[Method], progress: StepProgress | None
    ) -> None:
        steps = [
            (k, method) for k in numbers for method in methods if method.name not in self.skipped
        ]
        fold, seed = lru_cache(3)(self._fold), self.data.choices.seed  # methods share a fold
        jobs = ((m, fold(k, not m.fit, m.is_straight), seed) for k, m in steps)
        # Unless joblib is told otherwise, they take turns: the slow methods use all cores anyway,
        # and the times that are reported would suffer.
        results = through_joblib(try_fold, jobs, in_order=True)
        for number, method in steps:
            if progress:
                done = number * len(methods) + methods.index(method)
                progress(f"fold {number + 1}, {method.name}", done, self.count * len(methods))
            self._record(method, next(results))
        next(results, None)  # at its end, joblib lets go of its workers

    def _fold(self, number: int, ensemble: bool, straight: bool) -> Fold:
        rest, tested = np.flatnonzero(self.folds != number), np.flatnonzero(self.folds == number)
        return self.data.fold(rest, tested, ensemble, straight)

    def _record(self, method: Method, result: FoldResult | str) -> None:
        if isinstance(result, str):
            self.skipped.setdefault(method.name, result)
            return
        parts = self.parts.setdefault(method.name, [])
        parts.append(result.predicted)
        if result.notes:
            self.notes.setdefault(method.name, result.notes[0])
        if len(parts) == 1 and (needed := self.count * result.seconds) > self.time_limit:
            self.skipped[method.name] = Message(
                f"It would be too slow: about {needed:,.1f} s, and ",
                Option("time_limit"),
                f" is {self.time_limit:,g}.",
            )

    def predictions(self) -> dict[str, OutOfFold]:
        """The folds joined, with the samples in their own order."""
        order = np.argsort(np.argsort(self.folds[self.folds >= 0], kind="stable"))
        return {
            name: OutOfFold(
                np.concatenate([part.answers for part in parts])[order],
                float(np.median([part.fit_seconds for part in parts])),
                float(np.median([part.predict_seconds for part in parts])),
            )
            for name, parts in self.parts.items()
            if name not in self.skipped
        }
