"""Which rows each step gets: from arrays in memory, or from a file, a block at a time."""

import math
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from tanul.backends.base import Array, Batches
from tanul.runtime.examples import Examples, Rows
from tanul.training.fit import Fit
from tanul.training.shuffling import shuffled, spread

RUNS_IN_BLOCK = 512  # parts of the file that one block's rows come from


class Loader:
    """Rows in memory. The batches follow from the step's number, so a fit can start anywhere."""

    def __init__(self, fit: Fit) -> None:
        self.state, self.examples, self.shards = fit.state, fit.examples, fit.shards
        self.epochs, self.epoch_steps = fit.settings.epochs, fit.shards.epoch_steps
        self.shuffle = fit.settings.shuffle and self.epoch_steps > 1
        self.seed = fit.state.seed + fit.shards.rank
        self.rows_seen = fit.position.rows_seen_before
        self._epoch, self._order = -1, None

    def take(self, step: int, most_steps: int, most_epochs: int) -> tuple[Examples, Batches]:
        """The data and batches from this step on: some whole epochs, or a part of one."""
        epoch, within = divmod(step, self.epoch_steps)
        epochs = 1 if within else min(max(1, most_steps // self.epoch_steps), most_epochs)
        rows, arrays = self.examples.rows, self.state.backend.arrays
        if self.shuffle and (epoch != self._epoch or not within):
            order = shuffled(arrays, self.seed, self.rows_seen + epoch * rows, rows, epochs)
            self._epoch, self._order = epoch, self.examples.indices(order)
        elif self._order is None:
            self._order = self.state.in_order(self.examples)
        edges = self.shards.edges(within, min(within + most_steps, self.epoch_steps))
        first = (np.arange(epochs)[:, None] * (rows * self.shuffle) + edges[:-1]).ravel()
        sizes = np.tile(edges[1:] - edges[:-1], epochs)
        return self.examples, Batches(self._order, first, sizes)

    def close(self) -> None:
        """Is called when the fit has ended."""


class BlockLoader(Loader):
    """Rows on disk. A block is short runs of rows from all over the file, shuffled together."""

    def __init__(self, fit: Fit) -> None:
        super().__init__(fit)
        if self.shuffle:
            self.examples = self.examples.in_file_order()
        rows, block_rows = self.examples.rows, self.examples.block_rows
        # Equal blocks, as a short last one would hold only a few parts of the file.
        self._blocks = min(self.epoch_steps, -(-rows // block_rows))  # in an epoch
        self._run_length = max(1, block_rows // RUNS_IN_BLOCK)
        self._thread = ThreadPoolExecutor(1)
        self._coming: Future[tuple[Rows, Array]] | None = None
        self._number, self._block = -1, Examples.none()

    def take(self, step: int, most_steps: int, most_epochs: int) -> tuple[Examples, Batches]:
        """At most the rest of a block."""
        epoch, within = divmod(step, self.epoch_steps)
        block = ((within + 1) * self._blocks - 1) // self.epoch_steps
        if (number := epoch * self._blocks + block) != self._number:
            self._move_to(number)
        first, end = self._steps_of(block)
        edges = self.shards.edges(within, min(within + most_steps, end))
        edges -= self.shards.edges(first, first)
        return self._block, Batches(self._order, edges[:-1], np.diff(edges))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _move_to(self, number: int) -> None:
        backend = self.state.backend
        rows, order = self._coming.result() if self._coming else self._read(number)
        self._block = self.examples.on(backend, rows)
        self._number, self._order = number, backend.to_backend(order)
        if number + 1 < self.epochs * self._blocks:
            self._coming = self._thread.submit(self._read, number + 1)

    def _steps_of(self, block: int) -> tuple[int, int]:
        steps, blocks = self.epoch_steps, self._blocks
        return block * steps // blocks, (block + 1) * steps // blocks

    def _read(self, number: int) -> tuple[Rows, Array]:
        epoch, block = divmod(number, self._blocks)
        first, end = self.shards.before(np.array(self._steps_of(block)))[0].tolist()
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
            index = spread(run, whole_runs) if run < whole_runs else run
            low, high = max(first, run * length), min(end, (run + 1) * length)
            start = (int(turn) + (index - run) * length + low) % rows
            stop = start + high - low
            runs += [slice(start, min(stop, rows)), slice(0, stop - rows)]  # round the file's end
        return sorted((run for run in runs if run.start < run.stop), key=lambda run: run.start)
