"""Draw rows from a table that passes by in blocks, and find the rows that belong with them."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.io.mapped import parts_of
from tanul.io.table import Table
from tanul.preprocessing.columns import CategoryColumn
from tanul.preprocessing.encoders import FEWEST_LEVELS
from tanul.preprocessing.targets import MAX_CLASSES
from tanul.typing import Indices

Hashes = NDArray[np.uint64]
ROW = " row"  # no column of a table starts with a space
_KEY = " key"


class Reservoir:
    """Reservoir sampling: each row gets a random key, and the lowest keys are kept.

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
        indices = pl.Series(ROW, np.arange(self.count, self.count + cells.height))
        keys = pl.Series(_KEY, self._random.random(cells.height))
        cells, self.count = cells.hstack([indices, keys]), self.count + cells.height
        self._kept.append(_own_copy(cells.filter(keys <= self._highest)))
        if sum(map(len, self._kept)) > 1.25 * self.size:
            self._kept = [_own_copy(self._lowest())]
            self._highest = float(self._kept[0][_KEY].to_numpy().max())
        for name in list(self._most):
            self._note_values(name, cells)

    def rows(self) -> pl.DataFrame:
        """In the order of the file, with their numbers in the column `ROW`."""
        drawn = self._lowest()
        missed = [_unlike(rows, drawn, name) for name, rows in self._firsts.items()]
        return pl.concat([drawn, *missed]).unique(ROW).sort(ROW).drop(_KEY)

    def _lowest(self) -> pl.DataFrame:
        return pl.concat(self._kept).bottom_k(self.size, by=_KEY)

    def _note_values(self, name: str, cells: pl.DataFrame) -> None:
        known = self._firsts.pop(name, cells.clear())
        new = _unlike(cells.select(name, ROW).unique(name, keep="first"), known, name)
        if known.height + new.height > self._most[name]:
            del self._most[name]
        elif new.is_empty():
            self._firsts[name] = known
        else:
            rows = cells[new[ROW] - cells[ROW][0]]
            self._firsts[name] = pl.concat([known, _own_copy(rows)])


def _unlike(rows: pl.DataFrame, others: pl.DataFrame, name: str) -> pl.DataFrame:
    return rows.filter(~np.isin(rows[name].hash().to_numpy(), others[name].hash().to_numpy()))


def _own_copy(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows that are picked from a block share its text, and would keep all of it in memory."""
    return rows.with_columns(pl.col(pl.String) + "")


class Leaders:
    """Finds the drawn sample that a row must stay with: itself, or one with the same hash."""

    def __init__(self, rows: Indices, hashes: Hashes, groups: Indices) -> None:
        """Of each sample: its index in the data, its hash, and its group in the split."""
        self._rows = rows
        distinct, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
        # The split has parted the rows of a common case, which are no copies.
        is_common = np.bincount(inverse, groups != groups[first][inverse]) > 0
        self._hashes, self._samples = distinct, np.where(is_common, len(rows), first)

    def of(self, rows: Indices, hashes: Hashes) -> Indices:
        """An index for each row, which is the number of samples if it stays with none."""
        none = len(self._rows)
        itself = self._rows.searchsorted(rows).clip(max=none - 1)
        alike = self._hashes.searchsorted(hashes).clip(max=len(self._hashes) - 1)
        leaders = np.where(self._hashes[alike] == hashes, self._samples[alike], none)
        return np.where(self._rows[itself] == rows, itself, leaders)


def nearest(known: NDArray[Any], positions: NDArray[Any]) -> Indices:
    """For each position, the index of the next known one, or of the last."""
    order = np.argsort(known, kind="stable")
    return np.asarray(order.take(known[order].searchsorted(positions), mode="clip"))


def learned(chosen: Indices, samples: int) -> NDArray[np.bool_]:
    """For each leader, whether its rows are learned along with the chosen of so many samples."""
    is_learned = np.zeros(samples + 1, np.bool_)
    is_learned[chosen] = is_learned[-1] = True
    return is_learned


def row_hashes(x: NDArray[Any]) -> Hashes:
    """Equal for copies: the sum of a row's bits, each word times a random odd number."""
    words = np.ascontiguousarray(x).reshape(len(x), -1).view(f"u{x.itemsize}")
    factors = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64) | 1
    return np.concatenate([part @ factors for _, part in parts_of(words)])


def group_hashes(table: Table, column: str) -> Hashes:
    cells = table.column(column)
    groups = CategoryColumn(cells.name, keep_case=True).read(cells, table)
    return groups.hash().to_numpy()
