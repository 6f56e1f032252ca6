"""Names for the types that every floor passes around."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Arrays = dict[str, NDArray[Any]]
State = tuple[dict[str, Any], Arrays]  # what a file holds: JSON data, and named arrays
StepProgress = Callable[[str, int, int], None]  # the step in hand, those done, and those planned
