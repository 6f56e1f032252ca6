"""How good a model's answers are: RMSE and mean absolute error, or accuracy and log loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.inspection.predictors import Predictor, decide, has_probabilities
from tanul.messages import Message, Quotes
from tanul.preprocessing.columns import Column
from tanul.preprocessing.targets import Classes, Target
from tanul.typing import Floats, Indices

Scores = dict[str, float | int]
SMALLEST_PROBABILITY = 1e-15  # keeps the log loss of a sure but wrong answer finite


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
        own, base = _class_errors(predicted, truth, predictor), _class_errors(guess, truth)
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
    probabilities: Floats, truth: Indices, predictor: Predictor | None = None
) -> Scores:
    accuracy = float(np.mean((decide(predictor, probabilities) == truth) & (truth >= 0)))
    if not has_probabilities(predictor):
        return {"accuracy": accuracy}
    given = probability_of_truth(probabilities, truth)
    return {
        "accuracy": accuracy,
        "log_loss": float(-np.mean(np.log(np.maximum(given, SMALLEST_PROBABILITY)))),
    }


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
