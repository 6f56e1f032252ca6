"""Reads memory-mapped arrays, and hands back the pages, so that only a little stays in memory."""

import mmap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.backends.base import Array

BLOCK_BYTES = 32 << 20  # that are read at a time. A smaller file is used like any other array
Run = slice | NDArray[np.int64]  # rows that are read together
_AROUND = 2 << 20  # bytes that the system may map when one of them is touched
_PART = 1 << 17  # numbers looked at together, so that they are read from memory only once


def is_on_disk(array: Any) -> bool:
    """Whether this is a view of an `np.memmap`, and too large to be taken at once."""
    return _memmap_behind(array) is not None and array.nbytes > BLOCK_BYTES


def _memmap_behind(array: Any) -> Any:
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array
        array = array.base
    return None


class Reader:
    """Copies rows out of a NumPy array, which may be mapped or not."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array, whole = array, _memmap_behind(array)
        # In mode "c" the pages hold the user's own changes, which must not be thrown away.
        can_release = whole is not None and whole.mode != "c" and hasattr(mmap, "MADV_DONTNEED")
        self._map = whole.base if can_release and array.nbytes > BLOCK_BYTES // 8 else None
        if self._map is not None:
            start = array.ctypes.data - np.frombuffer(self._map, np.uint8).ctypes.data
            ends = np.multiply(array.strides, np.subtract(array[:1].shape, 1))
            self._first_row = start + int(ends[ends < 0].sum()), start + int(ends[ends > 0].sum())

    def read(self, runs: list[Run], out: NDArray[Any]) -> None:
        """Fills `out` with these runs of rows, one after another."""
        if self._map is not None and self.array.flags.c_contiguous:
            for run in runs:  # a disk is quicker when it is asked for many places at once
                if isinstance(run, slice):
                    self._advise("MADV_WILLNEED", run.start, run.stop - 1, mmap.PAGESIZE)
        done = 0
        for run in runs:
            count = run.stop - run.start if isinstance(run, slice) else len(run)
            if isinstance(run, slice):
                out[done : done + count] = self.array[run]
                self.release(run.start, run.stop - 1)
            else:
                places = np.argsort(run, kind="stable")
                self._pick(run[places], out, done + places)
            done += count

    def _pick(self, rows: NDArray[Any], out: NDArray[Any], places: NDArray[Any]) -> None:
        """Takes sorted rows a few megabytes of the file at a time."""
        reach = 4 * _AROUND // max(1, abs(self.array.strides[0])) + 1
        while len(rows):
            near = len(rows) if self._map is None else rows.searchsorted(rows[0] + reach)
            out[places[:near]] = self.array[rows[:near]]
            self.release(int(rows[0]), int(rows[near - 1]))
            rows, places = rows[near:], places[near:]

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


def parts_of(array: Array) -> Iterator[tuple[int, Array]]:
    """Small parts of an array, each with the number of its first row. On a GPU, the whole."""
    if not isinstance(array, np.ndarray) or array.size <= _PART:
        if len(array):
            yield 0, array
        return
    rows, reader = max(1, _PART * len(array) // array.size), Reader(array)
    for first in range(0, len(array), 8 * rows):
        end = min(len(array), first + 8 * rows)
        for start in range(first, end, rows):
            yield start, array[start : start + rows]
        reader.release(first, end - 1)
