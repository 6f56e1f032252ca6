"""What both estimators share: reading X, calling `train`, and going on from a few rows."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from tanul.errors import DataWarning, TanulError, warn
from tanul.estimators.early_rows import ENOUGH_ROWS, FEWEST_TO_JUDGE, EarlyRows
from tanul.io.forks import check_tables_work
from tanul.io.frames import in_order_of, index_of, to_array, to_frame
from tanul.io.table import Reading, Table
from tanul.layers import Layer
from tanul.messages import Message, quoted
from tanul.model import Model, train
from tanul.network import Network
from tanul.preprocessing.columns.number import MISSING_CODE
from tanul.preprocessing.few_rows import NeedsTable
from tanul.preprocessing.inputs import why_useless
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.weights import checked_weights
from tanul.typing import Floats

Layers = Network | Sequence[Layer] | None
Seed = int | np.random.RandomState | None


class NetEstimator(BaseEstimator):  # type: ignore[misc]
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
        search: int = 0,
        random_state: Seed = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.network = network
        self.effort = effort
        self.search = search
        self.random_state = random_state
        self.backend = backend
        self.threads = threads

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _cells(self, X: Any, reset: bool) -> pl.DataFrame:
        """A frame or an array of objects may hold text and dates."""
        is_frame = hasattr(X, "columns") and min(X.shape) > 0
        X = to_array(X) if np.ma.isMaskedArray(X) or hasattr(X, "toarray") else X
        is_mixed = (
            isinstance(X, np.ndarray) and X.dtype.kind == "O" and X.ndim == 2 and _has_text(X)
        )
        if reset or is_frame or is_mixed:
            check_tables_work()
        as_it_is = is_frame or is_mixed
        X = validate_data(
            self, X, reset=reset, skip_check_array=as_it_is, ensure_all_finite="allow-nan"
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

    def _learn(
        self, cells: pl.DataFrame, y: NDArray[Any], weights: Floats, task: str, search: int = 0
    ) -> None:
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
                search=search, sample_weight=weights, seed=seed, backend=self.backend,
                threads=self.threads,
            )  # fmt: skip
        if _only_numbers(cells):
            warn((n for n in self.model_.run.notes if n.topic == MISSING_CODE), stacklevel=5)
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
        batch = model.learner.batch_of(samples, self._truth(y), odd, [])
        model.learner.learn(batch, sample_weight)
        if batch.notes:
            warn(batch.notes, stacklevel=5)
        return True if batch.usable is None else batch.usable


def _plain_array(X: Any, columns: int) -> NDArray[Any] | None:
    """X, if it needs none of scikit-learn's checks, which take longer than one row's answer."""
    if type(X) is list and len(X) == 1:
        with suppress(ValueError):
            X = np.array(X)
    is_plain = type(X) is np.ndarray and X.dtype.kind in "fiu" and X.shape[1:] == (columns,)
    return X if is_plain else None


def _has_text(X: NDArray[Any]) -> bool:
    """Or pandas' NA. scikit-learn would refuse either."""
    return any(isinstance(cell, str) or type(cell).__name__ == "NAType" for cell in X.flat)


def aligned(X: Any, y: Any) -> Any:
    """y in the order of X's pandas index, with NaN for masked values."""
    if y is None or type(y) in (list, np.ndarray):
        return y
    y = in_order_of(index_of(X), y, notes := list[Message]())
    warn(notes, stacklevel=4)
    return to_array(y) if np.ma.isMaskedArray(y) else y


def _only_numbers(cells: pl.DataFrame) -> bool:
    """These are taken as given, quietly. Text and dates are interpreted, with warnings."""
    return all(kind.is_numeric() or kind == pl.Boolean for kind in cells.dtypes)
