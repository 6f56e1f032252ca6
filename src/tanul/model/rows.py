"""Rows that come with their answers: a table that holds the targets, or x and y apart."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from tanul.data.cells import counted
from tanul.data.columns import Column
from tanul.data.sources import has_names, read_table, to_frame
from tanul.data.table import Reading, Table
from tanul.data.targets import read_targets
from tanul.errors import TanulError
from tanul.model.description import Schema

Names = str | Sequence[str]


def listed(names: Names) -> list[str]:
    many = isinstance(names, Iterable) and not isinstance(names, str)
    return [str(name) for name in names] if many else [str(names)]  # pandas' names may be numbers


def read_with_targets(
    data: object, y: object, target: list[str], reading: Reading
) -> tuple[Table, pl.DataFrame]:
    """Return the table of inputs, and the target cells."""
    if isinstance(y, str) or (y is None) != bool(target):
        raise TanulError("Say what to predict, with either target='column name' or an array y.")
    table = read_table(data, target, reading)
    if y is not None:
        answers = separate_targets(table, y)
        if both := set(answers.columns).intersection(table.cells.columns):
            answers = answers.rename({name: f"{name} (target)" for name in both})
        return table, answers
    names = list(dict.fromkeys(table.find(target)))
    inputs = [name for name in table.cells.columns if name not in names]
    if not inputs:
        raise TanulError("The table has no column besides the target to learn from.")
    return replace(table, cells=table.cells[inputs]), table.cells[names]


def new_rows(schema: Schema, source: object, reading: Reading) -> Table:
    """Read rows for a trained model. An array's columns go by position, all others by name."""
    table = read_table(source, schema.input_names, reading)
    if has_names(source):
        return table
    for names in (schema.columns, schema.input_names):
        if table.cells.width == len(names):
            return replace(
                table, cells=table.cells.rename(dict(zip(table.cells.columns, names, strict=True)))
            )
    raise TanulError(
        f"The model was trained on rows of {len(schema.columns)} columns, "
        f"but this array has shape {table.cells.shape}."
    )


def separate_targets(table: Table, y: object, width: int | None = None) -> pl.DataFrame:
    """The cells of a `y` that was given beside the table."""
    cells = to_frame(y, "y")
    if cells.height != table.cells.height or cells.width != (width or max(cells.width, 1)):
        needed = (table.cells.height, width or "targets")
        raise TanulError(
            f"x has shape {table.cells.shape}, so y needs shape ({needed[0]}, {needed[1]}), "
            f"but it has {cells.shape}."
        )
    return cells


def answered(
    columns: Sequence[Column], cells: pl.DataFrame, table: Table
) -> tuple[pl.DataFrame, pl.Series]:
    """Read the targets. Return them, and which rows have all of them."""
    values = read_targets(columns, cells, table)
    known = values.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    if not known.any():
        raise TanulError("No row has a value for the target.")
    if not known.all():
        table.notes.append(f"Left out {counted(int((~known).sum()), 'row')} with no target.")
    return values, known


def labelled_rows(
    schema: Schema, source: object, y: object, reading: Reading
) -> tuple[Table, pl.DataFrame]:
    """Read rows and their answers for a trained model, without the rows that have no answer."""
    table = new_rows(schema, source, reading)
    if y is None:
        cells = pl.DataFrame([table.cells[name] for name in table.find(schema.target_names)])
    else:
        cells = separate_targets(table, y, len(schema.target_names))
        if set(cells.columns) == set(schema.target_names):
            cells = cells[schema.target_names]
    values, known = answered(schema.target.columns, cells, table)
    return table.rows(known), values.filter(known)
