"""The statistical classifiers: a Gaussian for each class, and the decision that costs least."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tanul.classic import covariance
from tanul.classic.rule import Examples, Rule, softmax
from tanul.errors import TanulError
from tanul.messages import quoted
from tanul.preprocessing.samples import Samples
from tanul.storage.records import record
from tanul.typing import Floats, Indices


@record("means whiteners priors costs", {"kind": "Gaussians"})
@dataclass(frozen=True, eq=False)
class Gaussians(Rule):
    means: Floats
    whiteners: Floats
    priors: Floats
    costs: Floats  # [actual class, decided class]

    axes: ClassVar = {"means": "kd", "whiteners": "kdd", "priors": "k", "costs": "kk"}

    def __post_init__(self) -> None:
        covariance.check_whiteners(self.whiteners)
        if self.priors.min() < 0 or not self.priors.any():
            raise TanulError("priors must not be negative, nor all 0.")

    def _answer(self, samples: Samples) -> Floats:
        """Bayes' rule: P(class | x) ∝ p(x | class) P(class)."""
        likelihoods = covariance.log_densities(samples.x, self.means, self.whiteners)
        with np.errstate(divide="ignore"):  # a prior of 0 rules its class out
            return softmax(likelihoods + np.log(self.priors))

    def decide(self, answers: Floats) -> Indices:
        expected_costs = answers @ self.costs
        return np.asarray(expected_costs.argmin(axis=1))

    def about(self) -> str:
        priors = "unequal" if np.ptp(self.priors) else "equal"
        is_plain = np.array_equal(self.costs, 1 - np.eye(len(self.costs)))
        choice = "the likeliest class" if is_plain else "the least expected cost"
        return f"a Gaussian for each class, with {priors} priors; {choice} wins"


def fit_maximum_likelihood(data: Examples) -> Gaussians:
    """The Bayes decision when all classes are as likely, and all mistakes as bad."""
    return fit_bayes(data, priors=np.ones(len(data.labels)))


def fit_bayes(data: Examples, priors: Any = None, costs: Any = None) -> Gaussians:
    """By default the priors are the classes' shares of the rows, and each mistake costs 1."""
    groups, count = data.by_class(), len(data.labels)
    covariance.check_room(count, data.x.shape[1])
    if isinstance(priors, Mapping):
        if set(priors) != set(data.labels):
            raise TanulError(
                f"priors names {quoted(priors)}, but the classes are {quoted(data.labels)}."
            )
        priors = [priors[label] for label in data.labels]
    priors = _checked("priors", np.bincount(data.y) if priors is None else priors, (count,))
    costs = _checked("costs", 1 - np.eye(count) if costs is None else costs, (count, count))

    means = np.array([rows.mean(axis=0) for rows in groups])
    usual = covariance.usual_variances(groups)
    spreads = [
        covariance.covariance(rows - mean, len(rows) - 1, usual)
        for rows, mean in zip(groups, means, strict=True)
    ]
    whiteners = covariance.whitener(np.array(spreads))
    return Gaussians(means, whiteners, priors / (np.abs(priors).sum() or 1), costs)


def _checked(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    needs = f"{name} must be finite numbers of shape {shape}, in the order of the classes"
    try:
        numbers = np.array(given, np.float64)
    except TypeError, ValueError:
        raise TanulError(f"{needs}.") from None
    if numbers.shape != shape or not np.isfinite(numbers).all():
        raise TanulError(f"{needs}, but is {given!r:.60}.")
    return numbers
