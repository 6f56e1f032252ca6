"""What each kind of column says. Training, one row, blocks, C and ONNX all follow it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import polars as pl

from tanul.errors import TanulError
from tanul.io.cells import sample, tidy
from tanul.io.table import Table
from tanul.messages import Count, Message, Quotes
from tanul.preprocessing.encoders import Encoder, Scaled

Row = Sequence[Any]  # of Python's own values


@dataclass
class Candidate:
    """A column whose kind is still to be decided."""

    cells: pl.Series
    table: Table
    keep_case: bool

    @cached_property
    def text(self) -> pl.Series:
        """A sample of the cells, tidied. Typed dates and booleans are not guessed at."""
        is_typed = self.cells.dtype.is_temporal() or self.cells.dtype == pl.Boolean
        return pl.Series(dtype=pl.String) if is_typed else sample(self.cells)

    @cached_property
    def has_digits(self) -> bool:
        return bool(self.text.str.contains(r"\d").any())

    def is_mostly(self, values: pl.Series) -> bool:
        """Whether enough of `text` was read as these. A few stray words do not change the kind."""
        words, distinct = self.text.filter(values.is_null()), values.drop_nulls().n_unique()
        is_enough = values.count() >= 0.75 * len(values) or distinct >= 10 * words.n_unique()
        return distinct > 0 and is_enough


@dataclass(frozen=True)
class Field:
    """A column as an export takes it: as one number, or as text if it has `levels`.

    The C program for CSV reads a cell with `int parser(const char *, char custom, double *)`,
    which gives 0 if the text is not what is `expected`.
    """

    name: str
    meaning: str  # of the number, for whoever calls the export
    parser: str = ""
    source: str = ""  # C code that defines the parser
    expected: str = ""
    custom: str = ""  # one letter for how the training file wrote its cells
    levels: Sequence[str] = ()
    keep_case: bool = False


@dataclass(frozen=True)
class Column(ABC):
    """How one column is read. A subclass has a `record`, with its `kind` as the tag."""

    name: str

    kind: ClassVar[str]
    plural: ClassVar[str]
    encoders: ClassVar[tuple[type[Encoder], ...]] = (Scaled,)  # all that `fit_encoder` may give
    is_quantity: ClassVar[bool] = False  # whether a regression or a forecast can predict it
    is_bounded: ClassVar[bool] = True  # whether a value absurdly far out must be a mistake

    @classmethod
    @abstractmethod
    def recognise(cls, candidate: Candidate) -> Self | None:
        """The column, if the cells are of this kind."""

    @abstractmethod
    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        """The values, as float64 or as text. They are null where a cell is empty or unreadable."""

    @abstractmethod
    def field(self) -> Field:
        """What an export takes for this column."""

    def fit_encoder(self, values: pl.Series, quantiles: bool) -> Encoder:
        """Chooses the features, given the training rows' values."""
        return Scaled.fit(values, quantiles=quantiles)

    def read_cell(self, cell: Any, rows: list[Row]) -> Any:
        """A short cut for one cell among a few rows: its value if that is plain, or else None."""
        return None

    def is_ambiguous(self, cells: pl.Series, is_only_row: bool) -> bool:
        """Whether the cells around this single one could change how it is read."""
        return False

    def why_identifier(self, values: pl.Series, total_rows: int) -> str | None:
        """For mostly distinct values: why they only tell rows apart, if so.

        `total_rows` is the length of the table, if these are only a sample of it.
        """
        return None

    def shown(self, value: float) -> float | str:
        """A value as people would write it."""
        return value


def read_column(column: Column, cells: pl.Series, table: Table, strict: bool = True) -> pl.Series:
    """Read a column, and tell of any cell that could not be read. If none could, `strict` fails."""
    values, others = column.read(cells, table), table.other_blocks
    if others and values.count():
        others.filled.add(cells.name)
    if values.has_nulls() and len(strays := unreadable(cells, values)):
        name, examples = column.name, Quotes.of(strays.unique(maintain_order=True).head(3), 3)
        if strict and not values.count() and (strays != "-").any():
            refusal = Message(f"Column {name!r} should hold {column.plural}, not ", examples, ".")
            if others is None:
                raise TanulError(refusal)
            others.refusals.setdefault(cells.name, refusal)
        count, why = Count(len(strays), "cell"), f" with no {column.kind}, read as empty: "
        table.notes.append(Message(f"Column {name!r} has ", count, why, examples, "."))
        empty = values.is_null().arg_true()
        table.odd_rows.append(empty.filter(tidy(cells[empty]).ne("-")).cast(pl.Int64).to_numpy())
    return values


def unreadable(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The cells that hold something, but were read as empty."""
    return tidy(cells.filter(values.is_null())).drop_nulls()
