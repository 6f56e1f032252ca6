"""Spot an input that gives the target away: it makes the error look better than it will be."""

import numpy as np
import polars as pl

MIN_ROWS = 30  # with fewer, it may be chance
MAX_ROWS = 5000


def gives_away(values: pl.Series, target: pl.Series) -> bool:
    """Whether this one column all but fixes the target, as a copy or a recoding does."""
    step = len(values) // MAX_ROWS + 1
    if step > 1 or values.has_nulls() or target.has_nulls():
        pairs = pl.DataFrame({"x": values, "y": target}).gather_every(step).drop_nulls()
        values, target = pairs["x"], pairs["y"]
    rows, distinct, answers = len(values), values.n_unique(), target.n_unique()
    if rows < MIN_ROWS or distinct < 2 or answers < 2:
        return False
    few_values = distinct <= rows / 5
    if few_values and pl.DataFrame({"x": values, "y": target}).n_unique() == distinct:
        return True  # each value always comes with the same answer
    if values.dtype == pl.String:
        return False
    if target.dtype == pl.String:  # sorted by this column, each class is one block
        blocks = target[values.arg_sort()].rle().len()
        return not few_values and blocks == answers <= rows / 5
    return bool(abs(np.corrcoef(values.rank(), target.rank())[0, 1]) > 0.999)
