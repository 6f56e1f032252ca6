"""Which trends go on beyond the training range: those as steep at its edge as further in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.network import Network
from tanul.preprocessing.edges import Edges
from tanul.preprocessing.encoders import BENT, unbent
from tanul.typing import Floats

MOST_ROWS, MOST_COLUMNS, FEWEST_ROWS = 1500, 16, 4
CLEAR = 3  # standard errors


@dataclass(frozen=True)
class Trends:
    slopes: Floats  # (below and above, inputs, outputs), in scaled units
    doubts: Floats  # (inputs, outputs): by how much a slope may well be wrong


def fit_trends(network: Network, x: NDArray[Any], y: NDArray[Any], edges: Edges) -> Trends:
    """From partial residuals: what is left of y when the network explains all other columns."""
    slopes, doubts = np.zeros((2, x.shape[1], y.shape[1])), np.zeros((x.shape[1], y.shape[1]))
    for k in _leading(x, y, [*edges.numbers]):
        without, own = x.copy(), x[:, edges.numbers[k]]
        usual = np.median(own, axis=0)
        without[:, edges.numbers[k]] = usual
        z, left = unbent(x[:, k].astype(np.float64), BENT), y - network.predict(without)
        for side, sign in enumerate((-1, 1)):
            slope, doubt = _at_the_top(sign * z, left.astype(np.float64))
            slopes[side, k], doubts[k] = sign * slope, np.maximum(doubts[k], doubt)
    return Trends(slopes, doubts)


def _leading(x: NDArray[Any], y: NDArray[Any], numbers: list[int]) -> list[int]:
    if len(numbers) <= MOST_COLUMNS:
        return numbers
    centred = x[:, numbers] - x[:, numbers].mean(axis=0)
    strengths = np.abs(centred.T @ (y - y.mean(axis=0))).max(axis=1) / (centred.std(axis=0) + 1e-9)
    return [numbers[k] for k in np.argsort(-strengths)[:MOST_COLUMNS]]


def _at_the_top(z: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The slope to go on with above the largest z, and its doubt."""
    start, middle = np.quantile(z, [0.3, 0.7])
    (inner, inner_error), (outer, outer_error), (both, error) = (
        _line(z[rows], y[rows]) for rows in ((start <= z) & (z <= middle), z >= middle, z >= start)
    )
    is_straight = np.abs(outer - inner) < CLEAR * np.hypot(inner_error, outer_error)
    # A curve that has lost half of its slope is levelling off.
    kept = np.clip((outer * inner / np.maximum(inner**2, 1e-30) - 0.5) / 0.3, 0, 1)
    is_clear = (np.abs(both) > 1.5 * CLEAR * error) & (outer * np.sign(both) > 2 * outer_error)
    slope = np.where(is_clear, np.where(is_straight, both, kept * outer), 0)
    # The slope at the edge may be right after all, or change again as it did.
    doubt = np.where(is_straight, error, np.abs(outer - inner) / 3) + np.abs(outer - slope) / 2
    return slope, np.where(np.isfinite(doubt), doubt + 0.02 * np.abs(slope), 0)


def _line(z: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The slope by least squares, and its standard error, which is infinite if there is none."""
    if len(z) < FEWEST_ROWS or not np.ptp(z):
        return np.zeros(y.shape[1]), np.full(y.shape[1], np.inf)
    z, y = z - z.mean(), y - y.mean(axis=0)
    slope = z @ y / (z @ z)
    # White's estimate, for the noise often grows towards an edge.
    error = np.sqrt(z**2 @ (y - z[:, None] * slope) ** 2 * len(z) / (len(z) - 2)) / (z @ z)
    return slope, np.maximum(error, 0.01 * np.abs(slope))
