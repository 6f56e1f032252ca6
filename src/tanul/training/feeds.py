"""Which rows each step gets: from arrays in memory, or from a file, a block at a time."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tanul.backends.base import Array, Batches
from tanul.training.epochs import Fit
from tanul.training.shuffling import shuffled, spread

Counts = NDArray[np.int64]
_RUNS_IN_BLOCK = 512  # places in the file that one block's rows come from


@dataclass(frozen=True)
class Shares:
    """Each rank's part of each batch, in proportion to its rows. One process is the only rank."""

    sizes: tuple[int, ...]
    rank: int
    batch_size: int

    def before(self, steps: Counts) -> tuple[Counts, Counts]:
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

    def edges(self, first: int, end: int) -> Counts:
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


class Feed:
    """Rows in memory. The batches follow from the step's number, so a fit can start anywhere."""

    def __init__(self, fit: Fit, shares: Shares) -> None:
        self.machine, self.examples, self.shares = fit.machine, fit.examples, shares
        self.epochs, self.epoch_steps = fit.epochs, -(-sum(shares.sizes) // shares.batch_size)
        self.shuffle = fit.shuffle and self.epoch_steps > 1
        self.seed = fit.machine.seed + shares.rank
        self.rows_seen = fit.machine.rows_seen  # before this fit
        self._epoch, self._order = -1, None

    def take(self, step: int, most_steps: int, most_epochs: int) -> tuple[list[Array], Batches]:
        """The data and batches from this step on: some whole epochs, or a part of one."""
        epoch, within = divmod(step, self.epoch_steps)
        epochs = 1 if within else min(max(1, most_steps // self.epoch_steps), most_epochs)
        rows, arrays = self.examples.rows, self.machine.backend.arrays
        if self.shuffle and (epoch != self._epoch or not within):
            order = shuffled(arrays, self.seed, self.rows_seen + epoch * rows, rows, epochs)
            self._epoch, self._order = epoch, self.examples.numbered(order)
        elif self._order is None:
            self._order = self.machine.in_order(self.examples)
        edges = self.shares.edges(within, min(within + most_steps, self.epoch_steps))
        first = (np.arange(epochs)[:, None] * (rows * self.shuffle) + edges[:-1]).ravel()
        sizes = np.tile(edges[1:] - edges[:-1], epochs)
        return self.examples.data, Batches(self._order, first, sizes)

    def close(self) -> None:
        """Is called when the fit has ended."""


class BlockFeed(Feed):
    """Rows on disk. A block is short runs of rows from all over the file, shuffled together."""

    def __init__(self, fit: Fit, shares: Shares) -> None:
        super().__init__(fit, shares)
        if self.shuffle:
            self.examples = self.examples.in_file_order()
        rows, block_rows = self.examples.rows, self.examples.block_rows
        # Equal blocks, as a short last one would hold only a few places of the file.
        self._blocks = min(self.epoch_steps, -(-rows // block_rows))  # in an epoch
        self._run_length = max(1, block_rows // _RUNS_IN_BLOCK)
        self._thread = ThreadPoolExecutor(1)
        self._coming: Future[tuple[list[Array], Array]] | None = None
        self._number, self._data = -1, list[Array]()

    def take(self, step: int, most_steps: int, most_epochs: int) -> tuple[list[Array], Batches]:
        """At most the rest of a block."""
        epoch, within = divmod(step, self.epoch_steps)
        block = ((within + 1) * self._blocks - 1) // self.epoch_steps
        if (number := epoch * self._blocks + block) != self._number:
            self._move_to(number)
        first, end = self._steps_of(block)
        edges = self.shares.edges(within, min(within + most_steps, end))
        edges -= self.shares.edges(first, first)
        return self._data, Batches(self._order, edges[:-1], np.diff(edges))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _move_to(self, number: int) -> None:
        backend = self.machine.backend
        data, order = self._coming.result() if self._coming else self._read(number)
        self._data = [backend.accept(backend.to_backend(array)) for array in data]
        self._number, self._order = number, backend.to_backend(order)
        if number + 1 < self.epochs * self._blocks:
            self._coming = self._thread.submit(self._read, number + 1)

    def _steps_of(self, block: int) -> tuple[int, int]:
        steps, blocks = self.epoch_steps, self._blocks
        return block * steps // blocks, (block + 1) * steps // blocks

    def _read(self, number: int) -> tuple[list[Array], Array]:
        epoch, block = divmod(number, self._blocks)
        first, end = self.shares.before(np.array(self._steps_of(block)))[0].tolist()
        if not self.shuffle:
            return self.examples.read([slice(first, end)]), np.arange(end - first)
        seen = self.rows_seen + epoch * self.examples.rows
        order = shuffled(np, self.seed, seen + first, end - first, 1)
        return self.examples.read(self._runs(seen, first, end)), order

    def _runs(self, seen: int, first: int, end: int) -> list[slice]:
        """Where the epoch's rows from `first` to `end` lie. The runs are cut anew each epoch."""
        rows, length = self.examples.rows, self._run_length
        whole_runs, turn = rows // length, np.random.default_rng([self.seed, seen]).integers(rows)
        runs = []
        for run in range(first // length, math.ceil(end / length)):
            place = spread(run, whole_runs) if run < whole_runs else run
            low, high = max(first, run * length), min(end, (run + 1) * length)
            start = (int(turn) + (place - run) * length + low) % rows
            stop = start + high - low
            runs += [slice(start, min(stop, rows)), slice(0, stop - rows)]  # round the file's end
        return sorted((run for run in runs if run.start < run.stop), key=lambda run: run.start)
