"""One checkpoint file for a whole `train` call, which may fit many networks.

A network's training depends only on its data, settings and seed. So the same call can take the
finished ones from the file, train the rest, and end with the same bits.
"""

import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.messages import counted
from tanul.training import History
from tanul.training.checkpoints import State, Store, of_another_run, store_for
from tanul.training.identity import Facts, difference
from tanul.training.signals import signals_held

_UNFINISHED = "unfinished"  # the entry of a `Network.fit` that saves as it goes
_WORK_TO_WRITING = 20  # so that writing takes a twentieth of the time at most


class Journal:
    """Named entries, which any thread may add. With no file, it keeps nothing."""

    def __init__(self, path: str | PathLike[str] | None = None, facts: Facts | None = None) -> None:
        self._file, self._facts = None if path is None else store_for(path), facts or {}
        self._entries: dict[str, State] = {}
        self._lock = threading.RLock()
        self._is_saved, self._due = False, 0.0
        if self._file and (saved := self._file.load()):
            self._read(*saved)
        self.save()  # at once, to find out whether it can be written

    def __str__(self) -> str:
        return str(self._file)

    def _read(self, description: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        with self.reading():
            if other := difference(description["train"], self._facts):
                raise of_another_run(self, other)
            self._entries = {name: (own, {}) for name, own in description["entries"].items()}
            for key, array in arrays.items():
                name, _, part = key.partition("/")
                self._entries[name][1][part] = array
            # A fit that has got anywhere says itself where it goes on.
            is_midway = (fit := self._entries.get(_UNFINISHED)) and fit[0]["at"]["steps_done"]
        self._is_saved = True
        if not is_midway and (count := len(self._entries.keys() - {_UNFINISHED})):
            done = counted(count, "network")
            print(f"Resuming from {self}, with {done} already trained.", file=sys.stderr)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A file can say anything."""
        try:
            yield
        except TanulError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError):
            raise of_another_run(self, "it is damaged, or not from train") from None

    def finished(self, name: str) -> tuple[State, History] | None:
        """What `finish` was given under this name, in this run or an earlier one."""
        if name not in self._entries:
            return None
        with self.reading():
            own, arrays = self._entries[name]
            history = History(**{**own["history"], "loss": arrays["curve"].tolist()})
            return (own["network"], arrays), history

    def finish(self, name: str, state: State, history: History) -> None:
        if self._file:
            own = {"network": state[0], "history": vars(replace(history, loss=[]))}
            with self._lock:
                self._entries.pop(_UNFINISHED, None)
                self._put(name, (own, state[1] | {"curve": np.array(history.loss)}))
            self.save_if_due()

    def store(self) -> Store | None:
        """For the one `Network.fit` that runs."""
        return _Unfinished(self) if self._file else None

    def _put(self, name: str, state: State) -> None:
        self._entries[name], self._is_saved = state, False

    def save_if_due(self) -> None:
        if monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        with self._lock:
            if self._file and not self._is_saved:
                started, entries = monotonic(), self._entries.items()
                self._file.save(
                    {"train": self._facts, "entries": {name: own for name, (own, _) in entries}},
                    {f"{name}/{k}": a for name, (_, arrays) in entries for k, a in arrays.items()},
                )
                self._is_saved = True
                self._due = monotonic() + _WORK_TO_WRITING * (monotonic() - started)

    @contextmanager
    def saving_at_the_end(self) -> Iterator[None]:
        """Ctrl-C and SIGTERM wait for that. The work within should ask `stop_is_wanted`."""
        if not self._file:
            yield
            return
        with signals_held():
            try:
                yield
            finally:
                self.save()


@dataclass(frozen=True)
class _Unfinished:
    journal: Journal

    def __str__(self) -> str:
        return str(self.journal)

    def load(self) -> State | None:
        return self.journal._entries.get(_UNFINISHED)

    def save(self, description: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        self.journal._put(_UNFINISHED, ({**description}, {**arrays}))
        self.journal.save()
