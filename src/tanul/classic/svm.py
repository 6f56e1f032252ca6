"""Support vector machines with the Gaussian kernel exp(−γ ‖x − v‖²). scikit-learn fits them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar

import numpy as np

from tanul.checks import positive
from tanul.classic.rule import Examples, Rule, check_limit, one_hot
from tanul.messages import Message
from tanul.preprocessing.samples import Samples
from tanul.storage.records import record
from tanul.typing import Floats, Indices

# Learning takes about rows² × features, so the time is bounded by bounding the rows.
MOST_ROWS, MOST_WORK, MOST_CLASSES, MOST_TARGETS, STEPS_A_ROW = 12_000, 2e10, 100, 10, 30
ROWS_TO_CHOOSE, FOLDS = 1200, 3
USUAL_C, OTHER_CS, GAMMA_FACTORS = 4.0, (0.25, 1.0, 16.0, 64.0), (1, 1 / 4, 4, 1 / 16, 16, 64)


@record("vectors weights bias C gamma", {"kind": "SupportVectors"})
@dataclass(frozen=True, eq=False)
class SupportVectors(Rule):
    """For quantities: a weighted sum of bumps, one around each support vector."""

    vectors: Floats
    weights: Floats
    bias: Floats
    C: float
    gamma: float

    holds: ClassVar = "many of the training rows"
    axes: ClassVar = {"vectors": "nd", "weights": "nk", "bias": "k"}

    def __post_init__(self) -> None:
        positive("gamma", self.gamma)

    def kernel(self, x: Floats) -> Floats:
        x, v = x.astype(np.float64), self.vectors
        squares = (x**2).sum(axis=1)[:, None] - 2 * x @ v.T + (v**2).sum(axis=1)
        return np.asarray(np.exp(-self.gamma * np.maximum(squares, 0)))

    def _answer(self, samples: Samples) -> Floats:
        return np.asarray(self.kernel(samples.x) @ self.weights + self.bias)

    def about(self) -> str:
        settings = f"C = {self.C:.3g}, γ = {self.gamma:.3g}"
        return f"{len(self.vectors):,} support vectors, with a Gaussian kernel, {settings}"


@record("vectors weights bias C gamma counts", {"kind": "VotingSupportVectors"})
@dataclass(frozen=True, eq=False)
class VotingSupportVectors(SupportVectors):
    """For classes: each pair of them has a machine, which votes for one of the two."""

    counts: Floats  # the vectors are sorted by class, and each class has so many

    # A vector has a weight against each other class, and a pair has a bias.
    axes: ClassVar = {"vectors": "nd", "weights": "no", "bias": "p", "counts": "k"}
    gives_probabilities: ClassVar = False

    def __post_init__(self) -> None:
        super().__post_init__()
        k, counts = len(self.counts), self.counts
        sizes = self.weights.shape[1], len(self.bias), int(counts.sum())
        if sizes != (k - 1, k * (k - 1) // 2, len(self.vectors)) or counts.min() < 0:
            raise ValueError("the support vectors do not match the classes")

    def _answer(self, samples: Samples) -> Floats:
        kernel, k = self.kernel(samples.x), len(self.counts)
        owners = np.repeat(np.arange(k), self.counts.astype(np.int64))
        sums = [kernel[:, owners == c] @ self.weights[owners == c] for c in range(k)]
        votes = np.zeros((len(kernel), k))
        for i, j, bias in zip(*np.triu_indices(k, 1), self.bias, strict=True):
            first_wins = sums[i][:, j - 1] + sums[j][:, i] + bias > 0
            votes[:, i] += first_wins
            votes[:, j] += ~first_wins
        return one_hot(votes.argmax(axis=1), k)


def fit_svm(data: Examples, C: float | None = None, gamma: float | None = None) -> SupportVectors:
    """C and γ are chosen by cross-validation, unless they are given."""
    check_limit("classes", len(data.labels), MOST_CLASSES)
    targets = 1 if data.labels else data.y.shape[1]
    check_limit("targets", targets, MOST_TARGETS)
    most = min(MOST_ROWS, (MOST_WORK / data.x.shape[1]) ** 0.5) / targets**0.5
    some = _part(data, data.at_most(int(most)))
    if len(some.x) < len(data.x):
        data.notes.append(
            Message(f"The SVM learned from {len(some.x):,} of the rows, to bound its time.")
        )
    few = _part(data, data.at_most(int(min(most / 5, ROWS_TO_CHOOSE))))
    return _fit(some, *_choose(few, C, gamma))


def _part(data: Examples, rows: Indices) -> Examples:
    weights = None if data.weights is None else data.weights[rows]
    return replace(data, x=data.x[rows], y=data.y[rows], weights=weights)


def _fit(data: Examples, C: float, gamma: float) -> SupportVectors:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC, SVR

    def fitted(kind: Any, y: Any) -> Any:
        machine = kind(C=C, gamma=gamma, max_iter=STEPS_A_ROW * max(len(y), 300))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            machine.fit(data.x, y, data.weights)
        if machine.fit_status_:
            data.notes.append(
                Message("The SVM was stopped before it had settled, to bound its time.")
            )
        return machine

    if data.labels:
        svc = fitted(SVC, data.y)
        sign = -1 if len(data.labels) == 2 else 1  # scikit-learn turns a single pair around
        weights, counts = sign * svc.dual_coef_.T.copy(), svc.n_support_.astype(np.float64)
        bias = sign * svc.intercept_
        return VotingSupportVectors(svc.support_vectors_, weights, bias, C, gamma, counts)
    weights, bias = np.zeros(data.y.shape), np.zeros(data.y.shape[1])
    for k, column in enumerate(data.y.T):
        svr = fitted(SVR, column)
        weights[svr.support_, k], bias[k] = svr.dual_coef_[0], svr.intercept_[0]
    # A flat answer needs no vector, but an array needs a row.
    used = np.union1d(np.nonzero(weights)[0], [0])
    return SupportVectors(data.x[used], weights[used], bias, C, gamma)


def _choose(data: Examples, C: float | None, gamma: float | None) -> tuple[float, float]:
    """One at a time: γ, then C, then γ again. That takes half the fits of a full grid."""
    usual = 1 / (float(data.x.var(axis=0).sum()) or 1)
    cs = [USUAL_C, *OTHER_CS] if C is None else [positive("C", C)]
    gammas = [usual * f for f in GAMMA_FACTORS] if gamma is None else [positive("gamma", gamma)]
    error = cache(_cross_validation(data))

    def best(pairs: list[tuple[float, float]]) -> tuple[float, float]:
        return min(pairs, key=error) if len(pairs) > 1 else pairs[0]

    _, first = best([(cs[0], g) for g in gammas])
    chosen, _ = best([(c, first) for c in cs])
    return best([(chosen, g) for g in gammas if first / 5 < g < first * 5])


def _cross_validation(data: Examples) -> Callable[[tuple[float, float]], float]:
    order = np.random.default_rng(data.seed).permutation(len(data.x))
    folds = np.argsort(order) % FOLDS
    if data.labels:  # one row of each class always trains
        folds[np.unique(data.y, return_index=True)[1]] = -1
    data = replace(data, notes=[])

    def error(pair: tuple[float, float]) -> float:
        total = 0.0
        for fold in np.unique(folds[folds >= 0]):
            learning, held = (
                _part(data, np.flatnonzero(m)) for m in (folds != fold, folds == fold)
            )
            truth = one_hot(held.y, len(data.labels)) if data.labels else held.y
            misses = ((_fit(learning, *pair).answer(Samples(held.x)) - truth) ** 2).sum(axis=1)
            total += misses.sum() if held.weights is None else misses @ held.weights
        return total

    return error
