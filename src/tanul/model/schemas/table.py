"""A table in which each row is a sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tanul.errors import TanulError
from tanul.io.table import Reading, Table
from tanul.messages import Message, Option
from tanul.model.preparing import Answers, Choices, Prepared
from tanul.model.rows import read_with_targets
from tanul.model.schemas.columns import Columns, ColumnSchema
from tanul.preprocessing import series
from tanul.preprocessing.encoders import OneHot
from tanul.preprocessing.encoding import UNKNOWN, encode
from tanul.preprocessing.few_rows import FEW_ROWS, NeedsTable, RowReader, few_rows
from tanul.preprocessing.inputs import Input
from tanul.preprocessing.leaks import gives_away
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.split import Split, copy_groups, deal_slices, split_at_a_time
from tanul.preprocessing.targets import Classes
from tanul.recipes.table import Recipe, table_recipe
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
        return Samples(self.encode(table)), table

    def read_few(self, source: Any) -> tuple[Samples, list[Message], Sequence[int]]:
        values, unknown = self._few_values(source)
        x, usual = self.encoding(values)
        if usual and not unknown:
            return Samples(x), [], ()
        notes = []
        for k, (far, empty) in enumerate(self.encoding.oddities(values).T.tolist()):
            if far or empty or k in unknown:
                notes += self.encoding.note(k, far, empty, unknown.get(k, ()))
        return Samples(x), notes, self.encoding.absurd(values).tolist()

    def _few_values(self, source: Any) -> tuple[Floats, dict[int, list[str]]]:
        """The matrix of values, and each column's unknown categories."""
        unknown: dict[int, list[str]] = {}
        if type(source) is np.ndarray and source.shape[1:] == self._plain_shape:
            is_few = source.dtype.kind == "f" and 0 < len(source) <= FEW_ROWS
            if is_few and np.count_nonzero(np.abs(source) < 1e18) == source.size:
                return source.astype(np.float64, copy=False), unknown
        names, rows = few_rows(source)
        names = self._names_by_width.get(len(rows[0])) if names is None else names
        if names is None:
            raise NeedsTable
        values = self._reader.read(rows, self._reader.find(names))
        for row in values:
            for k, places in self._places:
                place = places.get(row[k], UNKNOWN)
                if place == UNKNOWN:
                    unknown.setdefault(k, []).append(row[k])
                row[k] = place
        return np.array(values, np.float64), unknown

    @cached_property
    def _reader(self) -> RowReader:
        return RowReader([one.column for one in self.inputs])

    @cached_property
    def _places(self) -> list[tuple[int, dict[str | None, float]]]:
        """For each column of categories, the place of each."""
        return [
            (k, {None: np.nan} | {level: place for place, level in enumerate(one.encoder.levels)})
            for k, one in enumerate(self.inputs)
            if isinstance(one.encoder, OneHot)
        ]

    @cached_property
    def _names_by_width(self) -> dict[int, tuple[str, ...]]:
        return {len(names): tuple(names) for names in (self.needed_names, self.columns)}

    @cached_property
    def _plain_shape(self) -> tuple[int] | None:
        """Of a row of an array that already is the matrix of values, if one can be."""
        return (len(self.inputs),) if {i.column.kind for i in self.inputs} == {"number"} else None

    def recipe(self, x: NDArray[Any], y: NDArray[Any]) -> Recipe:
        return table_recipe(len(x), self.target.width, self.has_classes)


def prepare(data: object, y: object, choices: Choices, reading: Reading) -> Prepared:
    table, cells = read_with_targets(data, y, list(choices.target), reading)
    schema, values, answers, split, left_out, groups, slices = fit_schema(
        table, cells, choices, choices.test
    )
    samples = Samples(encode(schema.inputs, values, len(answers.places)))
    return Prepared(
        schema, samples, answers, split, left_out, table.notes, groups=groups, slices=slices
    )


def fit_schema(
    table: Table, cells: pl.DataFrame, choices: Choices, test: bool = True
) -> tuple[TableSchema, list[pl.Series], Answers, Split, dict[str, str], Indices, Indices | None]:
    """`table` holds the inputs, and `cells` the targets. Also gives each input's values."""
    answers = Answers.read(cells, table, choices)
    if len(answers.places) < table.cells.height:
        table = replace(table, cells=table.cells[answers.places])
    grouping = table.find([choices.group] if choices.group is not None else [])
    columns = Columns.read(table, choices, apart=grouping, drawn_from=choices.total_rows)
    columns.left_out |= dict.fromkeys(grouping, "it names the groups")
    groups = _groups(table, grouping, columns)
    slices = deal_slices(groups, answers.strata(), choices.seed) if choices.ensemble else None
    # An ensemble's members hold rows out for themselves.
    validate = choices.validate and not choices.ensemble
    if choices.time is None or not test:
        split = answers.split(groups, choices.seed, validate, test and not choices.ensemble)
    else:
        times = series.read_times(series.find_clock(table, choices.time, ()), table)
        split = split_at_a_time(times, answers.strata(), validate)
    # From here on, nothing is learned from any but the training rows.
    target = answers.fit(split.training, table.notes)
    inputs = columns.fit(split.training, table.notes, choices.ensemble or choices.ranked)
    if choices.straight and not isinstance(target, Classes):
        inputs = [_unbent(one) for one in inputs]
    point_out_leaks(columns, answers.values, table.notes)
    schema = TableSchema(target, table.cells.columns, inputs)
    return schema, list(columns.values.values()), answers, split, columns.left_out, groups, slices


def _unbent(one: Input) -> Input:
    if isinstance(one.encoder, OneHot):
        return one
    return replace(one, encoder=replace(one.encoder, shift=one.encoder.centre))


def _groups(table: Table, grouping: list[str], columns: Columns) -> Indices:
    """For each row, the first of the rows that no split may part from it."""
    if not grouping:
        return copy_groups(list(columns.values.values()))
    numbers, names = series.sequence_numbers(table, grouping[0])
    if len(names) < 2:
        raise TanulError(f"--group needs two groups or more, but {grouping[0]!r} has one.")
    return np.unique(numbers, return_index=True)[1][numbers]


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
