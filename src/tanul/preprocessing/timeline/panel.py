"""Every series on its grid of steps, one after another. A step with no value is a gap."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.limits import check_size
from tanul.messages import Count, Message, Option
from tanul.preprocessing.timeline.clock import Times
from tanul.preprocessing.timeline.keys import FEW_REPEATS
from tanul.preprocessing.timeline.step import Step
from tanul.typing import Floats, Indices

LONGEST_GAP = 5000  # steps. No window reaches across it, so a longer one is shortened


@dataclass(frozen=True)
class Panel:
    starts: Indices  # each series' first step, and then the number of all steps
    values: Floats  # at each step
    rows: Indices  # for each step, the table's row there, or else the one before
    steps: Indices  # for each row, its step, or −1 if it has no time
    times: Times  # of the rows

    @classmethod
    def of(
        cls, series: Indices, times: Times, values: Floats, step: Step, notes: list[Message]
    ) -> Panel:
        order, is_next = in_order(series, times)
        rises = np.ones(len(order), np.int64)
        if step.unit != "row":
            distances = np.diff(numbers := step.numbers(Times(*(t[order] for t in times))))
            _check_step(distances[is_next], step, notes)
            _check_end(numbers, order)
            rises[1:] = np.where(is_next, np.minimum(distances.round(), LONGEST_GAP), 1)
        at, steps = rises.cumsum() - 1, np.full(len(series), -1)
        check_size("The series, with their gaps,", (count := int(at[-1]) + 1, 8))
        steps[order], is_seen = at, ~np.isnan(values[order])
        totals = np.bincount(at[is_seen], values[order][is_seen], count)
        with np.errstate(invalid="ignore"):
            means = totals / np.bincount(at[is_seen], minlength=count)
        rows = order[np.searchsorted(at, np.arange(count), "right") - 1]
        return cls(np.r_[0, at[1:][~is_next], count], means, rows, steps, times)

    @cached_property
    def series(self) -> Indices:
        """Of each step."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def ages(self) -> Indices:
        """How many steps of its series lie before each."""
        return np.arange(len(self.values)) - self.starts[self.series]

    @cached_property
    def latest(self) -> Indices:
        """For each step, the last up to it that has a value. It may be another series', or −1."""
        own = np.where(np.isnan(self.values), -1, np.arange(len(self.values)))
        return np.maximum.accumulate(own)

    @cached_property
    def ends(self) -> Indices:
        """Each series' last value. If it has none, that lies before its start."""
        return self.latest[self.starts[1:] - 1]

    @cached_property
    def lengths(self) -> Indices:
        lengths: Indices = self.ends + 1 - self.starts[:-1]
        return lengths.clip(0)

    def later(self, origins: Indices, ahead: Indices) -> Floats:
        """The values so many steps on, (origins, ahead). They are NaN after a series' end."""
        steps, ends = origins[:, None] + ahead, self.starts[self.series[origins] + 1, None]
        return np.where(steps < ends, self.values[np.minimum(steps, ends - 1)], np.nan)

    def naive(self, origins: Indices, ahead: Indices, period: int) -> Floats:
        """The seasonal naive forecast, (origins, ahead). Without that season, the last value."""
        first = self.starts[self.series[origins], None]
        steps = origins[:, None] - -ahead % period
        steps = np.where(steps < first, origins[:, None], steps)
        seen = self.latest[steps]
        return np.where(seen < first, np.nan, self.values[seen])


def in_order(series: Indices, times: Times) -> tuple[Indices, NDArray[np.bool_]]:
    """The rows that have a time, series by series, and which but the first continue a series."""
    order = np.lexsort((times.instants, series))
    order = order[~np.isnan(times.instants[order])]
    if not len(order):
        raise TanulError("No row has a time.")
    return order, np.diff(series[order]) == 0


def _check_step(distances: Floats, step: Step, notes: list[Message]) -> None:
    """Rows at another step would be read as nonsense."""
    apart = distances[distances > 1e-6]
    is_coarser = len(apart) >= 3 and apart.min() > 1.5
    if is_coarser or (len(apart) >= 3 and np.mean(apart < 0.6) > 0.25):
        how = "further apart" if is_coarser else "closer together"
        raise TanulError(f"The model's step is {step}, but these rows are {how}.")
    twice = int(np.count_nonzero(distances.round() == 0))
    if twice > max(2, FEW_REPEATS * len(distances)):
        raise TanulError(
            f"A time comes more than once in {twice:,} rows, at a step of {step}. If they are of "
            "several series, give ",
            Option("series"),
            " the columns that tell them apart. If not, first add up each time's rows.",
        )
    if twice:
        notes.append(Message("A time came again in ", Count(twice, "row"), ", and got their mean."))


def _check_end(steps: Floats, rows: Indices) -> None:
    """One mistyped year would become the origin of the forecast."""
    if len(steps) > 10:
        *_, before, last = np.partition(steps, [-2, -1])
        if last - before > max(100, before - steps.min()):
            raise TanulError(
                f"Row {rows[steps.argmax()] + 1:,} of the data lies {last - before:,.0f} steps "
                "after all others. Is its time mistyped?"
            )


@dataclass(frozen=True)
class Windows:
    """An array (samples, time, channels) whose windows are cut only when they are used.

    Before a series begins, its first step is repeated, but with 0 in the `blank` first channels.
    """

    steps: NDArray[np.float32]  # (steps of the panel, channels)
    origins: Indices  # the last step of each
    ages: Indices
    length: int
    blank: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.origins), self.length, self.steps.shape[1]

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, chosen: Any) -> Windows:
        return replace(self, origins=self.origins[chosen], ages=self.ages[chosen])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        check_size("The windows", self.shape)
        back, ages = np.arange(self.length)[::-1], self.ages[:, None]
        x = self.steps.take(self.origins[:, None] - np.minimum(back, ages), axis=0)
        if self.blank:
            x[:, :, : self.blank] *= (back <= ages)[:, :, None]
        return np.asarray(x, dtype)
