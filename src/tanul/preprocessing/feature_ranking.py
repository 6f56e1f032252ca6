"""Which columns tell most about a target, for pictures that have room for only two."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.typing import Floats


def how_telling(x: NDArray[Any], y: NDArray[Any], has_classes: bool) -> Floats:
    """How much a small forest leans on each column of `x` (rows, columns) to predict `y` (rows,).

    Unlike a correlation, this also sees columns that only tell together.
    """
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    kind = ExtraTreesClassifier if has_classes else ExtraTreesRegressor
    forest = kind(30, min_samples_leaf=3, max_features=min(x.shape[1], 50), random_state=0)
    return np.asarray(forest.fit(x, y).feature_importances_)
