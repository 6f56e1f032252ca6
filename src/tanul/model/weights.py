"""How much each row counts in training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tanul.errors import TanulError
from tanul.messages import quoted
from tanul.preprocessing.columns import CategoryColumn
from tanul.preprocessing.targets import Classes, Target

ClassWeight = Mapping[Any, float] | str | None


def checked_weights(
    given: ArrayLike | None, count: int, name: str = "sample_weight", allow_zeros: bool = False
) -> NDArray[np.float64]:
    """Return `count` weights: all 1 if none are given."""
    try:
        weights = np.ones(count) if given is None else np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TanulError(f"{name} must hold numbers.") from error
    if weights.shape != (count,):
        raise TanulError(f"{name} needs shape ({count},), but has shape {weights.shape}.")
    if not (np.isfinite(weights).all() and (weights >= 0).all() and (allow_zeros or weights.any())):
        raise TanulError(f"{name} must be finite, not negative, and not all 0.")
    return weights


def class_weights(given: ClassWeight, target: Target, truth: NDArray[Any]) -> NDArray[np.float64]:
    """The weight that each row gets from its class."""
    if given is None:
        return np.ones(len(truth))
    if not isinstance(target, Classes):
        raise TanulError("class_weight is for classification, but the task is regression.")
    if isinstance(given, str) and given == "balanced":
        return np.take([1 / share for share in target.shares], truth)
    if not isinstance(given, Mapping):
        raise TanulError(f"class_weight is 'balanced' or a dict of labels, not {given!r}.")
    column = target.columns[0]
    speller = column if isinstance(column, CategoryColumn) else CategoryColumn(column.name)
    keys = speller.spell(pl.Series([str(label) for label in given], dtype=pl.String))
    if unknown := [label for label, key in zip(given, keys, strict=True) if key not in target.keys]:
        raise TanulError(
            f"class_weight names {quoted(unknown)}, but the classes are {quoted(target.labels)}."
        )
    by_key = dict(zip(keys, given.values(), strict=True))
    weights = [by_key.get(key, 1.0) for key in target.keys]
    return np.take(checked_weights(weights, target.width, "class_weight"), truth)
