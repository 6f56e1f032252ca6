"""Names for the arrays that every floor passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Arrays = dict[str, NDArray[Any]]
State = tuple[dict[str, Any], Arrays]  # what a file holds: JSON data, and named arrays
