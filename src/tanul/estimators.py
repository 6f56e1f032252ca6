"""`tanul.train` as scikit-learn estimators."""

import warnings
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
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
from tanul.data.few_rows import NeedsTable
from tanul.data.frames import to_frame
from tanul.data.inputs import why_useless
from tanul.data.samples import Samples
from tanul.data.scaling import Floats
from tanul.data.table import Reading, Table
from tanul.errors import TanulError
from tanul.layers import Layer
from tanul.model import DataWarning, Model, train
from tanul.model.early_rows import ENOUGH_ROWS, FEWEST_TO_JUDGE, EarlyRows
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
    _early: EarlyRows | None = None
    _mean: Floats
    _varies: NDArray[Any]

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
        if reset:
            self._names = cells.columns
        cells.columns = self._names  # scikit-learn has checked the names, and goes by position
        if infinite := [c.name for c in cells if c.dtype.is_float() and c.is_infinite().any()]:
            raise TanulError(f"Column {quoted(infinite)} holds infinity. An empty cell is NaN.")
        return cells

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[pl.DataFrame, Floats]:
        self._check_given(y)
        cells, self._early = self._cells(X, reset=True), None
        check_consistent_length(cells, y)
        weights = _check_sample_weight(sample_weight, np.empty(cells.height))
        return cells, checked_weights(weights, cells.height)

    def _check_given(self, y: Any) -> None:
        if y is None:
            name = type(self).__name__
            raise TanulError(f"{name} requires y to be passed, but the target y is None.")

    def _learn(self, cells: pl.DataFrame, y: NDArray[Any], weights: Floats, task: str) -> None:
        self.model_ = None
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
        self._uses_all = not self.model_.run.left_out

    def _samples(self, X: Any, model: Model) -> tuple[Samples, Sequence[int]]:
        """The network's inputs, and the rows that hold a mistake."""
        names, schema = getattr(self, "feature_names_in_", None), model.schema
        try:
            if hasattr(X, "columns"):
                if names is not None and list(X.columns) == names.tolist():
                    samples, notes, odd = schema.read_few(X)
                    if not notes:
                        return samples, odd
            elif names is None and (rows := _plain_array(X, self.n_features_in_)) is not None:
                samples, notes, odd = schema.read_few(rows)
                if self._uses_all or not np.isinf(rows).any():
                    return samples, odd
        except NeedsTable:
            pass
        cells = self._cells(X, reset=False)
        samples, table = schema.read(Table(cells), Reading())
        warn([] if _only_numbers(cells) else table.notes, stacklevel=5)
        return samples, [row for rows in table.odd_rows for row in rows.tolist()]

    def _answers(self, X: Any) -> Floats:
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        if (model := self.model_) is None:
            return np.tile(self._mean, (self._cells(X, reset=False).height, 1))
        found = model.answer_samples(self._samples(X, model)[0])
        if found.shape[1] == len(self._mean):
            return found
        answers = np.tile(self._mean, (len(found), 1))
        answers[:, self._varies] = found
        return answers

    @abstractmethod
    def _fit(self, cells: pl.DataFrame, y: NDArray[Any], weights: Floats) -> None:
        """Learn afresh from checked rows."""

    @abstractmethod
    def _truth(self, y: NDArray[Any]) -> NDArray[Any]:
        """Checked targets, as the model knows them."""

    def _go_on(self, X: Any, y: NDArray[Any], sample_weight: Any, is_first: bool) -> None:
        """Scales measured on a few rows would be poor for good. So the first rows are kept, and a
        new model learns them all each time that they have grown fourfold, until they are enough."""
        model = None if is_first else self.model_
        if model and self._early is None:
            self._adapt(model, X, y, sample_weight)
            return
        cells = self._cells(X, reset=is_first)
        check_consistent_length(cells, y)
        weights = checked_weights(sample_weight, len(y), allow_zeros=not is_first)
        early = EarlyRows.of(cells, y, weights)
        if not is_first and self._early is not None:
            early = self._early.plus(early)
        if model and early.learned >= FEWEST_TO_JUDGE:  # later models do not see what it refuses
            early.weights[-len(y) :] *= self._adapt(model, X, y, sample_weight)
        if early.weights.any() and (early.is_due or not model):
            self._fit(early.cells, early.y, early.weights)
            early.learned = early.count
        self._early = None if self.model_ and early.learned >= ENOUGH_ROWS else early

    def _adapt(self, model: Model, X: Any, y: NDArray[Any], sample_weight: Any) -> Any:
        """Gives whether each row was usable."""
        samples, odd = self._samples(X, model)
        if len(samples) != len(y):
            check_consistent_length(samples.x, y)
        lesson = model.learner.lesson_of(samples, self._truth(y), odd, [])
        model.learner.learn(lesson, sample_weight)
        if lesson.notes:
            warn(lesson.notes, stacklevel=5)
        return True if lesson.usable is None else lesson.usable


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
        self._fit(cells, self._targets(y, reset=True), weights)
        return self

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Go on learning, one step for each row. The first call needs no `fit` before it."""
        is_first = not hasattr(self, "model_")
        self._go_on(X, self._targets(y, is_first), sample_weight, is_first)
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

    def _fit(self, cells: pl.DataFrame, y: NDArray[Any], weights: Floats) -> None:
        self._mean = np.average(y, axis=0, weights=weights)
        self._varies = np.ptp(y[weights > 0], axis=0) > 0
        self._all_vary = bool(self._varies.all())
        self._learn(cells, y[:, self._varies], weights, "regression")

    def _truth(self, y: NDArray[Any]) -> NDArray[Any]:
        if self._all_vary:
            return y
        if not np.allclose(y[:, ~self._varies], self._mean[~self._varies]):
            warn(["A target that was constant has changed. Only fit can learn it."], stacklevel=6)
        return y[:, self._varies]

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
        labels = _checked_labels(y)
        self.classes_, places = np.unique(labels, return_inverse=True)
        weights = checked_weights(
            weights * self._class_weights(labels), len(labels), "class_weight"
        )
        self._count_classes(places, weights)
        self._learn(cells, places, weights, "classification")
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
        places = self._places_of(y)
        if self.class_weight is not None:
            given = checked_weights(sample_weight, len(places), allow_zeros=True)
            sample_weight = given * self._class_weights(self.classes_)[places]
        self._go_on(X, places, sample_weight, is_first)
        return self

    def _places_of(self, y: Any) -> NDArray[Any]:
        is_plain = type(y) is np.ndarray and y.ndim == 1 and y.size
        labels = (y if is_plain else _checked_labels(y)).tolist()
        known = {label: place for place, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in labels if label not in known]:
            raise TanulError(
                f"y holds {quoted(dict.fromkeys(unknown))}, but the classes are {quoted(known)}."
            )
        return np.array([known[label] for label in labels])

    def _count_classes(self, places: NDArray[Any], weights: Floats) -> None:
        self._mean = np.bincount(places, weights, len(self.classes_)) / weights.sum()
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
        places: NDArray[Any] = self._in_model[y]
        return places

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


def _checked_labels(y: Any) -> NDArray[Any]:
    column = column_or_1d(y, warn=True)
    labels: NDArray[Any] = check_array(column, ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(labels)
    return labels


def _plain_array(X: Any, columns: int) -> NDArray[Any] | None:
    """X, if it needs none of scikit-learn's checks, which take longer than one row's answer."""
    if type(X) is list and len(X) == 1:
        with suppress(ValueError):
            X = np.array(X)
    is_plain = type(X) is np.ndarray and X.dtype.kind in "fiu" and X.shape[1:] == (columns,)
    return X if is_plain else None


def _only_numbers(cells: pl.DataFrame) -> bool:
    """These are taken as given, quietly. Text and dates are interpreted, with warnings."""
    return all(kind.is_numeric() or kind == pl.Boolean for kind in cells.dtypes)
