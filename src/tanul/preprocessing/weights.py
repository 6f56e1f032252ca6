"""How much each row and each class counts in training."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tanul.checks import number
from tanul.errors import TanulError
from tanul.messages import Option, quoted
from tanul.typing import Floats

ClassWeight = Mapping[Any, float] | str | None


def checked_weights(given: ArrayLike | None, count: int, allow_zeros: bool = False) -> Floats:
    """Return `count` weights of rows: all 1 if none are given."""
    try:
        weights = np.ones(count) if given is None else np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TanulError("sample_weight must hold numbers.") from error
    if weights.shape != (count,):
        raise TanulError(f"sample_weight needs shape ({count},), but has shape {weights.shape}.")
    if not (np.isfinite(weights).all() and (weights >= 0).all() and (allow_zeros or weights.any())):
        raise TanulError("sample_weight must be finite, not negative, and not all 0.")
    return weights


def class_weights(given: ClassWeight, labels: Sequence[Any], counts: ArrayLike) -> Floats:
    """The weight of each class, from a weight for some labels, or "balanced" by their `counts`."""
    if isinstance(given, str) and given == "balanced":
        sizes = np.asarray(counts)
        return np.asarray(sizes.sum() / (np.count_nonzero(sizes) * np.where(sizes, sizes, 1)))
    if not isinstance(given, Mapping):
        raise TanulError(
            Option("class_weight"), f" is 'balanced' or a dict of labels, not {given!r}."
        )
    if unknown := [label for label in given if label not in labels]:
        raise TanulError(
            f"class_weight names {quoted(unknown)}, but the classes are {quoted(labels)}."
        )
    weights = [number(f"The class_weight of {one!r}", given.get(one, 1.0)) for one in labels]
    if not any(weights):
        raise TanulError("class_weight must not be 0 for every class.")
    return np.array(weights)
