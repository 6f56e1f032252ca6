"""Rows that come with their answers: a table that holds the targets, or x and y apart."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tanul.errors import TanulError
from tanul.io.array_files import is_array_file, read_arrays
from tanul.io.forks import check_tables_work
from tanul.io.frames import in_order_of, to_frame
from tanul.io.sources import read_table
from tanul.io.table import Reading, ReadingOptions, Table
from tanul.messages import Count, Message, Option
from tanul.model.arguments import reading_of
from tanul.model.schemas.base import Schema
from tanul.preprocessing.columns import Column
from tanul.preprocessing.few_rows import NeedsTable
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.targets import read_targets
from tanul.typing import Floats, Indices


def read_with_targets(
    data: object, y: object, target: list[str], reading: Reading
) -> tuple[Table, pl.DataFrame]:
    """Return the table of inputs, and the target cells."""
    if is_array_file(data):
        data = read_table(data, (), reading)
        data.notes.append(
            Message(
                "x has two axes, taken to be a table; ",
                Option("kind", "signals"),
                " overrides this.",
            )
        )
        if y is None and not target:  # an .npz file may hold its own y
            target = [name for name in data.cells.columns if name.startswith("y")]
    if (isinstance(y, str) and not is_array_file(y)) or (y is None) != bool(target):
        raise no_target()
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


def no_target() -> TanulError:
    return TanulError(
        "Say what to predict, with either ",
        Option("target"),
        " and a column, or ",
        Option("y"),
        ", and not both.",
    )


def separate_targets(table: Table, y: object, width: int | None = None) -> pl.DataFrame:
    """The cells of a `y` that was given beside the table."""
    if is_array_file(y):
        y = read_arrays(Path(str(y)).expanduser(), "train")[0]["x"]
    cells, table.has_typed_y = to_frame(in_order_of(table.index, y, table.notes), "y"), True
    if cells.height != table.cells.height or cells.width != (width or max(cells.width, 1)):
        needed = (table.cells.height, width or "targets")
        raise TanulError(
            f"x has {needed[0]:,} samples, so y needs shape ({needed[0]}, {needed[1]}), "
            f"but it has {cells.shape}."
        )
    return cells


def answered(
    columns: Sequence[Column], cells: pl.DataFrame, table: Table, weights: Floats | None = None,
    why: str = Schema.unanswered,
) -> tuple[pl.DataFrame, Indices]:  # fmt: skip
    """Read the targets. Return them, and the rows that can be used."""
    values = read_targets(columns, cells, table)
    if not len(rows := usable_rows(values, weights, table.notes, why)):
        raise TanulError("No row has a value for the target.")
    return values, rows


def usable_rows(
    values: pl.DataFrame, weights: Floats | None, notes: list[Message], why: str = Schema.unanswered
) -> Indices:
    """Those with all their targets, and with a weight above 0. The others are counted."""
    known = values.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    usable = known if weights is None else known & (weights > 0)
    for left_out, reason in ((~known, why), (known & ~usable, "of weight 0")):
        if left_out.any():
            notes.append(Message("Left out ", Count(int(left_out.sum()), "row"), f" {reason}."))
    return np.flatnonzero(usable)


def samples_of(
    schema: Schema, source: object, reading: ReadingOptions, lengths: ArrayLike | None = None
) -> tuple[Samples, list[Message]]:
    """For a trained model: the samples, by the short cut if there is one, and the notes."""
    if lengths is None and not reading:
        try:
            return schema.read_few(source)[:2]
        except NeedsTable:
            pass
    if not (isinstance(source, np.ndarray) and source.dtype.kind == "f"):  # these need no threads
        check_tables_work()
    samples, table = schema.read(source, reading_of(reading), lengths)
    return samples, table.notes


def labelled(
    schema: Schema, source: object, y: object, reading: Reading, lengths: ArrayLike | None = None
) -> tuple[Samples, pl.DataFrame, Indices, Table]:
    """The samples with an answer, the answers, their indices, and all rows."""
    check_tables_work()
    samples, table = schema.read(source, reading, lengths)
    cells = target_cells(schema, table, y)
    values, rows = answered(schema.target.columns, cells, table, why=schema.unanswered)
    return samples[rows], values[rows], rows, table


def file_names(table: Table) -> list[str]:
    return table.cells[:, 0].to_list() if table.files else []


def target_cells(schema: Schema, table: Table, y: object) -> pl.DataFrame:
    """From `y` if that is given, and else from the table."""
    if y is None:
        return pl.DataFrame([table.cells[name] for name in table.find(schema.target_names)])
    cells = separate_targets(table, y, len(schema.target_names))
    return cells[schema.target_names] if set(cells.columns) == set(schema.target_names) else cells
