"""Schedules: a factor on the learning rate, from how far a fit has come (0 to 1)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tanul.checks import number, positive, whole
from tanul.errors import TanulError
from tanul.storage.records import record
from tanul.typing import Floats


class Schedule(ABC):
    @abstractmethod
    def __call__(self, progress: Floats) -> Floats:
        """The factor for each of many steps."""


@record("warmup final", {"kind": "CosineDecay"})
@dataclass(frozen=True)
class CosineDecay(Schedule):
    """Rises during the first share `warmup` of the steps, then falls to `final` along a cosine."""

    warmup: float = 0
    final: float = 0

    def __call__(self, progress: Floats) -> Floats:
        warmup, final = number("warmup", self.warmup, below=1), number("final", self.final)
        wave = 0.5 + 0.5 * np.cos(np.pi * np.maximum(progress - warmup, 0) / (1 - warmup))
        # Starting a little above 0, so that even the first step learns.
        rise = np.minimum(0.01 + progress / warmup, 1) if warmup else 1
        return np.asarray(rise * (final + (1 - final) * wave))


@record("final", {"kind": "ExponentialDecay"})
@dataclass(frozen=True)
class ExponentialDecay(Schedule):
    """Falls by the same ratio at each step, to `final` at the end."""

    final: float = 0.01

    def __call__(self, progress: Floats) -> Floats:
        return positive("final", self.final) ** progress


@record("stages factor", {"kind": "StepDecay"})
@dataclass(frozen=True)
class StepDecay(Schedule):
    """Cuts the fit into equal `stages`, each at `factor` times the rate of the one before."""

    stages: int = 3
    factor: float = 0.1

    def __call__(self, progress: Floats) -> Floats:
        return positive("factor", self.factor) ** np.floor(progress * whole("stages", self.stages))


def lasting_factor(schedule: Schedule | Callable[[float], float] | None) -> float:
    """For learning that has no end: the schedule's last factor, but enough to go on learning."""
    return 1 if schedule is None else max(0.1, float(factors(schedule, np.array([1 - 1e-9]))[0]))


def factors(schedule: Schedule | Callable[[float], float], progress: Floats) -> Floats:
    if isinstance(schedule, Schedule):
        return schedule(progress)
    result = np.array([schedule(point) for point in progress.tolist()], dtype=np.float64)
    if not (np.isfinite(result) & (result >= 0)).all():
        raise TanulError("A schedule must give a finite factor, 0 or more, for every step.")
    return result
