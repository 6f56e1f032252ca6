"""A linear head on fixed features: those of random kernels, or of a pretrained network."""

from math import ceil, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.layers import Layer
from tanul.model import outputs
from tanul.model.fitting.request import Fitted
from tanul.model.fitting.sizing import needed, too_small
from tanul.model.fitting.trainer import Trainer
from tanul.model.schemas.arrays import ArraySchema
from tanul.model.schemas.sequences import SequenceSchema
from tanul.network import Network
from tanul.preprocessing.samples import Samples
from tanul.recipes import random_kernels
from tanul.recipes.linear_head import LinearHead, fit_head
from tanul.recipes.table import usual_loss
from tanul.training import Adam, CosineDecay, History
from tanul.typing import Indices

BLOCK, MOST_TUNED, TUNING_STEPS = 128, 10_000, 150


def suits(trainer: Trainer) -> bool:
    """Kernels lead on the few signals that most users have, but make a large model."""
    ready, request = trainer.ready, trainer.request
    if ready.pretrained:
        return True
    are_signals = (
        type(ready.schema) in (ArraySchema, SequenceSchema) and len(ready.schema.shape) == 2
    )
    is_default = request.network is None and trainer.validation is None and request.recipe > 1
    return (
        are_signals
        and is_default
        and request.max_size is None
        and ready.count() <= random_kernels.MOST_SAMPLES
        and prod(ready.schema.shape) <= random_kernels.MOST_NUMBERS
    )


def fit_probe(trainer: Trainer, chosen: Indices, first: Fitted | None) -> Fitted | None:
    """The second fit takes over the features of the `first`."""
    ready = trainer.ready
    with trainer.interruptible():
        layers, features = (
            first.features if first and first.features else _features(trainer, chosen)
        )
        y, weights = _answers(trainer, chosen)
        classes, floor = (
            ready.schema.target.width * ready.schema.has_classes,
            1 if ready.pretrained else 0.02,
        )
        emphasis = 1 if ready.pretrained else random_kernels.emphasis(features.shape[1])
        head = fit_head(features[chosen], y, weights, classes, floor, emphasis)
        network = _network(trainer, [*layers, head])
        if (most := trainer.request.max_size) and (size := needed(ready.schema, network)) > most:
            raise too_small(most, size)
        if ready.pretrained and trainer.request.effort.lower() == "thorough":
            network = _fine_tuned(trainer, network, head, chosen[:: len(chosen) // MOST_TUNED + 1])
    return None if trainer.interrupted else Fitted(network, features=(layers, features))


def _answers(trainer: Trainer, chosen: Indices) -> tuple[NDArray[Any], NDArray[Any]]:
    """Their targets and their weights."""
    rows = trainer.ready.rows
    rows = rows if trainer.by_class is None else rows.times_classes(trainer.by_class)
    return rows.y[chosen], rows.weights[chosen]


def _network(trainer: Trainer, layers: list[Layer], shape: tuple[int, ...] = ()) -> Network:
    request, shape = trainer.request, shape or trainer.ready.schema.shape
    return Network(layers, shape, request.seed, request.backend or "native", request.threads)


def _features(trainer: Trainer, chosen: Indices) -> tuple[list[Layer], NDArray[np.float32]]:
    ready = trainer.ready
    if not ready.pretrained:
        layers = random_kernels.kernel_layers(ready.samples[chosen], trainer.request.seed)
        return layers, _computed(trainer, _network(trainer, layers), ready.samples)
    base = _network(trainer, [*ready.schema.first_layers(), *ready.pretrained.layers])
    base.set_weights([*base.get_weights()[:2], *ready.pretrained.weights])
    base.trainable = False
    return [base.as_layer()], _computed(trainer, base, ready.samples)


def _computed(trainer: Trainer, network: Network, samples: Samples) -> NDArray[np.float32]:
    """For the progress bar, a block of samples counts as an epoch."""
    found = np.empty((len(samples), *network.output_shape), np.float32)
    history, progress = History(), trainer.request.progress
    for first in range(0, len(samples), BLOCK):
        rows = np.arange(first, min(first + BLOCK, len(samples)))
        found[rows] = outputs.in_blocks(network, samples[rows])
        history.loss.append(np.nan)
        if progress:
            progress(history, ceil(len(samples) / BLOCK))
    return found


def _fine_tuned(trainer: Trainer, whole: Network, head: LinearHead, chosen: Indices) -> Network:
    """The last blocks learn gently with the head. What the others give is computed only once."""
    ready, weights = trainer.ready, whole.get_weights()
    assert ready.pretrained
    layers, cut = ready.pretrained.layers, -ready.pretrained.backbone.tuned
    front = _network(trainer, [*ready.schema.first_layers(), *layers[:cut]])
    front.set_weights(weights[: (count := len(front.architecture.weights))])
    back = _network(trainer, [*layers[cut:], head], front.output_shape)
    back.set_weights(weights[count:])
    back.trainable = True  # these layers are also those of the frozen base
    y, row_weights = _answers(trainer, chosen)
    x, epochs = (
        _computed(trainer, front, ready.samples[chosen]),
        max(2, ceil(16 * TUNING_STEPS / len(chosen))),
    )
    adam = Adam(3e-5, schedule=CosineDecay(warmup=0.1))
    back.fit(
        x, y, usual_loss(ready.schema.has_classes), adam, epochs, 16, sample_weight=row_weights
    )
    back.trainable, head.trainable = False, True
    whole.set_weights([*weights[:count], *back.get_weights()])
    whole.history = back.history
    return whole
