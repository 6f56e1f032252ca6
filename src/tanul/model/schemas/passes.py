"""Data that are read a block at a time, as often as `large` asks: tables, and arrays on disk."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.array_files import is_array_file, read_arrays
from tanul.io.blocks import read_blocks
from tanul.io.frames import to_frame
from tanul.io.table import Reading, Table
from tanul.messages import Message
from tanul.model.footprint import block_places, copied, mapped
from tanul.model.preparing import Answers, Choices
from tanul.model.rows import read_with_targets
from tanul.model.schemas import arrays as array_kind
from tanul.model.schemas.base import Schema
from tanul.model.schemas.columns import Columns
from tanul.model.schemas.table import TableSchema, point_out_leaks
from tanul.preprocessing import arrays
from tanul.preprocessing.bands import BandColumn, checked_edges
from tanul.preprocessing.columns import CategoryColumn, read_column
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.sampling import Hashes
from tanul.preprocessing.targets import Target
from tanul.typing import Indices


@dataclass(frozen=True)
class Block:
    table: Table  # the inputs, if they are a table's
    cells: pl.DataFrame  # the targets
    first: int  # the number of its first row


class Passes(ABC):
    validates = False  # whether rows are set aside to choose the epoch

    def __init__(self, data: object, y: object, choices: Choices, reading: Reading) -> None:
        self.data, self.x, self.y = data, mapped(data), _sliceable(y)
        self.choices, self.reading = choices, reading
        self.left_out: dict[str, str] = {}
        if self.x is not None:
            self._check_answers(len(self.x))

    def blocks(self) -> Iterator[Block]:
        first = 0
        tables = (table for table in self._tables() if table.cells.height or table.notes)
        for table in tables:
            end = first + table.cells.height
            if self.y is not None and len(self.y) < end:
                self._check_answers(end + sum(rest.cells.height for rest in tables))
            y = None if self.y is None else self.y[first:end]
            yield Block(
                *read_with_targets(table, y, list(self.choices.target), self.reading), first
            )
            first = end
        self._check_answers(first)

    def _check_answers(self, count: int) -> None:
        if self.y is not None and len(self.y) != count:
            raise TanulError(f"x has {count:,} samples, but y has {len(self.y):,}.")

    def classes_of(self, block: Block) -> list[pl.Series]:
        """The band of each row, so that the sample misses no band."""
        if self.choices.bands is None:
            return []
        column = BandColumn(block.cells.columns[0], edges=checked_edges(self.choices.bands))
        return [column.read(block.cells.to_series(), block.table).alias(" band")]

    @abstractmethod
    def _tables(self) -> Iterator[Table]: ...

    @abstractmethod
    def study(self, sample: Table, places: Indices, count: int) -> tuple[Hashes, int]:
        """See what the inputs are. Gives each row's hash, and about how many bytes one takes."""

    @abstractmethod
    def fit(self, target: Target, sample: Table, answers: Answers, training: Indices) -> Schema:
        """The schema, from the training rows of the sample that was studied."""

    @abstractmethod
    def encode(self, schema: Any, block: Block) -> tuple[Samples, Hashes]: ...


class TablePasses(Passes):
    validates = True

    def _tables(self) -> Iterator[Table]:
        if self.x is not None:
            parts = (copied(self.x, rows) for rows in block_places(self.x))
            return (Table(to_frame(part, "x"), self.reading) for part in parts)
        path = Path(str(self.data)).expanduser()
        return (sheet.table for sheet in read_blocks(path, self.choices.target, self.reading))

    def study(self, sample: Table, places: Indices, count: int) -> tuple[Hashes, int]:
        self.grouping = sample.find([] if self.choices.group is None else [self.choices.group])
        self.columns = Columns.read(sample, self.choices, self.grouping, drawn_from=count)
        self.left_out = self.columns.left_out
        self.left_out |= dict.fromkeys(self.grouping, "it names the groups")
        values = self.columns.values
        self.hashed = sorted(values, key=lambda column: column.name)  # whatever their order
        size = sum(min(v.n_unique(), 256) if v.dtype == pl.String else 2 for v in values.values())
        hashes = self._hashes(sample, [values[column] for column in self.hashed])
        if self.grouping and not np.ptp(hashes):
            raise TanulError(f"--group needs two groups or more, but {self.grouping[0]!r} has one.")
        return hashes, 4 * size

    def fit(self, target: Target, sample: Table, answers: Answers, training: Indices) -> Schema:
        inputs = self.columns.fit(training, sample.notes, self.choices.ranked)
        point_out_leaks(self.columns, answers.values, sample.notes)
        return TableSchema(target, sample.cells.columns, inputs)

    def encode(self, schema: TableSchema, block: Block) -> tuple[Samples, Hashes]:
        table, notes = block.table, list[Message]()
        values = {c: read_column(c, table.cells[c.name], table) for c in self.hashed}
        used = (values[one.column] for one in schema.inputs)
        x = schema.encoding.of_columns(used, table.cells.height, notes, [])
        # A value beyond those of the sample is no news.
        table.notes += [n for n in notes if n.topic != "far out"]
        return Samples(x), self._hashes(table, list(values.values()))

    def _hashes(self, table: Table, values: list[pl.Series]) -> Hashes:
        for name in self.grouping:
            values = [CategoryColumn(name, keep_case=True).read(table.cells[name], table)]
            if values[0].has_nulls():
                raise TanulError(f"Every row needs a group, but {name!r} has empty cells.")
        rows = pl.DataFrame({str(place): column for place, column in enumerate(values)})
        return rows.hash_rows(self.choices.seed).to_numpy()


