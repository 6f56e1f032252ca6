"""Makes Ctrl-C and SIGTERM wait until the work has been saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_received: list[int] = []
_usual: dict[int, Any] = {}  # the handlers to put back


def stop_is_wanted() -> bool:
    """Whether a signal is waiting. Any thread may ask."""
    return bool(_received)


def is_forced() -> bool:
    """Whether Ctrl-C was pressed again, which does not wait."""
    return _received.count(signal.SIGINT) > 1


@contextmanager
def signals_held() -> Iterator[None]:
    """Within the block a signal is only noted. At its end the signal has its usual effect.

    A fit with a checkpoint, in any thread, then saves and raises KeyboardInterrupt. Only the
    main thread can hold signals, so it should do so while it waits for fits in other threads.
    """
    if _usual or threading.current_thread() is not threading.main_thread():
        yield
        return
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) not in (None, signal.SIG_IGN):
            _usual[number] = signal.signal(number, _note)
    try:
        yield
    except KeyboardInterrupt:
        if _usual.get(signal.SIGINT) is signal.default_int_handler:  # it has had its effect
            _received[:] = [number for number in _received if number != signal.SIGINT]
        raise
    finally:
        while _usual:
            signal.signal(*_usual.popitem())
        waiting = sorted(set(_received), reverse=True)
        _received.clear()
        for noted in waiting:
            signal.raise_signal(noted)


def _note(number: int, _: object) -> None:
    _received.append(number)
    if number == signal.SIGINT and is_forced():
        raise KeyboardInterrupt
