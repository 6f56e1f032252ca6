"""What any cleverer method should beat: a linear model, and the nearest neighbours."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from tanul.checks import positive, whole
from tanul.classic.rule import Examples, Rule, check_limit, one_hot, softmax
from tanul.classic.threads import threads_for
from tanul.errors import TanulError
from tanul.messages import Message, counted
from tanul.preprocessing.samples import Samples
from tanul.storage.records import record
from tanul.typing import Floats, Indices

MOST_NUMBERS, MOST_STEPS = 2**27, 300
PENALTIES, MOST_TO_CHOOSE_PENALTY = (1e-5, 1e-3, 0.1, 1, 10, 100), 2**22  # numbers
COUNTS_TO_TRY, ROWS_TO_CHOOSE = (1, 3, 5, 7, 11, 15, 21, 31, 51), 3000


@record("weights bias", {"kind": "Line"})
@dataclass(frozen=True, eq=False)
class Line(Rule):
    weights: Floats
    bias: Floats

    axes: ClassVar = {"weights": "dk", "bias": "k"}

    def _answer(self, samples: Samples) -> Floats:
        return np.asarray(samples.x @ self.weights + self.bias)

    def about(self) -> str:
        return "linear regression, with a ridge penalty"


@record("weights bias", {"kind": "Logistic"})
@dataclass(frozen=True, eq=False)
class Logistic(Line):
    def _answer(self, samples: Samples) -> Floats:
        return softmax(super()._answer(samples))

    def about(self) -> str:
        return "logistic regression, with a ridge penalty"


def fit_linear(data: Examples, penalty: float | None = None) -> Line:
    """The `penalty` on squared weights keeps them finite where columns repeat or classes part."""
    check_limit("numbers (rows × inputs)", data.x.size, MOST_NUMBERS)
    penalty = None if penalty is None else positive("penalty", penalty)
    return _fit_logistic(data, penalty or 1) if data.labels else _fit_line(data, penalty)


def _fit_line(data: Examples, penalty: float | None) -> Line:
    """By default, the penalty with the least error when one row at a time is left out."""
    from sklearn.linear_model import Ridge, RidgeCV

    can_choose = penalty is None and data.x.size <= MOST_TO_CHOOSE_PENALTY
    ridge = RidgeCV(PENALTIES) if can_choose else Ridge(penalty or 1)
    ridge.fit(data.x, data.y, data.weights)
    return Line(ridge.coef_.reshape(-1, data.x.shape[1]).T.copy(), np.ravel(ridge.intercept_))


def _fit_logistic(data: Examples, penalty: float) -> Logistic:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    quietly = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    with quietly, threads_for(data.x.size):
        fitted = LogisticRegression(alpha=penalty, max_iter=MOST_STEPS)
        fitted.fit(data.x, data.y, data.weights)
    if fitted.n_iter_.max() >= MOST_STEPS:
        data.notes.append(
            Message(f"The logistic regression had not settled after {MOST_STEPS} steps.")
        )
    missing = len(data.labels) - len(fitted.coef_)  # of two classes, the first has a logit of 0
    weights = np.pad(fitted.coef_.T, [(0, 0), (missing, 0)])
    return Logistic(np.ascontiguousarray(weights), np.pad(fitted.intercept_, (missing, 0)))


@record("points values count", {"kind": "Neighbours"})
@dataclass(frozen=True, eq=False)
class Neighbours(Rule):
    """The mean of the nearest rows' values, each weighted by 1 / distance."""

    points: Floats
    values: Floats  # quantities, or a 1 for each row's class
    count: int

    holds: ClassVar = "the training rows"
    axes: ClassVar = {"points": "nd", "values": "nk"}

    def __post_init__(self) -> None:
        if not 0 < self.count <= len(self.points):
            raise TanulError(f"{len(self.points):,} rows cannot give {self.count:,} neighbours.")

    @cached_property
    def search(self) -> Any:
        from sklearn.neighbors import NearestNeighbors

        return NearestNeighbors().fit(self.points)

    def _room_for_one(self) -> int:
        return int(self.count * self.values.shape[1])

    def _answer(self, samples: Samples) -> Floats:
        x = samples.x.astype(np.float64)
        return _weighted_mean(self.values, *self.search.kneighbors(x, self.count))

    def about(self) -> str:
        return f"the nearest {counted(self.count, 'row')}, weighted by 1 / distance"


@record("points values count", {"kind": "VotingNeighbours"})
@dataclass(frozen=True, eq=False)
class VotingNeighbours(Neighbours):
    def _answer(self, samples: Samples) -> Floats:
        """A few neighbours rule no class out, so all classes share half a vote more."""
        votes = self.count * super()._answer(samples) + 0.5 / self.values.shape[1]
        return np.asarray(votes / (self.count + 0.5))


def _weighted_mean(values: Floats, distances: Floats, rows: Indices) -> Floats:
    weights = 1 / np.maximum(distances, 1e-6)
    weights /= weights.sum(axis=1, keepdims=True)
    return np.asarray(np.einsum("ij,ijk->ik", weights, values[rows]))


def fit_neighbours(data: Examples, count: int | None = None) -> Neighbours:
    size = len(data.x) * max(data.x.shape[1], len(data.labels))
    check_limit("numbers (rows × inputs or classes)", size, MOST_NUMBERS)
    kind = VotingNeighbours if data.labels else Neighbours
    values = one_hot(data.y, len(data.labels)) if data.labels else data.y
    if count is None:
        count = _best_count(data, kind(data.x, values, 1))
    return kind(data.x, values, whole("count", count))


def _best_count(data: Examples, every: Neighbours) -> int:
    """The count with the least squared error, when a row is predicted by the other rows."""
    asked = data.at_most(min(ROWS_TO_CHOOSE, 200_000 // every.values.shape[1]))
    reach = min(len(data.x), 1 + max(COUNTS_TO_TRY))
    distances, rows = every.search.kneighbors(data.x[asked], reach)

    def error(count: int) -> float:
        others = slice(1, 1 + count)  # the nearest row is the row itself
        guess = _weighted_mean(every.values, distances[:, others], rows[:, others])
        return float(np.mean((guess - every.values[rows[:, 0]]) ** 2))

    return min((count for count in COUNTS_TO_TRY if count < reach), key=error, default=1)
