"""The estimator for numbers."""

from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array

from tanul.errors import TanulError, warn
from tanul.estimators.base import NetEstimator, aligned
from tanul.messages import Message
from tanul.typing import Floats


class NetRegressor(RegressorMixin, NetEstimator):  # type: ignore[misc]
    """Predicts one number or several.

    Args:
        network: Your own layers, the last one included. By default, the ensemble for tables.
        effort: "quick", "normal" or "thorough".
        search: How many settings `fit` tries for the ensemble.
        random_state: A whole number is `train`'s seed. With None, each fit differs.

    After `fit`, `model_` is the `Model`, or None if the targets or the inputs never varied.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn afresh. `y` has shape (rows,) or (rows, targets)."""
        y, sample_weight = aligned(X, y), aligned(X, sample_weight)
        cells, weights = self._read(X, y, sample_weight)
        self._fit(cells, self._targets(y, reset=True), weights, self.search)
        return self

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Go on learning, one step for each row. The first call needs no `fit` before it."""
        is_first = not hasattr(self, "model_")
        self._go_on(X, self._targets(aligned(X, y), is_first), aligned(X, sample_weight), is_first)
        return self

    def _targets(self, y: Any, reset: bool) -> Floats:
        """Of shape (rows, targets)."""
        self._check_given(y)
        given = np.asarray(y) if type(y) in (list, np.ndarray) else np.zeros(0)
        is_plain = given.dtype.kind in "fiu" and given.ndim in (1, 2)
        if not (is_plain and 0 < given.size == np.count_nonzero(np.isfinite(given))):
            given = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        targets = given.reshape(len(given), -1).astype(np.float64, copy=False)
        if reset:
            self._target_shape = given.shape[1:]
        elif targets.shape[1] != len(self._mean):
            raise TanulError(f"y has {targets.shape[1]} targets, but had {len(self._mean)} before.")
        return targets

    def _fit(self, cells: pl.DataFrame, y: NDArray[Any], weights: Floats, search: int = 0) -> None:
        self._mean = np.average(y, axis=0, weights=weights)
        self._varies = np.ptp(y[weights > 0], axis=0) > 0
        self._all_vary = bool(self._varies.all())
        self._learn(cells, y[:, self._varies], weights, "regression", search)

    def _truth(self, y: NDArray[Any]) -> NDArray[Any]:
        if self._all_vary:
            return y
        if not np.allclose(y[:, ~self._varies], self._mean[~self._varies]):
            warn(
                [Message("A target that was constant has changed. Only fit can learn it.")],
                stacklevel=6,
            )
        return y[:, self._varies]

    def predict(self, X: Any) -> Floats:
        """In the units and the shape of `y`."""
        return self._answers(X).reshape(-1, *self._target_shape)
