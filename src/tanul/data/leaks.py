"""Spot an input that gives the target away: it makes the error look better than it will be."""

import numpy as np
import polars as pl

MIN_ROWS = 30  # with fewer, it may be chance
MAX_ROWS = 5000


def gives_away(values: pl.Series, target: pl.Series) -> bool:
    """Whether this one column all but fixes the target, as a copy or a recoding does."""
    pairs = pl.DataFrame({"x": values, "y": target}).gather_every(len(values) // MAX_ROWS + 1)
    pairs = pairs.drop_nulls()
    if pairs.height < MIN_ROWS or pairs["x"].n_unique() < 2 or pairs["y"].n_unique() < 2:
        return False
    few_values = pairs["x"].n_unique() <= pairs.height / 5
    if few_values and pairs.n_unique() == pairs["x"].n_unique():
        return True  # each value always comes with the same answer
    if values.dtype == pl.String:
        return False
    if target.dtype == pl.String:  # sorted by this column, each class is one block
        blocks = pairs.sort("x")["y"].rle().len()
        return not few_values and blocks == pairs["y"].n_unique() <= pairs.height / 5
    return bool(abs(np.corrcoef(pairs["x"].rank(), pairs["y"].rank())[0, 1]) > 0.999)
