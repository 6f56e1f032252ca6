"""What watches a fit: the rules for stopping, and the user's own function."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tanul.errors import warn
from tanul.messages import Message
from tanul.runtime.examples import Examples
from tanul.training.fit import Callback, Fit, History
from tanul.training.ranks import on_all_ranks
from tanul.training.signals import stop_is_wanted


class Periodic(Callback):
    """Sees every `watch_every`-th epoch, and the last."""

    def next_epoch(self, fit: Fit, done: int) -> float:
        every = fit.settings.watch_every
        return min(fit.settings.epochs, (done // every + 1) * every)


@dataclass
class EarlyStopping(Periodic):
    """Keeps the weights with the lowest validation loss, and stops when `patience` runs out."""

    validation: Examples

    def on_epoch(self, fit: Fit) -> None:
        history, state = fit.history, fit.state
        latest = state.copy_weights() if fit.is_averaged else None
        fit.finish_weights()
        epoch, loss = len(history.loss), fit.loss_on(self.validation)
        if loss < _lowest(history):
            history.best_epoch, fit.best = epoch, state.copy_weights()
        history.watched.append(epoch)
        history.validation_loss.append(loss)
        if epoch - (history.best_epoch or 0) >= (fit.settings.patience or np.inf):
            history.stopped = "patience"
        if latest:
            state.put_weights(latest)


def _lowest(history: History) -> float:
    if history.best_epoch is None:
        return np.inf
    return history.validation_loss[bisect_left(history.watched, history.best_epoch)]


class StopWhenFlat(Callback):
    """Stops if the last half of the run, however long that was, brought next to nothing.

    A plateau looks flat from one epoch to the next. But as the run doubles in length, its fall
    grows, and at a minimum the fall shrinks.
    """

    def next_epoch(self, fit: Fit, done: int) -> float:
        epoch = 32
        while epoch <= done:
            epoch += epoch // 4
        return epoch

    def on_epoch(self, fit: Fit) -> None:
        losses, n = fit.history.loss, len(fit.history.loss)
        early, middle, late = (float(np.mean(losses[n // (2 * k) : n // k])) for k in (4, 2, 1))
        is_small = middle - late <= 1e-4 * abs(late) + 1e-9 * abs(losses[0])
        if is_small and middle - late <= max(0, early - middle):
            fit.history.stopped = "flat"


@dataclass
class Watch(Periodic):
    """Shows the history to a function, which stops the fit on all ranks by returning True."""

    function: Callable[[History], object] | None  # a rank may have none

    def on_epoch(self, fit: Fit) -> None:
        with fit.ranks.checking():
            answer = self.function and self.function(fit.history)
        # Only a real True stops, not whatever the function's last call happened to return.
        says_stop = isinstance(answer, bool | np.bool_) and bool(answer)
        if any(fit.ranks.gather(says_stop)) and fit.history.stopped == "epochs":
            fit.history.stopped = "callback"

    def on_end(self, fit: Fit) -> None:
        """`lambda h: bar.update()` may return True without meaning to."""
        done, planned = len(fit.history.loss), fit.settings.epochs
        if fit.history.stopped == "callback" and done < planned and not fit.ranks.rank:
            told = "The callback returned True, which stopped the fit"
            warn([Message(f"{told} at epoch {done:,} of {planned:,}.")], stacklevel=7)


class StopOnSignal(Callback):
    """A signal that is held on any rank stops them all, between two chunks."""

    def on_chunk(self, fit: Fit) -> None:
        if any(fit.ranks.gather(stop_is_wanted())):
            raise on_all_ranks(KeyboardInterrupt())
