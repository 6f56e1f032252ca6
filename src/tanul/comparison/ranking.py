"""From each method's answers to its error, and to whether a difference is more than noise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.inspection.detection import best_f1_threshold
from tanul.inspection.metrics import (
    FOR_CLASSES,
    SMALLEST_PROBABILITY,
    Scores,
    finding_scores,
    probability_of_truth,
)
from tanul.preprocessing.targets import Classes, Target
from tanul.typing import Floats, Indices

# A lead must be so many standard errors. The usual 2 is too few, for the folds share their
# training rows and several methods get a try. To beat guessing is the weightier claim.
TO_BEAT_ANOTHER, TO_BEAT_GUESSING = 2.5, 4.0
GUESSING = "guessing"
JACKKNIFE_PARTS = 40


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
    error: float  # the metric, or 1 less it if more is better: the share of wrong classes, say
    standard_error: float
    learning_seconds: float  # for one fold
    recall_seconds: float  # for 1,000 samples
    beats_guessing: bool
    near_best: bool  # whether it is the best, or behind it by no more than noise
    scores: Scores  # how well it finds a class, if it is ranked by that


@dataclass(frozen=True)
class Scorer:
    """The right answers, and which samples are not independent of each other."""

    target: Target
    truth: NDArray[Any]
    groups: Indices
    metric: str

    def rank(self, predictions: dict[str, OutOfFold]) -> list[Result]:
        """The methods and guessing, with the lowest error first. Of equals, the earlier wins."""
        predictions = {GUESSING: OutOfFold(self._guess(), 0, 0), **predictions}
        losses = {name: self._losses(predicted.answers) for name, predicted in predictions.items()}
        order = sorted(losses, key=lambda name: losses[name].mean())
        clear = [self.is_clear(losses[GUESSING] - losses[n], TO_BEAT_GUESSING) for n in order]
        return [
            Result(
                name,
                *self._error(losses[name]),
                predictions[name].fit_seconds,
                predictions[name].predict_seconds,
                any(clear[k:]),  # what is better than a clear gain is one too
                not self.is_clear(losses[name] - losses[order[0]], TO_BEAT_ANOTHER),
                self._finding(predictions[name].answers, slice(None)) if self._finds else {},
            )
            for k, name in enumerate(order)
        ]

    def _guess(self) -> Floats:
        """The best constant in hindsight. A fold's own would be too easy to beat by luck."""
        is_class = isinstance(self.target, Classes)
        width = self.target.width
        usual = np.bincount(self.truth, minlength=width) if is_class else self.truth.sum(axis=0)
        return np.broadcast_to(usual / len(self.truth), (len(self.truth), width))

    @property
    def _finds(self) -> bool:
        return self.metric in FOR_CLASSES and self.metric not in ("accuracy", "log_loss")

    def _finding(self, answers: Floats, rows: Any) -> Scores:
        """For a rare class, precision and recall are those at the threshold with the best F1."""
        target = self.target
        assert isinstance(target, Classes)
        if target.has_rare and target.sought is not None and np.ptp(answers[:, target.sought]):
            chances = answers[:, target.sought]
            target = replace(target, threshold=best_f1_threshold(chances, chances))
        return finding_scores(target, answers[rows], self.truth[rows])

    def _losses(self, answers: Floats) -> Floats:
        """For each sample, and such that their mean is the error or its square."""
        if self._finds:
            return self._pseudo_values(answers)
        if self.metric == "log_loss":
            return -np.log(
                np.maximum(probability_of_truth(answers, self.truth), SMALLEST_PROBABILITY)
            )
        if isinstance(self.target, Classes):
            return np.asarray(answers.argmax(axis=1) != self.truth, np.float64)
        # Several targets have no common unit, so each counts in its deviations.
        is_relative = self.target.width > 1 or self.metric == "r2"
        errors = np.abs(answers - self.truth) / (self.target.deviation if is_relative else 1)
        return np.asarray((errors ** (1 if self.metric == "mae" else 2)).mean(axis=1))

    def _pseudo_values(self, answers: Floats) -> Floats:
        """Such a metric is no mean over samples. The jackknife gives each part its share in it."""
        parts, count = self._parts, self._parts.max() + 1
        whole, *rest = (
            1 - self._finding(answers, parts != k).get(self.metric, 0.5) for k in range(-1, count)
        )
        pulls = ((np.mean(rest) - np.array(rest)) * (count - 1) / count / np.bincount(parts))[parts]
        return np.asarray(whole + len(parts) * pulls)

    @cached_property
    def _parts(self) -> Indices:
        """The pieces of evidence: copies, or the rows of a group, are one."""
        indices = np.unique(self.groups, return_inverse=True)[1]
        return indices % JACKKNIFE_PARTS if self._finds else indices

    def _error(self, losses: Floats) -> tuple[float, float]:
        mean, spread = float(losses.mean()), self._standard_error(losses)
        if self.metric != "rmse" or not mean:
            return mean, spread
        return mean**0.5, spread / (2 * mean**0.5)  # the delta method: times the root's derivative

    def _standard_error(self, losses: Floats) -> float:
        """Of the mean."""
        totals = np.bincount(self._parts, losses - losses.mean())
        return float(np.sqrt(len(totals) * totals.var(ddof=1)) / len(losses))

    def is_clear(self, gains: Floats, standard_errors: float) -> bool:
        """A paired t-test: few groups need a larger lead for the same certainty."""
        from scipy.special import ndtr, stdtrit

        needed = stdtrit(self._parts.max(), ndtr(standard_errors))
        return bool(gains.mean() > needed * self._standard_error(gains))
