"""Which columns the network sees, and how each is read and encoded."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from tanul.errors import TanulError
from tanul.io.cells import name_key
from tanul.io.table import Table
from tanul.messages import Message, Option, Quotes
from tanul.preprocessing.columns import Column, Field, read_column
from tanul.preprocessing.columns.category import unmarked
from tanul.preprocessing.encoders import Encoder, Feature, Scaled
from tanul.preprocessing.formulas import emptied, is_empty
from tanul.storage.records import record


@record("column encoder", turn="order")
@dataclass(frozen=True)
class Input:
    """The plan for one column: how its cells are read, and how its values enter the network."""

    column: Column
    encoder: Encoder
    order: int = 0  # columns enter the network by this, and else as in the table

    def __post_init__(self) -> None:
        if not isinstance(self.encoder, self.column.encoders):
            raise ValueError("a column has an encoder of another kind")

    @classmethod
    def fit(
        cls, column: Column, values: pl.Series, quantiles: bool = False, exact: bool = False
    ) -> Input:
        """Only if it is `exact` may it hold some rows' own numbers."""
        encoder = column.fit_encoder(values, quantiles)
        return cls(column, encoder if exact else encoder.blurred(values))

    @cached_property
    def features(self) -> list[Feature]:
        """The encoder's own, then any flag for empty cells, and last any quantile."""
        name = self.column.name
        flags = [Feature(f"{name} = ∅", is_empty)] * self.encoder.flag
        return sorted(self.encoder.features(name) + flags, key=lambda one: one.is_quantile)

    def field(self) -> Field:
        """To an export, a category's codes for "missing" are levels after its own."""
        levels = self.encoder.levels and [*self.encoder.levels, *self.column.coded_values]
        return replace(self.column.field(), levels=levels)

    def conversions(self) -> list[Feature]:
        return conversions(self.column, len(self.encoder.levels))

    def rescaled(self, **changes: Any) -> Input:
        """With changes to its encoder, if that is a `Scaled`."""
        if isinstance(self.encoder, Scaled):
            return replace(self, encoder=replace(self.encoder, **changes))
        return self


def conversions(column: Column, levels: int = 0) -> list[Feature]:
    """The formulas, one after another, from what an export is given to a column's value."""
    codes = column.coded_values
    numbers = range(levels, levels + len(codes)) if levels else codes
    return [*column.conversions(), *(Feature(column.name, emptied, (code,)) for code in numbers)]


def by_name(inputs: Sequence[Input]) -> list[Input]:
    """Order them by name, so that the order of a table's columns cannot change its model."""

    def key(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name_key(name)), name  # x2 < x10

    names = sorted((one.column.name for one in inputs), key=key)
    orders = {name: order for order, name in enumerate(names)}
    return [replace(one, order=orders[one.column.name]) for one in inputs]


def read_values(inputs: Sequence[Input], table: Table) -> Iterator[pl.Series]:
    """Find each input's column in a new table, and read it as in training."""
    names = table.find([one.column.name for one in inputs])
    for one, name in zip(inputs, names, strict=True):
        if table.reading.kind_of(name) not in (None, one.column.kind):
            learned = f" cannot change what the model has learned: {name!r} holds "
            raise TanulError(Option("types"), learned, f"{one.column.plural}.")
        yield read_column(one.column, table.cells[name], table)


def note_lookalikes(inputs: Sequence[Input], notes: list[Message]) -> None:
    """Tell of categories like "yes" and "yes.", which stay apart."""
    about = "has categories that differ only in punctuation, and are learned apart: "
    for one in (one for one in inputs if one.encoder.levels):
        levels = pl.Series(one.encoder.levels)
        if len(alike := levels.filter(unmarked(levels).is_duplicated())):
            notes.append(Message(f"Column {one.column.name!r} {about}", Quotes.of(alike), "."))


def why_useless(values: pl.Series) -> str | None:
    """Say why nothing can be learned from a column, if so."""
    if not values.count():
        return "empty"
    # One word among empty cells is a tick mark, and does say something.
    filled = values.drop_nulls() if values.has_nulls() and values.dtype != pl.String else values
    return "constant" if filled.n_unique() == 1 else None


def identifiers(
    read: Mapping[Column, pl.Series], keep: Collection[str], needed: bool, total_rows: int
) -> dict[str, str]:
    """Name the columns that only tell rows apart, each with the reason."""
    reasons = {
        column.name: reason
        for column, values in read.items()
        if column.name not in keep
        and values.drop_nulls().n_unique() > values.count() / 2
        and (reason := column.why_identifier(values, total_rows))
    }
    # With nothing else to go by, 0, 1, 2… is the x of a curve.
    if needed and len(reasons) == len(read):
        return {name: why for name, why in reasons.items() if why != "a row number"}
    return reasons
