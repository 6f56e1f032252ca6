"""Saves a fit as it goes, so that the same call can go on from there with the same result."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from time import monotonic
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.training.descent import Descent
from tanul.training.identity import Facts, difference, start_of

State = tuple[dict[str, Any], dict[str, NDArray[Any]]]  # JSON data, and named arrays


@runtime_checkable
class Store(Protocol):
    """Where a checkpoint is kept. Messages call it by its `str`."""

    def load(self) -> State | None:
        """What was saved last, or None if nothing was."""

    def save(self, description: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        """Replaces that, all at once. The arrays are copies, which the store may keep."""


class CheckpointFile:
    """A store in the format of a model file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name, self.path = os.fspath(path), Path(path).expanduser().absolute()

    def __str__(self) -> str:
        return self.name

    def load(self) -> State | None:
        from tanul.storage import read_file, remove_drafts

        remove_drafts(self.path)
        if not os.path.exists(self.path):  # noqa: PTH110, as this never raises
            return None
        advice = "It was left as it is: give the checkpoint another name."
        try:
            kind, description, arrays = read_file(self.path)
        except TanulError as error:
            raise TanulError(f"{self} is not a checkpoint. {error} {advice}") from None
        if kind != "checkpoint":
            raise TanulError(f"{self} is a saved {kind!r:.40}, not a checkpoint. {advice}")
        return description, arrays

    def save(self, description: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        from tanul.storage import write_file

        write_file(self.path, "checkpoint", description, arrays)


def store_for(given: str | os.PathLike[str] | Store) -> Store:
    if isinstance(given, str | os.PathLike):
        return CheckpointFile(given)
    if not isinstance(given, Store):
        raise TanulError(f"checkpoint must be the name of a file, not {given!r}.")
    return given


def of_another_run(store: object, why: str) -> TanulError:
    return TanulError(
        f"The checkpoint {store} is of another run: {why}. To start afresh, delete it or give "
        "another name."
    )


class Checkpoint:
    """One fit's dealings with its store."""

    def __init__(self, store: Store, seconds: float, descent: Descent, facts: Facts) -> None:
        self.store, self.seconds, self.descent, self.facts = store, seconds, descent, facts
        self._start = start_of(descent.machine)
        self._saved_at = monotonic()
        self._saved: object = None

    @property
    def is_due(self) -> bool:
        return monotonic() - self._saved_at >= self.seconds

    @property
    def _place(self) -> object:
        return self.descent.steps_done, self.descent.fit.history.stopped

    def save(self) -> None:
        if self._saved != self._place:
            position, arrays = self.descent.state()
            self.store.save({"fit": self.facts, "start": self._start, "at": position}, arrays)
            self._saved, self._saved_at = self._place, monotonic()

    def resume(self, saved: State | None) -> bool:
        """Puts the fit where the saved one was, if that had got anywhere."""
        starts = self.descent.machine.starts
        try:
            if saved is None or not saved[0]["at"]["steps_done"]:
                starts.add(self._start)
                return False
            description, arrays = saved
            other = difference(description["fit"], self.facts)
            # A network that was stopped has moved on from its start, and may still resume.
            if other is None and description["start"] not in {self._start, *starts}:
                other = "the starting weights are not the same"
            if other is None:
                self.descent.restore(description["at"], arrays)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            other = "it is damaged, or not from Network.fit"
        if other is not None:
            raise of_another_run(self.store, other)
        self._start, self._saved = description["start"], self._place
        starts.add(self._start)
        return True

    def announce(self) -> None:
        descent, fit = self.descent, self.descent.fit
        epoch, step = divmod(descent.steps_done, descent.epoch_steps)
        if fit.goes_on:
            place = f"epoch {epoch + 1:,} of {fit.epochs:,}, step {step + 1:,}"
            print(f"Resuming from {self.store} at {place}.", file=sys.stderr)
        else:
            print(f"Resuming from {self.store}: the fit has already ended.", file=sys.stderr)
