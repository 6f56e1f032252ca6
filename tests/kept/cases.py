"""The two kinds of case. Each writes its file, and checks a file against the stored answers."""

import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

import tanul


@dataclass
class Saved:
    """A model, a network or clusters."""

    make: Callable
    ask: Callable  # gives a dict of answers from the loaded thing, and may teach it more

    def write(self, path):
        self.make().save(path)
        return plain(self.ask(tanul.load(path)))


@dataclass
class Stopped:
    """A checkpoint. Its answers are those of a run that was never stopped."""

    run: Callable  # of the checkpoint's path, and of a function that is given each history
    ask: Callable
    stop_at: float | None  # the share of an unbroken run's reports after which Ctrl-C comes
    resumes: bool = True  # if not, the file is only kept

    def watched(self, path):
        """The answers, and how many epochs the history held at each report."""
        epochs = []
        result = self.run(path, lambda history, *_: epochs.append(len(history.loss)))
        return plain(self.ask(result)), epochs

    def write(self, path):
        answers, epochs = self.watched(None)
        reports = []

        def press_ctrl_c(*_):
            reports.append(None)
            if self.stop_at and len(reports) == round(self.stop_at * len(epochs)):
                if threading.current_thread() is not threading.main_thread():
                    raise KeyboardInterrupt  # a signal would be noticed only some members later
                signal.raise_signal(signal.SIGINT)

        with suppress(KeyboardInterrupt):
            self.run(path, press_ctrl_c)
        return {"unbroken": answers, "epochs at the first report": epochs[0]}


def plain(answer):
    """As JSON data."""
    if isinstance(answer, dict):
        return {key: plain(part) for key, part in answer.items()}
    if isinstance(answer, np.ndarray | np.generic):
        return plain(answer.tolist())
    if isinstance(answer, list | tuple):
        return [plain(part) for part in answer]
    return float(f"{answer:.8g}") if isinstance(answer, float) else answer


def assert_agrees(found, stored, place="answers"):
    """Floats are close, and all else is equal. A dict may have gained keys, and a text lines."""
    if isinstance(stored, dict):
        for key, part in stored.items():
            assert_agrees(found[key], part, f"{place}[{key!r}]")
    elif isinstance(stored, list):
        assert len(found) == len(stored), place
        for k, (one, other) in enumerate(zip(found, stored, strict=True)):
            assert_agrees(one, other, f"{place}[{k}]")
    elif isinstance(stored, float):
        assert abs(found - stored) <= 1e-4 * max(1, abs(stored)), (place, found, stored)
    elif isinstance(stored, str):
        assert set(stored.split("\n")) <= set(found.split("\n")), (place, found, stored)
    else:
        assert (found, type(found)) == (stored, type(stored)), (place, found, stored)
