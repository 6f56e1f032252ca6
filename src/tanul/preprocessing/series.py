"""A table whose rows are steps in time: their order, and the sequences that they belong to."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from tanul.errors import TanulError
from tanul.io.table import Table
from tanul.messages import Message, Option, quoted
from tanul.preprocessing.columns import (
    CategoryColumn,
    DateColumn,
    NumberColumn,
    read_column,
    recognise,
)
from tanul.typing import Floats, Indices

Clock = DateColumn | NumberColumn
_CLOCK_NAME = re.compile(r"(?i)t|time[ _]?(step|stamp|index)?|step|frame|date")


def find_clock(table: Table, named: str | None, candidates: Iterable[str]) -> Clock | None:
    """The named column, or else the first of dates or of numbers with a name like "time"."""
    for name in table.find([named]) if named else candidates:
        column = recognise(table.cells[name], table, keep_case=False)
        if isinstance(column, DateColumn):
            return column
        if isinstance(column, NumberColumn) and (named or _CLOCK_NAME.fullmatch(name)):
            return column
    if named:
        raise TanulError(Option("time"), f" needs a column of dates or numbers, not {named!r}.")
    return None


def read_times(clock: Clock | None, table: Table) -> Floats:
    """When each row happened. With no clock, that is its index in the table."""
    if clock is None:
        return np.arange(table.cells.height, dtype=np.float64)
    times = read_column(clock, table.column(clock.name), table)
    _check_filled(times, "time")
    return times.to_numpy()


def note_uneven_steps(times: Floats, notes: list[Message]) -> None:
    """For times in rising order."""
    steps = np.diff(times)
    if repeats := int(np.sum(steps == 0)):
        notes.append(
            Message(
                f"The time repeats in {repeats:,} of the rows. They are read as one series, "
                "in the table's order."
            )
        )
    elif len(steps) and (gaps := int(np.sum(steps > 1.5 * np.median(steps)))):
        notes.append(
            Message(f"The time has gaps, {gaps:,} in all. Each row still counts as one step.")
        )


def sequence_numbers(
    table: Table, column: str, what: str = "sequence"
) -> tuple[Indices, pl.Series]:
    """Each row's sequence, counted in the order of their first rows, and the sequences' names."""
    cells = table.column(column)
    keys = CategoryColumn(column, keep_case=True).read(cells, table)
    _check_filled(keys, f"{what}'s name")
    _, first, numbers = np.unique(keys.rank("dense"), return_index=True, return_inverse=True)
    return first.argsort().argsort()[numbers], cells[np.sort(first)]


def one_for_each(cells: pl.Series, numbers: Indices, names: pl.Series, table: Table) -> pl.Series:
    """Each sequence's answer, which may stand in all its rows or in only some."""
    keys = CategoryColumn(cells.name, keep_marks=False).read(cells, table)
    rows = pl.DataFrame({"sequence": numbers, "key": keys}).with_row_index("row").drop_nulls()
    answers = rows.unique(["sequence", "key"], keep="first", maintain_order=True)
    if len(mixed := answers["sequence"].filter(answers["sequence"].is_duplicated())):
        raise TanulError(
            f"A sequence has one answer, but {cells.name!r} changes within "
            f"{quoted(names[mixed.unique().sort()])}."
        )
    empty = cells.clear(len(names))
    return empty.scatter(answers["sequence"], cells[answers["row"]]) if len(answers) else empty


def _check_filled(values: pl.Series, what: str) -> None:
    if values.has_nulls():
        row = values.is_null().arg_true()[0] + 1
        raise TanulError(f"Row {row:,} of the data has no {what} in column {values.name!r}.")
