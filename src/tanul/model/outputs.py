"""From the outputs of a network or a rule to answers, and how good those are."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.classic.rule import Rule, softmax
from tanul.errors import TanulError
from tanul.layers.losses import gives_probabilities
from tanul.messages import Message, Quotes
from tanul.model.run import Scores
from tanul.model.schemas.base import Schema
from tanul.network import Network
from tanul.preprocessing.columns import Column
from tanul.preprocessing.samples import Samples, padded
from tanul.preprocessing.targets import Classes, Quantities, Target
from tanul.recipes.convolutional import LENGTH_STEP, signal_layers
from tanul.training import History
from tanul.typing import Floats, Indices

Predictor = Network | Rule
SMALLEST_PROBABILITY = 1e-15  # keeps the log loss of a sure but wrong answer finite


def check_fits(network: Network, schema: Schema) -> None:
    """Refuse a network whose ends do not match the data."""
    width = schema.target.width
    two_classes = isinstance(schema.target, Classes) and width == 2
    outputs = [(width,), (1,)] if two_classes else [(width,)]
    if network.input_shape != schema.shape or network.output_shape not in outputs:
        raise TanulError(
            f"The data need a network from shape {schema.shape} to ({width},), but this one "
            f"goes from {network.input_shape} to {network.output_shape}."
        )


def answers(predictor: Predictor, target: Target, samples: Samples) -> Floats:
    """Quantities in their own units, or the probability of each class: (rows, target.width)."""
    if not len(samples):
        return np.zeros((0, target.width))
    if isinstance(predictor, Rule):
        found = predictor.answer(samples)
        return target.scaler.undo(found) if isinstance(target, Quantities) else found
    network, samples = fitted_to(predictor, samples)
    outputs = np.asarray(network.predict(samples.x, lengths=samples.lengths), np.float64)
    if isinstance(target, Quantities):
        return target.scaler.undo(outputs)
    return _probabilities(outputs, gives_probabilities(network.architecture.output))


def decide(predictor: Predictor | None, answers: Floats) -> Indices:
    """The place of each sample's class, or −1 if a rule leaves it unclassified."""
    return predictor.decide(answers) if isinstance(predictor, Rule) else answers.argmax(axis=1)


def history(predictor: Predictor) -> History:
    """A rule has no epochs, so its curves are empty."""
    return predictor.history if isinstance(predictor, Network) else History()


def has_probabilities(predictor: Predictor | None) -> bool:
    return not isinstance(predictor, Rule) or predictor.gives_probabilities


def fitted_to(network: Network, samples: Samples) -> tuple[Network, Samples]:
    """For sequences longer than any in training: the same weights in a longer network."""
    length, longest = network.input_shape[0], samples.x.shape[1]
    if longest <= length:
        return network, samples
    layers = signal_layers(length, network.output_shape[0])
    if [layer.describe() for layer in layers] != [s.name for s in network.architecture.stages]:
        raise TanulError(
            f"This network takes up to {length:,} steps, but one here has {longest:,}."
        )
    present = samples.present
    length += ceil((longest - length) / LENGTH_STEP) * LENGTH_STEP
    samples = padded(samples.x[present], present.sum(axis=1), least=length)
    longer = Network(layers, samples.x.shape[1:], backend=network.backend, threads=network.threads)
    longer.set_weights(network.get_weights())
    return longer, samples


def _probabilities(outputs: Floats, are_probabilities: bool) -> Floats:
    if outputs.shape[1] == 1:  # one unit speaks for the second of two classes
        outputs = np.hstack([1 - outputs if are_probabilities else 0 * outputs, outputs])
    if not are_probabilities:
        return softmax(outputs)
    shares: Floats = outputs / outputs.sum(axis=1, keepdims=True)
    return shares


def note_unknown_classes(target: Target, values: pl.DataFrame) -> list[Message]:
    if unknown := unknown_classes(target, values):
        return [Message("Classes not seen in training count as misses: ", unknown, ".")]
    return []


def unknown_classes(target: Target, values: pl.DataFrame) -> Quotes | None:
    if not isinstance(target, Classes):
        return None
    unknown = values.to_series().filter(target.truth(values) < 0).drop_nulls()
    return Quotes.of(unknown.unique(maintain_order=True)) if len(unknown) else None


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
        misses = zip((predicted - truth).T, (guess - truth).T, strict=True)
        pairs = [(_number_errors(own), _number_errors(guessed)) for own, guessed in misses]
    columns: Sequence[Column] = target.columns
    return {
        column.name: {"rows": len(truth), **own, **{f"baseline_{k}": v for k, v in base.items()}}
        for column, (own, base) in zip(columns, pairs, strict=True)
    }


def _number_errors(misses: Floats) -> Scores:
    return {"rmse": float(np.sqrt(np.mean(misses**2))), "mae": float(np.mean(np.abs(misses)))}


def _class_errors(
    probabilities: Floats, truth: Indices, predictor: Predictor | None = None
) -> Scores:
    accuracy = float(np.mean((decide(predictor, probabilities) == truth) & (truth >= 0)))
    if not has_probabilities(predictor):
        return {"accuracy": accuracy}
    given = np.where(truth >= 0, probabilities[np.arange(len(truth)), truth], 0)
    return {
        "accuracy": accuracy,
        "log_loss": float(-np.mean(np.log(np.maximum(given, SMALLEST_PROBABILITY)))),
    }


def unwrapped(scores: dict[str, Scores]) -> dict[str, Any]:
    """A single target's scores need no name."""
    return next(iter(scores.values())) if len(scores) == 1 else scores
