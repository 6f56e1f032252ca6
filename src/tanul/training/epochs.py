"""The loop over epochs: the curves, when to stop, and which weights to keep."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tanul.backends.base import Array
from tanul.errors import DivergenceError
from tanul.training.descent import Descent
from tanul.training.examples import Examples

_RUNAWAY = 1e8  # a loss this many times the first, and the data's squares, is not coming back


@dataclass
class History:
    """The learning curves of one fit, with one value for each epoch."""

    loss: list[float] = field(default_factory=list)  # of each batch, just before its update
    validation_loss: list[float] = field(default_factory=list)
    best_epoch: int | None = None  # by validation loss, counted from 1
    stopped: Literal["epochs", "patience", "callback", "interrupted", "diverged"] = "epochs"


Callback = Callable[[History], object]


def run_epochs(
    descent: Descent,
    history: History,
    validation: Examples | None,
    patience: int | None,
    callback: Callback | None,
) -> None:
    """Trains, and fills in the history. However it ends, the weights are the best known."""
    machine, guard = descent.machine, _Guard(descent)
    epochs = descent.all_steps // descent.epoch_steps
    best: list[Array] | None = None
    lowest = math.inf
    try:
        while len(history.loss) < epochs and history.stopped == "epochs":
            guard.remember()
            watched = validation is not None or callback is not None
            losses = descent.advance(1 if watched else epochs - len(history.loss))
            guard.check(history)
            history.loss += losses
            if losses and validation is not None:
                machine.settle(descent.examples, descent.capacity)
                history.validation_loss.append(machine.loss(validation, descent.loss))
                if history.validation_loss[-1] < lowest:
                    lowest, best = history.validation_loss[-1], machine.copy_weights()
                    history.best_epoch = len(history.loss)
                if len(history.loss) - (history.best_epoch or 0) >= (patience or math.inf):
                    history.stopped = "patience"
            if losses and callback is not None and _is_true(callback(history)):
                history.stopped = "callback"
    except KeyboardInterrupt:
        history.stopped = "interrupted"
        if not guard.weights_are_finite():
            guard.go_back()
        raise
    finally:
        if best is not None:
            machine.put_weights(best)
        elif history.stopped != "diverged":
            machine.settle(descent.examples, descent.capacity)


def _is_true(answer: object) -> bool:
    """Only a real True stops, not whatever a callback's last call happened to return."""
    return isinstance(answer, bool | np.bool_) and bool(answer)


class _Guard:
    """Notices divergence, and holds weights from before it."""

    def __init__(self, descent: Descent) -> None:
        self.descent, self.machine = descent, descent.machine
        self.safe = self.machine.copy_weights()
        self.first_loss: float | None = None

    def remember(self) -> None:
        losses = self.descent.step_losses
        if self.first_loss is not None and losses.mean() <= self.first_loss:
            self.safe = self.machine.copy_weights()

    def weights_are_finite(self) -> bool:
        arrays = (self.machine.arrays[weight] for weight in self.machine.network.weights)
        return all(self.machine.backend.arrays.isfinite(array).all() for array in arrays)

    def go_back(self) -> None:
        self.machine.put_weights(self.safe)
        self.machine.forget()

    def check(self, history: History) -> None:
        losses, largest = self.descent.step_losses, self.descent.examples.largest
        if self.first_loss is None:
            self.first_loss = float(losses[0])
        limit = _RUNAWAY * max(self.first_loss, self.descent.batch_size * max(1, largest) ** 2)
        if float(abs(losses).max()) < limit and self.weights_are_finite():
            return
        self.go_back()
        history.stopped = "diverged"
        if not math.isfinite(self.first_loss):
            raise DivergenceError(
                f"The loss is {self.first_loss} at the very first step. Scale x and y to about 1, "
                "and check any formula of your own for a log, root or division that fails."
            )
        raise DivergenceError(
            "Training diverged: the loss grew without bound, so earlier weights were put back. "
            f"Try a learning rate below {self.descent.optimizer.learning_rate:g}, or scale x and "
            f"y to about 1 (they reach {largest:g}), as tanul.train does for you."
        )
