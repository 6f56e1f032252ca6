"""Every method on the same folds.

running           `compare`
cross_validation  each method on each fold, side by side or in turn
folds             the data, dealt into folds and prepared afresh for each
contenders        the methods, which of them fit the data, and which would be too slow
ranking           errors, their uncertainty, and which differences are only noise
comparison        the result; `summary` tells it, and `page` draws it with its `regions`
"""

from tanul.comparison.comparison import Comparison
from tanul.comparison.running import compare

__all__ = ["Comparison", "compare"]
