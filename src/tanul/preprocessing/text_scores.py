"""Free text as a few numbers: what a linear model of its n-grams says of the target.

The network learns from scores that were each given by a model that had not seen that row.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.preprocessing import ngrams
from tanul.preprocessing.encoders import Encoder, Feature, elsewhere
from tanul.storage.records import Stored, record
from tanul.typing import Floats, Indices

LETTERS_AT_ONCE, MOST_WEIGHTS, MOST_GRAMS = 500_000, 6_000_000, 200_000
WORK = 1.2e9  # multiplications for each fold's epochs, forward
SOFT = 0.7  # so that an n-gram's first few rows do not move it a whole step
Sparse = Any  # SciPy's, which takes long to import


@record("grams rarity weights flag", {"kind": "text"})
@dataclass(frozen=True, eq=False)
class TextScores(Encoder):
    """TF-IDF times a matrix of weights."""

    grams: Stored  # the hashes of those that are known, rising
    rarity: Stored  # each one's inverse document frequency
    weights: Stored  # (grams, scores)
    flag: bool

    def __post_init__(self) -> None:
        grams, weights = self.grams.array, self.weights.array
        is_whole = grams.shape == self.rarity.array.shape == weights.shape[:1] and weights.ndim == 2
        if not (is_whole and grams.dtype.kind == "i" and len(grams)):
            raise ValueError("a text's n-grams and weights differ in number")

    @classmethod
    def blank(cls, flag: bool) -> TextScores:
        """Until it has learned."""
        return cls(Stored(np.zeros(1, int)), Stored(np.ones(1)), Stored(np.zeros((1, 1))), flag)

    @property
    def fill(self) -> float:
        return 0

    def features(self, name: str) -> list[Feature]:
        return [
            Feature(f"score {k + 1}({name})", elsewhere) for k in range(self.weights.array.shape[1])
        ]

    def decode(self, features: Floats) -> pl.Series:
        return pl.Series([None] * len(features), dtype=pl.String)

    def scores(self, texts: list[str | None]) -> NDArray[Any]:
        parts = (tf_idf(own, self.grams.array, self.rarity.array) for own in _counted(texts))
        return np.concatenate([self._weights[:0], *(part @ self._weights for part in parts)])

    @cached_property
    def _weights(self) -> NDArray[np.float32]:
        return self.weights.array.astype(np.float32)


def _counted(texts: list[str | None]) -> Iterator[Sparse]:
    """How often each hash occurs in each row, for some rows at a time."""
    from scipy.sparse import csr_array

    step = max(1, LETTERS_AT_ONCE * len(texts) // (sum(len(text or "") for text in texts) + 1))
    for first in range(0, len(texts), step):
        some = texts[first : first + step]
        rows, hashes = ngrams.ngrams(some)
        keys, counts = np.unique(rows.astype(np.int64) << ngrams.BITS | hashes, return_counts=True)
        ends = keys.searchsorted(np.arange(len(some) + 1) << ngrams.BITS).astype(np.int32)
        columns = (keys & (2**ngrams.BITS - 1)).astype(np.int32)
        yield csr_array((counts.astype(np.float32), columns, ends), (len(some), 2**ngrams.BITS))


def tf_idf(counts: Sparse, grams: Indices, rarity: Floats) -> Sparse:
    """A column for each known n-gram. A row's words have the length 1, and so have its letters."""
    from scipy.sparse import csr_array

    columns = grams.searchsorted(counts.indices).clip(max=len(grams) - 1)
    is_known = grams[columns] == counts.indices
    ends, columns = np.append(0, is_known.cumsum())[counts.indptr], columns[is_known]
    values = (1 + np.log(counts.data[is_known])) * rarity[columns]
    parts = 2 * np.repeat(np.arange(counts.shape[0]), np.diff(ends)) + (grams[columns] & 1)
    values /= np.sqrt(np.bincount(parts, values**2))[parts]
    stored = values.astype(np.float32), columns.astype(np.int32), ends.astype(np.int32)
    return csr_array(stored, (counts.shape[0], len(grams)))


