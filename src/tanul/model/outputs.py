"""From the outputs of a network or a rule to answers."""

from math import ceil, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.classic.rule import Rule
from tanul.errors import TanulError
from tanul.inspection.predictors import Predictor
from tanul.layers.losses import gives_probabilities
from tanul.model.schemas.base import Schema
from tanul.network import Network
from tanul.preprocessing.samples import Samples, padded
from tanul.preprocessing.targets import Classes, Quantities, Target
from tanul.recipes.convolutional import LENGTH_STEP, WIDTHS, narrowed, signal_layers
from tanul.recipes.linear_head import LinearHead
from tanul.recipes.random_kernels import Pooling, RandomKernels
from tanul.training import History
from tanul.typing import Floats

BLOCK_NUMBERS = 1 << 21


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
        return target.decode(found) if isinstance(target, Quantities) else found
    network, samples = lengthened(predictor, samples)
    outputs = np.asarray(in_blocks(network, samples), np.float64)
    answers: Floats = target.decode(outputs, gives_probabilities(network.architecture.output))
    return answers


def in_blocks(network: Network, samples: Samples, layer: int = -1) -> NDArray[Any]:
    """A layer's outputs. Windows overlap, so only a few are cut out at a time."""
    if isinstance(samples.x, np.ndarray):
        return np.asarray(network.predict(samples.x, layer=layer, lengths=samples.lengths))
    size = max(BLOCK_NUMBERS // prod(samples.x.shape[1:]) // 64, 1) * 64
    blocks = (samples.x[k : k + size] for k in range(0, len(samples), size))
    empty = np.zeros((0, *network.architecture.stages[layer].output.shape), np.float32)
    return np.concatenate([empty, *(network.predict(np.asarray(x), layer=layer) for x in blocks)])


def history(predictor: Predictor) -> History:
    """A rule has no epochs, so its curves are empty."""
    return predictor.history if isinstance(predictor, Network) else History()


def lengthened(network: Network, samples: Samples) -> tuple[Network, Samples]:
    """For sequences longer than any in training: the same weights in a longer network."""
    length, longest = network.input_shape[0], samples.x.shape[1]
    if longest <= length:
        return network, samples
    (outputs,), names = network.output_shape, [s.name for s in network.architecture.stages]
    defaults = [narrowed(signal_layers(length, outputs), share) for share in WIDTHS]
    defaults.append([RandomKernels(length), Pooling(), LinearHead(outputs)])
    if not (
        layers := next((own for own in defaults if [k.describe() for k in own] == names), None)
    ):
        raise TanulError(
            f"This network takes up to {length:,} steps, but one here has {longest:,}."
        )
    mask = samples.mask
    length += ceil((longest - length) / LENGTH_STEP) * LENGTH_STEP
    samples = padded(samples.x[mask], mask.sum(axis=1), least=length)
    longer = Network(layers, samples.x.shape[1:], backend=network.backend, threads=network.threads)
    longer.set_weights(network.get_weights())
    return longer, samples
