"""The thread pool: workers that run machine code beside the caller's thread."""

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

from tanul.backends.native.efficiency_cores import performance_cores
from tanul.backends.native.jit import MachineCode
from tanul.backends.native.processor import host
from tanul.backends.native.thread_pool import AWAKE, FLAG_STRIDE, SPINS, thread_pool_module

MOST_THREADS = 64
WORTH_WAKING = 300_000  # cycles; a shorter call is over before a sleeping thread is awake
_SOON = 1e-4  # seconds, about as long as a worker stays awake
CYCLES_PER_POLL = 2000  # of the work, for each poll of whether a worker has joined


def usable_cores() -> int:
    """The cores that affinity, a container's quota and OMP_NUM_THREADS allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return max(1, min(cores or 1, _quota(), int(asked) if asked.isdecimal() else sys.maxsize))


def fast_cores() -> int:
    """The usable cores less the efficiency cores, for which the others would wait at barriers."""
    return min(usable_cores(), performance_cores() or sys.maxsize)


@functools.cache
def _quota() -> int:
    try:
        time, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(time) / int(period))
    except OSError, ValueError:  # not Linux, or "max" for no limit
        return sys.maxsize


@functools.cache
def yield_address() -> int:
    """The system's function that yields this core to another thread."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@functools.cache
def _pool_code() -> MachineCode:
    pointer, number, processor = ctypes.c_void_p, ctypes.c_int64, host()
    return MachineCode(thread_pool_module(processor), processor, pointer, pointer, number, number)


class ThreadPool:
    """Worker threads, each for one caller at a time. With fewer, a caller gets the same bits."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._starting = threading.Lock()
        self._wakeups: list[SimpleQueue[None]] = []  # one for each worker
        self._mailboxes = (ctypes.c_int64 * (MOST_THREADS * FLAG_STRIDE))()
        self._last_end = -math.inf

    def run(self, call: Any, threads: int, cycles: float) -> None:
        """Runs a `Call` of about so many cycles, on as many of `threads` as join in."""
        if len(self._wakeups) < threads - 1:
            self._start_workers(threads)
        if cycles > WORTH_WAKING:
            self.wake(threads)
        elif not self._mailboxes[(threads - 1) * FLAG_STRIDE + AWAKE]:
            # Short calls are worth helping only if they come one after another.
            if perf_counter() - self._last_end < _SOON:
                self.wake(threads)
            threads = 1
        _pool_code().run(self._mailboxes, call, threads, SPINS + 4 + int(cycles / CYCLES_PER_POLL))
        self._last_end = perf_counter()

    def wake(self, threads: int) -> None:
        for wakeup in self._wakeups[: threads - 1]:
            if wakeup.empty():
                wakeup.put(None)

    def _start_workers(self, threads: int) -> None:
        with self._starting:
            for thread in range(len(self._wakeups) + 1, threads):
                wakeup: SimpleQueue[None] = SimpleQueue()
                arguments = _pool_code(), self._mailboxes, thread, wakeup
                threading.Thread(target=_serve, args=arguments, name="tanul", daemon=True).start()
                self._wakeups.append(wakeup)


def _serve(code: MachineCode, mailboxes: Any, thread: int, wakeup: SimpleQueue[None]) -> None:
    kind = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)
    serve = kind(code.address("serve"))
    while True:
        wakeup.get()
        serve(ctypes.addressof(mailboxes) + 8 * thread * FLAG_STRIDE, thread, yield_address())


pool = ThreadPool()
if hasattr(os, "register_at_fork"):  # threads do not come along into a child
    os.register_at_fork(after_in_child=pool.reset)
