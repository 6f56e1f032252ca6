"""From a table to arrays: choose the columns, split the rows, and fit the encoders."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tanul.data import targets
from tanul.data.bands import Edges
from tanul.data.cells import counted, quoted
from tanul.data.columns import Column, read_column, recognise
from tanul.data.inputs import Input, encode, identifiers, why_useless
from tanul.data.leaks import gives_away
from tanul.data.split import Indices, Split, copy_groups, split_rows
from tanul.data.table import Table
from tanul.errors import TanulError
from tanul.model.description import Schema
from tanul.model.rows import answered
from tanul.model.weights import checked_weights


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns."""

    task: str | None
    drop: Sequence[str]
    keep: Sequence[str]
    keep_case: bool
    bands: Edges | None = None


@dataclass(frozen=True)
class Prepared:
    """A table made ready. Row i here is row `places[i]` of the table."""

    schema: Schema
    values: list[pl.Series]  # for each input
    truth: NDArray[Any]
    weights: NDArray[np.float64]
    places: Indices
    split: Split
    left_out: dict[str, str]

    def x(self, rows: Indices) -> NDArray[np.float32]:
        """The network's inputs for these rows."""
        return encode(self.schema.inputs, (column[rows] for column in self.values), len(rows), [])


def prepare(
    table: Table,
    answers: pl.DataFrame,
    choices: Choices,
    sample_weight: ArrayLike | None,
    seed: int,
    validate: bool,
    hold_out: bool = True,
) -> Prepared:
    """`table` holds the inputs, and `answers` the target cells of the same rows."""
    target_columns: Sequence[Column]
    if choices.bands is None:
        target_columns = targets.choose_columns(answers, table, choices.task, choices.keep_case)
    else:
        target_columns = [targets.band_column(answers, table, choices.task, choices.bands)]
    answer_values, known = answered(target_columns, answers, table)
    weights = checked_weights(sample_weight, answers.height)
    used = known & pl.Series(weights > 0)
    if unweighted := int((known & ~used).sum()):
        table.notes.append(f"Left out {counted(unweighted, 'row')} of weight 0.")
    answers, answer_values = answers.filter(used), answer_values.filter(used)
    _check_varies(answer_values, banded=choices.bands is not None)

    dropped = table.find(choices.drop)
    left_out = dict.fromkeys(dropped, "dropped as asked")
    read = _read_inputs(table.rows(used), choices, left_out)
    every = np.arange(answers.height)
    split = Split(every, every[:0], every[:0])
    if hold_out:
        split = split_rows(copy_groups(list(read.values())), _strata(answer_values), seed, validate)
    # From here on, nothing is learned from any but the training rows.
    read = _without(read, _useless(read, split.training, " in the training rows"), left_out)
    inputs = [Input.fit(column, values[split.training]) for column, values in read.items()]
    target = targets.fit_target(target_columns, answers, answer_values, split.training, table.notes)
    _point_out_leaks(read, answer_values, table.notes)
    if unused := [name for name in left_out if name not in dropped]:
        table.notes.append(_unused_note(unused, left_out))

    schema = Schema(table.cells.columns, inputs, target)
    places = np.flatnonzero(used.to_numpy())
    truth = target.truth(answer_values)
    return Prepared(schema, list(read.values()), truth, weights[places], places, split, left_out)


def _check_varies(answers: pl.DataFrame, banded: bool) -> None:
    if constant := [column.name for column in answers if column.n_unique() < 2]:
        stays = "stays in one band" if banded else "never varies"
        raise TanulError(
            f"The target {quoted(constant)} {stays} in {counted(answers.height, 'usable row')}"
            ", so there is nothing to learn."
        )


def _read_inputs(
    table: Table, choices: Choices, left_out: dict[str, str]
) -> dict[Column, pl.Series]:
    read = {}
    for cells in table.cells:
        if cells.name not in left_out:
            column = recognise(cells, table, choices.keep_case)
            read[column] = read_column(column, cells, table)
    read = _without(read, _useless(read, slice(None), ""), left_out)
    return _without(read, identifiers(read, table.find(choices.keep)), left_out)


def _useless(read: dict[Column, pl.Series], rows: Indices | slice, where: str) -> dict[str, str]:
    reasons = {column.name: why_useless(values[rows]) for column, values in read.items()}
    return {name: reason + where for name, reason in reasons.items() if reason}


def _without(
    read: dict[Column, pl.Series], reasons: dict[str, str], left_out: dict[str, str]
) -> dict[Column, pl.Series]:
    """Move the columns that have a reason to `left_out`."""
    left_out.update(reasons)
    if len(reasons) == len(read):
        why = quoted(f"{name}: {reason}" for name, reason in left_out.items())
        raise TanulError(f"No column is left to learn from ({why}).")
    return {column: values for column, values in read.items() if column.name not in reasons}


def _unused_note(names: list[str], reasons: dict[str, str]) -> str:
    listed = ", ".join(f"{name!r} ({reasons[name]})" for name in names[:10])
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return f"Not used: {listed}{more}."


def _strata(answers: pl.DataFrame) -> Indices:
    first = answers.to_series()
    if first.dtype == pl.String:
        return first.rank("dense").cast(pl.Int64).to_numpy()
    return np.zeros(len(first), np.int64)


def _point_out_leaks(
    read: dict[Column, pl.Series], answers: pl.DataFrame, notes: list[str]
) -> None:
    if len(read) == 1:  # then a perfect fit is the point, and nothing could be dropped
        return
    for target in answers:
        leaks = (column.name for column, values in read.items() if gives_away(values, target))
        notes.extend(
            f"Column {name!r} alone gives {target.name!r} away. "
            "If it will not be known when you predict, leave it out with --drop."
            for name in islice(leaks, 5)
        )
