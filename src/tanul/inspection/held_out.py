"""Samples that some networks or rules never saw, and what those say of the error on new samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.inspection.metrics import Scores, finding_scores, score
from tanul.inspection.predictors import Predictor
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.targets import Classes, Target
from tanul.typing import Floats, Indices


@dataclass(frozen=True)
class HeldOut:
    """Out-of-fold prediction: each sample is answered only by the members that never saw it."""

    target: Target
    rows: Indices  # in the data that `train` was given
    samples: Samples
    truth: NDArray[Any]
    members: list[tuple[Predictor, Indices]]  # each with the samples that it never saw
    answers: Callable[[Predictor, Target, Samples], Floats]  # as the model itself gets them
    names: Sequence[str] = ()  # for each of the rows given, if they are files

    @cached_property
    def predicted(self) -> Floats:
        """Quantities in their own units, or probabilities."""
        return self._mean(self._single)

    @property
    def predictor(self) -> Predictor:
        """One of the members. They all turn answers into decisions in the same way."""
        return self.members[0][0]

    def predicted_with(self, features: list[int], inputs: NDArray[np.float32]) -> Floats:
        """Like `predicted`, had the samples these inputs at those features."""
        x = self.samples.x.copy()
        x[:, features] = inputs
        return self._mean(self._ask(Samples(x)))

    def at_most(self, count: int) -> HeldOut:
        """So many of the samples, drawn at random but the same each time."""
        if len(self.truth) <= count:
            return self
        kept = np.sort(np.random.default_rng(0).choice(len(self.truth), count, replace=False))
        members = [(member, np.flatnonzero(np.isin(kept, own))) for member, own in self.members]
        samples, truth = self.samples[kept], self.truth[kept]
        return replace(self, rows=self.rows[kept], samples=samples, truth=truth, members=members)

    @cached_property
    def _single(self) -> Floats:
        """The answers of single members, to the samples in `_asked`."""
        return self._ask(self.samples)

    @cached_property
    def _asked(self) -> Indices:
        return np.concatenate([own for _, own in self.members])

    def _ask(self, samples: Samples) -> Floats:
        each = (self.answers(member, self.target, samples[own]) for member, own in self.members)
        return np.concatenate([*each])

    def _mean(self, single: Floats) -> Floats:
        totals = np.zeros((len(self.truth), self.target.width))
        np.add.at(totals, self._asked, single)
        return totals / np.bincount(self._asked)[:, None]

    def scores(self) -> dict[str, Scores]:
        """The errors to expect from the mean of all the members.

        Each sample is new to only one or two of them, and a mean of more does better. A mean of
        n takes away the share 1 − 1/n of their disagreement (the ambiguity decomposition), so two
        show what all would gain.
        """
        asked, counts = self._asked, np.bincount(self._asked)
        guess = None if self.samples.guess is None else self.samples.guess[asked]
        scores = score(self.target, self._single, self.truth[asked], guess, self.predictor)
        if (shared := counts[asked] > 1).any():
            truth = self.truth[asked[shared]]
            alone = score(self.target, self._single[shared], truth)
            together = score(self.target, self.predicted[asked[shared]], truth)
            more = (1 - 1 / len(self.members)) / float(np.mean(1 - 1 / counts[asked[shared]]))
            for name, own in scores.items():
                for key in own.keys() & _AS_LOSS.keys():
                    own[key] = _improved(key, own[key], alone[name][key], together[name][key], more)
        each = zip(scores.items(), self.truth.reshape(len(counts), -1).T, strict=True)
        return {
            n: {**own, **self._further(own, truth), "rows": len(counts)} for (n, own), truth in each
        }

    def _further(self, own: Scores, truth: NDArray[Any]) -> Scores:
        """R², or how well classes are found."""
        if not isinstance(target := self.target, Classes):
            variance = float(truth.var())
            return {f"{p}r2": 1 - own[f"{p}rmse"] ** 2 / variance for p in _WHOSE if variance}
        found = finding_scores(target, self.predicted, truth, self.predictor)
        guess = np.broadcast_to(target.shares, self.predicted.shape)
        guessed = finding_scores(replace(target, threshold=None), guess, truth)
        return found | {f"baseline_{name}": guessed[name] for name in found}


_WHOSE = "", "baseline_"
# Each score as a mean of the samples' losses, and back.
_AS_LOSS: dict[str, tuple[Callable[[float], Any], Callable[[float], Any]]] = {
    "rmse": (np.square, np.sqrt),
    "mae": (float, float),
    "log_loss": (float, float),
    "accuracy": (lambda share: 1 - share, lambda share: 1 - share),
}


def _improved(key: str, error: float, alone: float, together: float, more: float) -> float:
    to_loss, to_score = _AS_LOSS[key]
    gain = 1 - to_loss(together) / to_loss(alone) if to_loss(alone) else 0
    return float(to_score(to_loss(error) * (1 - np.clip(more * gain, 0, 0.5))))
