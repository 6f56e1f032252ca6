"""What all kinds of table share: which columns are used, and how they are read again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tanul.errors import TanulError
from tanul.export.bundle import Bundle
from tanul.io.cells import is_categorical, name_key
from tanul.io.sources import has_names, read_table
from tanul.io.table import Reading, Table
from tanul.messages import Message, quoted
from tanul.model.preparing import Choices
from tanul.model.schemas.base import Schema
from tanul.network import Network
from tanul.preprocessing.columns import KINDS, CategoryColumn, Column, Field, read_column, recognise
from tanul.preprocessing.columns.text import TextColumn, is_prose
from tanul.preprocessing.encoding import Encoding, as_numbers
from tanul.preprocessing.inputs import (
    Input,
    by_name,
    identifiers,
    note_lookalikes,
    read_values,
    why_useless,
)
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.series import Clock
from tanul.typing import Indices

_DROPPED = "dropped as asked"


@dataclass(frozen=True)
class ColumnSchema(Schema):
    columns: list[str]  # of the table in training, in order: what an array's positions mean
    inputs: list[Input]

    def __post_init__(self) -> None:
        if len(set(self.names)) != len(self.names):
            raise ValueError("inputs are repeated")

    @property
    def input_names(self) -> list[str]:
        return [one.column.name for one in self.inputs]

    @property
    def needed_names(self) -> list[str]:
        """The columns that a table to predict must have."""
        return self.input_names

    @property
    def names(self) -> list[str]:
        return self.input_names + self.target_names

    @property
    def known_names(self) -> list[str]:
        return self.columns + self.target_names

    @property
    def width(self) -> int:
        return self.encoding.width

    @property
    def quantiles(self) -> int:
        return sum(feature.is_quantile for feature in self.encoding.features)

    def feature_indices(self, k: int) -> list[int]:
        """Which of the network's inputs come from column `inputs[k]`. Any quantile is last."""
        return self.encoding.indices[k]

    def feature_names(self) -> list[str]:
        """A name for each of the network's inputs, in their order."""
        return [feature.name for feature in self.encoding.features]

    def rows(self, source: object, reading: Reading, lengths: ArrayLike | None = None) -> Table:
        """Read new rows. An array's columns go by position, and all others by name."""
        if lengths is not None:
            raise TanulError("lengths is for arrays of signals, but this model reads tables.")
        table = read_table(source, self.needed_names, reading)
        if has_names(source):
            return table
        for names in (self.columns, self.needed_names):
            if table.cells.width == len(names):
                renamed = dict(zip(table.cells.columns, names, strict=True))
                return replace(table, cells=table.cells.rename(renamed))
        raise TanulError(
            f"The model was trained on rows of {len(self.columns)} columns, "
            f"but this array has shape {table.cells.shape}."
        )

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding(self.inputs)

    def encode(self, table: Table) -> NDArray[np.float32]:
        return self.samples(table).x

    def samples(self, table: Table) -> Samples:
        values, told = [*read_values(self.inputs, table)], len(table.notes)
        x = self.encoding.of_columns(values, table.cells.height, table.notes, table.odd_rows)
        if len(table.notes) == told:
            return Samples(x)
        numbers = [as_numbers(one, own)[0] for one, own in zip(self.inputs, values, strict=True)]
        return Samples(x, gaps=self.encoding.gaps(np.column_stack(numbers)))

    def facts(self) -> list[tuple[str, str]]:
        return [
            (kind.plural.capitalize(), quoted(names, most=12))
            for kind in KINDS
            if (names := [one.column.name for one in self.inputs if type(one.column) is kind])
        ]

    def private_parts(self) -> list[str]:
        names = [one.column.name for one in self.inputs if one.encoder.levels]
        texts = [one.column.name for one in self.inputs if one.column.kind == "text"]
        parts = {"the categories of": names, "hashes of the words that recur in": texts}
        return [f"{what} {quoted(own)}" for what, own in parts.items() if own]

    def bundle(self, network: Network) -> Bundle:
        bundle, fields = super().bundle(network), [one.field() for one in self.inputs]
        return replace(bundle, sample="row", fields=fields, encode=self.encoding.program)


