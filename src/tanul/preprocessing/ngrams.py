"""Text as hashed word and letter n-grams, which need no word list and so suit any language."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.typing import Indices

BITS, MOST_LETTERS = 21, 1000  # of a hash; of a cell, that are read
LETTER_GRAMS = 2, 3, 4, 5
_MIX, _SPACE = np.uint64(0x9E3779B97F4A7C15), ord(" ")
Hashes = NDArray[np.uint64]


def plain(cells: pl.Series) -> pl.Series:
    """Tidy text in small letters, with each mark of punctuation as a word of its own."""
    text = cells.str.slice(0, MOST_LETTERS).str.to_lowercase()
    return (
        text.str.replace_all(r"([^\w\s])", " ${1} ").str.replace_all(r"\s+", " ").str.strip_chars()
    )


def ngrams(texts: list[str | None]) -> tuple[Indices, Indices]:
    """The row and the hash of each n-gram. It is odd for words, and even for letters."""
    padded = [f" {text} " if text else " " for text in texts]
    letters = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32).astype(np.uint64)
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), [*map(len, padded)])
    by_letters = _runs(letters, rows, LETTER_GRAMS)
    by_words = _runs(*_words(letters, rows), (1, 2))
    hashes = [(h >> np.uint64(65 - BITS)) << np.uint64(1) for _, h in by_letters + by_words]
    hashes[len(by_letters) :] = [h + np.uint64(1) for h in hashes[len(by_letters) :]]
    owners = np.concatenate([own for own, _ in by_letters + by_words])
    return owners, np.concatenate(hashes).astype(np.intp)


def _runs(
    items: Hashes, rows: NDArray[Any], lengths: tuple[int, ...]
) -> list[tuple[NDArray[Any], Hashes]]:
    """For each length, the row and the hash of every run of so many items within one row."""
    found, hashes = [], np.zeros(len(items) + 1, np.uint64)
    for length in range(1, max(lengths) + 1):
        hashes = (hashes[:-1] ^ (hashes[:-1] >> np.uint64(29)) ^ items[length - 1 :]) * _MIX
        if length in lengths:
            is_whole = rows[: len(hashes)] == rows[length - 1 :]
            found.append((rows[length - 1 :][is_whole], hashes[is_whole]))
    return found


def _words(letters: Hashes, rows: NDArray[Any]) -> tuple[Hashes, NDArray[Any]]:
    """A number for each word, and its row."""
    is_letter = letters != _SPACE
    starts = np.flatnonzero(is_letter[1:] & ~is_letter[:-1]) + 1
    if not len(starts):
        return letters[:0], rows[:0]
    positions = np.arange(len(letters))
    within = positions - np.maximum.accumulate(np.where(is_letter, 0, positions))
    mixed = (letters + (within.astype(np.uint64) << np.uint64(21))) * _MIX
    return np.add.reduceat((mixed ^ (mixed >> np.uint64(31))) * _MIX * is_letter, starts), rows[
        starts
    ]
