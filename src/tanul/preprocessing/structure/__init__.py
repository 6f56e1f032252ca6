"""Rows are seldom independent. If a test row has a twin among the training rows, the error looks
far better than it will be. So find what ties rows together, and split by that.

subjects  a column that names patients, speakers or the like
copies    rows that were copied, wholly or nearly
order     a clock, or neighbouring rows that resemble each other
windows   signals that were cut from one recording, and overlap
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tanul.errors import TanulError
from tanul.io.table import Table
from tanul.messages import Message, Option
from tanul.preprocessing.columns import Column
from tanul.preprocessing.structure import copies, order
from tanul.typing import Floats, Indices

MANY_COPIES = 0.25  # a share of the rows. Fewer also stay together, but nothing is said


@dataclass(frozen=True)
class Structure:
    groups: Indices  # for each row, the first of those that no split may part from it
    new: str = ""  # what a held-out group stands for, as in "for a new patient". "" if nothing
    subject: str | None = None  # the column that names the groups
    positions: Floats | None = None  # if the groups are stretches: where each row lies
    times: Floats | None = None  # if later rows are to be tested
    clock: Column | None = None  # the column of those
    later: str = "for later rows"

    @property
    def is_found(self) -> bool:
        return bool(self.new) or self.times is not None

    def in_stretches(self, positions: Floats, strata: Indices, count: int, new: str) -> Structure:
        """Rows that are already tied together go with the first of them."""
        stretches = order.stretches(positions[self.groups], strata, count)[self.groups]
        return replace(self, groups=copies.leaders(stretches), new=new, positions=positions)

    def in_time(
        self, times: Floats, strata: Indices, clock: Column | None, later: str = "for later rows"
    ) -> Structure:
        """Where each class was recorded in a run of its own, later rows are just another class."""
        if not np.ptp(times):
            raise TanulError(Option("time"), " needs several times, but all rows have the same.")
        has_later = not order.has_few_runs(strata[np.argsort(times, kind="stable")])
        own = replace(self, times=times if has_later else None, clock=clock, later=later)
        if self.new and self.positions is None:
            return own
        return own.in_stretches(times, strata, order.STRETCHES_OF_TIME, "for times in between")


def of_groups(names: pl.Series, column: str | None, noun: str) -> Structure:
    """A row with no name is a group of its own."""
    numbers = names.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    groups = copies.leaders(np.where(numbers > 0, numbers, -np.arange(len(numbers)) - 1))
    if not groups.any():
        raise TanulError(Option("group"), f" needs two groups or more, but {names.name!r} has one.")
    return Structure(groups, f"for a new {noun}", column)


def of_copies(
    inputs: Sequence[pl.Series], answers: pl.DataFrame, strata: Indices, notes: list[Message]
) -> Structure:
    groups = copies.find(inputs, answers.get_columns())
    near = copies.find_near(inputs, answers.to_series(), groups, strata)
    groups = groups if near is None else near
    share = float(np.mean(groups != np.arange(len(groups))))
    if share < MANY_COPIES:
        return Structure(groups)
    what = "copies" if near is None else "near copies"
    tell(notes, f"{share:.0%} of the rows are {what} of others, and are tested together with them")
    return Structure(groups, "for rows that are no copies")


def with_order(
    known: Structure, values: Mapping[Column, pl.Series], answers: pl.DataFrame, strata: Indices,
    table: Table,
) -> Structure:  # fmt: skip
    """With any order in time that a table's columns or its neighbouring rows show."""
    if found := order.find_clock(values):
        clock, times = found
        tell(table.notes, f"The rows have an order by {clock.name!r}, so later ones are tested too")
        return known.in_time(times, strata, clock, order.later_words(clock, times))
    if known.new or not order.is_log([*values.values()], answers.to_series()):
        return known
    tell(table.notes, "Neighbouring rows resemble each other, so whole stretches are tested")
    positions = np.arange(len(strata), dtype=np.float64)
    return known.in_stretches(positions, strata, order.STRETCHES, "for a new stretch of rows")


def tell(notes: list[Message], found: str) -> None:
    notes.append(Message(f"{found}; ", Option("independent", True), " overrides this."))
