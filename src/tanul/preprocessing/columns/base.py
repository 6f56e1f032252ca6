"""What each kind of column says. Training, one row, blocks, C and ONNX all follow it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import polars as pl

from tanul.errors import TanulError
from tanul.io import date_numbers
from tanul.io.cells import is_categorical, sample, tidy
from tanul.io.table import Table
from tanul.messages import Count, Message, Quotes
from tanul.preprocessing.encoders import Encoder, Feature, Scaled

Row = Sequence[Any]  # of Python's own values


@dataclass
class Candidate:
    """A column whose kind is still to be decided."""

    cells: pl.Series
    table: Table
    keep_case: bool
    is_target: bool = False
    is_declared: bool = False  # whether the user has said its kind

    @cached_property
    def text(self) -> pl.Series:
        """A sample of the cells, tidied. What has a type of its own is not guessed at."""
        kind = self.cells.dtype
        is_believed = is_categorical(self.cells) and not self.is_declared
        if is_believed or kind.is_temporal() or kind == pl.Boolean:
            return pl.Series(dtype=pl.String)
        return without_codes(sample(self.cells), self.table.reading.codes)

    @cached_property
    def plain_numbers(self) -> pl.Series | None:
        return plain_numbers(self.cells, self.table)

    @cached_property
    def date_count(self) -> date_numbers.Count | None:
        """If the cells are dates that became numbers: how those count."""
        if self.plain_numbers is None or self.is_target:
            return None
        return date_numbers.count_of(self.plain_numbers, self.is_declared)

    @cached_property
    def has_digits(self) -> bool:
        return bool(self.text.str.contains(r"\d").any())

    def is_mostly(self, values: pl.Series) -> bool:
        """Whether enough of `text` was read as these. A few stray words do not change the kind."""
        words, distinct = self.text.filter(values.is_null()), values.drop_nulls().n_unique()
        is_enough = values.count() >= 0.75 * len(values) or distinct >= 10 * words.n_unique()
        return distinct > 0 and (is_enough or self.is_declared)


@dataclass(frozen=True)
class Field:
    """A column as an export takes it: as one number, or as text if it has `levels`.

    The C program for CSV reads a cell with `int parser(const char *, char custom, double *)`,
    which gives 0 if the text is not what is `expected`.
    """

    name: str
    meaning: str  # of the number, for whoever calls the export
    parser: str = ""
    sources: Sequence[str] = ()  # C code that defines the parser. Fields may share some
    expected: str = ""
    custom: str = ""  # one letter for how the training file wrote its cells
    levels: Sequence[str] = ()
    keep_case: bool = False
    codes: Sequence[float] = ()  # numbers that stand for an empty cell
    keep_na: bool = False  # whether NA is one of the levels, and no empty cell


@dataclass(frozen=True)
class Column(ABC):
    """How one column is read. A subclass has a `record`, with its `kind` as the tag."""

    name: str
    missing: tuple[str, ...] = field(default=(), kw_only=True)  # codes for an empty cell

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

    @cached_property
    def coded_values(self) -> list[Any]:
        """What `read` makes of the codes in `missing`."""
        codes = pl.Series(self.name, self.missing, pl.String)
        table = Table(pl.DataFrame(), separator=",")
        values = self.read(codes, table).drop_nulls() if self.missing else codes
        rounded = values.cast(pl.Float32) if self.kind == "number" else ()  # as float32 holds them
        return list(dict.fromkeys([*values, *rounded]))

    def blanked(self, values: pl.Series) -> pl.Series:
        """With null in place of the codes."""
        return values.set(values.is_in(self.coded_values), None) if self.coded_values else values

    def conversions(self) -> list[Feature]:
        """Formulas from the number that an export takes to the value, if those differ."""
        return []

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
    if more := [code for code in table.reading.codes if code not in column.missing]:
        column = replace(column, missing=(*column.missing, *more))
    values, others = column.read(cells, table), table.other_blocks
    if others and values.count():
        others.filled.add(cells.name)
    if values.has_nulls() and len(strays := unreadable(column, cells, values)):
        name, examples = column.name, Quotes.of(strays.unique(maintain_order=True).head(3), 3)
        if strict and not values.count() and (strays != "-").any():
            refusal = Message(f"Column {name!r} should hold {column.plural}, not ", examples, ".")
            if others is None:
                raise TanulError(refusal)
            others.refusals.setdefault(cells.name, refusal)
        count, why = Count(len(strays), "cell"), f" with no {column.kind}, read as empty: "
        table.notes.append(Message(f"Column {name!r} has ", count, why, examples, "."))
        empty, mistakes = values.is_null().arg_true(), strays.filter(strays != "-").implode()
        table.odd_rows.append(empty.filter(tidy(cells[empty]).is_in(mistakes)).cast(int).to_numpy())
    return column.blanked(values)


def unreadable(column: Column, cells: pl.Series, values: pl.Series) -> pl.Series:
    """The cells that hold something, but were read as empty."""
    return without_codes(tidy(cells.filter(values.is_null())).drop_nulls(), column.missing)


def without_codes(text: pl.Series, codes: Sequence[str]) -> pl.Series:
    if not codes:
        return text
    plain = text.str.to_lowercase().str.replace(r"[.,]0+$", "")
    return text.filter(~plain.is_in([code.lower() for code in codes]))


def plain_numbers(cells: pl.Series, table: Table) -> pl.Series | None:
    """The quick way, for a column of nothing but 12, 3.5 and empty cells."""
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64) if cells.dtype.is_numeric() else None
    values = cells.cast(pl.Float64, strict=False)
    if values.has_nulls() and (cells.filter(values.is_null()) != "").any():
        return None
    # Where commas may be decimal marks, 1.234 may be a thousand and more.
    sure = table.sure_mark == "."
    return values if sure or not cells.str.contains(".", literal=True).any() else None
