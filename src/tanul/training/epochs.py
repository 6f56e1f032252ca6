"""What happens after each epoch: the curves, when to stop, and which weights to keep."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from tanul.backends.base import Array
from tanul.errors import DivergenceError
from tanul.layers.losses import Loss
from tanul.training.examples import Examples
from tanul.training.machine import Machine

Reason = Literal["epochs", "patience", "callback", "flat", "interrupted", "diverged"]


@dataclass
class History:
    """The learning curves of one fit, with one value for each epoch."""

    loss: list[float] = field(default_factory=list)  # of each batch, just before its update
    validation_loss: list[float] = field(default_factory=list)
    watched: list[int] = field(default_factory=list)  # the epochs that those are of, from 1
    best_epoch: int | None = None  # by validation loss, counted from 1
    stopped: Reason = "epochs"
    restart_losses: list[float] = field(default_factory=list)  # where each start ended


Callback = Callable[[History], object]
_CURVES = {"loss": np.float64, "validation_loss": np.float64, "watched": np.int64}


def says_stop(answer: object) -> bool:
    """Only a real True stops, not whatever a callback's last call happened to return."""
    return isinstance(answer, bool | np.bool_) and bool(answer)


@dataclass
class Fit:
    """One run of an optimiser: what it works on, and who watches it."""

    machine: Machine
    examples: Examples
    loss: Loss
    epochs: int
    batch_size: int | None
    shuffle: bool
    validation: Examples | None
    patience: int | None
    until_flat: bool
    callback: Callback | None
    watch_every: int
    averaged: bool  # whether the optimiser keeps a running mean of the weights

    def __post_init__(self) -> None:
        self.history = History()
        self._best: list[Array] | None = None
        self._lowest = math.inf
        self._next_look = 32  # at whether the curve is flat

    @property
    def goes_on(self) -> bool:
        return len(self.history.loss) < self.epochs and self.history.stopped == "epochs"

    @property
    def unwatched_epochs(self) -> int:
        """How many epochs may pass before `record` must be called."""
        done = len(self.history.loss)
        end = min(self.epochs, self._next_look) if self.until_flat else self.epochs
        if self.validation is not None or self.callback is not None:
            return min(end - done, self.watch_every - done % self.watch_every)
        return end - done

    def record(self, losses: list[float]) -> None:
        """Takes note of epochs that have ended, with the weights as the last of them left them."""
        history = self.history
        history.loss += losses
        is_watched = len(history.loss) % self.watch_every == 0 or len(history.loss) == self.epochs
        if self.validation is not None and is_watched:
            self._validate(self.validation)
        if self.until_flat and len(history.loss) >= self._next_look:
            self._next_look += self._next_look // 4
            if is_flat(history.loss):
                history.stopped = "flat"
        if self.callback and is_watched and says_stop(self.callback(history)):
            history.stopped = "callback" if history.stopped == "epochs" else history.stopped

    def _validate(self, validation: Examples) -> None:
        history = self.history
        latest = self.machine.copy_weights() if self.averaged else None
        self._finish_weights()
        history.watched.append(len(history.loss))
        history.validation_loss.append(self.validation_loss(validation))
        if history.validation_loss[-1] < self._lowest:
            self._lowest, self._best = history.validation_loss[-1], self.machine.copy_weights()
            history.best_epoch = len(history.loss)
        if len(history.loss) - (history.best_epoch or 0) >= (self.patience or math.inf):
            history.stopped = "patience"
        if latest:
            self.machine.put_weights(latest)

    def _finish_weights(self) -> None:
        if self.averaged:
            self.machine.use_averages()
        self.settle()

    def validation_loss(self, validation: Examples) -> float:
        return self.machine.loss(validation, self.loss)

    def settle(self) -> None:
        self.machine.settle(self.examples, self.batch_size)

    def state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """For a checkpoint: JSON data, and named arrays."""
        history = self.history
        arrays = {name: np.array(getattr(history, name), kind) for name, kind in _CURVES.items()}
        marks = {"best_epoch": history.best_epoch, "stopped": history.stopped}
        best = self.machine.numbered("best", self._best or [])
        return marks | {"next_look": self._next_look}, arrays | best

    def restore(self, marks: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        history = self.history
        for name, kind in _CURVES.items():
            setattr(history, name, arrays[name].astype(kind, casting="safe").ravel().tolist())
        history.stopped = get_args(Reason)[get_args(Reason).index(marks["stopped"])]
        history.best_epoch, self._next_look = marks["best_epoch"], int(marks["next_look"])
        if history.best_epoch is not None:
            self._lowest = history.validation_loss[history.watched.index(history.best_epoch)]
            self._best = self.machine.unnumbered("best", arrays)

    @contextmanager
    def keeping_the_best(self) -> Iterator[None]:
        """However the run ends, it leaves the best weights known."""
        try:
            yield
        except KeyboardInterrupt:
            self.history.stopped = "interrupted"
            raise
        except DivergenceError:
            self.history.stopped = "diverged"
            raise
        finally:
            if self._best is not None:
                self.machine.put_weights(self._best)
            elif self.history.stopped != "diverged":
                self._finish_weights()


def is_flat(losses: list[float]) -> bool:
    """Whether the last half of the run, however long that was, brought next to nothing.

    A plateau looks flat from one epoch to the next. But as the run doubles in length, its fall
    grows, and at a minimum the fall shrinks.
    """
    n = len(losses)
    early, middle, late = (float(np.mean(losses[n // (2 * k) : n // k])) for k in (4, 2, 1))
    is_small = middle - late <= 1e-4 * abs(late) + 1e-9 * abs(losses[0])
    return is_small and middle - late <= max(0, early - middle)
