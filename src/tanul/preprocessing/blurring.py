"""Round numbers that stand in for a column's own. People send models around, and a row's value
may be someone's salary."""

import numpy as np
from numpy.typing import ArrayLike

from tanul.typing import Floats

COMMON = 10  # rows that must share a value for it to be no one's own
ROWS_BETWEEN = 4  # two edges
MOST_ROWS = 20_000  # that are looked at. Among more, a round number says nothing of any one


class Blur:
    """For the values of one column, of which at least two differ."""

    def __init__(self, x: Floats) -> None:
        ends = [x.min(), x.max()] if len(x) > MOST_ROWS else []
        self.x = np.sort(np.append(x[:: len(x) // MOST_ROWS + 1], ends))

    def beside(self, values: ArrayLike) -> Floats:
        """Each value if it is common, and else a round number halfway to the next one."""
        x, own = self.x, np.asarray(values, np.float64)
        first, end = x.searchsorted(own), x.searchsorted(own, "right")
        following = x[np.where(end < len(x), end, first - 1)]
        halfway = rounded((own + following) / 2, abs(following - own) / 2)
        return np.where(end - first >= COMMON, own, halfway)

    def span(self) -> tuple[float, float]:
        """Round numbers just beyond the smallest value and the largest, unless those are common."""
        ends, margin = self.x[[0, -1]], np.ptp(self.x) / 50
        beyond = rounded(ends + np.array([-margin, margin]), margin)
        counts = (self.x[:, None] == ends).sum(axis=0)
        low, high = np.where(counts >= COMMON, ends, beyond).tolist()
        return low, high

    def edges(self, knots: list[float]) -> list[float]:
        """Some of the knots, moved off the rows' values and with several rows between them."""
        (low, high), inner = self.span(), np.unique(self.beside(knots[1:-1]))
        edges, passed = [low], 0
        for edge, rows in zip(inner.tolist(), self.x.searchsorted(inner, "right"), strict=True):
            if min(rows - passed, len(self.x) - rows) >= ROWS_BETWEEN and low < edge < high:
                edges.append(edge)
                passed = int(rows)
        return [*edges, high]


def rounded(values: ArrayLike, within: ArrayLike) -> Floats:
    """To the largest power of ten that is no more than `within`."""
    powers = np.log10(np.asarray(within, float).clip(1e-290))
    digits = -np.floor(powers)
    # Only whole powers of ten are exact, so 0.3 is 3 / 10 and not 3 × 0.1.
    up, down = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
    return np.asarray(np.round(np.multiply(values, up) / down) * down / up)
