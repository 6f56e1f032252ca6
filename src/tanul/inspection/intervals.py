"""Split conformal intervals: errors on held-out samples say how far off a new answer may be."""

import math
from numbers import Real

import numpy as np

from tanul.errors import TanulError
from tanul.messages import Option
from tanul.typing import Floats

MOST_RESIDUALS = 999  # that a model keeps for each target


def sorted_residuals(predicted: Floats, truth: Floats) -> list[list[float]]:
    """For each target, the sizes of its errors in rising order, evenly thinned if many."""
    sizes, count = np.sort(np.abs(predicted - truth), axis=0), len(truth)
    kept = min(count, MOST_RESIDUALS)
    positions = -(-np.arange(1, kept + 1) * (count + 1) // (kept + 1))  # from 1, rounded up
    return list(sizes[np.minimum(positions, count) - 1].T.tolist())


def conformal_margins(residuals: list[list[float]], targets: int, coverage: float) -> Floats:
    """For each target, the error that this share of new samples stays within."""
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise TanulError(
            Option("coverage"), f" takes a share between 0 and 1, such as 0.9, not {coverage!r}."
        )
    # A new error is equally likely to fall into each of the n + 1 gaps among n known ones.
    known = min(map(len, residuals), default=0)
    position = math.ceil(round((known + 1) * coverage, 9))
    if position > known or len(residuals) != targets:
        raise TanulError(
            f"The model knows {known} errors on held-out rows, which vouch for a coverage of "
            f"at most {known / (known + 1):.3g}."
        )
    return np.array([sizes[position - 1] for sizes in residuals])
