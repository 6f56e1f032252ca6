"""One run of an optimiser: what it works on, where it stands, and who watches it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from tanul.backends.base import Array
from tanul.layers.losses import Loss
from tanul.runtime.examples import Examples
from tanul.storage.records import record
from tanul.training.optimizers import Optimizer
from tanul.training.ranks import Ranks
from tanul.training.shards import Shards
from tanul.training.state import TrainingState

if TYPE_CHECKING:
    from tanul.training.solvers import Solver


@record("loss validation_loss watched best_epoch stopped restart_losses metrics")
@dataclass
class History:
    """The learning curves of one fit, with one value for each epoch."""

    loss: list[float] = field(default_factory=list)  # of each batch, just before its update
    validation_loss: list[float] = field(default_factory=list)
    watched: list[int] = field(default_factory=list)  # the epochs that those are of, from 1
    best_epoch: int | None = None  # by validation loss, counted from 1
    stopped: Literal["epochs", "patience", "callback", "flat", "interrupted", "diverged"] = "epochs"
    restart_losses: list[float] = field(default_factory=list)  # where each start ended
    metrics: dict[str, list[float]] = field(default_factory=dict)  # at each epoch that was watched

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """Draws the curves into a .png, .svg or .pdf, or else shows them. Gives the figure."""
        from tanul.training.pictures import curves

        return curves(self, path)


@dataclass(frozen=True)
class FitSettings:
    """`Network.fit` explains each."""

    loss: Loss
    optimizer: Optimizer | Solver
    epochs: int
    batch_size: int | None
    shuffle: bool = True
    watch_every: int = 1
    patience: int | None = None
    until_flat: bool = False


@record("steps_done rows_seen_before unfinished_loss first_loss")
@dataclass
class Position:
    """How far descent has come. Batches, noise and the schedule all follow from it."""

    steps_done: int = 0
    rows_seen_before: int = 0  # by the network, when this fit began
    unfinished_loss: float = 0.0  # so far, of an epoch that takes several chunks
    first_loss: float | None = None


class Callback:
    """Watches a fit, as in Keras. What it must remember, it keeps in the fit."""

    holds_signals = False  # whether Ctrl-C and SIGTERM should wait for the end of a chunk

    def on_begin(self, fit: Fit) -> None:
        """Before the first step. If it raises an error, the network stays as it was."""

    def on_chunk(self, fit: Fit) -> None:
        """Before each chunk of steps, so about ten times a second."""

    def next_epoch(self, fit: Fit, done: int) -> float:
        """The next epoch that it wants to see. Until then, machine code need not return."""
        return math.inf

    def on_epoch(self, fit: Fit) -> None:
        """After that epoch."""

    def on_end(self, fit: Fit) -> None:
        """After the last step, or an orderly Ctrl-C. The weights are still the latest."""


@dataclass
class Fit:
    state: TrainingState
    examples: Examples
    settings: FitSettings
    callbacks: Sequence[Callback]
    ranks: Ranks  # among which the rows are shared out

    def __post_init__(self) -> None:
        self.history, self.position = History(), Position()
        self.best: list[Array] = []  # the weights of the best epoch, if that is known
        self.safe: list[Array] = []  # weights from before any divergence
        sizes = tuple(self.ranks.gather(self.examples.rows))
        batch_size = min(self.settings.batch_size or sum(sizes), sum(sizes))
        self.shards = Shards(sizes, self.ranks.rank, batch_size)

    @property
    def goes_on(self) -> bool:
        return len(self.history.loss) < self.settings.epochs and self.history.stopped == "epochs"

    @property
    def holds_signals(self) -> bool:
        return self.ranks.size > 1 or any(callback.holds_signals for callback in self.callbacks)

    @property
    def unwatched_epochs(self) -> int:
        """How many epochs may pass before `record` must be called."""
        done = len(self.history.loss)
        wanted = (callback.next_epoch(self, done) for callback in self.callbacks)
        return int(min([self.settings.epochs, *wanted])) - done

    def record(self, losses: list[float]) -> None:
        """Takes note of epochs that have ended, with the weights as the last of them left them."""
        before = len(self.history.loss)
        self.history.loss += losses
        for callback in self.callbacks:
            if callback.next_epoch(self, before) <= len(self.history.loss):
                callback.on_epoch(self)

    def loss_on(self, examples: Examples, other: Loss | None = None) -> float:
        """Over the rows of all ranks."""
        loss = other or self.settings.loss
        own = self.state.summed_loss(examples, loss) if examples.rows else 0.0
        total, rows = self.ranks.sum([own, examples.rows]).tolist()
        return float(total / loss.divisor(rows))

    @property
    def is_averaged(self) -> bool:
        """Whether the optimiser keeps a running mean of the weights."""
        return bool(getattr(self.settings.optimizer, "average", 0))

    def finish_weights(self) -> None:
        """Makes the latest weights fit for inference."""
        state, shards, rows = self.state, self.shards, self.examples.rows
        if self.is_averaged:
            state.use_averages()
        if state.network.updates and rows:
            is_shared = self.ranks.size > 1
            batch_size = shards.most if is_shared else self.settings.batch_size
            state.measure_statistics(self.examples, batch_size)
        # Each rank has measured its own rows, so take the mean by rows.
        for statistic in state.network.updates if self.ranks.size > 1 else ():
            array = state.arrays[statistic]
            array[...] = self.ranks.sum(array * (rows / shards.rows))