def learn_text(
    values: pl.Series, y: Floats, classes: bool, folds: Indices, seed: int
) -> tuple[TextScores, Floats] | None:
    """The encoder, and each row's scores from the other folds. `y` is one-hot, or scaled."""
    from scipy.sparse import vstack

    counted = list(_counted(values.to_list()))
    rows_with = sum(np.bincount(part.indices, minlength=2**ngrams.BITS) for part in counted)
    most = min(MOST_GRAMS, MOST_WEIGHTS // y.shape[1])
    # What only one row has teaches nothing, and would give that row away.
    grams = np.flatnonzero(np.asarray(rows_with) >= 2)
    grams = np.sort(grams[np.argsort(-np.asarray(rows_with)[grams], kind="stable")[:most]])
    if not len(grams):
        return None
    rarity: Any = (1 + np.log(len(y) / np.asarray(rows_with)[grams])).astype(np.float32)
    x = vstack([tf_idf(counted.pop(0), grams, rarity) for _ in range(len(counted))], "csr")
    numbers = np.unique(folds[folds >= 0]).tolist() or [0]
    with ThreadPoolExecutor(2) as pool:
        models = list(
            pool.map(
                lambda k: _adagrad(
                    x, y, np.flatnonzero((folds != k) & (folds >= -1)), classes, seed
                ),
                numbers,
            )
        )
    weights = np.mean(models, axis=0)
    scores = np.zeros(y.shape)
    scores[folds < 0] = x[folds < 0] @ weights
    for k, own in zip(numbers, models, strict=True):
        scores[folds == k] = x[folds == k] @ own
    kept = slice(1, 2) if classes and y.shape[1] == 2 else slice(None)  # the two say the same
    # The best score of a row should stand out as a one-hot category does, but no more.
    unit = max(scores[:, kept].std(), np.abs(scores[:, kept]).max(axis=1).mean() / 3, 1e-9)
    table = (weights[:, kept] / unit).astype(np.float16)
    return TextScores(Stored(grams), Stored(rarity), Stored(table), values.has_nulls()), scores[
        :, kept
    ] / unit


def _adagrad(x: Sparse, y: Floats, rows: Indices, classes: bool, seed: int) -> NDArray[np.float32]:
    """Logistic or linear regression. Each step moves only the weights of its own rows' n-grams."""
    from scipy.sparse import csr_array

    random, size = np.random.default_rng(seed), int(np.clip(len(rows) // 40, 16, 512))
    mean, batches = y[rows].mean(axis=0), []
    for own in np.array_split(random.permutation(rows), len(rows) // size + 1):
        part = x[own]
        used = np.flatnonzero(np.bincount(part.indices, minlength=x.shape[1]))
        columns = np.zeros(x.shape[1], np.int32)
        columns[used] = np.arange(len(used))
        batches.append(
            (
                own,
                used,
                csr_array((part.data, columns[part.indices], part.indptr), (len(own), len(used))),
            )
        )
    start, rate = (np.log(mean + 1e-6), 1.0) if classes else (mean, 0.15)
    weights, squares = (
        np.zeros((x.shape[1], y.shape[1]), np.float32),
        np.full(x.shape[1], 1e-3, np.float32),
    )
    epochs = int(np.clip(WORK / (x.nnz * (y.shape[1] + 10)), 2, 6))
    for k in np.concatenate([random.permutation(len(batches)) for _ in range(epochs)]):
        own, used, part = batches[k]
        z = part @ (moved := weights[used]) + start
        if classes:
            z = np.exp(z - z.max(axis=1, keepdims=True))
            z /= z.sum(axis=1, keepdims=True)
        gradient = part.T @ (z - y[own]).astype(np.float32)
        squares[used] += np.einsum("ij,ij->i", gradient, gradient)
        gradient *= (rate / np.sqrt(squares[used] + SOFT))[:, None]
        weights[used] = np.subtract(moved, gradient, out=moved)
    return weights
