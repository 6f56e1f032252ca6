"""Finds the columns that tell a long table's series apart."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from tanul.io.cells import name_words
from tanul.io.table import Table
from tanul.preprocessing.columns import CategoryColumn, recognise
from tanul.preprocessing.timeline.clock import TIME_WORDS
from tanul.typing import Floats, Indices

FEW_REPEATS = 0.02  # of the rows: entries made twice, or the hour that comes twice in autumn
MOST_CANDIDATES, MOST_KEYS = 10, 4


def spelled(table: Table, names: Sequence[str], keep_case: bool) -> pl.DataFrame:
    """The keys, as categories are matched. An empty cell is a name like any other."""
    columns = (CategoryColumn(name, keep_case, keep_na=True) for name in names)
    return pl.DataFrame([one.read(table.column(one.name), table).fill_null("") for one in columns])


def numbered(keys: pl.DataFrame, rows: int) -> Indices:
    """Each row's series, counted in the order of their first rows."""
    if not keys.width:
        return np.zeros(rows, np.int64)
    rows_of = pl.DataFrame({"key": keys.to_struct()}).with_row_index("row")
    first = rows_of.select(pl.col("row").min().over("key").rank("dense") - 1)
    return first.to_series().cast(pl.Int64).to_numpy()


def repeats(series: Indices, times: Floats) -> float:
    """The share of rows whose series has had their time before."""
    return 1 - pl.DataFrame([series, times]).n_unique() / len(times)


def keys_by_time(
    table: Table, candidates: Sequence[str], times: Floats, keep_case: bool
) -> list[str] | None:
    """The columns that give each time once to the fewest series. None if no columns do."""
    if not (least := repeats(np.zeros(len(times), np.int64), times)):
        return []
    keys = _candidates(table, candidates, keep_case)
    # A price would tell the rows of each time apart too, but make far more series than there are.
    most = 3 * np.unique(times[~np.isnan(times)], return_counts=True)[1].max()
    found = [(least > FEW_REPEATS / 4, 1, list[str]())] if least <= FEW_REPEATS else []
    for size in range(1, MOST_KEYS + 1):
        for names in combinations(keys.columns, size):
            if (count := keys.select(names).n_unique()) <= max(float(most), len(times) / 20):
                left = repeats(numbered(keys.select(names), len(times)), times)
                if left <= min(FEW_REPEATS, least / 2):
                    found.append((left > FEW_REPEATS / 4, count, [*names]))
        if found:
            return min(found, key=lambda one: one[:2])[2]
    return None


def keys_by_level(
    table: Table, candidates: Sequence[str], values: Floats, order: Indices, keep_case: bool
) -> list[str]:
    """Without regular times: a text column whose series follow each other, or take turns."""
    names = [
        n for n in candidates if recognise(table.cells[n], table, keep_case).kind == "category"
    ]
    for key in _candidates(table, names, keep_case):
        series, y = numbered(key.to_frame(), len(values))[order], values[order]
        count, by_series = series.max() + 1, y[np.argsort(series, kind="stable")]
        in_runs = np.count_nonzero(np.diff(series)) == count - 1
        mixed, apart = (np.nanmean(np.abs(np.diff(one))) for one in (y, by_series))
        if len(y) >= 8 * count and (in_runs or apart < 0.4 * mixed):
            return [key.name]
    return []


def _candidates(table: Table, names: Sequence[str], keep_case: bool) -> pl.DataFrame:
    """Names and whole numbers that recur, text first."""

    def recurs(cells: pl.Series) -> bool:
        is_measured = cells.dtype.is_float() and bool((cells % 1 != 0).any())
        is_time = cells.dtype.is_temporal() or TIME_WORDS.search(name_words(cells.name))
        return not (is_measured or is_time) and 1 < cells.n_unique() <= len(cells) / 2

    def is_number(name: str) -> bool:
        return bool(table.cells[name].head(100).cast(pl.Float64, strict=False).count())

    chosen = sorted((name for name in names if recurs(table.cells[name])), key=is_number)
    return spelled(table, chosen[:MOST_CANDIDATES], keep_case)
