"""Tables, signals and images that are larger than memory.

A first pass draws a sample, which is prepared and split like any data in memory. A second pass
reads every row as a trained model would, and writes it to disk. A copy of a drawn row, or a row
of its group, is held out whenever that row is. All other rows are always learned.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, prod
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io import mapped
from tanul.io.array_files import is_array_file, memory_map, read_arrays
from tanul.io.files import read_blocks
from tanul.io.formats import parquet
from tanul.io.frames import to_frame
from tanul.io.spill import Spill
from tanul.io.table import Reading, Table
from tanul.messages import Count, Message, Notebook, Option, counted
from tanul.model import footprint, schemas
from tanul.model.preparing import Choices, OnDisk, Prepared
from tanul.model.rows import no_target, read_with_targets, usable_rows
from tanul.preprocessing import arrays
from tanul.preprocessing.columns import read_column
from tanul.preprocessing.columns.band import BandColumn, checked_edges
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.sampling import (
    ROW,
    Leaders,
    Reservoir,
    group_hashes,
    learned,
    nearest,
    row_hashes,
)
from tanul.preprocessing.targets import Classes, read_targets
from tanul.preprocessing.weights import checked_weights
from tanul.runtime.examples import Rows
from tanul.training.ranks import Ranks
from tanul.typing import Floats, Indices


def refusal(option: Option) -> TanulError:
    return TanulError(
        option,
        " needs all rows in memory, and these data are too large for that. Leave it out, "
        "use fewer rows, or set TANUL_MEMORY_MB to the megabytes that they may take.",
    )


def prepare(data: object, y: object, choices: Choices, reading: Reading, ranks: Ranks) -> Prepared:
    """Of the rows on disk, each rank keeps every so many."""
    for option in ("sequence", "forecast", "window"):
        if getattr(choices, option) is not None:
            raise refusal(Option(option))
    stream = Stream(data, y, choices, reading)
    sample, count = _draw(stream)
    beside = {"group": choices.groups, "time": choices.times}
    if given := [name for name, values in beside.items() if values is not None]:
        raise TanulError("Beyond memory, ", Option(given[0]), " can only name a column of a table.")
    weights = None
    if choices.sample_weight is not None:
        weights = checked_weights(choices.sample_weight, count)
    inputs, lengths = stream.inputs(sample)
    drawn = replace(
        choices, lengths=lengths, total_rows=count,
        sample_weight=None if weights is None else weights[sample.rows],
    )  # fmt: skip
    if y is None:
        inputs = replace(sample.table, cells=sample.table.cells.hstack(sample.targets))
    ready = schemas.prepare(inputs, None if y is None else sample.targets, drawn, reading)
    answers = replace(ready.answers, rows=sample.rows[ready.answers.rows], given=count)
    ready = replace(ready, answers=answers)
    writer = _Writer(stream, ready, sample, weights, ranks)
    for block in stream.blocks():
        writer.add(block)
    if writer.seen != count:
        raise TanulError("The data changed while they were being read.")
    return writer.prepared()


@dataclass(frozen=True)
class Block:
    table: Table  # a table's inputs. For arrays it only numbers the samples
    targets: pl.DataFrame
    rows: Indices  # in the whole data


class Stream:
    """Data that are read a block at a time, as often as is needed."""

    def __init__(self, data: object, y: object, choices: Choices, reading: Reading) -> None:
        self.data, self.y, self.choices, self.reading = data, _sliceable(y), choices, reading
        self.x, self.holds_arrays = memory_map(data), schemas.holds_arrays(data, choices)
        self.kind = arrays.named_kind(choices.kind)
        if self.x is not None:
            self._check_answers(len(self.x))
        if not self.holds_arrays:
            return
        if self.x is None:
            raise TanulError(arrays.NOT_ARRAYS)
        if self.y is None:
            raise schemas.arrays.no_answers()
        self.lengths = arrays.with_lengths(Samples(self.x), choices.lengths).lengths

    def blocks(self) -> Iterator[Block]:
        first = 0
        tables = (table for table in self._tables() if table.cells.height or table.notes)
        for table in tables:
            end = first + table.cells.height
            if self.y is not None and len(self.y) < end:
                self._check_answers(end + sum(rest.cells.height for rest in tables))
            y = None if self.y is None else self.y[first:end]
            inputs, targets = read_with_targets(table, y, list(self.choices.target), self.reading)
            yield Block(inputs, targets, np.arange(first, end))
            first = end
        self._check_answers(first)

    def _tables(self) -> Iterator[Table]:
        if (x := self.x) is None:
            path = Path(str(self.data)).expanduser()
            for sheet in read_blocks(path, self.choices.target, self.reading):
                yield sheet.table
            return
        step = max(1, parquet.BLOCK_CELLS // max(1, prod(x.shape[1:])))
        for first in range(0, len(x), step):
            rows = slice(first, min(first + step, len(x)))
            cells = (
                np.arange(rows.start, rows.stop) if self.holds_arrays else mapped.take(x, [rows])
            )
            yield Table(to_frame(cells, "x"), self.reading)

    def inputs(self, block: Block) -> tuple[object, Indices | None]:
        """What a schema reads, with the lengths of signals. Arrays are fetched only now."""
        if not self.holds_arrays or self.x is None:
            return block.table, None
        x = mapped.take(self.x, [block.rows])
        lengths = None if self.lengths is None else self.lengths[block.rows]
        samples = arrays.read_samples(x, lengths, "train")[0]
        self.kind = self.kind or arrays.guess_kind(samples, [])
        arrays.as_kind(
            samples, self.kind, block.rows
        )  # names a bad sample by its index in the data
        return x, lengths

    def _check_answers(self, count: int) -> None:
        if self.y is not None and len(self.y) != count:
            raise TanulError(f"x has {count:,} samples, but y has {len(self.y):,}.")


def _sliceable(y: object) -> NDArray[Any] | pl.DataFrame | None:
    """Answers from which a block's can be cut."""
    if is_array_file(y):
        on_disk = memory_map(y)
        y = read_arrays(Path(str(y)).expanduser(), "train")[0]["x"] if on_disk is None else on_disk
    if isinstance(y, str):
        raise no_target()
    if y is None or (isinstance(y, np.ndarray) and y.ndim and y.dtype.kind in "biufU"):
        return y
    return to_frame(y.astype(str) if isinstance(y, np.ndarray) and y.dtype.kind == "S" else y, "y")


