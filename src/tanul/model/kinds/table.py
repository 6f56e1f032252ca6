"""A table in which each row is a sample."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar

import polars as pl
from numpy.typing import ArrayLike, NDArray

from tanul.data.inputs import encode
from tanul.data.leaks import gives_away
from tanul.data.samples import Samples
from tanul.data.split import Split, copy_groups
from tanul.data.table import Reading, Table
from tanul.model.kinds.columns import Columns, ColumnSchema
from tanul.model.preparing import Answers, Choices, Prepared
from tanul.model.rows import read_with_targets
from tanul.recipes.table import Recipe, table_recipe


@dataclass(frozen=True)
class TableSchema(ColumnSchema):
    sample: ClassVar[str] = "row"
    most_to_refit: ClassVar[float] = 0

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
    schema, values, answers, split, left_out = fit_schema(table, cells, choices)
    samples = Samples(encode(schema.inputs, values, len(answers.places), []))
    return Prepared(schema, samples, answers, split, left_out, table.notes)


def fit_schema(
    table: Table, cells: pl.DataFrame, choices: Choices, test: bool = True
) -> tuple[TableSchema, list[pl.Series], Answers, Split, dict[str, str]]:
    """`table` holds the inputs, and `cells` the targets. Also gives each input's values."""
    answers = Answers.read(cells, table, choices)
    columns = Columns.read(replace(table, cells=table.cells[answers.places]), choices)
    copies = copy_groups(list(columns.values.values()))
    split = answers.split(copies, choices.seed, choices.validate, test)
    # From here on, nothing is learned from any but the training rows.
    target = answers.fit(split.training, table.notes)
    schema = TableSchema(target, table.cells.columns, columns.fit(split.training, table.notes))
    _point_out_leaks(columns, answers.values, table.notes)
    return schema, list(columns.values.values()), answers, split, columns.left_out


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
