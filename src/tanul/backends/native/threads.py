"""The threads that run machine code beside the caller's."""

import ctypes
import functools
import math
import os
import sys
import threading
from pathlib import Path
from queue import SimpleQueue
from time import perf_counter
from typing import Any

from tanul.backends.native.handover import AWAKE, GAP, SPINS, handover_module
from tanul.backends.native.jit import MachineCode
from tanul.backends.native.processor import host

MOST_THREADS = 64
_WORTH_WAKING = 300_000  # cycles; a shorter call is over before a sleeping thread is awake
_SOON = 1e-4  # seconds, about as long as a helper stays awake
_CYCLES_PER_LOOK = 2000  # of the work, for each look at whether a helper has joined


def usable_cores() -> int:
    """The cores that affinity, a container's quota and OMP_NUM_THREADS allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return max(1, min(cores or 1, _quota(), int(asked) if asked.isdecimal() else sys.maxsize))


@functools.cache
def _quota() -> int:
    try:
        time, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(time) / int(period))
    except (OSError, ValueError):  # not Linux, or "max" for no limit
        return sys.maxsize


@functools.cache
def give_way_address() -> int:
    """The system's function that offers this core to another thread."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@functools.cache
def _handover() -> MachineCode:
    pointer, number, processor = ctypes.c_void_p, ctypes.c_int64, host()
    return MachineCode(handover_module(processor), processor, pointer, pointer, number, number)


class Team:
    """Helper threads, each for one caller at a time. With fewer, a caller gets the same bits."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._hiring = threading.Lock()
        self._alarms: list[SimpleQueue[None]] = []  # one for each helper
        self._boxes = (ctypes.c_int64 * (MOST_THREADS * GAP))()
        self._last_end = -math.inf

    def run(self, call: Any, threads: int, cycles: float) -> None:
        """Runs a `Call` of about so many cycles, on as many of `threads` as join in."""
        if len(self._alarms) < threads - 1:
            self._hire(threads)
        if cycles > _WORTH_WAKING:
            self._wake(threads)
        elif not self._boxes[(threads - 1) * GAP + AWAKE]:
            # Short calls are worth helping only if they come one after another.
            if perf_counter() - self._last_end < _SOON:
                self._wake(threads)
            threads = 1
        _handover().run(self._boxes, call, threads, SPINS + 4 + int(cycles / _CYCLES_PER_LOOK))
        self._last_end = perf_counter()

    def _wake(self, threads: int) -> None:
        for alarm in self._alarms[: threads - 1]:
            if alarm.empty():
                alarm.put(None)

    def _hire(self, threads: int) -> None:
        with self._hiring:
            for thread in range(len(self._alarms) + 1, threads):
                alarm: SimpleQueue[None] = SimpleQueue()
                arguments = _handover(), self._boxes, thread, alarm
                threading.Thread(target=_serve, args=arguments, name="tanul", daemon=True).start()
                self._alarms.append(alarm)


def _serve(code: MachineCode, boxes: Any, thread: int, alarm: SimpleQueue[None]) -> None:
    kind = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)
    serve = kind(code.address("serve"))
    while True:
        alarm.get()
        serve(ctypes.addressof(boxes) + 8 * thread * GAP, thread, give_way_address())


team = Team()
if hasattr(os, "register_at_fork"):  # threads do not come along into a child
    os.register_at_fork(after_in_child=team.reset)
