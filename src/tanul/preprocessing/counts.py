"""Tell whole numbers that count something, such as claims, from those that are codes of classes."""

import re

import numpy as np
import polars as pl

from tanul.io.cells import name_words

_COUNTING = re.compile(
    r"^(n|no\.?|nr|num|#) |\b(count|cnt|number of|total|qty|quantity|claims|visits|orders|sales"
    r"|defects|goals|calls|accidents|children|cases|errors|failures|units)\b"
)
_CODING = re.compile(r"\b(class|label|type|category|group|grade|rating|quality|stage|level|code)")


def are_counts(values: pl.Series) -> bool:
    """By their name, or because they start at 0 and thin out as counts of chance events do."""
    name, x = name_words(values.name), values.to_numpy()
    if x.min() < 0 or _CODING.search(name):
        return False
    if _COUNTING.search(name):
        return True
    if x.min() > 0 or not 1 < x.max() <= 20 or np.mean(x == x.max()) > 0.05:
        return False
    seen = np.bincount(x.astype(np.intp), minlength=int(x.max()) + 3)
    expected = len(x) * _negative_binomial(x.mean(), x.var(), len(seen))
    # Each frequency may be off by chance, and by a fifth of itself.
    return bool((np.abs(seen - expected) <= 3 * np.sqrt(expected + 0.3) + expected / 5).all())


def _negative_binomial(mean: float, variance: float, count: int) -> np.ndarray:
    """The chances of 0, 1, 2 and so on. With no variance beyond the mean, it is Poisson's."""
    size = mean**2 / max(variance - mean, 1e-9)
    k = np.arange(count - 1)
    steps = (k + size) / (k + 1) * mean / (size + mean)
    return np.asarray(np.exp(-size * np.log1p(mean / size)) * np.cumprod(np.append(1, steps)))
