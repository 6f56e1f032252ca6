"""The methods that are not networks. Each learns a `Rule`: a few arrays that answer new samples.

simple     minimum distance; boxes
gaussian   maximum likelihood; Bayes decision
svm        support vector machines
markov     hidden Markov models
baselines  linear and logistic regression; nearest neighbours
trees      gradient-boosted trees

`covariance` and `threads` serve several of them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tanul.classic.estimators import BayesClassifier as BayesClassifier
    from tanul.classic.estimators import BoxClassifier as BoxClassifier
    from tanul.classic.estimators import HMMClassifier as HMMClassifier
    from tanul.classic.estimators import MaximumLikelihoodClassifier as MaximumLikelihoodClassifier
    from tanul.classic.estimators import MinimumDistanceClassifier as MinimumDistanceClassifier


def __getattr__(name: str) -> Any:
    """The estimators need scikit-learn, which takes a second to import."""
    if not name.endswith("Classifier"):
        raise AttributeError(f"module 'tanul.classic' has no attribute {name!r}")
    return getattr(import_module("tanul.classic.estimators"), name)
