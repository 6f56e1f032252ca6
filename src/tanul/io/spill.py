"""An array that grows on disk. Its file has no name, so not even a kill leaves it behind."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.errors import TanulError


class Spill:
    def __init__(self) -> None:
        # /tmp is often kept in memory, and /var/tmp is not.
        on_disk = "/var/tmp" if os.access("/var/tmp", os.W_OK) else tempfile.gettempdir()
        self._folder, self._rows = os.environ.get("TMPDIR") or on_disk, 0
        self._dtype: np.dtype[Any] = np.dtype(np.int64)
        self._shape: tuple[int, ...] = ()
        with self._clear_errors():
            self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115

    def add(self, rows: NDArray[Any]) -> None:
        self._dtype, self._shape = rows.dtype, rows.shape[1:]
        self._rows += len(rows)
        left = np.ascontiguousarray(rows).reshape(-1).view(np.uint8).data
        with self._clear_errors():
            while left:
                left = left[self._file.write(left) :]

    def array(self) -> NDArray[Any]:
        """All rows, mapped into memory. The disk is freed when the array is."""
        try:
            with self._file:
                if not self._rows:  # nothing cannot be mapped
                    return np.zeros((0, *self._shape), self._dtype)
                return np.memmap(self._file, self._dtype, "r", shape=(self._rows, *self._shape))
        except OSError as error:
            raise TanulError(
                f"Cannot map the prepared rows: {error.strerror}. They take addresses though no "
                "memory, so lift any limit of ulimit -v."
            ) from error

    @contextmanager
    def _clear_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TanulError(
                f"Cannot keep the prepared rows in {self._folder}: {error.strerror}. "
                "Make room there, or name another folder in TMPDIR."
            ) from error
