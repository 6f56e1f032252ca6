"""Set rows aside: some to choose the epoch, and others to measure the error honestly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.messages import Option
from tanul.typing import Indices

HELD_OUT_SHARE = 0.15
MAX_HELD_OUT_ROWS = 20_000  # more would add little to the measurement
SLICES = 10
MIN_ROWS_TO_TEST = 7
MIN_VALIDATION_ROWS = 10  # fewer would choose the epoch by luck


@dataclass(frozen=True)
class Split:
    training: Indices
    validation: Indices
    test: Indices


def copy_groups(values: Sequence[pl.Series]) -> Indices:
    """Give each row the number of the first row with the same inputs.

    Inputs that are shared by very many rows are a common case (say, a woman in first class), and
    not copies. Holding them all out would hide that case from training, so they stay apart.
    """
    rows = pl.DataFrame({str(index): column for index, column in enumerate(values)})
    _, first, group, sizes = np.unique(
        rows.hash_rows().to_numpy(), return_index=True, return_inverse=True, return_counts=True
    )
    common = sizes > max(10, rows.height / 100)
    return np.where(common[group], np.arange(rows.height), first[group])


def split_rows(groups: Indices, strata: Indices, seed: int, validate: bool) -> Split:
    """Split at random, with each group on one side and each stratum in proportion.

    A stratum is a class. Training gets at least one group of each.
    """
    leaders = np.unique(groups)
    share = min(HELD_OUT_SHARE, MAX_HELD_OUT_ROWS / len(groups))
    count = max(1, round(share * len(leaders))) if len(groups) >= MIN_ROWS_TO_TEST else 0
    free = _free_groups(groups, strata, seed)
    test = _evenly(free, count)
    free = free[~np.isin(free, test)]
    validation = _evenly(free, count if validate and count >= MIN_VALIDATION_ROWS else 0)
    in_test, in_validation = np.isin(groups, test), np.isin(groups, validation)
    parts = (~(in_test | in_validation), in_validation, in_test)
    return Split(*(np.flatnonzero(part) for part in parts))


def deal_slices(groups: Indices, strata: Indices, seed: int) -> Indices:
    """Deal the groups out like cards into slices, which an ensemble's members hold out in turn.

    Gives each row's slice, or −1 if it is never held out. A large table has more slices.
    """
    slices = np.full(len(groups), -1)
    if len(groups) >= MIN_ROWS_TO_TEST:
        free = _free_groups(groups, strata, seed)
        slices[free] = np.arange(len(free)) % max(SLICES, 2 * len(groups) // MAX_HELD_OUT_ROWS)
    return slices[groups]


def _free_groups(groups: Indices, strata: Indices, seed: int) -> Indices:
    """The groups that may be held out, which is all but one of each stratum, by stratum."""
    random = np.random.default_rng(seed)
    shuffled = random.permutation(len(groups))
    needed = groups[shuffled[np.unique(strata[shuffled], return_index=True)[1]]]
    free = random.permutation(np.setdiff1d(groups, needed))
    return free[np.argsort(strata[free], kind="stable")]


def split_at_a_time(times: NDArray[np.float64], strata: Indices, validate: bool) -> Split:
    """The latest rows test, and those before them choose the epoch. Equal times stay together."""
    held = min(round(HELD_OUT_SHARE * len(times)), MAX_HELD_OUT_ROWS)
    latest_first = np.sort(times)[::-1]
    test = times > latest_first[held]
    late = times > latest_first[2 * held if validate and held >= MIN_VALIDATION_ROWS else held]
    if not test.any():
        raise TanulError(
            Option("time"), " cannot set the latest rows apart: too many share the last time."
        )
    if len(np.unique(strata[~late])) < len(np.unique(strata)):
        raise TanulError(
            Option("time"), " cannot be used: a class appears only among the latest rows."
        )
    return Split(*(np.flatnonzero(part) for part in (~late, late & ~test, test)))


def split_in_time(count: int, ahead: int, validate: bool) -> Split:
    """The last samples test, and those before them choose the epoch.

    Samples are skipped between the parts, so that no answer lies after the next part's start.
    """
    held = min(round(HELD_OUT_SHARE * count), MAX_HELD_OUT_ROWS)
    every = np.arange(count)
    rest, test = every[: count - held - ahead + 1], every[count - held :]
    if not validate or held < max(MIN_VALIDATION_ROWS, ahead):
        return Split(rest, every[:0], test)
    return Split(rest[: len(rest) - held - ahead + 1], rest[-held:], test)


def _evenly(items: Indices, count: int) -> Indices:
    """Take `count` items at equal steps, and so from each run of a sorted list by its length."""
    count = min(count, len(items))
    return items[(2 * np.arange(count) + 1) * len(items) // max(2 * count, 1)]
