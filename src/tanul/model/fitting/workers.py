"""Runs jobs side by side, and gives their results as they end."""

import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from tanul.training.fit import Callback, Fit
from tanul.training.signals import stop_is_wanted

Jobs = Iterable[tuple[Any, ...]]  # the arguments of each call


@dataclass
class Stop(Callback):
    """Ends the fits on other threads, which get no Ctrl-C of their own."""

    is_set: bool = False

    def on_chunk(self, fit: Fit) -> None:
        if self.is_set or stop_is_wanted():
            raise KeyboardInterrupt


def on_threads[Result](
    work: Callable[..., Result], jobs: Jobs, workers: int, stop: Stop
) -> Generator[Result]:
    """Machine code runs without Python's lock. Ctrl-C sets `stop`, and waits for those running."""
    if workers == 1:
        yield from (work(*job) for job in jobs if not stop.is_set)
        return
    with ThreadPoolExecutor(workers) as pool:
        running = {pool.submit(lambda job: None if stop.is_set else work(*job), j) for j in jobs}
        while running:
            try:
                ended, running = wait(running, 0.1, FIRST_COMPLETED)  # short, so Ctrl-C can end it
            except KeyboardInterrupt:
                stop.is_set = True
                continue
            stop.is_set |= any(future.exception() for future in ended)
            yield from filter(None, (future.result() for future in ended))


def through_joblib[Result](
    work: Callable[..., Result], jobs: Jobs, workers: int | None = None, in_order: bool = False
) -> Generator[Result]:
    """On threads too, unless the user has pointed joblib at a cluster. It is slow to import."""
    from joblib.parallel import Parallel, delayed, get_active_backend

    calls = (delayed(work)(*job) for job in jobs)
    if not get_active_backend(prefer="threads")[0].supports_return_generator:
        yield from Parallel(workers, batch_size=1)(calls)
        return
    return_as = "generator" if in_order else "generator_unordered"
    results = Parallel(workers, prefer="threads", batch_size=1, return_as=return_as)(calls)
    try:
        for result in results:  # noqa: UP028, as `yield from` would close it with a warning
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # of jobs that Ctrl-C cancelled
            results.close()
