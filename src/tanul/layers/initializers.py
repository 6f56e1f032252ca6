"""Where weights start. Each rule takes a random generator and a shape."""

from collections.abc import Callable
from math import prod, sqrt

import numpy as np
from numpy.typing import ArrayLike

Shape = tuple[int, ...]
Initializer = Callable[["np.random.Generator", Shape], ArrayLike]


def glorot(random: np.random.Generator, shape: Shape) -> ArrayLike:
    """Uniform, and so wide that a layer neither grows nor shrinks what passes through it."""
    inputs, outputs = (1, 1, *shape)[-2:]
    limit = sqrt(6 / ((inputs + outputs) * prod(shape[:-2])))
    return random.uniform(-limit, limit, shape)


def orthogonal(random: np.random.Generator, shape: Shape) -> ArrayLike:
    """Rows at right angles and of length 1, so that a state keeps its size over time."""
    q, r = np.linalg.qr(random.standard_normal((max(shape), min(shape))))
    q = q * np.sign(np.diag(r))
    return np.asarray(q if q.shape == shape else q.T)


def small(random: np.random.Generator, shape: Shape) -> ArrayLike:
    return random.uniform(-0.05, 0.05, shape)
