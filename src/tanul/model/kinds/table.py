"""A table in which each row is a sample."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tanul.data import series
from tanul.data.inputs import encode
from tanul.data.leaks import gives_away
from tanul.data.samples import Samples
from tanul.data.split import Indices, Split, copy_groups, deal_slices, split_at_a_time
from tanul.data.table import Reading, Table
from tanul.errors import TanulError
from tanul.model.kinds.columns import Columns, ColumnSchema
from tanul.model.preparing import Answers, Choices, Prepared
from tanul.model.rows import read_with_targets
from tanul.recipes.table import Recipe, table_recipe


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

    def recipe(self, x: NDArray[Any], y: NDArray[Any]) -> Recipe:
        return table_recipe(len(x), self.target.width, self.has_classes)


def prepare(data: object, y: object, choices: Choices, reading: Reading) -> Prepared:
    table, cells = read_with_targets(data, y, list(choices.target), reading)
    schema, values, answers, split, left_out, slices = fit_schema(
        table, cells, choices, choices.test
    )
    samples = Samples(encode(schema.inputs, values, len(answers.places), []))
    return Prepared(schema, samples, answers, split, left_out, table.notes, slices=slices)


def fit_schema(
    table: Table, cells: pl.DataFrame, choices: Choices, test: bool = True
) -> tuple[TableSchema, list[pl.Series], Answers, Split, dict[str, str], Indices | None]:
    """`table` holds the inputs, and `cells` the targets. Also gives each input's values."""
    answers = Answers.read(cells, table, choices)
    if len(answers.places) < table.cells.height:
        table = replace(table, cells=table.cells[answers.places])
    grouping = table.find([choices.group] if choices.group is not None else [])
    columns = Columns.read(table, choices, apart=grouping)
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
    inputs = columns.fit(split.training, table.notes, ranked=choices.ensemble)
    _point_out_leaks(columns, answers.values, table.notes)
    schema = TableSchema(target, table.cells.columns, inputs)
    return schema, list(columns.values.values()), answers, split, columns.left_out, slices


def _groups(table: Table, grouping: list[str], columns: Columns) -> Indices:
    """For each row, the first of the rows that no split may part from it."""
    if not grouping:
        return copy_groups(list(columns.values.values()))
    numbers, names = series.sequence_numbers(table, grouping[0])
    if len(names) < 2:
        raise TanulError(f"--group needs two groups or more, but {grouping[0]!r} has one.")
    return np.unique(numbers, return_index=True)[1][numbers]


def _point_out_leaks(columns: Columns, answers: pl.DataFrame, notes: list[str]) -> None:
    if len(columns.values) == 1:  # then a perfect fit is the point, and nothing could be dropped
        return
    for target in answers:
        leaks = (c.name for c, values in columns.values.items() if gives_away(values, target))
        notes.extend(
            f"Column {name!r} alone gives {target.name!r} away. "
            "If it will not be known when you predict, leave it out with --drop."
            for name in islice(leaks, 5)
        )
