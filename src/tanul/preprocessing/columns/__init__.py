"""The kinds of column. A new kind is a subclass of `Column`, and an entry in `KINDS`.

base      what a kind must say
number    12, 3,5 or 3 kg
date      2024-01-31 14:30 and the like; date.c reads these in an exported program
category  any other text
band      a target's numbers, cut into classes

`recognise` decides once, in training. The model keeps the result, so a file of one row is not
guessed afresh.
"""

import polars as pl

from tanul.io.table import Table
from tanul.preprocessing.columns.band import BandColumn
from tanul.preprocessing.columns.base import Candidate, Column, Field, read_column
from tanul.preprocessing.columns.category import CategoryColumn
from tanul.preprocessing.columns.date import DateColumn
from tanul.preprocessing.columns.number import NumberColumn

__all__ = [
    "KINDS", "BandColumn", "Candidate", "CategoryColumn", "Column", "DateColumn", "Field",
    "NumberColumn", "read_column", "recognise",
]  # fmt: skip

# Each is asked in turn, and the last takes anything. Bands are never guessed.
KINDS: list[type[Column]] = [NumberColumn, DateColumn, CategoryColumn]


def recognise(cells: pl.Series, table: Table, keep_case: bool) -> Column:
    """Decide what a column holds."""
    candidate = Candidate(cells, table, keep_case)
    return next(column for kind in KINDS if (column := kind.recognise(candidate)))
