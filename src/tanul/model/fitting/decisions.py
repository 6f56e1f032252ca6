"""Which class is looked for, and from which probability on a row is given it."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from tanul.errors import TanulError
from tanul.inspection.detection import best_f1_threshold, ranking_scores
from tanul.inspection.held_out import HeldOut
from tanul.inspection.metrics import checked_metric
from tanul.inspection.predictors import has_probabilities
from tanul.messages import Message, Option, quoted
from tanul.preprocessing.targets import Classes, Target

FEWEST_FOUND = 0.25  # of a rare class. If being the likeliest finds fewer, a threshold is set


@dataclass(frozen=True)
class Aim:
    """`train` explains each."""

    metric: str | None = None
    positive: object = None
    threshold: float | str | None = None

    def applied(self, target: Target) -> Target:
        """Checked before any training."""
        checked_metric(self.metric, target)
        given = [name for name in ("positive", "threshold") if getattr(self, name) is not None]
        if not isinstance(target, Classes):
            if given:
                raise TanulError(Option(given[0]), " is for classes, but the task is regression.")
            return target
        if self.positive is not None:
            if (index := target.index_of(self.positive)) is None:
                told = f" names {self.positive!r}, but the classes are {quoted(target.labels)}."
                raise TanulError(Option("positive"), told)
            target = replace(target, positive=index)
        if self.threshold is None:
            return target
        if target.sought is None:
            raise TanulError(
                Option("threshold"), " needs a class: name it by ", Option("positive"), "."
            )
        if self.threshold == "f1":
            return target
        if not (isinstance(self.threshold, Real) and 0 < float(self.threshold) < 1):
            told = f" is a probability between 0 and 1, or 'f1', not {self.threshold!r}."
            raise TanulError(Option("threshold"), told)
        return replace(target, threshold=float(self.threshold))

    def with_threshold(self, rows: HeldOut, is_weighted: bool, notes: list[Message]) -> Target:
        """The one with the best F1, if that was asked for, or if a rare class would go unfound."""
        target, is_asked = rows.target, "f1" in (self.threshold, self.metric)
        if not isinstance(target, Classes) or target.sought is None:
            return target
        if not (len(rows.truth) and has_probabilities(rows.predictor)):
            if self.threshold is not None and len(rows.truth):
                raise TanulError(Option("threshold"), " needs a method that gives probabilities.")
            if self.threshold == "f1":
                raise TanulError(Option("threshold", "f1"), " needs rows that are set aside.")
            return target
        chances, hits = rows.predicted[:, target.sought], rows.truth == target.sought
        if target.threshold or not (is_asked or (target.has_rare and _goes_unfound(chances, hits))):
            return target
        # Class weights shift the probabilities, which then say nothing of how many are right.
        threshold = best_f1_threshold(chances, hits if is_weighted else chances)
        if not is_asked:
            label = target.labels[target.sought]
            told = f"{label!r} is rare, so it is predicted from a probability of {threshold} on; "
            notes.append(Message(told, Option("threshold"), " overrides this."))
        return replace(target, threshold=threshold)


def _goes_unfound(chances: np.ndarray, hits: np.ndarray) -> bool:
    """Though the model clearly ranks its rows higher."""
    lead = ranking_scores(chances, hits).get("auc", 0.5) - 0.5
    is_clear = lead * np.sqrt(12 * hits.sum()) > 2.5
    return bool(is_clear and np.mean(chances[hits] > 0.5) < FEWEST_FOUND)
