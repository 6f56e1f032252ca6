"""Copies have the same inputs and the same answer, and could not well have them by chance.

Rows that share only their inputs, such as the sales of one product, are observations.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.typing import Floats, Indices

SAMPLE = 5000  # rows, from which it is judged how common a value is
MOST_FOR_DISTANCES, NEIGHBOURS = 20_000, 30
MANY_VALUES = 20


def leaders(keys: NDArray[Any]) -> Indices:
    """Give each row the number of the first row with the same key."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


def hashes(columns: Sequence[pl.Series]) -> NDArray[np.uint64]:
    return pl.DataFrame({str(k): column for k, column in enumerate(columns)}).hash_rows().to_numpy()


def same_inputs(inputs: Sequence[pl.Series]) -> Indices:
    """The groups of the first recipe: rows with the same inputs, unless they are very many."""
    groups = leaders(hashes(inputs))
    is_common = np.bincount(groups)[groups] > max(10, len(groups) / 100)
    return np.where(is_common, np.arange(len(groups)), groups)


def find(inputs: Sequence[pl.Series], answers: Sequence[pl.Series]) -> Indices:
    """For each row, the first of its copies. They may differ in a few columns, such as a date."""
    inputs, every = _copied_columns(inputs, answers), np.arange(len(answers[0]))
    keys = hashes([*inputs, *answers])
    if pl.Series(keys).n_unique() == len(keys):
        return every
    groups = leaders(keys)
    distinct, repeated = np.flatnonzero(groups == every), np.unique(groups[groups != every])
    of_answer, chance = _surprise(answers, distinct, repeated), np.log(len(distinct))
    is_copied = _surprise(inputs, distinct, repeated) + of_answer > chance + 4
    # One case that is far commoner than the others, such as a machine at rest, must be learned.
    sizes = np.bincount(groups)[repeated]
    is_copied &= sizes <= max(8, 4 * np.sort(sizes)[-5] if len(sizes) >= 5 else 0)
    # If the same inputs often have other answers, then a common answer comes again by chance.
    cases = leaders(hashes(inputs))
    if (np.bincount(cases[distinct])[cases[repeated]] > 1).mean() > 0.3:
        is_copied &= of_answer > min(chance, np.log(SAMPLE)) - 2
    return np.where(np.isin(groups, repeated[is_copied]), groups, every)


def _surprise(columns: Sequence[pl.Series], among: Indices, rows: Indices) -> Floats:
    """−log of the chance of these rows, if each cell were drawn from its column `among` those."""
    some, total = among[:: len(among) // SAMPLE + 1], np.zeros(len(rows))
    for column in columns:
        known, own = np.sort(column[some].hash().to_numpy()), column[rows].hash().to_numpy()
        counts = known.searchsorted(own, "right") - known.searchsorted(own)
        total -= np.log(np.maximum(counts, 1) / len(some))
    return total


def _copied_columns(
    inputs: Sequence[pl.Series], answers: Sequence[pl.Series]
) -> Sequence[pl.Series]:
    """Most of the inputs, if rows that agree in a fine-grained one agree in those too. Else all."""
    count = len(answers[0])
    rows = np.random.default_rng(0).choice(count, min(count, 4 * SAMPLE), replace=False)
    keys = np.array([column[rows].hash().to_numpy() for column in [*inputs, *answers]])
    levels = np.array([pl.Series(own).n_unique() for own in keys[: len(inputs)]])
    for finest in np.argsort(-levels, kind="stable")[:2]:
        order = np.argsort(keys[finest], kind="stable")
        pairs = np.flatnonzero(np.diff(keys[finest, order]) == 0)
        if len(pairs) < 10:
            continue
        agrees = (keys[:, order[pairs]] == keys[:, order[pairs + 1]]).mean(axis=1) > 0.9
        kept = np.flatnonzero(agrees[: len(inputs)])
        is_most = 2 * len(kept) >= len(inputs) and (levels[kept] >= MANY_VALUES).sum() >= 3
        if is_most and agrees[len(inputs) :].all():
            return [inputs[k] for k in kept.tolist()]
    return inputs


def find_near(
    inputs: Sequence[pl.Series], answer: pl.Series, groups: Indices, strata: Indices
) -> Indices | None:
    """Larger groups, if most rows lie in small and tight clumps, with a gap around each."""
    distinct = np.flatnonzero(groups == np.arange(len(groups)))
    if not 2 * NEIGHBOURS <= len(distinct) <= MOST_FOR_DISTANCES:
        return None
    numbers = [c for c in inputs if c.dtype.is_float() and c.n_unique() >= MANY_VALUES][:50]
    if len(numbers) < 3:
        return None
    x = pl.DataFrame(numbers)[distinct].fill_null(strategy="mean").to_numpy()
    x = ((x - np.median(x, axis=0)) / x.std(axis=0)).clip(-4, 4).astype(np.float32)
    asked = _squared_distances(x[:: len(x) // 100 + 1], x)
    nearest = np.sort(np.partition(asked, NEIGHBOURS, axis=1)[:, : NEIGHBOURS + 1])[:, 1:] + 1e-6
    jumps = nearest[:, 1:] / nearest[:, :-1]
    # Chance leaves wide gaps among the very nearest rows, but ever narrower ones further out.
    weighed = np.log(jumps) * np.arange(1, NEIGHBOURS)
    at = np.arange(len(jumps)), weighed.argmax(axis=1)
    if np.median(jumps[at]) < (2.5 if np.median(weighed[at]) > 6 else 30):
        return None
    clumps = _clumps(x, float(np.median(np.sqrt(nearest[at] * nearest[:, 1:][at]))))
    joined = distinct[clumps][distinct.searchsorted(groups)]
    # A class that is one clump is a cluster to be learned.
    in_each_class = np.bincount(strata[np.unique(joined)], minlength=strata.max() + 1)
    are_many = in_each_class[strata].mean() >= 10
    return np.asarray(joined) if are_many and _agree(answer, joined) else None


def _agree(answer: pl.Series, groups: Indices) -> bool:
    """Whether each row's answer is much like that of its group's first row."""
    others = np.flatnonzero(groups != np.arange(len(groups)))
    own, first = answer[others], answer[groups[others]]
    if answer.dtype == pl.String:
        return bool((own == first).sum() > 0.8 * len(others))
    return bool(((own - first) ** 2).sum() < 0.4 * len(others) * answer.to_numpy().var())


def _squared_distances(some: NDArray[Any], x: NDArray[Any]) -> NDArray[Any]:
    return np.asarray((some**2).sum(axis=1)[:, None] - 2 * some @ x.T + (x**2).sum(axis=1)).clip(0)


def _clumps(x: NDArray[Any], squared_radius: float) -> Indices:
    """Leader clustering: each row joins the earliest leader within the radius, or else leads."""
    clumps = np.full(len(x), -1)
    for first in range(0, len(x), 256):
        rows = first + np.flatnonzero(clumps[first : first + 256] < 0)
        for row, near in zip(rows, _squared_distances(x[rows], x) <= squared_radius, strict=True):
            if clumps[row] < 0:
                clumps[near & (clumps < 0)] = clumps[row] = row
    return clumps
