"""A long table: a row for each step, and a column that names the sequence it belongs to."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tanul.errors import TanulError
from tanul.export.bundle import Bundle
from tanul.io.table import Reading, Table
from tanul.model.preparing import Answers, Choices, Prepared
from tanul.model.rows import read_with_targets
from tanul.model.schemas.columns import Columns, ColumnSchema, order_fact
from tanul.network import Network
from tanul.preprocessing import series
from tanul.preprocessing.columns import CategoryColumn
from tanul.preprocessing.samples import Samples, padded
from tanul.preprocessing.structure import Structure, copies
from tanul.recipes.convolutional import signal_recipe
from tanul.recipes.table import Recipe
from tanul.runtime.examples import Rows
from tanul.storage.records import record
from tanul.typing import Indices


@record("target columns inputs sequence clock length")
@dataclass(frozen=True)
class SequenceSchema(ColumnSchema):
    sequence: str
    clock: series.Clock | None
    length: int  # of the longest sequence in training

    sample: ClassVar[str] = "sequence"

    @property
    def data_kind(self) -> str:
        return "sequences"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.length, self.width

    @property
    def needed_names(self) -> list[str]:
        return [self.sequence, *([self.clock.name] if self.clock else []), *self.input_names]

    def read(
        self, source: object, reading: Reading, lengths: ArrayLike | None = None
    ) -> tuple[Samples, Table]:
        table = self.rows(source, reading, lengths)
        numbers, names = series.sequence_numbers(table, self.sequence)
        targets = []
        with suppress(TanulError):  # sequences to predict need no target
            targets = table.find(self.target_names)
        cells = [series.one_for_each(table.cells[t], numbers, names, table) for t in targets]
        samples = self.cut(table, numbers)
        odd = [numbers[rows] for rows in table.odd_rows]
        return samples, replace(table, cells=pl.DataFrame([names, *cells]), odd_rows=odd)

    def cut(self, table: Table, numbers: Indices) -> Samples:
        order = np.lexsort((series.read_times(self.clock, table), numbers))
        return padded(self.encode(table)[order], np.bincount(numbers), least=self.length)

    def recipe(self, count: int, rows: Rows, chosen: Indices) -> Recipe:
        return signal_recipe(count, self.shape, self.target.width, self.has_classes)

    def facts(self) -> list[tuple[str, str]]:
        about = f"up to {self.length:,} in each {self.sequence!r}"
        return [("Steps", about), order_fact(self.clock), *super().facts()]

    def bundle(self, network: Network) -> Bundle:
        sequence, clock = CategoryColumn(self.sequence).field(), self.clock
        bundle = replace(super().bundle(network), sample="sequence", sequence=sequence)
        return replace(bundle, clock=clock.field()) if clock else bundle


def prepare(data: object, y: object, choices: Choices, reading: Reading) -> Prepared:
    table, cells = read_with_targets(data, y, list(choices.target), reading)
    (name,) = table.find([str(choices.sequence)])
    numbers, names = series.sequence_numbers(table, name)
    each = pl.DataFrame([series.one_for_each(one, numbers, names, table) for one in cells])
    answers = Answers.read(each, table, choices)

    others = [c for c in table.cells.columns if c not in (name, *table.find(choices.drop))]
    clock = series.find_clock(table, choices.time, others)
    columns = Columns.read(table, choices, apart=[name, *([clock.name] if clock else [])])
    steps = pl.DataFrame(list(columns.values.values())).hash_rows().to_numpy()
    contents = np.zeros(len(names), np.uint64)
    np.add.at(contents, numbers, steps)  # the same for copies of a sequence
    found = answers.with_given(Structure(copies.leaders(contents[answers.rows])), choices)
    split = answers.split(found, choices, validate=False, test=choices.test)

    training = np.flatnonzero(np.isin(numbers, answers.rows[split.training]))
    schema = SequenceSchema(
        answers.fit(split.training, table),
        table.cells.columns,
        columns.fit(training, table.notes),
        name,
        clock,
        length=int(np.bincount(numbers).max()),
    )
    samples = schema.cut(replace(table, notes=[]), numbers)[answers.rows]
    return Prepared(schema, samples, answers, split, columns.left_out, table.notes, found)
