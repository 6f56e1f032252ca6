"""From each method's answers to its error, and to whether a difference is more than noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.preprocessing.targets import Classes, Target
from tanul.typing import Floats, Indices

# A lead must be so many standard errors. The usual 2 is too few, for the folds share their
# training rows and several methods get a try. To beat guessing is the weightier claim.
TO_BEAT_ANOTHER, TO_BEAT_GUESSING = 2.5, 4.0
GUESSING = "guessing"


@dataclass(frozen=True)
class OutOfFold:
    """A method's answer for each sample while that was held out, and the seconds it took."""

    answers: Floats  # quantities, or the probability of each class
    fit_seconds: float  # for one fold
    predict_seconds: float  # for 1,000 samples


@dataclass(frozen=True)
class Result:
    """A row of the ranking."""

    method: str
    error: float  # the share of wrong classes, or the RMSE
    standard_error: float
    learning_seconds: float  # for one fold
    recall_seconds: float  # for 1,000 samples
    beats_guessing: bool
    near_best: bool  # whether it is the best, or behind it by no more than noise


@dataclass(frozen=True)
class Scorer:
    """The right answers, and which samples are not independent of each other."""

    target: Target
    truth: NDArray[Any]
    groups: Indices

    def rank(self, predictions: dict[str, OutOfFold]) -> list[Result]:
        """The methods and guessing, with the lowest error first. Of equals, the earlier wins."""
        predictions = {GUESSING: OutOfFold(self._guess(), 0, 0), **predictions}
        losses = {name: self._losses(predicted.answers) for name, predicted in predictions.items()}
        order = sorted(losses, key=lambda name: losses[name].mean())
        return [
            Result(
                name,
                *self._error(losses[name]),
                predictions[name].fit_seconds,
                predictions[name].predict_seconds,
                self.is_clear(losses[GUESSING] - losses[name], TO_BEAT_GUESSING),
                not self.is_clear(losses[name] - losses[order[0]], TO_BEAT_ANOTHER),
            )
            for name in order
        ]

    def _guess(self) -> Floats:
        """The best constant in hindsight. A fold's own would be too easy to beat by luck."""
        is_class = isinstance(self.target, Classes)
        width = self.target.width
        usual = np.bincount(self.truth, minlength=width) if is_class else self.truth.sum(axis=0)
        return np.broadcast_to(usual / len(self.truth), (len(self.truth), width))

    def _losses(self, answers: Floats) -> Floats:
        if isinstance(self.target, Classes):
            return np.asarray(answers.argmax(axis=1) != self.truth, np.float64)
        # Several targets have no common unit, so each counts in its deviations.
        unit = self.target.deviation if self.target.width > 1 else 1
        return np.asarray((((answers - self.truth) / unit) ** 2).mean(axis=1))

    def _error(self, losses: Floats) -> tuple[float, float]:
        mean, spread = float(losses.mean()), self._standard_error(losses)
        if isinstance(self.target, Classes) or not mean:
            return mean, spread
        return mean**0.5, spread / (2 * mean**0.5)  # the delta method: times the root's derivative

    def _standard_error(self, losses: Floats) -> float:
        """Of the mean. Copies, or the rows of a group, are one piece of evidence."""
        group_indices = np.unique(self.groups, return_inverse=True)[1]
        totals = np.bincount(group_indices, losses - losses.mean())
        return float(np.sqrt(len(totals) * totals.var(ddof=1)) / len(losses))

    def is_clear(self, gains: Floats, standard_errors: float) -> bool:
        """A paired t-test: few groups need a larger lead for the same certainty."""
        from scipy.special import ndtr, stdtrit

        needed = stdtrit(len(np.unique(self.groups)) - 1, ndtr(standard_errors))
        return bool(gains.mean() > needed * self._standard_error(gains))
