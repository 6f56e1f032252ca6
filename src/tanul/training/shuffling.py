"""The order of the rows in each epoch."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from tanul.backends.base import Array

_PART = 1 << 18


def shuffled(arrays: Any, seed: int, rows_seen: int, rows: int, epochs: int) -> Array:
    """Row numbers for some epochs, in the memory of `arrays` (NumPy or CuPy).

    Each row gets a hash for a key, and the keys are sorted. So the order follows from the seed
    and the number of rows seen, on any back end, with no generator's state to keep.
    """
    start = (seed * 0x9E3779B97F4A7C15 + rows_seen) % (1 << 63)
    keys = arrays.arange(epochs * rows, dtype=np.uint64)
    for first in range(0, len(keys), _PART):  # in parts, to keep the temporary arrays small
        part = keys[first : first + _PART]
        part += np.uint64(start)
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            part *= np.uint64(factor)
            part ^= part >> np.uint64(29)
        part <<= np.uint64(32)
    # The low half of each key holds its row's number.
    keys = keys.reshape(epochs, rows)
    keys |= arrays.arange(rows, dtype=np.uint32)
    keys.sort(axis=1)
    keys &= np.uint64(0xFFFFFFFF)
    return keys.view(np.int64).ravel()


def spread(number: int, count: int) -> int:
    """A different index for each number below `count`. Any few in a row lie evenly apart."""
    return number * _stride(count) % count


@lru_cache(16)
def _stride(count: int) -> int:
    """Steps of the golden ratio's share of a circle fill it most evenly."""
    stride = round(count * (math.sqrt(5) - 1) / 2)
    while math.gcd(stride, count) != 1:
        stride += 1
    return stride
