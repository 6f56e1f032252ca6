"""The threads that run machine code beside the caller's."""

import ctypes
import functools
import math
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue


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


class Team:
    """Helper threads for one caller at a time. Other callers work alone, and get the same bits."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._busy = threading.Lock()
        self._queues: list[SimpleQueue[Callable[[], None]]] = []

    def run(self, work: Callable[[int, int], None], threads: int) -> None:
        """Calls `work(thread, threads)` on each thread. It must end with all threads meeting."""
        if threads == 1 or self._busy.locked():
            work(0, 1)
            return
        with self._busy:
            while len(self._queues) < threads - 1:
                queue: SimpleQueue[Callable[[], None]] = SimpleQueue()
                threading.Thread(target=_serve, args=(queue,), name="tanul", daemon=True).start()
                self._queues.append(queue)
            for thread in range(1, threads):
                self._queues[thread - 1].put(functools.partial(work, thread, threads))
            work(0, threads)


def _serve(queue: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        queue.get()()


team = Team()
if hasattr(os, "register_at_fork"):  # threads do not come along into a child
    os.register_at_fork(after_in_child=team.reset)
