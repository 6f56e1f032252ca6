"""Temperature scaling (Guo and others, 2017): one factor on the logits, fitted to held-out rows."""

from collections.abc import Callable

import numpy as np

from tanul.typing import Floats


def inverse_temperature(
    summed_loss: Callable[[float], float], factors: Floats, doubt: float
) -> float:
    """A few rows say little, so a factor far from 1 has to earn its place."""
    return float(min(factors.tolist(), key=lambda k: summed_loss(k) + doubt * np.log(k) ** 2))
