"""Feature ranking, for pictures that have room for only two columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.typing import Floats


def feature_importances(x: NDArray[Any], y: NDArray[Any], has_classes: bool) -> Floats:
    """The mean decrease in impurity that each column of `x` gives a small forest for `y`.

    Unlike a correlation, this also sees columns that only tell together.
    """
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    kind = ExtraTreesClassifier if has_classes else ExtraTreesRegressor
    forest = kind(30, min_samples_leaf=3, max_features=min(x.shape[1], 50), random_state=0)
    return np.asarray(forest.fit(x, y).feature_importances_)
