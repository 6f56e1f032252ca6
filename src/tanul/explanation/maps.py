"""Finds the filters, feature maps and gates among a network's steps, and lays them flat."""

import re
from collections.abc import Sequence

import numpy as np

from tanul.explanation import working
from tanul.explanation.working import Step
from tanul.network import Network
from tanul.typing import Floats

_GATE = re.compile(r"(\w+_gate|candidate|cell)(_\d+)?")


def convolutions(network: Network, steps: Sequence[Step]) -> list[tuple[Step, Step]]:
    """Each convolution's weights, and what comes of them: W1 leads to a2, or else to z2."""
    by_key, found = {step.key: step for step in steps}, []
    for weight, step in zip(network.architecture.weights, working.weights(network), strict=True):
        if (number := re.fullmatch(r"W(\d+)", step.key)) and weight.axes[0].name == "taps":
            keys = (f"{letter}{int(number[1]) + 1}" for letter in "az")
            found += [(step, by_key[key]) for key in keys if key in by_key][:1]
    return found


def gates(steps: Sequence[Step]) -> list[Step]:
    """The gates, candidates and cells of recurrent layers, each (1, time, units)."""
    return [step for step in steps if _GATE.fullmatch(step.key) and step.numbers.ndim == 3]


def flat(array: Floats) -> Floats:
    """(positions..., channels) with at most two directions: a volume gives its middle slice."""
    return array[len(array) // 2] if array.ndim == 4 else array


def picture(array: Floats) -> Floats:
    """A signal as (channels, time). An image in colour if it has three channels, else its first."""
    array = flat(array)
    if array.ndim == 2:
        return array.T
    return array if array.shape[-1] == 3 else array[..., 0]


def each_last(array: Floats) -> list[Floats]:
    """One array for each filter, or for each channel."""
    return list(np.moveaxis(array, -1, 0))
