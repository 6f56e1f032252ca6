"""How the rows of each batch are shared out among ranks."""

from dataclasses import dataclass

import numpy as np

from tanul.typing import Indices


@dataclass(frozen=True)
class Shards:
    """Each rank's part of each batch, in proportion to its rows. One process is the only rank."""

    sizes: tuple[int, ...]
    rank: int
    batch_size: int

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    @property
    def epoch_steps(self) -> int:
        return -(-self.rows // self.batch_size)

    def before(self, steps: Indices) -> tuple[Indices, Indices]:
        """The rows that this rank, and all lower ranks, have used before these steps of an epoch.

        The rows are split between two halves of the ranks, again and again, so none is lost
        to rounding.
        """
        sizes, rank = self.sizes, self.rank
        own, lower = np.minimum(steps * self.batch_size, sum(sizes)), np.zeros_like(steps)
        while half := len(sizes) // 2:
            left = (own.astype(object) * sum(sizes[:half]) // max(1, sum(sizes))).astype(np.int64)
            if rank < half:
                own, sizes = left, sizes[:half]
            else:
                own, lower, sizes, rank = own - left, lower + left, sizes[half:], rank - half
        return own, lower

    def edges(self, first: int, end: int) -> Indices:
        """Step `first + k` takes this rank's rows from `edges[k]` to `edges[k + 1]`."""
        return self.before(np.arange(first, end + 1))[0]

    @property
    def most(self) -> int:
        """No batch takes more rows from this rank."""
        sizes, rank, rows = self.sizes, self.rank, self.batch_size
        while half := len(sizes) // 2:
            ours, rank = (sizes[:half], rank) if rank < half else (sizes[half:], rank - half)
            rows, sizes = -(-rows * sum(ours) // max(1, sum(sizes))), ours
        return rows
