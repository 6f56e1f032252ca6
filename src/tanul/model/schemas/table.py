"""A table in which each row is a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tanul.io.table import Reading, Table
from tanul.messages import Message, Option, quoted
from tanul.model.preparing import Answers, Choices, Prepared
from tanul.model.rows import read_with_targets
from tanul.model.schemas import supervised
from tanul.model.schemas.columns import Columns, ColumnSchema
from tanul.preprocessing import series, structure
from tanul.preprocessing.columns import read_column
from tanul.preprocessing.edges import Edges
from tanul.preprocessing.few_rows import FEW_ROWS, NeedsTable, RowReader, few_rows
from tanul.preprocessing.leaks import gives_away
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.split import FOLDS, Split, deal_slices
from tanul.preprocessing.structure import Structure, copies, order, subjects
from tanul.preprocessing.targets import Classes
from tanul.recipes.table import Recipe, table_recipe
from tanul.runtime.examples import Rows
from tanul.storage.records import record
from tanul.typing import Floats, Indices


@record("target columns inputs")
@dataclass(frozen=True)
class TableSchema(ColumnSchema):
    sample: ClassVar[str] = "row"

    @property
    def data_kind(self) -> str:
        return "table"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.width,)

    def read(
        self, source: object, reading: Reading, lengths: ArrayLike | None = None
    ) -> tuple[Samples, Table]:
        table = self.rows(source, reading, lengths)
        return self.samples(table), table

    def read_few(self, source: Any) -> tuple[Samples, list[Message], Sequence[int]]:
        x, notes, odd_rows = self.encoding.of_rows(values := self._few_values(source))
        gaps = self.encoding.gaps(np.asarray(values, np.float64)) if notes else None
        return Samples(x, gaps=gaps), notes, odd_rows

    def _few_values(self, source: Any) -> list[list[Any]] | Floats:
        if type(source) is np.ndarray and source.shape[1:] == self._plain_shape:
            is_few = source.dtype.kind == "f" and 0 < len(source) <= FEW_ROWS
            if is_few and np.count_nonzero(np.abs(source) < 1e18) == source.size:
                values: Floats = source
                return values
        names, rows = few_rows(source)
        names = self._names_by_width.get(len(rows[0])) if names is None else names
        if names is None:
            raise NeedsTable
        return self._reader.read(rows, self._reader.find(names))

    @cached_property
    def _reader(self) -> RowReader:
        return RowReader([one.column for one in self.inputs])

    @cached_property
    def _names_by_width(self) -> dict[int, tuple[str, ...]]:
        return {len(names): tuple(names) for names in (self.needed_names, self.columns)}

    @cached_property
    def _plain_shape(self) -> tuple[int] | None:
        """Of a row of an array that already is the matrix of values, if one can be."""
        is_plain = all(i.column.kind == "number" and not i.column.missing for i in self.inputs)
        return (len(self.inputs),) if is_plain else None

    @cached_property
    def edges(self) -> Edges:
        return Edges.of(self.encoding)

    def index_of(self, column: str) -> int | None:
        names = self.input_names
        return self.feature_indices(names.index(column))[0] if column in names else None

    def recipe(self, count: int, rows: Rows, chosen: Indices) -> Recipe:
        return table_recipe(count, self.target.width, self.has_classes)


@dataclass(frozen=True)
class LabelledTable:
    """The rows that have an answer, with their columns read but not yet encoded."""

    table: Table
    answers: Answers
    columns: Columns
    structure: Structure

    @classmethod
    def read(
        cls, table: Table, targets: pl.DataFrame, choices: Choices, with_text: bool = False
    ) -> LabelledTable:
        answers = Answers.read(targets, table, choices)
        if len(answers.rows) < table.cells.height:
            table = replace(table, cells=table.cells[answers.rows])
        grouping = table.find([choices.group] if choices.group is not None else [])
        columns = Columns.read(
            table, choices, apart=grouping, drawn_from=choices.total_rows, with_text=with_text
        )
        columns.left_out |= dict.fromkeys(grouping, "it names the groups")
        return cls(table, answers, columns, _structure(table, answers, columns, choices))

    @property
    def values(self) -> list[pl.Series]:
        """After `fit`, those of the schema's inputs."""
        return list(self.columns.values.values())

    def split(self, choices: Choices) -> Split:
        """An ensemble's members hold rows out for themselves."""
        tests_latest = choices.recipe == 1 and choices.time is not None
        test = choices.test and (tests_latest or not choices.ensemble)
        validate = choices.validate and not choices.ensemble
        return self.answers.split(self.structure, choices, validate, test)

    def fit(self, training: Indices, choices: Choices) -> TableSchema:
        """Nothing is learned from any but the training rows."""
        notes = self.table.notes
        target = self.answers.fit(training, self.table)
        inputs = self.columns.fit(training, notes, choices.ensemble)
        if choices.straight and not isinstance(target, Classes):
            inputs = [one.rescaled(shift=one.encoder.fill) for one in inputs]
        point_out_leaks(self.columns, self.answers.values, notes)
        return TableSchema(target, self.table.cells.columns, inputs)

    def supervise(
        self, schema: TableSchema, training: Indices, slices: Indices | None, seed: int
    ) -> tuple[TableSchema, dict[int, Floats]]:
        """With the encoders that learn from the target. Also gives those inputs' features."""
        if not any(map(supervised.is_needed, schema.inputs, self.values, strict=True)):
            return schema, {}
        if slices is None:
            slices = deal_slices(self.structure.groups, self.answers.strata(), seed)
        folds = np.full(len(slices), supervised.UNSEEN)
        folds[training] = np.where(slices < 0, -1, slices % FOLDS)[training]
        truth = schema.target.truth(self.answers.values)
        found = supervised.learn(schema.inputs, self.values, schema.target, truth, folds, seed)
        if idle := [name for name, learned in found.items() if learned is None]:
            self.columns.leave_out(dict.fromkeys(idle, "free text that says nothing of the target"))
            self.columns.tell_unused(self.table.notes)
        each = [found.get(one.column.name, (one, None)) for one in schema.inputs]
        kept = [pair for pair in each if pair]
        known = {k: features for k, (_, features) in enumerate(kept) if features is not None}
        return replace(schema, inputs=[one for one, _ in kept]), known


