"""Reads memory-mapped arrays, and hands back the pages, so that only a little stays in memory."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tanul.typing import Indices

BLOCK_BYTES = 32 << 20  # that are read at a time. A smaller file is used like any other array
PART = 1 << 17  # numbers looked at together, so that they are read from memory only once
_AROUND = 2 << 20  # bytes that the system may map when one of them is touched
Run = slice | Indices  # rows that are read together


def is_on_disk(array: Any) -> bool:
    """Whether this is a view of an `np.memmap`, and too large to be taken at once."""
    return _memmap_behind(array) is not None and array.nbytes > BLOCK_BYTES


def take(array: NDArray[Any], runs: Sequence[Run], dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A copy of these runs of rows, one after another. The array may be mapped or not."""
    pages = _Pages(array)
    for run in runs:  # a disk is quicker when it is asked for many runs at once
        pages.fetch(run)
    ends = np.cumsum([run.stop - run.start if isinstance(run, slice) else len(run) for run in runs])
    out = _empty((int(ends[-1]), *array.shape[1:]), np.dtype(dtype or array.dtype))
    for run, part in zip(runs, np.split(out, ends[:-1]), strict=True):
        if isinstance(run, slice):
            part[...] = array[run]
            pages.release(run.start, run.stop - 1)
        else:
            _pick(array, run, part, pages)
    return out


def _empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A block gets pages of its own: malloc would keep freed ones, in a heap for each thread."""
    size = prod(shape) * dtype.itemsize
    return np.ndarray(shape, dtype, mmap.mmap(-1, size) if size > _AROUND else None)


def parts_of(array: Any) -> Iterator[tuple[int, Any]]:
    """Small parts of an array, each with the index of its first row. On a GPU, the whole."""
    if not isinstance(array, np.ndarray) or array.size <= PART:
        if len(array):
            yield 0, array
        return
    rows, pages = max(1, PART * len(array) // array.size), _Pages(array)
    for first in range(0, len(array), 8 * rows):
        end = min(len(array), first + 8 * rows)
        for start in range(first, end, rows):
            yield start, array[start : start + rows]
        pages.release(first, end - 1)


def _pick(array: NDArray[Any], rows: Indices, out: NDArray[Any], pages: _Pages) -> None:
    """Takes scattered rows in the file's order, a few megabytes of it at a time."""
    order = np.argsort(rows, kind="stable")
    rows, reach = rows[order], 4 * _AROUND // max(1, abs(array.strides[0])) + 1
    while len(rows):
        near = rows.searchsorted(rows[0] + reach)
        places, taken = order[:near], rows[:near]
        out[places] = array[taken]
        pages.release(int(rows[0]), int(rows[near - 1]))
        rows, order = rows[near:], order[near:]


class _Pages:
    """Tells the system which rows of a mapped array will be needed, and which no longer are."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array, whole = array, _memmap_behind(array)
        # In mode "c" the pages hold the user's own changes, which must not be thrown away.
        can_release = whole is not None and whole.mode != "c" and hasattr(mmap, "MADV_DONTNEED")
        self._map = whole.base if can_release and array.nbytes > BLOCK_BYTES // 8 else None
        if self._map is not None:
            start = array.ctypes.data - np.frombuffer(self._map, np.uint8).ctypes.data
            ends = np.array(
                [s * (n - 1) for s, n in zip(array.strides, array[:1].shape, strict=True)]
            )
            self._first_row = start + int(ends[ends < 0].sum()), start + int(ends[ends > 0].sum())

    def fetch(self, run: Run) -> None:
        if self._map is None or not self.array.flags.c_contiguous:
            return
        if isinstance(run, slice):
            self._advise("MADV_WILLNEED", run.start, run.stop - 1, mmap.PAGESIZE)
        elif np.ptp(run) < 2 * len(run):  # most of the rows between its ends
            self._advise("MADV_WILLNEED", int(run.min()), int(run.max()), mmap.PAGESIZE)

    def release(self, first: int, last: int) -> None:
        """Takes these rows out of the process's memory. The file and its cache keep them."""
        self._advise("MADV_DONTNEED", first, last, _AROUND)

    def _advise(self, advice: str, first: int, last: int, margin: int) -> None:
        if self._map is None:
            return
        steps = first * self.array.strides[0], last * self.array.strides[0]
        low = max(0, self._first_row[0] + min(steps) - margin) // mmap.PAGESIZE * mmap.PAGESIZE
        high = self._first_row[1] + max(steps) + self.array.itemsize + margin
        with suppress(OSError):  # it is only advice, which locked pages refuse
            self._map.madvise(getattr(mmap, advice), low, high - low)


def _memmap_behind(array: Any) -> Any:
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array
        array = array.base
    return None
