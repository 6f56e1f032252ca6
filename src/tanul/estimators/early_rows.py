"""The first rows of a stream, kept until there are enough to measure the scaling on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.typing import Floats

ENOUGH_ROWS = 256
FEWEST_TO_JUDGE = 16  # on fewer, an ordinary row may look absurd


@dataclass
class EarlyRows:
    cells: pl.DataFrame
    y: NDArray[Any]
    weights: Floats
    count: int  # of all that have come
    learned: int = 0  # how many had come when a model was last trained afresh

    @classmethod
    def of(cls, cells: pl.DataFrame, y: NDArray[Any], weights: Floats) -> EarlyRows:
        """Copies, since the caller may fill the same arrays with the next rows."""
        return cls(cells[np.arange(len(y))], y.copy(), weights.copy(), len(y))

    def plus(self, new: EarlyRows) -> EarlyRows:
        """A stream in which nothing varies may go on for long, so only the latest rows stay."""
        cells = pl.concat([self.cells.tail(ENOUGH_ROWS), new.cells], how="vertical_relaxed")
        y = np.concatenate([self.y[-ENOUGH_ROWS:], new.y])
        weights = np.concatenate([self.weights[-ENOUGH_ROWS:], new.weights])
        return EarlyRows(cells.rechunk(), y, weights, self.count + new.count, self.learned)

    @property
    def is_due(self) -> bool:
        return self.count >= min(4 * self.learned, ENOUGH_ROWS)
