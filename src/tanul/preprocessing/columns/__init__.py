"""The kinds of column. A new kind is a subclass of `Column`, and an entry in `KINDS`.

base      what a kind must say
number    12, 3,5, $5 or <0.5; `missing_codes` spots a -999 among them
date      2024-01-31 14:30 and the like; `date_spelling` settles 03/04/24
duration  14:35 or 1:02:03
text      free text, such as a title
category  any other text
band      a target's numbers, cut into classes

The C files read these in an exported program. `recognise` decides once, in training. The model
keeps the result, so a file of one row is not guessed afresh.
"""

from dataclasses import replace

import polars as pl

from tanul.checks import one_of
from tanul.errors import TanulError
from tanul.io.table import Table
from tanul.messages import Option
from tanul.preprocessing.columns.band import BandColumn
from tanul.preprocessing.columns.base import Candidate, Column, Field, read_column
from tanul.preprocessing.columns.category import CategoryColumn
from tanul.preprocessing.columns.date import DateColumn
from tanul.preprocessing.columns.duration import DurationColumn
from tanul.preprocessing.columns.number import NumberColumn
from tanul.preprocessing.columns.text import TextColumn

__all__ = [
    "KINDS", "BandColumn", "Candidate", "CategoryColumn", "Column", "DateColumn", "DurationColumn",
    "Field", "NumberColumn", "TextColumn", "read_column", "recognise",
]  # fmt: skip

# Each is asked in turn, and the last takes anything. Bands are never guessed.
KINDS: list[type[Column]] = [NumberColumn, DateColumn, DurationColumn, TextColumn, CategoryColumn]


def recognise(cells: pl.Series, table: Table, keep_case: bool, is_target: bool = False) -> Column:
    """Decide what a column holds, unless the user has said so."""
    declared = table.reading.kind_of(cells.name)
    kinds = [one_of("type", declared, {k.kind: k for k in KINDS})] if declared else KINDS
    candidate = Candidate(cells, table, keep_case, is_target, bool(declared))
    for kind in kinds:
        if column := kind.recognise(candidate):
            return replace(column, missing=column.missing + table.reading.codes)
    raise TanulError(
        Option("types"), f" asks for {kinds[0].plural} in {cells.name!r}, but no cell holds one."
    )
