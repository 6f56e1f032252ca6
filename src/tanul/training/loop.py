"""The training loop. Whatever else happens during a fit is a callback of it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from tanul.errors import DivergenceError
from tanul.training.callbacks import StopOnSignal, Watch
from tanul.training.data_parallel import DataParallelDescent, follow_rank_0, sharing_cores
from tanul.training.descent import Descent
from tanul.training.fit import Fit
from tanul.training.optimizers import Optimizer
from tanul.training.ranks import is_on_all_ranks, on_all_ranks
from tanul.training.signals import is_forced, signals_held


def begin(fit: Fit) -> None:
    """All that may still refuse the fit, such as a checkpoint of another run."""
    if fit.holds_signals:
        fit.callbacks = [StopOnSignal(), *fit.callbacks]
    follow_rank_0(fit)
    fit.position.rows_seen_before = fit.state.rows_seen
    for callback in fit.callbacks:
        callback.on_begin(fit)
    # A saved fit may have been stopped for a reason that has passed, such as the time.
    if fit.history.stopped == "callback":
        fit.history.stopped = "epochs"
        for watch in (callback for callback in fit.callbacks if isinstance(callback, Watch)):
            watch.on_epoch(fit)


def run(fit: Fit) -> None:
    held = signals_held() if fit.holds_signals else nullcontext()
    cores = sharing_cores(fit.state.backend, fit.ranks) if fit.ranks.size > 1 else nullcontext()
    # A rank that fails alone must end the job before it tries to finish with the others.
    with cores, held, _keeping_the_best(fit), fit.ranks.ending_together():
        try:
            _learn(fit)
        except DivergenceError as error:
            raise on_all_ranks(error) from None
        except KeyboardInterrupt as stop:
            # Unless forced, it came between two chunks, or from a callback.
            if not is_forced() and (fit.ranks.size == 1 or is_on_all_ranks(stop)):
                _end(fit)
            raise
        _end(fit)


def _learn(fit: Fit) -> None:
    optimizer = fit.settings.optimizer
    if not fit.goes_on:
        return
    if not isinstance(optimizer, Optimizer):
        optimizer.solve(fit)
        return
    with (DataParallelDescent if fit.ranks.size > 1 else Descent)(fit, optimizer) as descent:
        while fit.goes_on:
            for callback in fit.callbacks:
                callback.on_chunk(fit)
            if losses := descent.advance(fit.unwatched_epochs):
                fit.record(losses)


def _end(fit: Fit) -> None:
    for callback in fit.callbacks:
        callback.on_end(fit)


@contextmanager
def _keeping_the_best(fit: Fit) -> Iterator[None]:
    """However the run ends, it leaves the best weights known."""
    try:
        yield
    except KeyboardInterrupt:
        fit.history.stopped = "interrupted"
        raise
    except DivergenceError:
        fit.history.stopped = "diverged"
        raise
    finally:
        if fit.best:
            fit.state.put_weights(fit.best)
        elif fit.history.stopped != "diverged":
            fit.finish_weights()
