"""From a network's outputs to answers, and how good those are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.data.columns import Column
from tanul.data.scaling import Floats
from tanul.data.targets import Classes, Quantities, Target
from tanul.errors import TanulError
from tanul.layers.losses import gives_probabilities
from tanul.model.description import Schema, Scores
from tanul.network import Network

SMALLEST_PROBABILITY = 1e-15  # keeps the log loss of a sure but wrong answer finite


def check_fits(network: Network, schema: Schema) -> None:
    """Refuse a network whose ends do not match the table."""
    width = schema.target.width
    two_classes = isinstance(schema.target, Classes) and width == 2
    outputs = [(width,), (1,)] if two_classes else [(width,)]
    if network.input_shape != (schema.width,) or network.output_shape not in outputs:
        raise TanulError(
            f"The table needs a network from shape ({schema.width},) to ({width},), but this one "
            f"goes from {network.input_shape} to {network.output_shape}."
        )


def answers(network: Network, target: Target, x: NDArray[np.float32]) -> Floats:
    """Quantities in their own units, or the probability of each class: (rows, target.width)."""
    if not len(x):
        return np.zeros((0, target.width))
    outputs = np.asarray(network.predict(x), np.float64)
    if isinstance(target, Quantities):
        return target.scaler.undo(outputs)
    return _probabilities(outputs, gives_probabilities(network.architecture.output))


def _probabilities(outputs: Floats, are_probabilities: bool) -> Floats:
    if outputs.shape[1] == 1:  # one unit speaks for the second of two classes
        outputs = np.hstack([1 - outputs if are_probabilities else 0 * outputs, outputs])
    if not are_probabilities:
        outputs = np.exp(outputs - outputs.max(axis=1, keepdims=True))
    shares: Floats = outputs / outputs.sum(axis=1, keepdims=True)
    return shares


def score(target: Target, predicted: Floats, truth: NDArray[Any]) -> dict[str, Scores]:
    """Each target's errors, beside those of a guess that ignores the inputs."""
    if not len(truth):
        return {}
    if isinstance(target, Classes):
        guess = np.broadcast_to(target.shares, predicted.shape)
        pairs = [(_class_errors(predicted, truth), _class_errors(guess, truth))]
    else:
        misses = zip((predicted - truth).T, (np.array(target.mean) - truth).T, strict=True)
        pairs = [(_number_errors(own), _number_errors(guessed)) for own, guessed in misses]
    columns: Sequence[Column] = target.columns
    return {
        column.name: {"rows": len(truth), **own, **{f"baseline_{k}": v for k, v in base.items()}}
        for column, (own, base) in zip(columns, pairs, strict=True)
    }


def _number_errors(misses: Floats) -> Scores:
    return {"rmse": float(np.sqrt(np.mean(misses**2))), "mae": float(np.mean(np.abs(misses)))}


def _class_errors(probabilities: Floats, truth: NDArray[np.int64]) -> Scores:
    given = np.where(truth >= 0, probabilities[np.arange(len(truth)), truth], 0)
    return {
        "accuracy": float(np.mean(probabilities.argmax(axis=1) == truth)),
        "log_loss": float(-np.mean(np.log(np.maximum(given, SMALLEST_PROBABILITY)))),
    }


def unwrapped(scores: dict[str, Scores]) -> dict[str, Any]:
    """A single target's scores need no name."""
    return next(iter(scores.values())) if len(scores) == 1 else scores