def prepare(data: object, y: object, choices: Choices, reading: Reading) -> Prepared:
    table, targets = read_with_targets(data, y, list(choices.target), reading)
    # A Network of the user's own is built for the plain encoders' number of inputs.
    is_supervised = choices.recipe > 1 and not choices.whole_network
    rows = LabelledTable.read(table, targets, choices, is_supervised)
    split, found, slices = rows.split(choices), rows.structure, None
    if choices.ensemble:
        slices = deal_slices(found.groups, rows.answers.strata(), choices.seed, choices.recipe == 1)
    schema, known = rows.fit(split.training, choices), dict[int, Floats]()
    if is_supervised:
        schema, known = rows.supervise(schema, split.training, slices, choices.seed)
    samples = Samples(schema.encoding.of_columns(rows.values, len(found.groups), [], [], known))
    return Prepared(
        schema, samples, rows.answers, split, rows.columns.left_out, table.notes, found,
        is_tested=choices.test, slices=slices,
    )  # fmt: skip


def _structure(table: Table, answers: Answers, columns: Columns, choices: Choices) -> Structure:
    """What the user has said, and else what the table shows."""
    is_sought, strata = not choices.independent and choices.recipe > 1, answers.strata()
    inputs = [*columns.values.values()]
    if choices.group is not None:
        numbers = series.sequence_numbers(table, name := table.find([choices.group])[0], "group")[0]
        found = structure.of_groups(pl.Series(name, numbers), name, quoted([name]))
    elif choices.recipe == 1:
        found = Structure(copies.same_inputs(inputs))
    elif not is_sought or choices.groups is not None:
        found = Structure(np.arange(len(strata)))
    elif subject := subjects.find(table, inputs):
        name = subject[0].name
        found = structure.of_groups(subject[0], name, subject[1])
        structure.tell(table.notes, f"{name!r} names subjects, so whole ones are tested")
        if name not in table.find(choices.keep) and not table.reading.kind_of(name):
            columns.leave_out({name: "it names the subjects"})
    else:
        found = structure.of_copies(inputs, answers.values, strata, table.notes)
    found = answers.with_given(found, choices)
    if choices.time is not None and (clock := series.find_clock(table, choices.time, ())):
        times = order.filled(read_column(clock, table.column(clock.name), table))
        timed = found.in_time(times, strata, clock, order.later_words(clock, times))
        return replace(found, times=times) if choices.recipe == 1 else timed
    if is_sought and choices.times is None:
        return structure.with_order(found, columns.values, answers.values, strata, table)
    return found


def point_out_leaks(columns: Columns, answers: pl.DataFrame, notes: list[Message]) -> None:
    if len(columns.values) == 1:  # then a perfect fit is the point, and nothing could be dropped
        return
    for target in answers:
        leaks = (c.name for c, values in columns.values.items() if gives_away(values, target))
        notes.extend(
            Message(
                f"Column {name!r} alone gives {target.name!r} away. "
                "If it will not be known when you predict, leave it out with ",
                Option("drop"),
                ".",
            )
            for name in islice(leaks, 5)
        )
