"""The space in which distances between rows are measured."""

import numpy as np
from numpy.typing import NDArray

from tanul.preprocessing.encoding import Encoding
from tanul.typing import Floats

# Two categories differ in two features, so this puts them as far apart as a number's quartiles.
_CATEGORY_WEIGHT = np.sqrt(0.5)


def weighted(encoding: Encoding, encoded: NDArray[np.float32]) -> Floats:
    weights = np.ones(encoding.width)
    for one, indices in zip(encoding.inputs, encoding.indices, strict=True):
        if one.encoder.levels:
            weights[indices] = _CATEGORY_WEIGHT
    return np.asarray(encoded * weights)
