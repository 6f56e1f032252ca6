"""`tanul.train` as scikit-learn estimators."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_array,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from tanul.data.cells import quoted
from tanul.data.frames import to_frame
from tanul.data.inputs import why_useless
from tanul.data.scaling import Floats
from tanul.data.table import Reading, Table
from tanul.errors import TanulError
from tanul.layers import Layer
from tanul.model import DataWarning, Model, outputs, train
from tanul.model.model import warn
from tanul.model.weights import ClassWeight, checked_weights
from tanul.network import Network

Layers = Network | Sequence[Layer] | None
Seed = int | np.random.RandomState | None


class _NetEstimator(BaseEstimator):  # type: ignore[misc]
    """An answer has a column for each target or class.

    `train` refuses data with nothing to learn, but one fold of a search may well be such. So the
    model gives the columns that vary, and the others keep their mean.
    """

    model_: Model | None

    def __init__(
        self,
        network: Layers = None,
        *,
        effort: str = "normal",
        random_state: Seed = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.network = network
        self.effort = effort
        self.random_state = random_state
        self.backend = backend
        self.threads = threads

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _cells(self, X: Any, reset: bool) -> pl.DataFrame:
        """A frame may hold text and dates. Anything else is an array of numbers."""
        is_frame = hasattr(X, "columns") and min(X.shape) > 0
        X = validate_data(
            self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite="allow-nan"
        )
        cells = to_frame(X, "x")
        if infinite := [c.name for c in cells if c.dtype.is_float() and c.is_infinite().any()]:
            raise TanulError(f"Column {quoted(infinite)} holds infinity. An empty cell is NaN.")
        return cells

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[pl.DataFrame, Floats]:
        if y is None:
            name = type(self).__name__
            raise TanulError(f"{name} requires y to be passed, but the target y is None.")
        cells = self._cells(X, reset=True)
        check_consistent_length(cells, y)
        weights = _check_sample_weight(sample_weight, np.empty(cells.height))
        return cells, checked_weights(weights, cells.height)

    def _learn(self, cells: pl.DataFrame, y: NDArray[Any], weights: Floats, task: str) -> None:
        self.model_, self._names = None, cells.columns
        if not self._varies.any() or all(map(why_useless, cells.filter(weights > 0))):
            return
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = int(check_random_state(seed).randint(2**31))
        numbers = [column.name for column in cells if column.dtype.is_numeric()]
        with warnings.catch_warnings():
            if _only_numbers(cells):
                warnings.simplefilter("ignore", DataWarning)
            self.model_ = train(
                Table(cells), y, task=task, keep=numbers, network=self.network, effort=self.effort,
                sample_weight=weights, seed=seed, backend=self.backend, threads=self.threads,
            )  # fmt: skip

    def _answers(self, X: Any) -> Floats:
        check_is_fitted(self, "model_")
        cells = self._cells(X, reset=False)
        cells.columns = self._names  # scikit-learn has checked the names, and goes by position
        answers = np.tile(self._mean, (cells.height, 1))
        if self.model_ is not None:
            schema = self.model_.schema
            samples, table = schema.read(Table(cells), Reading())
            warn([] if _only_numbers(cells) else table.notes, stacklevel=4)
            answers[:, self._varies] = outputs.answers(self.model_.network, schema.target, samples)
        return answers


class NetRegressor(RegressorMixin, _NetEstimator):  # type: ignore[misc]
    """Predicts one number or several.

    Args:
        network: Your own layers, the last one included. By default, the ensemble for tables.
        effort: "quick", "normal" or "thorough".
        random_state: A whole number is `train`'s seed. With None, each fit differs.

    After `fit`, `model_` is the `Model`, or None if the targets or the inputs never varied.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn afresh. `y` has shape (rows,) or (rows, targets)."""
        cells, weights = self._read(X, y, sample_weight)
        given = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        targets, self._target_shape = given.reshape(len(given), -1), given.shape[1:]
        self._mean = np.average(targets, axis=0, weights=weights)
        self._varies = np.ptp(targets[weights > 0], axis=0) > 0
        self._learn(cells, targets[:, self._varies], weights, "regression")
        return self

    def predict(self, X: Any) -> Floats:
        """In the units and the shape of `y`."""
        return self._answers(X).reshape(-1, *self._target_shape)


class NetClassifier(ClassifierMixin, _NetEstimator):  # type: ignore[misc]
    """Predicts a class. `class_weight` is {label: weight} or "balanced".

    The rest is as in `NetRegressor`. `model_` knows each class by its place in `classes_`.
    """

    def __init__(
        self,
        network: Layers = None,
        *,
        effort: str = "normal",
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(
            network, effort=effort, random_state=random_state, backend=backend, threads=threads
        )
        self.class_weight = class_weight

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn afresh from a label for each row."""
        cells, weights = self._read(X, y, sample_weight)
        labels = check_array(
            column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y"
        )
        check_classification_targets(labels)
        self.classes_, places = np.unique(labels, return_inverse=True)
        weights = checked_weights(
            weights * self._class_weights(labels), len(labels), "class_weight"
        )
        self._mean = np.bincount(places, weights) / weights.sum()
        self._varies = (self._mean > 0) & (np.count_nonzero(self._mean) > 1)
        self._learn(cells, places, weights, "classification")
        return self

    def _class_weights(self, labels: NDArray[Any]) -> Any:
        named, known = self.class_weight, self.classes_.tolist()
        if isinstance(named, Mapping) and (unknown := [k for k in named if k not in known]):
            raise TanulError(
                f"class_weight names {quoted(unknown)}, but the classes are {quoted(known)}."
            )
        return 1.0 if named is None else compute_sample_weight(named, labels)

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        return self._answers(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        places = self._answers(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[places]
        return labels


def _only_numbers(cells: pl.DataFrame) -> bool:
    """These are taken as given, quietly. Text and dates are interpreted, with warnings."""
    return all(kind.is_numeric() or kind == pl.Boolean for kind in cells.dtypes)
