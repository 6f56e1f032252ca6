"""Which columns the network sees, and how each is read and encoded."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
import polars as pl

from tanul.io.cells import name_key
from tanul.io.table import Table
from tanul.messages import Message, quoted
from tanul.preprocessing.columns import CategoryColumn, Column, DateColumn, read_column, unmarked
from tanul.preprocessing.encoders import OneHot, Scaled
from tanul.storage.records import record

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|uuid)$|^(unnamed: 0|row|no\.?|#)$)|[a-z]I[dD]$")


@record("column encoder turn")
@dataclass(frozen=True)
class Input:
    """One column of the table: how its cells are read, and how its values enter the network."""

    column: Column
    encoder: Scaled | OneHot
    turn: int = 0  # columns enter the network by rising turn, and else as in the table

    def __post_init__(self) -> None:
        if isinstance(self.column, CategoryColumn) != isinstance(self.encoder, OneHot):
            raise ValueError("a column has an encoder of another kind")

    @classmethod
    def fit(cls, column: Column, values: pl.Series, ranked: bool = False) -> "Input":
        if isinstance(column, CategoryColumn):
            return cls(column, OneHot.fit(values))
        return cls(column, Scaled.fit(values, isinstance(column, DateColumn), ranked))

    @property
    def is_ranked(self) -> bool:
        return isinstance(self.encoder, Scaled) and bool(self.encoder.knots)


def by_name(inputs: Sequence[Input]) -> list[Input]:
    """Give turns by name, so that the order of a table's columns cannot change its model."""

    def key(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name_key(name)), name  # x2 < x10

    names = sorted((one.column.name for one in inputs), key=key)
    turns = {name: turn for turn, name in enumerate(names)}
    return [replace(one, turn=turns[one.column.name]) for one in inputs]


def lay_out(inputs: Sequence[Input]) -> list[list[int]]:
    """Each column's places among the network's inputs, with its rank last, if it has one.

    The network takes all ranks first, and then the encoded columns side by side.
    """
    order = sorted(range(len(inputs)), key=lambda k: inputs[k].turn)
    ranks = {k: [place] for place, k in enumerate(k for k in order if inputs[k].is_ranked)}
    widths = [one.encoder.width for one in inputs]
    starts = accumulate((widths[k] for k in order), initial=len(ranks))
    own = {k: range(start, start + widths[k]) for k, start in zip(order, starts, strict=False)}
    return [[*own[k], *ranks.get(k, ())] for k in range(len(inputs))]


def read_values(inputs: Sequence[Input], table: Table) -> Iterator[pl.Series]:
    """Find each input's column in a new table, and read it as in training."""
    names = table.find([one.column.name for one in inputs])
    for one, name in zip(inputs, names, strict=True):
        yield read_column(one.column, table.cells[name], table)


def note_lookalikes(inputs: Sequence[Input], notes: list[Message]) -> None:
    """Tell of categories like "yes" and "yes.", which stay apart."""
    for one in inputs:
        levels = pl.Series(one.encoder.levels if isinstance(one.encoder, OneHot) else ())
        if len(levels) and len(alike := levels.filter(unmarked(levels).is_duplicated())):
            notes.append(
                Message(
                    f"Column {one.column.name!r} has categories that differ only in punctuation, "
                    f"and are learned apart: {quoted(alike)}."
                )
            )


def why_useless(values: pl.Series) -> str | None:
    """Say why nothing can be learned from a column, if so."""
    if not values.count():
        return "empty"
    # One word among empty cells is a tick mark, and does say something.
    filled = values.drop_nulls() if values.has_nulls() and values.dtype != pl.String else values
    return "constant" if filled.n_unique() == 1 else None


def identifiers(
    read: Mapping[Column, pl.Series],
    keep: Collection[str],
    needed: bool = True,
    drawn_from: int = 0,
) -> dict[str, str]:
    """Name the columns that only tell rows apart, each with the reason.

    `drawn_from` is the number of the table's rows, if these are only a sample of them.
    """
    reasons = {
        column.name: reason
        for column, cells in read.items()
        if column.name not in keep and (reason := _why_identifier(column, cells, drawn_from))
    }
    # With nothing else to go by, 0, 1, 2… is the x of a curve.
    if needed and len(reasons) == len(read):
        return {name: why for name, why in reasons.items() if why != "a row number"}
    return reasons


def _why_identifier(column: Column, cells: pl.Series, drawn_from: int) -> str | None:
    values = cells.drop_nulls()
    distinct = values.n_unique()
    if isinstance(column, DateColumn) or distinct <= len(values) / 2:
        return None
    if isinstance(column, CategoryColumn):
        return "an ID or free text" if distinct > 20 or distinct == len(values) > 4 else None
    x = values.to_numpy()
    if (x % 1).any():
        return None
    if _ID_NAME.search(column.name):
        return "an ID"
    if drawn_from > len(cells) and distinct == len(x) >= 20:
        fills_the_range = 0 <= x.min() < drawn_from / 10 and 0.9 < x.max() / drawn_from < 1.25
        return "a row number" if fills_the_range else None
    steps = np.diff(np.unique(x))  # mostly 1, even if some rows were deleted
    counts_up = (
        distinct >= max(20, 0.95 * len(x)) and x.min() in (0, 1) and np.mean(steps == 1) > 0.8
    )
    return "a row number" if counts_up else None
