"""Samples that some networks or rules never saw, and what those say of the error on new samples."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.inspection.intervals import sorted_residuals
from tanul.model import outputs
from tanul.model.run import Scores
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.targets import Classes, Target
from tanul.typing import Floats, Indices


@dataclass(frozen=True)
class HeldOut:
    target: Target
    places: Indices  # in the data that `train` was given
    samples: Samples
    truth: NDArray[Any]
    judges: list[tuple[outputs.Predictor, Indices]]  # each with the samples that it never saw

    @cached_property
    def predicted(self) -> Floats:
        """Quantities in their own units, or probabilities."""
        return self._mean(self._verdicts)

    @property
    def judge(self) -> outputs.Predictor:
        """One of the judges. They all turn answers into decisions in the same way."""
        return self.judges[0][0]

    def answer(self, samples: Samples) -> Floats:
        """Like `predicted`, for altered copies of the same samples."""
        return self._mean(self._ask(samples))

    @cached_property
    def _verdicts(self) -> Floats:
        return self._ask(self.samples)

    @cached_property
    def _asked(self) -> Indices:
        return np.concatenate([rows for _, rows in self.judges])

    def _ask(self, samples: Samples) -> Floats:
        each = (outputs.answers(judge, self.target, samples[rows]) for judge, rows in self.judges)
        return np.concatenate([*each])

    def _mean(self, verdicts: Floats) -> Floats:
        totals = np.zeros((len(self.truth), self.target.width))
        np.add.at(totals, self._asked, verdicts)
        return totals / np.bincount(self._asked)[:, None]

    def scores(self) -> dict[str, Scores]:
        """The errors to expect from the mean of all the judges.

        Each sample is new to only one or two of them, and a mean of more does better. A mean of
        n takes away the share 1 − 1/n of their disagreement, so two show what all would gain.
        """
        asked, counts = self._asked, np.bincount(self._asked)
        guess = None if self.samples.guess is None else self.samples.guess[asked]
        scores = outputs.score(self.target, self._verdicts, self.truth[asked], guess, self.judge)
        if (shared := counts[asked] > 1).any():
            truth = self.truth[asked[shared]]
            alone = outputs.score(self.target, self._verdicts[shared], truth)
            together = outputs.score(self.target, self.predicted[asked[shared]], truth)
            more = (1 - 1 / len(self.judges)) / float(np.mean(1 - 1 / counts[asked[shared]]))
            for name, own in scores.items():
                for key in own.keys() & _AS_LOSS.keys():
                    own[key] = _improved(key, own[key], alone[name][key], together[name][key], more)
        return {name: {**own, "rows": len(counts)} for name, own in scores.items()}

    def misses(self) -> list[list[float]]:
        """For each quantity, the sizes of its errors in rising order, evenly thinned if many."""
        is_class = isinstance(self.target, Classes)
        return [] if is_class else sorted_residuals(self.predicted, self.truth)


# Each score as a mean of the samples' losses, and back.
_AS_LOSS: dict[str, tuple[Callable[[float], Any], Callable[[float], Any]]] = {
    "rmse": (np.square, np.sqrt),
    "mae": (float, float),
    "log_loss": (float, float),
    "accuracy": (lambda share: 1 - share, lambda share: 1 - share),
}


def _improved(key: str, score: float, alone: float, together: float, more: float) -> float:
    to_loss, to_score = _AS_LOSS[key]
    gain = 1 - to_loss(together) / to_loss(alone) if to_loss(alone) else 0
    return float(to_score(to_loss(score) * (1 - np.clip(more * gain, 0, 0.5))))
