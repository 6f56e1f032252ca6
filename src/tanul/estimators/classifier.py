"""The estimator for classes."""

from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from tanul.errors import TanulError
from tanul.estimators.base import Layers, NetEstimator, Seed, aligned
from tanul.messages import quoted
from tanul.preprocessing.weights import ClassWeight, checked_weights, class_weights
from tanul.typing import Floats


class NetClassifier(ClassifierMixin, NetEstimator):  # type: ignore[misc]
    """Predicts a class. `class_weight` is {label: weight} or "balanced".

    The rest is as in `NetRegressor`. `model_` knows each class by its index in `classes_`.
    """

    def __init__(
        self,
        network: Layers = None,
        *,
        effort: str = "normal",
        search: int = 0,
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(
            network, effort=effort, search=search, random_state=random_state, backend=backend,
            threads=threads,
        )  # fmt: skip
        self.class_weight = class_weight

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn afresh from a label for each row."""
        y, sample_weight = aligned(X, y), aligned(X, sample_weight)
        cells, weights = self._read(X, y, sample_weight)
        labels = _checked_labels(y)
        self.classes_, indices = np.unique(labels, return_inverse=True)
        if self.class_weight is not None:
            counts = np.bincount(indices)
            by_class = class_weights(self.class_weight, self.classes_.tolist(), counts)
            weights = checked_weights(weights * by_class[indices], len(indices))
        self._count_classes(indices, weights)
        self._learn(cells, indices, weights, "classification", self.search)
        return self

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Go on learning, one step for each row. With no `fit` before it, give all `classes`."""
        self._check_given(y)
        if isinstance(self.class_weight, str):
            raise TanulError("partial_fit cannot balance the classes. Give a weight for each.")
        is_first = not hasattr(self, "model_")
        if classes is not None:
            classes = np.unique(_checked_labels(classes))
            if not is_first and not np.array_equal(classes, self.classes_):
                raise TanulError(f"classes must stay {quoted(self.classes_.tolist())}.")
            self.classes_ = classes
        elif is_first:
            raise TanulError("classes must be passed on the first call to partial_fit.")
        indices, sample_weight = self._indices_of(aligned(X, y)), aligned(X, sample_weight)
        if self.class_weight is not None:
            given = checked_weights(sample_weight, len(indices), allow_zeros=True)
            sample_weight = (
                given * class_weights(self.class_weight, self.classes_.tolist(), ())[indices]
            )
        self._go_on(X, indices, sample_weight, is_first)
        return self

    def _indices_of(self, y: Any) -> NDArray[Any]:
        is_plain = type(y) is np.ndarray and y.ndim == 1 and y.size
        labels = (y if is_plain else _checked_labels(y)).tolist()
        known = {label: index for index, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in labels if label not in known]:
            raise TanulError(
                f"y holds {quoted(dict.fromkeys(unknown))}, but the classes are {quoted(known)}."
            )
        return np.array([known[label] for label in labels])

    def _count_classes(self, indices: NDArray[Any], weights: Floats) -> None:
        self._mean = np.bincount(indices, weights, len(self.classes_)) / weights.sum()
        self._varies = (self._mean > 0) & (np.count_nonzero(self._mean) > 1)
        self._in_model = np.where(self._varies, self._varies.cumsum() - 1, -1)

    def _fit(self, cells: pl.DataFrame, y: NDArray[Any], weights: Floats) -> None:
        # A class that has not come yet needs an output. It gets a row that weighs next to nothing.
        absent = np.setdiff1d(np.arange(len(self.classes_)), y[weights > 0])
        y, first = np.concatenate([y, absent]), int(weights.argmax())
        weights = np.concatenate([weights, np.full(len(absent), 1e-6 * weights[first])])
        self._count_classes(y, weights)
        self._learn(pl.concat([cells, cells[[first] * len(absent)]]), y, weights, "classification")

    def _truth(self, y: NDArray[Any]) -> NDArray[Any]:
        indices: NDArray[Any] = self._in_model[y]
        return indices

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        return self._answers(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        indices = self._answers(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[indices]
        return labels


def _checked_labels(y: Any) -> NDArray[Any]:
    column = column_or_1d(y, warn=True)
    labels: NDArray[Any] = check_array(column, ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(labels)
    return labels
