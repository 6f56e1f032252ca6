"""The three classic ways to bring numbers near 0 and 1. Each is (x − shift) / scale."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tanul.errors import TanulError
from tanul.typing import Floats

Scaling = Literal["minmax", "max", "standard"]


def to_scale[Numbers: Any](x: Numbers, shift: Numbers, scale: Numbers) -> Numbers:
    scaled: Numbers = (x - shift) / scale
    return scaled


def from_scale[Numbers: Any](scaled: Numbers, shift: Numbers, scale: Numbers) -> Numbers:
    x: Numbers = scaled * scale + shift
    return x


@dataclass(frozen=True, eq=False)
class Scaler:
    """Scales each column (everything but the first axis) by itself, in float64.

    minmax    (x − min) / (max − min)
    max       x / max, where max is the largest magnitude, so that signs are kept
    standard  (x − mean) / s, where s is the sample standard deviation (n − 1)
    """

    shift: Floats
    scale: Floats

    @classmethod
    def fit(cls, x: ArrayLike, method: Scaling = "standard") -> Scaler:
        """Measure the rows of `x`. Empty cells (NaN) are passed over."""
        rows = _as_floats(x)
        if rows.ndim == 0 or np.isinf(rows).any() or np.isnan(rows).all(axis=0).any():
            raise TanulError("Scaling needs rows of finite numbers, at least one in each column.")
        low, high = np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)
        if method == "minmax":
            shift, scale = low, high - low
        elif method == "max":
            shift, scale = np.zeros_like(low), np.maximum(-low, high)
        elif method == "standard":
            # Measured from the minimum, a constant column has a spread of exactly 0.
            shift = low + np.nanmean(rows - low, axis=0)
            degrees = np.maximum(np.sum(~np.isnan(rows), axis=0) - 1, 1)
            scale = np.sqrt(np.nansum((rows - shift) ** 2, axis=0) / degrees)
        else:
            raise TanulError(f"There is no scaling {method!r}: use minmax, max or standard.")
        return cls(np.asarray(shift), np.where(scale > 0, scale, 1.0))

    def apply(self, x: ArrayLike) -> Floats:
        """Return `x` scaled."""
        return to_scale(self._checked(x), self.shift, self.scale)

    def undo(self, scaled: ArrayLike) -> Floats:
        """Return scaled numbers in their own units."""
        return from_scale(self._checked(scaled), self.shift, self.scale)

    def _checked(self, x: ArrayLike) -> Floats:
        rows, columns = _as_floats(x), self.shift.shape
        if rows.shape[rows.ndim - len(columns) :] != columns:
            raise TanulError(f"The scaler knows rows of shape {columns}, but got {rows.shape}.")
        return rows


def _as_floats(x: ArrayLike) -> Floats:
    try:
        return np.asarray(x, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TanulError(f"Only numbers can be scaled: {error}.") from error
