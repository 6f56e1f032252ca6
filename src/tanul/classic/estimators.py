"""The course's classifiers as scikit-learn estimators. They take the features as they are given."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tanul.classic import gaussian, markov, simple
from tanul.classic.rule import UNCLASSIFIED, Examples, Rule
from tanul.errors import TanulError
from tanul.preprocessing import arrays
from tanul.preprocessing.samples import Samples
from tanul.typing import Floats, Indices


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """After `fit`, `rule_` holds the arrays that were learned."""

    _learn: ClassVar[Callable[..., Rule]]

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn afresh from a label for each row."""
        x, y = validate_data(self, X, y, dtype=np.float64)
        indices = self._indices(y)
        examples = Examples(x, indices, self.classes_.tolist())
        self.rule_ = type(self)._learn(examples, **self._settings())
        return self

    def _settings(self) -> dict[str, Any]:
        return dict(self.get_params())

    def _indices(self, y: Any) -> Indices:
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        return np.asarray(indices)

    def _samples(self, X: Any) -> Samples:
        return Samples(validate_data(self, X, reset=False, dtype=np.float64))

    def _answers(self, X: Any) -> Floats:
        check_is_fitted(self, "rule_")
        return self.rule_.answer(self._samples(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """A label for each row."""
        answers = self._answers(X)
        return np.asarray(self._labels()[self.rule_.decide(answers)])

    def _labels(self) -> NDArray[Any]:
        return np.asarray(self.classes_)


class MinimumDistanceClassifier(_Classifier):
    """The class with the nearest mean. `metric` is "euclidean", "manhattan" or "mahalanobis"."""

    _learn = simple.fit_minimum_distance

    def __init__(self, metric: str = "euclidean") -> None:
        self.metric = metric


class BoxClassifier(_Classifier):
    """The class whose box holds the point.

    Args:
        deviations: A box spans the mean ± so many standard deviations. By default, the range.
        overlap: In several boxes: "nearest" (of those classes' means) or "unclassified".
        outside: In no box: "nearest" (of all the means) or "unclassified".
        unclassified: What such a point is labelled. By default −1, or "unclassified" among texts.
    """

    _learn = simple.fit_boxes

    def __init__(
        self,
        deviations: float | None = None,
        *,
        overlap: str = "nearest",
        outside: str = "nearest",
        unclassified: Any = None,
    ) -> None:
        self.deviations = deviations
        self.overlap = overlap
        self.outside = outside
        self.unclassified = unclassified

    def _settings(self) -> dict[str, Any]:
        return {name: own for name, own in self.get_params().items() if name != "unclassified"}

    def _labels(self) -> NDArray[Any]:
        """The index −1 takes the last, which stands for no class."""
        if "unclassified" not in (self.overlap.lower(), self.outside.lower()):
            return super()._labels()
        labels, mark = self.classes_.tolist(), self.unclassified
        are_texts = isinstance(labels[0], str)
        if mark is None:
            mark = "unclassified" if are_texts else UNCLASSIFIED
        if mark in labels:
            raise TanulError(f"{mark!r} is a class, so give another label as unclassified=.")
        kind = None if isinstance(mark, str) == are_texts else object
        return np.array([*labels, mark], kind)


class _ProbabilisticClassifier(_Classifier):
    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        return self._answers(X)


class MaximumLikelihoodClassifier(_ProbabilisticClassifier):
    """The class under whose Gaussian the point is likeliest."""

    _learn = gaussian.fit_maximum_likelihood


class BayesClassifier(_ProbabilisticClassifier):
    """The decision with the least expected cost, from a Gaussian for each class.

    Args:
        priors: In the order of `classes_`, or by label. By default, the shares in training.
        costs: costs[i][j] is paid for deciding on class j when the truth is class i.
    """

    _learn = gaussian.fit_bayes

    def __init__(self, priors: Any = None, costs: ArrayLike | None = None) -> None:
        self.priors = priors
        self.costs = costs


class HMMClassifier(_ProbabilisticClassifier):
    """A hidden Markov model of so many `states` for each class.

    X is a list of sequences of shape (steps, channels), or an array of them with NaN after the
    shorter ones. In a 2D array each row is a sequence of one channel.
    """

    rule_: markov.Chains

    def __init__(self, states: int = 3, *, random_state: Any = 0) -> None:
        self.states = states
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Learn afresh from a label for each sequence."""
        labels = validate_data(self, y=y)
        samples = self._samples(X, reset=True)
        check_consistent_length(samples.x, labels)
        indices, seed = self._indices(labels), check_random_state(self.random_state).randint(2**31)
        examples = Examples(samples.x, indices, self.classes_.tolist(), None, samples.lengths, seed)
        self.rule_ = markov.fit_chains(examples, self.states)
        return self

    def _samples(self, X: Any, reset: bool = False) -> Samples:
        if not isinstance(X, list | tuple | np.ndarray) or not arrays.are_arrays(X):
            X = validate_data(self, X, reset=reset, dtype=np.float64)
        elif reset and hasattr(self, "n_features_in_"):  # these have no columns to count
            del self.n_features_in_
        samples = arrays.as_kind(arrays.read_samples(X, None, "train")[0], "signals")
        channels = samples.x.shape[2]
        if not reset and channels != (known := self.rule_.means.shape[2]):
            raise TanulError(f"The model learned {known} channels, but these have {channels}.")
        x = np.where(samples.mask[..., None], samples.x, 0).astype(np.float64)
        return Samples(x, samples.lengths)

    def paths(self, X: Any) -> list[Indices]:
        """Each sequence's likeliest states, one a step, in the model of its predicted class."""
        check_is_fitted(self, "rule_")
        return self.rule_.paths(self._samples(X))
