"""Saves a run as it goes, so that the same call can go on from there with the same result.

A run is one `Network.fit`, or all the fits of one `train`. Each fit depends only on its data,
settings and seed. So the same call can take what is done from the file, and do the rest.
"""

import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from tanul import storage
from tanul.errors import TanulError
from tanul.messages import counted
from tanul.storage.migrations import VERSION, migrate
from tanul.storage.records import from_record, to_record
from tanul.training.facts import Facts, difference, settings_of, start_of
from tanul.training.fit import Callback, Fit, History, Position
from tanul.training.ranks import Ranks
from tanul.training.state import TrainingState
from tanul.typing import Arrays, State

_WORK_TO_WRITING = 20  # so that writing the fits that end takes a twentieth of the time at most
_CURVES: dict[str, Any] = {"loss": np.float64, "validation_loss": np.float64, "watched": np.int64}


@runtime_checkable
class Store(Protocol):
    """Where a checkpoint is kept. Messages call it by its `str`."""

    def load(self) -> State | None:
        """What was saved last, or None if nothing was."""

    def save(self, description: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        """Replaces that, all at once. The arrays are copies, which the store may keep."""


class FileStore:
    """A store in the format of a model file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name, self.path = os.fspath(path), Path(path).expanduser().absolute()

    def __str__(self) -> str:
        return self.name

    def load(self) -> State | None:
        storage.remove_drafts(self.path)
        if not os.path.exists(self.path):  # noqa: PTH110, as this never raises
            return None
        advice = "It was left as it is: give the checkpoint another name."
        try:
            kind, description, arrays = storage.read_file(self.path)
        except TanulError as error:
            raise TanulError(f"{self} is not a checkpoint that can be read. {advice}") from error
        if kind != "checkpoint":
            raise TanulError(f"{self} is a saved {kind!r:.40}, not a checkpoint. {advice}")
        return description | {"version": VERSION}, arrays

    def save(self, description: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        storage.write_file(self.path, "checkpoint", description, arrays)


class Checkpoint:
    """The fits of one run by name, which any thread may add to. Only rank 0 reads and writes."""

    def __init__(self, given: str | os.PathLike[str] | Store, ranks: Ranks) -> None:
        self.ranks, self.leads = ranks, ranks.rank == 0
        self.facts: Facts = {}  # of the saved run, if there is one
        self.fits: dict[str, State] = {}
        self._lock, self._due, self._has_announced = threading.RLock(), 0.0, False
        with ranks.checking():
            self.store = FileStore(given) if isinstance(given, str | os.PathLike) else given
            if not isinstance(self.store, Store):
                raise TanulError(f"checkpoint must be the name of a file, not {given!r}.")
            saved = self.store.load() if self.leads else None
        saved = ranks.broadcast(saved)
        with ranks.checking(), self.reading():
            if saved:
                self._read(*deepcopy(saved))
        self._is_saved = bool(self.fits)

    def _read(self, description: dict[str, Any], arrays: Arrays) -> None:
        migrate("checkpoint", description, arrays, description.get("version", 1))
        fits = description["fits"].items()
        self.fits = {name: ({**own}, _under(name, arrays)) for name, own in fits}
        if self.fits:  # one that holds no work may be replaced by any run
            self.facts = {**description["facts"]}

    def claim(self, facts: Facts) -> None:
        """For the run that these facts describe. A saved run must be the same."""
        with self.ranks.checking():
            self.check(self.facts, facts)
            self.facts = facts
            self.save()  # at once, to find out whether it can be written

    def check(self, saved: Facts, ours: Facts) -> None:
        if other := difference(saved, ours):
            raise self.of_another_run(other)

    def of_another_run(self, why: str) -> TanulError:
        return TanulError(
            f"The checkpoint {self.store} is of another run: {why}. To start afresh, delete it or "
            "give another name."
        )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A file can say anything."""
        try:
            yield
        except TanulError:
            raise
        except LookupError, TypeError, ValueError, AttributeError, OverflowError:
            raise self.of_another_run("it is damaged") from None

    def announce(self, where: str) -> None:
        if self.leads and not self._has_announced:
            self._has_announced = True
            print(f"Resuming from {self.store}{where}.", file=sys.stderr)

    def put(self, name: str, fit: State) -> None:
        with self._lock:
            self.fits[name], self._is_saved = fit, False

    def save(self) -> None:
        with self._lock:
            if self.leads and not self._is_saved:
                started, fits = monotonic(), self.fits.items()
                records = {name: record for name, (record, _) in fits}
                self.store.save(
                    {"version": VERSION, "facts": self.facts, "fits": records},
                    _nested({name: arrays for name, (_, arrays) in fits}),
                )
                self._is_saved = True
                self._due = monotonic() + _WORK_TO_WRITING * (monotonic() - started)

    def finish(self, name: str, state: TrainingState, history: History) -> None:
        """Keeps a network that has ended its fit. It has no position to go on from."""
        self.put(name, _fit_record(state, history))
        if monotonic() >= self._due:
            self.save()

    def has_finished(self, name: str) -> bool:
        return name in self.fits and "position" not in self.fits[name][0]

    def restore(self, name: str, state: TrainingState) -> History:
        """Fills the state as a finished fit left it."""
        with self.reading():
            history = _restore(state, *self.fits[name])
        if all(map(self.has_finished, self.fits)):  # or else that fit says where it goes on
            self.announce(f", with {counted(len(self.fits), 'network')} already trained")
        return history


class SaveProgress(Callback):
    """Resumes one fit from the checkpoint, and saves it there every so many seconds."""

    holds_signals = True

    def __init__(self, checkpoint: Checkpoint, name: str, seconds: float) -> None:
        self.checkpoint, self.name, self.seconds = checkpoint, name, seconds

    def on_begin(self, fit: Fit) -> None:
        self._facts, self._start = settings_of(fit.state.network, fit.settings), start_of(fit.state)
        if saved := self.checkpoint.fits.get(self.name):
            with fit.ranks.checking(), self.checkpoint.reading():
                self._resume(fit, *saved)
        fit.state.starts.add(self._start)
        self._saved, self._saved_at = (fit.position.steps_done, fit.history.stopped), monotonic()

    def _resume(self, fit: Fit, record: dict[str, Any], arrays: Arrays) -> None:
        self.checkpoint.check(record["facts"], self._facts)
        # A network that was stopped has moved on from its start, and may still resume.
        if record["start"] not in {self._start, *fit.state.starts}:
            raise self.checkpoint.of_another_run("the starting weights are not the same")
        self._start, fit.history = record["start"], _restore(fit.state, record, arrays)
        fit.position = from_record(Position, record["position"])
        fit.safe = fit.state.unnamed(_under("safe", arrays))
        if fit.history.best_epoch is not None:
            fit.best = fit.state.unnamed(_under("best", arrays))
        epoch, step = divmod(fit.position.steps_done, fit.shards.epoch_steps)
        if epoch != len(fit.history.loss) or fit.position.rows_seen_before < 0:
            raise ValueError("the steps do not match the epochs")
        has_ended = not fit.goes_on and fit.history.stopped != "callback"
        at = f" at epoch {epoch + 1:,} of {fit.settings.epochs:,}, step {step + 1:,}"
        self.checkpoint.announce(": the fit has already ended" if has_ended else at)

    def on_chunk(self, fit: Fit) -> None:
        if fit.ranks.broadcast(monotonic() - self._saved_at >= self.seconds):
            self.on_end(fit)

    def on_end(self, fit: Fit) -> None:
        """No rank goes on, or ends, before the file is whole."""
        now = fit.position.steps_done, fit.history.stopped
        if now == self._saved or not fit.position.steps_done:
            return
        record, arrays = _fit_record(fit.state, fit.history)
        record |= {"facts": self._facts, "start": self._start, "position": to_record(fit.position)}
        arrays |= _nested({"best": fit.state.named(fit.best), "safe": fit.state.named(fit.safe)})
        with fit.ranks.checking():
            self.checkpoint.put(self.name, (record, arrays))
            self.checkpoint.save()
        self._saved, self._saved_at = now, monotonic()


def _fit_record(state: TrainingState, history: History) -> State:
    """The curves are arrays, for they may be long."""
    counts, arrays = state.snapshot()
    told = to_record(replace(history, loss=[], validation_loss=[], watched=[]))
    lines = zip(_CURVES, (history.loss, history.validation_loss, history.watched), strict=True)
    curves = {name: np.array(line, _CURVES[name]) for name, line in lines}
    return {"network": counts, "history": told}, _nested({"network": arrays, "history": curves})


def _restore(state: TrainingState, record: dict[str, Any], arrays: Arrays) -> History:
    history: History = from_record(History, record["history"])
    curves = (arrays[f"history/{name}"].astype(k, casting="safe") for name, k in _CURVES.items())
    lines: list[list[Any]] = [curve.ravel().tolist() for curve in curves]
    history.loss, history.validation_loss, history.watched = lines
    is_whole = len(history.watched) == len(history.validation_loss)
    if not is_whole or history.best_epoch not in (None, *history.watched):
        raise ValueError("the curves do not match")
    if history.stopped != "diverged":
        state.restore(record["network"], _under("network", arrays))
    return history


def _nested(parts: Mapping[str, Arrays]) -> Arrays:
    return {f"{name}/{key}": array for name, own in parts.items() for key, array in own.items()}


def _under(name: str, arrays: Arrays) -> Arrays:
    start = f"{name}/"
    return {key.removeprefix(start): a for key, a in arrays.items() if key.startswith(start)}
