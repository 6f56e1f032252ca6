"""A table whose cells are still as they were given, and what is known of how to read them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io import dates, numbers
from tanul.io.cells import name_key, sound_text, tidy
from tanul.io.other_blocks import OtherBlocks
from tanul.messages import Message, Option, quoted

MAX_COLUMNS = 20_000
ROWS_FOR_MARK = 200
MAX_CELLS = 2**29
GUESS = "reading guess"  # the topic of a note that may explain why a column is missing


class ReadingOptions(TypedDict, total=False):
    """The fields of `Reading`, as keyword arguments."""

    encoding: str | None
    decimal: numbers.Mark | None
    date_order: dates.Order | None
    sheet: str | int | None
    separator: str | None
    header: int | None
    missing: Sequence[float | str] | float | str | None
    types: Mapping[str, str] | None


@dataclass(frozen=True)
class Reading:
    """Settles what a file leaves open. None means: tell from the file."""

    encoding: str | None = None
    decimal: numbers.Mark | None = None
    date_order: dates.Order | None = None
    sheet: str | int | None = None  # of a workbook: its name, or its number from 1
    separator: str | None = None
    header: int | None = None  # the line or row that holds the names, from 1; 0 if none does
    missing: Sequence[float | str] | float | str | None = None  # what stands for an empty cell
    types: Mapping[str, str] | None = None  # the kinds of some columns

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise TanulError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, *dates.ORDERS):
            raise TanulError(f"The date order is dmy, mdy or ymd, not {self.date_order!r}.")
        if not isinstance(self.types, Mapping | None):
            raise TanulError(f"types is a dict like {{'zip': 'category'}}, not {self.types!r}.")

    @cached_property
    def codes(self) -> tuple[str, ...]:
        """`missing`, as text."""
        given = () if self.missing is None else self.missing
        many = (
            [given]
            if isinstance(given, str | Mapping) or not isinstance(given, Iterable)
            else given
        )
        if odd := [code for code in many if not isinstance(code, str | Real)]:
            raise TanulError(
                Option("missing"), f" takes numbers or words for all columns, not {odd[0]!r}."
            )
        codes = (str(code).strip().removesuffix(".0") for code in many)
        return tuple(dict.fromkeys(filter(None, codes)))

    def kind_of(self, name: str) -> str | None:
        """What `types` says of a column."""
        kinds = {name_key(str(column)): kind for column, kind in (self.types or {}).items()}
        return kinds.get(name_key(name)) if kinds else None


@dataclass
class Table:
    """Rows of data under distinct column names."""

    cells: pl.DataFrame
    reading: Reading = field(default_factory=Reading)
    separator: str | None = None  # None unless it came from delimited text
    notes: list[Message] = field(default_factory=list)  # what the user should hear about
    odd_rows: list[NDArray[np.int64]] = field(default_factory=list)  # with a cell that is a mistake
    other_blocks: OtherBlocks | None = None  # if these rows are only a part of their file
    is_typed: bool = True  # whether text is text, and an empty cell has a mark of its own
    has_typed_y: bool = False  # whether answers were given beside it
    files: list[Path] = field(default_factory=list)  # if each row stands for one
    are_photos: bool = False  # whether those are pictures large enough to be photographs
    index: Any = None  # pandas' labels for the rows

    def find(self, wanted: Sequence[str]) -> list[str]:
        """Return this table's names for the wanted columns, whatever their letter case."""
        names = set(self.cells.columns)
        alike: dict[str, list[str]] = {}
        for name in names.difference(wanted):
            alike.setdefault(name_key(name), []).append(name)
        matches = {w: [w] if w in names else alike.get(name_key(w), []) for w in wanted}
        if missing := [name for name, found in matches.items() if len(found) != 1]:
            raise TanulError(
                f"There is no column {quoted(missing)}. "
                f"The columns are {quoted(self.cells.columns, most=40)}.",
                *(Message(" ", note) for note in self.notes if note.topic == GUESS),
            )
        return [matches[name][0] for name in wanted]

    def column(self, name: str) -> pl.Series:
        """The cells of one column, found as by `find`."""
        return self.cells[self.find([name])[0]]

    def rows(self, chosen: pl.Series) -> Table:
        """The same table with only the rows where `chosen` is true. It shares the notes."""
        first, count = chosen.arg_max() or 0, int(chosen.sum())
        is_gapless = chosen[first : first + count].all()  # then nothing need be copied
        cells = self.cells[first : first + count] if is_gapless else self.cells.filter(chosen)
        return replace(self, cells=cells)

    @property
    def sure_mark(self) -> numbers.Mark | None:
        """The decimal mark, if that can be taken on trust. Between commas it is the point."""
        return self.decimal_mark or ("." if self.separator == "," else None)

    @cached_property
    def decimal_mark(self) -> numbers.Mark | None:
        """The decimal mark of the table as a whole, if its first rows agree on one."""
        columns = [one for one in self.cells.head(ROWS_FOR_MARK) if one.dtype == pl.String]
        if self.reading.decimal or not columns:
            return self.reading.decimal
        text = pl.concat(columns)
        if not text.str.contains(r"\d").any():
            return None
        marks, _ = numbers.evidence(tidy(text.unique()))
        return marks.pop() if len(marks) == 1 else None


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise TanulError(f"The table is too large: the limit is {MAX_CELLS:,} cells.")


def distinct_names(headings: Sequence[object]) -> list[str]:
    """Make names distinct: the fourth is column_4 if it is empty, and x_4 if x is taken."""
    if len(headings) > MAX_COLUMNS:
        raise TanulError(f"The table has {len(headings):,} columns; the limit is {MAX_COLUMNS:,}.")
    names: dict[str, None] = {}
    for number, heading in enumerate(headings, 1):
        name = sound_text(str(heading)).strip() or f"column_{number}"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)
