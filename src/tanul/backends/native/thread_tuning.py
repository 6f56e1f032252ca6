"""Decides, as a program runs, whether its threads are a help just now.

They are not when other programs hold the cores, or when the cores lie so far apart that passing
weights over takes longer than the work. A plan gives the same bits on one thread.
"""

from collections.abc import Iterator
from time import perf_counter

# Cycles of the shortest call to share. In training, new weights must pass between the cores.
_WORTH_SHARING_INFERENCE, _WORTH_SHARING_TRAINING = 12_000, 300_000
_STRETCH, _TRIAL = 60_000_000, 8_000_000  # cycles on the faster way, and to try the other
_STRETCHES_PER_TRIAL = 6


class ThreadTuner:
    def __init__(self, threads: int, cycles_in_step: float, training: bool = True) -> None:
        self.worth_sharing = _WORTH_SHARING_TRAINING if training else _WORTH_SHARING_INFERENCE
        self.threads, self.cycles = threads, cycles_in_step
        self.seconds = {threads: 0.0, 1: 0.0}  # for a step, as last seen; 0 if never
        self.since_trial = _STRETCHES_PER_TRIAL - 1.0

    def stretches(self, steps: int, filled: float) -> Iterator[tuple[int, int, int]]:
        """The first step, the end and the threads of each stretch, to be run before the next.

        `filled` is the share of the first batch that holds rows.
        """
        cycles = self.cycles * steps * filled
        if self.threads == 1 or cycles < _TRIAL:  # too short to time
            yield 0, steps, self.threads_for(cycles)
            return
        first = 0
        while first < steps:
            threads, cycles = self.faster(), _STRETCH
            if self.since_trial >= _STRETCHES_PER_TRIAL * max(1, 8 * self.cycles / _STRETCH):
                threads, cycles = (self.threads if threads == 1 else 1), _TRIAL
            end = min(steps, first + 1 + int(cycles / self.cycles))
            started = perf_counter()
            yield first, end, threads
            if (end - first) * self.cycles >= _TRIAL:
                self.seconds[threads] = (perf_counter() - started) / (end - first)
                share = min(1, (end - first) * self.cycles / _STRETCH)  # a call may end one early
                self.since_trial = 0 if cycles == _TRIAL else self.since_trial + share
            first = end

    def threads_for(self, cycles: float) -> int:
        """For a call that is too short to time."""
        return self.faster() if cycles > self.worth_sharing else 1

    def faster(self) -> int:
        """All threads or one, whichever was faster when last timed."""
        return 1 if 0 < self.seconds[1] < self.seconds[self.threads] else self.threads
