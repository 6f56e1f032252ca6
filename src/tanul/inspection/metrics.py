"""How good a model's answers are: for numbers, for classes, and for finding one class."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.inspection.detection import decision_scores, ranking_scores
from tanul.inspection.predictors import Predictor, decide, has_probabilities
from tanul.messages import Message, Option, Quotes
from tanul.preprocessing.columns import Column
from tanul.preprocessing.targets import Classes, Target
from tanul.typing import Floats, Indices

Scores = dict[str, float | int]
SMALLEST_PROBABILITY = 1e-15  # keeps the log loss of a sure but wrong answer finite
# Each with its title, and whether more is better.
FOR_NUMBERS = {"rmse": ("RMSE", False), "mae": ("mean error", False), "r2": ("R²", True)}
FOR_CLASSES = {
    "accuracy": ("accuracy", True),
    "log_loss": ("log loss", False),
    "auc": ("AUC", True),
    "average_precision": ("av. precision", True),
    "precision": ("precision", True),
    "recall": ("recall", True),
    "f1": ("F1", True),
}
METRICS = FOR_NUMBERS | FOR_CLASSES
MOST_ANSWERS = 4_000_000  # samples × classes, that are ranked


def checked_metric(metric: str | None, target: Target) -> str:
    """The one that leads. By default, the AUC if a class is rare."""
    known = FOR_CLASSES if isinstance(target, Classes) else FOR_NUMBERS
    if metric is None:
        return "auc" if isinstance(target, Classes) and target.has_rare else next(iter(known))
    if not isinstance(metric, str) or metric not in known:
        told = f" is one of {', '.join(known)} for {target.task}, not {metric!r}."
        raise TanulError(Option("metric"), told)
    return metric


def badness(target: Target, scores: dict[str, Scores], metric: str | None) -> float:
    """One number by which tests can be ordered. Several targets count in their deviations."""
    key, each = checked_metric(metric, target), list(scores.values())
    key = key if key in each[0] else "accuracy" if isinstance(target, Classes) else "rmse"
    units = [1.0] * len(each) if isinstance(target, Classes) or key == "r2" else target.deviation
    total = sum(own[key] / unit for own, unit in zip(each, units, strict=True))
    return -total if METRICS[key][1] else total


def score(
    target: Target,
    predicted: Floats,
    truth: NDArray[Any],
    guess: Floats | None = None,
    predictor: Predictor | None = None,
) -> dict[str, Scores]:
    """Each target's errors, beside those of the `guess`, or of one that ignores the inputs."""
    if not len(truth):
        return {}
    if isinstance(target, Classes):
        guess = np.broadcast_to(target.shares, predicted.shape)
        own = _class_errors(predicted, truth, target, predictor)
        base = _class_errors(guess, truth, replace(target, threshold=None))
        pairs = [(own, {key: base[key] for key in own})]
    else:
        guess = np.array(target.mean) if guess is None else guess
        residuals = zip((predicted - truth).T, (guess - truth).T, strict=True)
        pairs = [(_number_errors(own), _number_errors(guessed)) for own, guessed in residuals]
    columns: Sequence[Column] = target.columns
    return {
        column.name: {"rows": len(truth), **own, **{f"baseline_{k}": v for k, v in base.items()}}
        for column, (own, base) in zip(columns, pairs, strict=True)
    }


def _number_errors(residuals: Floats) -> Scores:
    return {"rmse": float(np.sqrt(np.mean(residuals**2))), "mae": float(np.mean(np.abs(residuals)))}


def _class_errors(
    probabilities: Floats, truth: Indices, target: Classes, predictor: Predictor | None = None
) -> Scores:
    accuracy = float(np.mean((decide(predictor, probabilities, target) == truth) & (truth >= 0)))
    if not has_probabilities(predictor):
        return {"accuracy": accuracy}
    given = probability_of_truth(probabilities, truth)
    return {
        "accuracy": accuracy,
        "log_loss": float(-np.mean(np.log(np.maximum(given, SMALLEST_PROBABILITY)))),
    }


def finding_scores(
    target: Classes, probabilities: Floats, truth: Indices, predictor: Predictor | None = None
) -> Scores:
    """Of the class that is sought. If none is, the mean over all, each against the rest."""
    step = probabilities.size // MOST_ANSWERS + 1 if target.width > 2 else 1
    probabilities, truth = probabilities[::step], truth[::step]
    decided, each = decide(predictor, probabilities, target), defaultdict(list)
    for k in np.union1d(truth, decided) if target.sought is None else [target.sought]:
        if k < 0:
            continue
        own = (
            ranking_scores(probabilities[:, k], truth == k) if has_probabilities(predictor) else {}
        )
        for name, value in (own | decision_scores(decided == k, truth == k)).items():
            each[name].append(value)
    return {name: float(np.mean(values)) for name, values in each.items()}


def probability_of_truth(probabilities: Floats, truth: Indices) -> Floats:
    """What each sample's right class was given. One that training never saw is −1, and gets 0."""
    return np.where(truth >= 0, probabilities[np.arange(len(truth)), truth], 0)


def unwrapped(scores: dict[str, Scores]) -> dict[str, Any]:
    """A single target's scores need no name."""
    return next(iter(scores.values())) if len(scores) == 1 else scores


def note_unknown_classes(target: Target, values: pl.DataFrame) -> list[Message]:
    if unknown := unknown_classes(target, values):
        return [Message("Classes not seen in training count as misses: ", unknown, ".")]
    return []


def unknown_classes(target: Target, values: pl.DataFrame) -> Quotes | None:
    if not isinstance(target, Classes):
        return None
    unknown = values.to_series().filter(target.truth(values) < 0).drop_nulls()
    return Quotes.of(unknown.unique(maintain_order=True)) if len(unknown) else None
