"""Results go to standard output; progress, notes and errors go to standard error."""

import errno
import io
import json
import math
import os
import re
import shutil
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tanul.errors import DataWarning, TanulError
from tanul.messages import Message, Option, Part
from tanul.report.spelling import spelled, spelling

if TYPE_CHECKING:
    from rich.progress import Progress

    from tanul.training import History

MISTAKE = 2
INTERRUPTED = 130
QUIET_SECONDS = 10  # after which a log is told of each step
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
# The arguments whose options have other names.
_OPTION_NAMES = {
    "y": "labels",
    "settings": "setting",
    "methods": "method",
    "coverage": "interval",
    "types": "type",
}


def with_dashes(option: Option) -> str:
    """`date_order='dmy'` is typed as `--date-order dmy`, and `keep_case=True` as `--keep-case`."""
    flag = "--" + _OPTION_NAMES.get(option.name, option.name).replace("_", "-")
    return flag if option.value is None or option.value is True else f"{flag} {option.value}"


def show(result: object) -> None:
    """Print text as it is, and anything else as JSON."""
    result = spelled(result)
    with writing():
        print(_harmless(result) if isinstance(result, str) else json.dumps(result, indent=2))


@contextmanager
def writing() -> Iterator[None]:
    """What goes to standard output meanwhile has arrived by the end, or else the command fails."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        # Python would try the rest again as it ends.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # Its reader has had enough. Windows has a word of its own for that.
        if error.errno == errno.EPIPE or (os.name == "nt" and error.errno == errno.EINVAL):
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise TanulError(f"Cannot write the output: {error.strerror or error}.") from error


def width() -> int:
    """How many letters to put on a line."""
    return min(max(shutil.get_terminal_size().columns, 40), 110)


def use_utf8() -> None:
    """Formulas and pictures are unreadable as escapes, which Windows would write to a file."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def tell(*parts: Part) -> None:
    print(_harmless(Message(*parts).spelled(with_dashes)), file=sys.stderr)


def mistake(message: str) -> int:
    """Tell of the user's mistake, and return the exit status for it."""
    tell("Error: ", message)
    return MISTAKE


def tell_how_to_resume(checkpoint: Path | None) -> None:
    if checkpoint and checkpoint.exists():
        tell(f"To go on from the checkpoint {checkpoint}, run the same command again.")


@contextmanager
def resumable(checkpoint: Path | None) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        tell_how_to_resume(checkpoint)
        raise


@contextmanager
def ending_gently() -> Iterator[None]:
    """SIGTERM, which batch systems and containers send, ends a command as Ctrl-C does."""

    def interrupt(*_: object) -> None:
        if not isinstance(sys.exception(), KeyboardInterrupt):  # then it is ending already
            raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _harmless(text: str) -> str:
    """Text from a file must not be able to steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


@contextmanager
def plain_output() -> Iterator[None]:
    """Warnings become one-line notes, options get dashes, and missing letters become escapes."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        if isinstance(sys.stdout.buffer, io.FileIO):  # unbuffered, it drops what does not fit
            whole = io.BufferedWriter(io.FileIO(sys.stdout.fileno(), "w", closefd=False))
            sys.stdout = io.TextIOWrapper(whole, sys.stdout.encoding)
        sys.stdout.reconfigure(errors="backslashreplace")
    told = set()

    def note(message: Warning | str, *_: object, **__: object) -> None:
        text = message.message if isinstance(message, DataWarning) else str(message)
        if text not in told:
            told.add(text)
            tell("Note: ", text)

    with warnings.catch_warnings(), spelling(with_dashes):
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = note
        yield


def _bar(counted: str) -> Progress:
    """Logs and pipes get no bar."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = counted, MofNCompleteColumn(), BarColumn(), TimeElapsedColumn(), "{task.description}"
    return Progress(*columns, console=console, disable=not console.is_terminal)


@contextmanager
def steps_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yield the function to call as each step starts."""
    started = time.monotonic()
    with _bar("Step") as bar:
        task = bar.add_task("reading", total=None)

        def move(step: str, done: int, steps: int) -> None:
            bar.update(task, completed=done, total=steps, description=step)
            if bar.disable and time.monotonic() - started > QUIET_SECONDS:
                tell(f"Step {done + 1} of {steps}: {step}")

        yield move
        bar.update(task, completed=bar.tasks[0].total, description="")


@contextmanager
def progress_bar() -> Iterator[Callable[[History, int], None] | None]:
    """Yield the function that moves the bar, if there is one."""
    if not (sys.stderr.isatty() or os.environ.get("FORCE_COLOR")):
        yield None
        return
    with _bar("Epoch") as bar:
        task = bar.add_task("reading", total=None)

        def move(history: History, epochs: int) -> None:
            losses = "features" if math.isnan(history.loss[-1]) else f"loss {history.loss[-1]:.4f}"
            if history.validation_loss:
                losses += f", on validation rows {history.validation_loss[-1]:.4f}"
            if left := getattr(history, "seconds_left", 0):  # a search estimates it
                losses += f", about {left:.0f} s left"
            bar.update(task, completed=len(history.loss), total=epochs, description=losses)

        yield move
