"""`tanul.train` as scikit-learn estimators."""

from tanul.estimators.classifier import NetClassifier
from tanul.estimators.regressor import NetRegressor

__all__ = ["NetClassifier", "NetRegressor"]
