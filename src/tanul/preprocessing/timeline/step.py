"""The step of a series: how far apart its times usually are, and so which times come next."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from tanul.messages import counted
from tanul.preprocessing.timeline.clock import Clock, Times
from tanul.storage.records import record
from tanul.typing import Floats, Indices

MONTH = 365.25 / 12
_UNITS = {"week": 7, "day": 1, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86_400}


@record("unit size slots")
@dataclass(frozen=True)
class Step:
    """With the unit "row", each row is the next step, and `size` is only their usual distance."""

    unit: Literal["row", "number", "day", "month"] = "row"
    size: float = 1
    # The steps of a week that occur, if some never do, such as Sundays or nights. 0 is on Thursday.
    slots: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.size <= 0 or self.slots != sorted(set(self.slots)):
            raise ValueError("the step of time is not valid")

    @property
    def per_week(self) -> int:
        return round(7 / self.size)

    @property
    def _is_local(self) -> bool:
        """Days, and opening hours, follow the clock on the wall."""
        return self.size > 0.9 or bool(self.slots)

    def numbers(self, times: Times) -> Floats:
        """Times counted in steps."""
        if self.unit == "month":
            return _months(times.local) / self.size
        if not self.slots:
            return (times.local if self._is_local else times.instants) / self.size
        weeks, slot = np.divmod(_ticks(times.local, self.size), self.per_week)
        return np.asarray(weeks * len(self.slots) + np.searchsorted(self.slots, slot), float)

    def after(self, last: Times, count: int, clock: Clock, seen: Floats) -> Times:
        """The next times after each of these, one series after another, like those `seen`."""
        ahead, local = np.arange(1, count + 1), last.local[:, None]
        if self.unit == "month":
            months = _months(local) + ahead * round(self.size)
            local = _days_in(months, np.floor(local), np.floor(seen)) + local % 1
        elif self.slots:
            numbers = self.numbers(last).astype(np.int64)[:, None] + ahead
            weeks, slot = np.divmod(numbers, len(self.slots))
            ticks = weeks * self.per_week + np.array(self.slots)[slot]
            local = local + (ticks - _ticks(local, self.size)) * self.size
        elif self._is_local:
            local = local + ahead * self.size
        else:
            instants = (last.instants[:, None] + ahead * self.size).ravel()
            return Times(clock.local(instants), instants)
        return Times(local.ravel(), clock.instants(local.ravel()))

    def __str__(self) -> str:
        if self.unit == "month":
            name, months = ("month", 1) if self.size % 12 else ("year", 12)
            return counted(round(self.size / months), name)
        if self.unit != "day":
            return "1 row" if self.unit == "row" else f"{self.size:g}"
        if self.size == 1 and self.slots == [0, 1, 4, 5, 6]:
            return "1 business day"
        some = f", at {len(self.slots)} times of the week" * bool(self.slots)
        for name, days in _UNITS.items():
            if _is_whole(self.size / days):
                return counted(round(self.size / days), name) + some
        return f"{self.size * 86_400:.3g} seconds"


def _is_whole(number: float) -> bool:
    return number > 0.5 and abs(number - round(number)) < 1e-4


def _ticks(days: Floats, size: float) -> Indices:
    return np.floor(days / size + 0.25).astype(np.int64)


def _months(days: Floats) -> Indices:
    return np.floor(days).astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64)


def _first_day(months: Indices) -> Indices:
    return months.astype("M8[M]").astype("M8[D]").astype(np.int64)


def _days_in(months: Indices, last: Floats, seen: Floats) -> Indices:
    """Each month's first or last business day, its last day, or else the same day as before."""
    own = _months(seen)
    for roll, ahead in ("forward", 0), ("backward", 1):
        edges, coming = (_first_day(each + ahead) - ahead for each in (own, months))
        if (seen == edges).all() and (not ahead or (seen - _first_day(own) >= 29).any()):
            return coming  # February alone would not tell its end from the 28th
        if (seen != edges).any() and (seen == _business_days(edges, roll)).mean() > 0.8:
            return _business_days(coming, roll)
    day = last.astype(np.int64) - _first_day(_months(last))
    return np.asarray(np.minimum(_first_day(months) + day, _first_day(months + 1) - 1))


def _business_days(days: Indices, roll: Any) -> Indices:
    return np.asarray(np.busday_offset(days.astype("M8[D]"), 0, roll), np.int64)


def find_step(times: Times, is_next: np.ndarray, has_dates: bool) -> Step:
    """For times in order. `is_next` tells which but the first continue a series."""
    is_next = is_next & (np.diff(times.instants) > 0)
    if not is_next.any():
        return Step()
    distances = np.diff(times.instants)[is_next]
    if has_dates and np.median(distances) > 0.9:
        distances = np.diff(times.local)[is_next]
    if has_dates and (months := _monthly(times.local, is_next)):
        return Step("month", months)
    for size in _usual(distances, has_dates):
        steps = distances / size
        fits = (np.abs(steps - steps.round()) < 0.25) & (steps > 0.5)
        if fits.mean() > 0.9 and np.median(steps) < 3.5:
            if not has_dates:
                return Step("number", size)
            return Step("day", size, _open_slots(times.local, size))
    return Step("row", float(np.median(distances)))


def _monthly(days: Floats, is_next: np.ndarray) -> int:
    """How many months a step has, or 0. Four weeks are no month."""
    distances, months = np.diff(days)[is_next], np.diff(_months(days))[is_next]
    usual = int(np.bincount(months).argmax())
    own = distances[months == usual]
    is_same_day = np.ptp(np.floor(days) - _first_day(_months(days))) == 0
    fits = usual and months.min() and np.abs(own - usual * MONTH).max() < 7
    return usual if fits and (is_same_day or np.ptp(own) > 0.5) else 0


def _usual(distances: Floats, are_days: bool) -> list[float]:
    """The commonest distance, or for a logger whose times waver, the round one near the median."""
    unit = 1 / 86_400_000 if are_days else 10.0 ** (np.floor(np.log10(np.median(distances))) - 6)
    values, counts = np.unique(np.maximum(np.round(distances / unit), 1), return_counts=True)
    if counts.max() > 0.25 * len(distances):
        return [float(values[counts.argmax()] * unit), float(values[0] * unit)]
    median = float(np.median(distances))
    rounds = [round(median / days) * days for days in _UNITS.values()] if are_days else []
    return [*(size for size in rounds if abs(size / median - 1) < 0.03), median]


def _open_slots(days: Floats, size: float) -> list[int]:
    if size > 1 or not _is_whole(7 / size) or np.ptp(days) < 11:
        return []
    ticks, count = np.unique(_ticks(days, size)), round(7 / size)
    slots, weeks = np.unique(ticks % count), np.ptp(days) / 7
    is_steady = weeks >= 8 or len(ticks) >= 0.85 * weeks * len(slots)
    return list(slots.tolist()) if is_steady and len(slots) <= 0.875 * count else []
