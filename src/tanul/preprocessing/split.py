"""Set rows aside: some to choose the epoch, and others to measure the error honestly."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.messages import Option
from tanul.typing import Indices

HELD_OUT_SHARE = 0.15
MAX_HELD_OUT_ROWS = 20_000  # more would add little to the measurement
SLICES, FOLDS = 10, 5  # slice k is in fold k % 5
MOST_ALIKE = 1000
MIN_ROWS_TO_TEST = 7
MIN_VALIDATION_ROWS = 10  # fewer would choose the epoch by luck


@dataclass(frozen=True)
class Split:
    training: Indices
    validation: Indices
    test: Indices
    is_in_time: bool = False  # whether the test rows are the latest
    alike: Indices = field(default_factory=lambda: np.zeros(0, np.int64))  # drawn at random

    def with_alike(self, strata: Indices, seed: int) -> Split:
        """With some more training rows set aside, whatever ties them to the others."""
        free = _free_groups(np.arange(len(self.training)), strata[self.training], seed)
        alike = self.training[np.sort(_evenly(free, min(len(free) // 10, MOST_ALIKE)))]
        if len(alike) < MIN_VALIDATION_ROWS:
            return self
        return replace(self, training=np.setdiff1d(self.training, alike), alike=alike)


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
    training, validation, test = map(np.flatnonzero, parts)
    return Split(training, validation, test)


def deal_slices(groups: Indices, strata: Indices, seed: int, spare: bool = False) -> Indices:
    """Deal the groups out like cards into slices, which an ensemble's members hold out in turn.

    Gives each row's slice, or −1 if it is never held out: every fold must leave some rows of each
    class to learn from. With `spare`, one group of each is not dealt at all. A large table of
    small groups has more slices.
    """
    slices = np.full(len(groups), -1)
    if len(groups) < MIN_ROWS_TO_TEST:
        return slices
    free = _free_groups(groups, strata, seed, spare)
    count = max(SLICES, min(2 * len(groups) // MAX_HELD_OUT_ROWS, len(free) // 2))
    slices[free] = np.arange(len(free)) % count
    folds = np.zeros((strata.max() + 1, FOLDS), np.bool_)
    folds[strata, slices[groups] % FOLDS] = True
    if not spare and len(lone := np.flatnonzero(folds.sum(axis=1)[strata] == 1)):
        slices[groups[lone[np.unique(strata[lone], return_index=True)[1]]]] = -1
    return np.asarray(slices[groups])


def _free_groups(groups: Indices, strata: Indices, seed: int, spare: bool = True) -> Indices:
    """The groups in random order, by stratum. With `spare`, one of each stratum is left out."""
    random = np.random.default_rng(seed)
    shuffled = random.permutation(len(groups))
    needed = groups[shuffled[np.unique(strata[shuffled], return_index=True)[1]]]
    free = random.permutation(np.setdiff1d(groups, needed if spare else needed[:0]))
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
    training, validation, latest = map(np.flatnonzero, (~late, late & ~test, test))
    return Split(training, validation, latest, is_in_time=True)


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


def backtest_starts(lengths: Indices, ahead: int) -> Indices:
    """How many steps of each series lie before its backtest. Few series give up more of them."""
    wanted = np.ceil(ahead * (1 + 20 / len(lengths)))
    tested = np.maximum(wanted, HELD_OUT_SHARE * lengths)
    horizon, share = np.minimum(ahead, lengths - 4), 0.4 * lengths
    most = np.maximum(horizon, share)
    return np.asarray(lengths - np.minimum(tested, most).astype(np.int64))
