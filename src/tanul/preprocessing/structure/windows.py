"""Signals that are overlapping windows of longer recordings."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tanul.preprocessing.samples import Samples
from tanul.preprocessing.structure.copies import leaders
from tanul.typing import Indices

SHARED = 6  # steps, at the least
NUMBERS_AT_ONCE, FIRST_LOOK = 2**20, 2**22


def find_recordings(samples: Samples) -> Indices | None:
    """For each window the first of its recording, if many start somewhere within another."""
    x = samples.x[:, :, 0]
    if x.shape[1] < 2 * SHARED or samples.lengths is not None:
        return None
    starts = _hashes(x[:, :SHARED])[:, 0]
    order, step = np.argsort(starts), NUMBERS_AT_ONCE // x.shape[1] + 1
    starts, links = starts[order], list[tuple[int, int]]()
    for first in range(0, len(x), step):
        if first * x.shape[1] > FIRST_LOOK and not links:
            return None
        inner = _hashes(x[first : first + step, 1:])
        found = starts.searchsorted(inner).clip(max=len(x) - 1)
        rows, shifts = np.nonzero(starts[found] == inner)
        for k in np.unique(rows, return_index=True)[1]:  # the nearest window that follows each
            row, shift, other = first + rows[k], shifts[k] + 1, order[found[rows[k], shifts[k]]]
            shared = x[row, shift:]
            if np.array_equal(shared, x[other, :-shift]) and len(np.unique(shared)) >= SHARED:
                links.append((row, other))
    if len(links) < len(x) / 5:
        return None
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links)), np.array(links).T), shape=(len(x), len(x)))
    return leaders(connected_components(graph, directed=False)[1])


def _hashes(x: np.ndarray) -> np.ndarray:
    """Of each run of `SHARED` steps."""
    factors = np.random.default_rng(0).integers(2**64, size=SHARED, dtype=np.uint64) | 1
    bits = x.astype(np.float32).view(np.uint32).astype(np.uint64)
    return np.asarray(sliding_window_view(bits, SHARED, axis=1) @ factors)