class ArrayPasses(Passes):
    """A block's table only numbers its samples. They are read when they are needed."""

    x: NDArray[Any]

    def _tables(self) -> Iterator[Table]:
        if self.y is None:
            raise TanulError("There are no answers to learn: give y, or --labels FILE.npy.")
        for rows in block_places(self.x):
            yield Table(pl.DataFrame({"sample": np.arange(rows.start, rows.stop)}))

    def study(self, sample: Table, places: Indices, count: int) -> tuple[Hashes, int]:
        self.places, size = places, prod(self.x.shape[1:])
        given = self.choices.lengths
        self.lengths = arrays.with_lengths(Samples(self.x), given).lengths
        some = self._given(self._few(places))
        self.kind = array_kind.named_kind(self.choices.kind) or arrays.guess_kind(
            some, sample.notes
        )
        # Signals that are padded with NaN show it in their last step.
        self.is_padded = given is not None or (
            self.kind == "signals"
            and self.x.dtype.kind == "f"
            and any(np.isnan(copied(self.x, (rows, -1))).any() for rows in block_places(self.x))
        )
        parts = np.array_split(places, 1 + len(places) * size // array_kind.NUMBERS_AT_ONCE)
        hashes = np.concatenate([self._hashes(self._picked(part)) for part in parts])
        return hashes, size * (1 if self.x.dtype == np.uint8 and self.kind != "signals" else 4)

    def fit(self, target: Target, sample: Table, answers: Answers, training: Indices) -> Schema:
        raw = self._raw(self._few(self.places[training]))
        return array_kind.fit_schema(raw, np.arange(len(raw)), self.kind, target, self.choices)

    def encode(self, schema: array_kind.ArraySchema, block: Block) -> tuple[Samples, Hashes]:
        raw = self._raw(np.arange(block.first, block.first + block.cells.height))
        samples = schema.encode(raw)
        if self.is_padded and samples.lengths is None:
            samples = replace(samples, lengths=np.full(len(raw), raw.x.shape[1]))
        return samples, self._hashes(raw.x)

    def _few(self, places: Indices) -> Indices:
        return places[:: 1 + len(places) * prod(self.x.shape[1:]) // array_kind.NUMBERS_AT_ONCE]

    def _picked(self, places: Indices) -> NDArray[Any]:
        """Scattered samples bring their neighbours into memory, so few are read at a time."""
        span = max(1, 2**25 // self.x[0].nbytes)
        parts = np.split(places, np.flatnonzero(np.diff(places // span)) + 1)
        return np.concatenate([copied(self.x, part) for part in parts])

    def _given(self, places: Indices) -> Samples:
        lengths = None if self.lengths is None else self.lengths[places]
        return arrays.read_samples(self._picked(places), lengths, "train")[0]

    def _raw(self, places: Indices) -> Samples:
        return arrays.as_kind(self._given(places), self.kind, places)

    def _hashes(self, x: NDArray[Any]) -> Hashes:
        salt = str(self.choices.seed).encode()[-16:]
        digests = (blake2b(one.tobytes(), digest_size=8, salt=salt).digest() for one in x)
        return np.frombuffer(b"".join(digests), np.uint64)


def _sliceable(y: object) -> NDArray[Any] | pl.DataFrame | None:
    """Answers from which a block's can be cut."""
    if is_array_file(y):
        on_disk = mapped(y)
        y = read_arrays(Path(str(y)).expanduser(), "train")[0]["x"] if on_disk is None else on_disk
    if isinstance(y, str):
        raise TanulError("Say what to predict, with either --target COLUMN or an array y.")
    if y is None or (isinstance(y, np.ndarray) and y.ndim and y.dtype.kind in "biufU"):
        return y
    return to_frame(y.astype(str) if isinstance(y, np.ndarray) and y.dtype.kind == "S" else y, "y")