def order_fact(clock: Clock | None) -> tuple[str, str]:
    return (
        "Order",
        f"by {clock.name!r}" if clock else "as in the table, with the earliest row first",
    )


@dataclass
class Columns:
    """The values of the columns to learn from, and the reason for each that is left out."""

    values: dict[Column, pl.Series]
    left_out: dict[str, str]
    needed: bool  # whether there is nothing else to learn from
    # A network of the user's own may count on the table's order, but the default does not.
    is_for_default: bool
    is_exact: bool  # whether encoders may hold the rows' own numbers

    @classmethod
    def read(
        cls,
        table: Table,
        choices: Choices,
        apart: Sequence[str] = (),
        needed: bool = True,
        drawn_from: int = 0,
        with_text: bool = False,
    ) -> Columns:
        """All but the columns `apart`, which have another job."""
        dropped = dict.fromkeys(table.find(choices.drop), _DROPPED)
        targets = set(map(name_key, choices.target))
        declared = table.find(
            [n for n in map(str, table.reading.types or ()) if name_key(n) not in targets]
        )
        columns = cls({}, dropped, needed, choices.ensemble, choices.exact or choices.recipe == 1)
        for cells in table.cells:
            if cells.name not in columns.left_out and cells.name not in apart:
                column = recognise(cells, table, choices.keep_case)
                values = read_column(column, cells, table)
                is_guessed = column.kind == "category" and cells.name not in declared
                if with_text and is_guessed and not is_categorical(cells) and is_prose(values):
                    column = TextColumn(cells.name, missing=column.missing)
                    values = read_column(column, cells, table)
                columns.values[column] = values
        if not with_text:
            columns.leave_out({c.name: "free text" for c in columns.values if c.kind == "text"})
        columns.leave_out(columns._useless(slice(None), ""))
        columns.leave_out(
            identifiers(columns.values, table.find(choices.keep) + declared, needed, drawn_from)
        )
        return columns

    def fit(self, training: Indices, notes: list[Message], quantiles: bool = False) -> list[Input]:
        """Fit an encoder to each column that varies in the training rows."""
        rows = pl.Series(training, dtype=pl.get_index_type())  # converted once, for all columns
        self.leave_out(self._useless(rows, " in the training rows"))
        self.tell_unused(notes)
        inputs = [
            Input.fit(column, values[rows], quantiles, self.is_exact)
            for column, values in self.values.items()
        ]
        note_lookalikes(inputs, notes)
        return by_name(inputs) if self.is_for_default else inputs

    def tell_unused(self, notes: list[Message]) -> None:
        notes[:] = [note for note in notes if note.topic != "unused"]
        if unused := [f"{n!r} ({why})" for n, why in self.left_out.items() if why != _DROPPED]:
            more = f" and {len(unused) - 10:,} more" if len(unused) > 10 else ""
            notes.append(Message(f"Not used: {', '.join(unused[:10])}{more}.", topic="unused"))

    def _useless(self, rows: pl.Series | slice, where: str) -> dict[str, str]:
        reasons = {column.name: why_useless(values[rows]) for column, values in self.values.items()}
        return {name: reason + where for name, reason in reasons.items() if reason}

    def leave_out(self, reasons: dict[str, str]) -> None:
        self.left_out.update(reasons)
        self.values = {c: values for c, values in self.values.items() if c.name not in reasons}
        if self.needed and not self.values:
            why = quoted(f"{name}: {reason}" for name, reason in self.left_out.items())
            raise TanulError(f"No column is left to learn from ({why or 'there is no other'}).")


def naming_field(names: list[str]) -> Field | None:
    """The column at whose change an exported program starts a new window, if one is enough."""
    return CategoryColumn(names[0]).field() if len(names) == 1 else None
