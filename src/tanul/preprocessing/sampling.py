"""Draw rows from a table that passes by in blocks, and split rows that are never seen together."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.preprocessing.encoders import FEWEST_LEVELS
from tanul.preprocessing.split import HELD_OUT_SHARE, MIN_ROWS_TO_TEST
from tanul.preprocessing.targets import MAX_CLASSES
from tanul.typing import Indices

Hashes = NDArray[np.uint64]
TRAINING, VALIDATION, TEST, UNUSED = range(4)
PLACE = " place"  # no column of a table starts with a space
_LOT = " lot"


class Draw:
    """Each row gets a random lot, and the lowest lots are kept: a uniform sample.

    That would miss a rare class, so in columns of few values it also keeps a row for each value.
    """

    def __init__(self, size: int, names: list[str], targets: Collection[str], seed: int) -> None:
        self.size, self.count = size, 0
        self._random, self._highest = np.random.default_rng(seed), 1.0
        self._kept: list[pl.DataFrame] = []
        few = min(FEWEST_LEVELS, size // len(names))
        self._most = {name: 4 * MAX_CLASSES if name in targets else few for name in names}
        self._firsts: dict[str, pl.DataFrame] = {}

    def add(self, cells: pl.DataFrame) -> None:
        places = pl.Series(PLACE, np.arange(self.count, self.count + cells.height))
        lots = pl.Series(_LOT, self._random.random(cells.height))
        cells, self.count = cells.hstack([places, lots]), self.count + cells.height
        self._kept.append(_own_copy(cells.filter(lots <= self._highest)))
        if sum(map(len, self._kept)) > 1.25 * self.size:
            self._kept = [_own_copy(self._lowest())]
            self._highest = float(self._kept[0][_LOT].to_numpy().max())
        for name in list(self._most):
            self._note_values(name, cells)

    def rows(self) -> pl.DataFrame:
        """In the order of the file, with their numbers in the column `PLACE`."""
        drawn = self._lowest()
        missed = [_unlike(rows, drawn, name) for name, rows in self._firsts.items()]
        return pl.concat([drawn, *missed]).unique(PLACE).sort(PLACE).drop(_LOT)

    def _lowest(self) -> pl.DataFrame:
        return pl.concat(self._kept).bottom_k(self.size, by=_LOT)

    def _note_values(self, name: str, cells: pl.DataFrame) -> None:
        known = self._firsts.pop(name, cells.clear())
        new = _unlike(cells.select(name, PLACE).unique(name, keep="first"), known, name)
        if known.height + new.height > self._most[name]:
            del self._most[name]
        elif new.is_empty():
            self._firsts[name] = known
        else:
            rows = cells[new[PLACE] - cells[PLACE][0]]
            self._firsts[name] = pl.concat([known, _own_copy(rows)])


def _unlike(rows: pl.DataFrame, others: pl.DataFrame, name: str) -> pl.DataFrame:
    return rows.filter(~np.isin(rows[name].hash().to_numpy(), others[name].hash().to_numpy()))


def _own_copy(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows that are picked from a block share its text, and would keep all of it in memory."""
    return rows.with_columns(pl.col(pl.String) + "")


@dataclass(frozen=True)
class Sides:
    """Sends each row to a side by a hash of its inputs or its group, so that copies stay together.

    The lowest hashes test, and the next choose the epoch.
    """

    cuts: Hashes  # where the test and the validation end
    chances: list[float]  # for each side, the share of its rows that is kept
    needed: Hashes  # one of each class, which always trains
    common: Hashes  # a common case and not copies, as in `copy_groups`
    seed: int

    @classmethod
    def fit(
        cls, hashes: Hashes, places: Indices, strata: Indices, total: int, wanted: int, parts: int,
        seed: int, grouped: bool,
    ) -> "Sides":  # fmt: skip
        """From a sample of the `total` rows. Each of 0, 1 or 2 `parts` gets about `wanted`."""
        share = min(HELD_OUT_SHARE, wanted / total)
        distinct, sizes = np.unique(hashes, return_counts=True)
        common = distinct[(sizes > max(10, share * len(hashes) / 15)) & (not grouped)]
        hashes = _apart(hashes, places, common, seed)
        needed = np.zeros(strata.max() + 1, np.uint64)
        np.maximum.at(needed, strata, hashes)
        free, cuts = np.sort(hashes[~np.isin(hashes, needed)]), [np.uint64(0)]
        chances = [1.0] * 3
        for side in (TEST, VALIDATION)[: parts if total >= MIN_ROWS_TO_TEST else 0]:
            if len(free):
                cuts.append(free[min(int(share * len(hashes)), len(free) - 1)])
                taken = np.count_nonzero(free <= cuts[-1])
                # A group may be far larger than is wanted. Only some of its rows are then kept.
                chances[side], free = 2 * wanted * len(hashes) / (taken * total), free[taken:]
        return cls(np.array([*cuts[1:], 0, 0][:2], np.uint64), chances, needed, common, seed)

    def of(self, hashes: Hashes, places: Indices) -> Indices:
        """The side of each row. `places` are the rows' numbers in the file."""
        hashes = _apart(hashes, places, self.common, self.seed)
        sides = np.select([hashes <= cut for cut in self.cuts], [TEST, VALIDATION], TRAINING)
        sides[np.isin(hashes, self.needed)] = TRAINING
        lots = pl.Series(places).hash(self.seed + 1).to_numpy() / 2**64
        return np.where(lots <= np.take(self.chances, sides), sides, UNUSED)


def _apart(hashes: Hashes, places: Indices, common: Hashes, seed: int) -> Hashes:
    return np.where(np.isin(hashes, common), pl.Series(places).hash(seed).to_numpy(), hashes)
