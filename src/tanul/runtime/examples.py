"""Rows for a network, with named parts: as they were given, and once they are checked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tanul.backends.base import READABLE, Array, Backend
from tanul.io import mapped


class Rows(NamedTuple):
    """Arrays with an entry for each row."""

    x: Any
    y: Any = None
    weights: Any = None
    lengths: Any = None  # of sequences that are padded at the end

    def map(self, change: Callable[[Any], Any]) -> Rows:
        return Rows(*(None if array is None else change(array) for array in self))

    def times_classes(self, by_class: Array) -> Rows:
        """With each row's weight times that of its class."""
        weights = by_class[self.y.ravel().round().astype(np.intp)]
        return self._replace(weights=weights if self.weights is None else weights * self.weights)

    @property
    def program_inputs(self) -> list[Array]:
        """In the order in which every program takes them."""
        ordered = self.x, self.lengths, self.y, self.weights
        return [array for array in ordered if array is not None]


class Form(NamedTuple):
    """What comes with x. Each form needs a program of its own."""

    padded: bool
    # Whether y holds class indices, with no axis for the units. Or that for each output.
    indices: bool | tuple[bool, ...] = False
    weighted: bool = False


@dataclass
class Examples:
    """Checked rows, ready for a back end to read. Any network with the same ends can take them."""

    arrays: Rows
    form: Form
    largest: float  # the size of the largest number in x and y
    chosen: Array | None = None  # the indices of the rows to use, if not all
    on_disk: bool = False  # then the arrays are the user's own, and must be `read` in blocks
    by_class: Array | None = None  # on disk: the weight of each class, which `read` applies

    @classmethod
    def none(cls) -> Examples:
        """For a rank that has no rows."""
        return cls(Rows(np.zeros(0)), Form(padded=False), 0)

    @property
    def data(self) -> list[Array]:
        return self.arrays.program_inputs

    @property
    def rows(self) -> int:
        return len(self.arrays.x if self.chosen is None else self.chosen)

    @property
    def block_rows(self) -> int:
        """How many rows to read from disk at a time. Each also needs its index in the order."""
        row_bytes = 16 + sum(array[:1].size * _read_as(array).itemsize for array in self.data)
        return max(1, mapped.BLOCK_BYTES // int(row_bytes))

    def indices(self, order: Array) -> Array:
        """Indices into the arrays, for indices that count only the rows in use."""
        return order if self.chosen is None else self.chosen[order]

    def only(self, rows: Array, backend: Backend) -> Examples:
        """Some of the rows, without copying them."""
        if not len(rows):
            return Examples.none()
        chosen = rows if self.on_disk else backend.to_backend(rows).astype(np.int64)
        return replace(self, chosen=chosen)

    def with_class_weights(self, by_class: Array, backend: Backend) -> Examples:
        form = self.form._replace(weighted=True)
        if self.on_disk:
            return replace(self, form=form, by_class=by_class)
        arrays = self.arrays.times_classes(backend.to_backend(by_class))
        return replace(self, form=form, arrays=arrays)

    def in_file_order(self) -> Examples:
        """The same rows, sorted, so that neighbours can be read together."""
        last = -1
        for _, part in mapped.parts_of(np.zeros(0) if self.chosen is None else self.chosen):
            if part[0] < last or (part[1:] < part[:-1]).any():
                return replace(self, chosen=np.sort(np.asarray(self.chosen)))
            last = int(part[-1])
        return self

    def read(self, runs: list[slice]) -> Rows:
        """Copies these runs of the rows in use from disk into NumPy arrays."""
        wanted: list[mapped.Run] = [*runs]
        if self.chosen is not None:
            ends = np.cumsum([run.stop - run.start for run in runs])
            wanted = [*np.split(mapped.take(self.chosen, wanted, np.int64), ends[:-1])]
        rows = self.arrays.map(lambda array: mapped.take(array, wanted, _read_as(array)))
        return rows if self.by_class is None else rows.times_classes(self.by_class)

    def on(self, backend: Backend, rows: Rows) -> Examples:
        """Rows that were `read`, as examples in the back end's memory."""
        arrays = rows.map(lambda array: backend.accept(backend.to_backend(array)))
        return Examples(arrays, self.form, self.largest)

    def blocks(self, backend: Backend) -> Iterator[Examples]:
        """All the rows in order, in parts that the back end can read."""
        if not self.on_disk:
            yield self
            return
        for first in range(0, self.rows, size := self.block_rows):
            yield self.on(backend, self.read([slice(first, min(first + size, self.rows))]))


def _read_as(array: Array) -> np.dtype[Any]:
    return np.dtype(array.dtype if array.dtype in READABLE else np.float32)
