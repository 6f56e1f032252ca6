"""The space in which distances between rows are measured."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tanul.preprocessing.encoders import OneHot, Scaled
from tanul.preprocessing.inputs import Input
from tanul.typing import Floats

# Two categories differ in two inputs, so this puts them as far apart as a number's quartiles.
_CATEGORY_WEIGHT = np.sqrt(0.5)


def without_cycles(one: Input) -> Input:
    """A date counts once. Its places in the day, week and year would outweigh other columns."""
    if isinstance(one.encoder, Scaled):
        return replace(one, encoder=replace(one.encoder, periods=[]))
    return one


def placed(inputs: Sequence[Input], encoded: NDArray[np.float32]) -> Floats:
    weights = [_CATEGORY_WEIGHT if isinstance(one.encoder, OneHot) else 1.0 for one in inputs]
    return np.asarray(encoded * np.repeat(weights, [one.encoder.width for one in inputs]))
