"""What a network is given, whatever the data were: an array with one entry for each sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.io.limits import check_size
from tanul.typing import Floats, Indices


@dataclass(frozen=True)
class Samples:
    x: NDArray[Any]
    lengths: Indices | None = None  # of sequences that are padded at the end
    guess: Floats | None = None  # an easy answer for each, which the model should beat
    order: Indices | None = None  # from the earliest on, where that is not as they stand
    # For a table's rows and columns: where a cell is empty or unknown, as none was in training.
    gaps: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Indices) -> Samples:
        """The samples at rising indices. A run without gaps needs no copy."""
        gapless = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
        chosen = slice(rows[0], rows[-1] + 1) if gapless else rows
        lengths = None if self.lengths is None else self.lengths[chosen]
        return Samples(self.x[chosen], lengths, None if self.guess is None else self.guess[chosen])

    @property
    def mask(self) -> NDArray[np.bool_]:
        """For each sample and step, whether that is within the sequence."""
        if self.lengths is None:
            return np.ones(self.x.shape[:2], np.bool_)
        return np.arange(self.x.shape[1]) < self.lengths[:, None]


def padded(steps: NDArray[Any], lengths: Indices, least: int = 1) -> Samples:
    """Cut steps (all steps, channels) into sequences, with zeros after the shorter ones."""
    shape = (len(lengths), max(int(lengths.max()), least), steps.shape[1])
    check_size("The sequences, padded to the longest,", shape)
    samples = Samples(np.zeros(shape, steps.dtype), lengths)
    samples.x[samples.mask] = steps
    return samples if (lengths < shape[1]).any() else Samples(samples.x)