def _draw(stream: Stream) -> tuple[Block, int]:
    """The first pass. Gives the sample, and how many rows there are in all."""
    reservoir, choices = None, stream.choices
    for block in stream.blocks():
        targets = block.targets
        if choices.bands is not None:  # so that the sample misses no band
            bands = BandColumn(targets.columns[0], edges=checked_edges(choices.bands))
            targets = targets.hstack([bands.read(targets.to_series(), block.table).alias(" band")])
        rows = block.table.cells.hstack(targets)
        if reservoir is None:
            size = footprint.sample_size(stream.x if stream.holds_arrays else None, rows)
            reservoir = Reservoir(size, rows.columns, targets.columns, choices.seed)
        reservoir.add(rows)
    assert reservoir is not None
    rows, last = reservoir.rows(), block.table
    table = Table(rows[last.cells.columns], last.reading, last.separator, is_typed=last.is_typed)
    table.decimal_mark = last.decimal_mark
    return Block(table, rows[block.targets.columns], rows[ROW].to_numpy()), reservoir.count


class _Writer:
    """The second pass."""

    def __init__(
        self, stream: Stream, ready: Prepared, sample: Block, weights: Floats | None, ranks: Ranks
    ) -> None:
        self.stream, self.ready, self.weights, self.ranks = stream, ready, weights, ranks
        drawn = sample.table.rows(pl.Series(np.isin(sample.rows, ready.answers.rows)))
        hashes = self._hashes(drawn, ready.samples.x)
        self.leaders = Leaders(ready.answers.rows, hashes, ready.structure.groups)
        self.rows, self.leader_of_each = Rows(Spill(), Spill(), Spill(), Spill()), Spill()
        self.seen, self.is_padded = 0, False
        self.counts = np.zeros(len(ready.samples) + 1, np.int64)
        self.in_classes = np.zeros(ready.schema.target.width, np.int64)
        # What was counted in the sample is counted again in the whole.
        self.notebook = Notebook()
        self.notebook.add(n for n in ready.notes if not any(isinstance(p, Count) for p in n.parts))

    def _hashes(self, table: Table, x: NDArray[Any]) -> NDArray[np.uint64]:
        group = self.ready.structure.subject
        return row_hashes(x) if group is None else group_hashes(table, group)

    def _leaders(self, table: Table, x: NDArray[Any], rows: Indices, usable: Indices) -> Indices:
        """If whole stretches are held out, each row stays with the sample that is nearest to it."""
        found, answers = self.ready.structure, self.ready.answers
        if found.positions is None:
            return self.leaders.of(rows[usable], self._hashes(table, x)[usable])
        if found.clock is None:
            return nearest(answers.rows, rows[usable])
        clock = found.clock
        times = read_column(clock, table.column(clock.name), table).fill_null(-np.inf).to_numpy()
        return nearest(found.positions, times[usable])

    def add(self, block: Block) -> None:
        schema, (inputs, lengths) = self.ready.schema, self.stream.inputs(block)
        self.seen += len(block.rows)
        samples, table = schema.read(inputs, self.stream.reading, lengths)
        values = read_targets(schema.target.columns, block.targets, table)
        weights = np.ones(len(samples)) if self.weights is None else self.weights[block.rows]
        usable = usable_rows(values, weights, table.notes)
        # A value beyond those of the sample is no news.
        self.notebook.add(note for note in table.notes if note.topic != "far out")
        if not len(usable):
            return
        if schema.data_kind == "table":  # drawn rows keep the features that held their answers out
            drawn = self.ready.answers.rows
            samples.x[np.isin(block.rows, drawn)] = self.ready.samples.x[np.isin(drawn, block.rows)]
        leaders = self._leaders(table, samples.x, block.rows, usable)
        truth: NDArray[Any] = schema.target.truth(values[usable])
        self._count_classes(truth, leaders)
        turn = slice((self.ranks.rank - self.counts.sum()) % self.ranks.size, None, self.ranks.size)
        self.counts += np.bincount(leaders, minlength=len(self.counts))

        own, y = usable[turn], schema.target.encode(truth)[turn]
        self.is_padded |= samples.lengths is not None
        lengths = samples.mask.sum(axis=1)[own] if schema.data_kind == "signals" else own[:0]
        self.rows.x.add(samples.x[own])
        self.rows.y.add(y.astype(np.float32 if y.ndim > 1 else np.int32))
        self.rows.weights.add((weights[own] / self.ready.mean_weight).astype(np.float32))
        self.rows.lengths.add(lengths.astype(np.int32))
        self.leader_of_each.add(leaders[turn].astype(np.int32))

    def _count_classes(self, truth: NDArray[Any], leaders: Indices) -> None:
        """Their shares are those of all training rows, for a rare class may be rarer still."""
        if isinstance(target := self.ready.schema.target, Classes):
            if truth.min() < 0:
                name = target.columns[0].name
                raise TanulError(f"{name!r} has too many different values for classes.")
            is_learned = learned(self.ready.split.training, len(self.ready.samples))[leaders]
            self.in_classes += np.bincount(truth[is_learned], minlength=target.width)

    def prepared(self) -> Prepared:
        schema, rows = self.ready.schema, self.rows.map(Spill.array)
        if isinstance(schema.target, Classes):
            shares = (self.in_classes / self.in_classes.sum()).tolist()
            schema = replace(schema, target=replace(schema.target, shares=shares))
        rows = rows if self.is_padded else rows._replace(lengths=None)
        count = int(self.counts.sum())
        megabytes = ceil(count * prod(schema.shape) * rows.x.itemsize / 2**20)
        how = Message(
            f"The data are too large to hold in memory, so {counted(count, schema.sample)} were "
            f"read from a temporary file of {megabytes:,.0f} MB. A random sample of them sets the "
            "scaling and the categories, and measures the error."
        )
        on_disk = OnDisk(rows, self.leader_of_each.array(), self.counts)
        return replace(
            self.ready, schema=schema, notes=[how, *self.notebook.take()], on_disk=on_disk
        )
