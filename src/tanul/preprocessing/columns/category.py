"""Categories: text that is matched whatever its spaces and, by default, its letter case."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from tanul.io import numbers
from tanul.io.cells import each_distinct, is_categorical, tidy
from tanul.io.table import Table
from tanul.preprocessing.columns.base import Candidate, Column, Field
from tanul.preprocessing.encoders import OneHot
from tanul.preprocessing.target_statistics import TargetStatistics
from tanul.storage.records import record


@record("name missing keep_case keep_marks keep_na", {"kind": "category"})
@dataclass(frozen=True)
class CategoryColumn(Column):
    keep_case: bool = False
    keep_marks: bool = True  # if not, "yes." is "yes"
    keep_na: bool = False  # whether NA is a name, as of North America, and no empty cell

    kind, plural = "category", "categories"
    encoders = (OneHot, TargetStatistics)

    @classmethod
    def recognise(cls, candidate: Candidate) -> Self:
        cells = candidate.cells
        keep_na = names_na(cells, candidate.table, candidate.table.is_typed)
        return cls(cells.name, candidate.keep_case and cells.dtype != pl.Boolean, keep_na=keep_na)

    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        """One spelling for each category."""
        return each_distinct(numbers.finite(cells) if cells.dtype.is_float() else cells, self.spell)

    def spell(self, cells: pl.Series) -> pl.Series:
        text = tidy(cells)
        text = text.set(cells.cast(pl.String) == "NA", "NA") if self.keep_na else text
        text = text.str.replace(r"^(-?\d+)[.,]0+$", "${1}")  # 2.0 is the category 2
        text = text if self.keep_case else text.str.to_lowercase()
        return text if self.keep_marks else unmarked(text)

    def why_identifier(self, values: pl.Series, total_rows: int) -> str | None:
        distinct = values.drop_nulls().n_unique()
        return "an ID or free text" if distinct > 20 or distinct == values.count() > 4 else None

    def fit_encoder(self, values: pl.Series, quantiles: bool) -> OneHot:
        return OneHot.fit(values)

    def field(self) -> Field:
        return Field(self.name, "text", keep_case=self.keep_case, keep_na=self.keep_na)


def names_na(cells: pl.Series, table: Table, is_typed: bool) -> bool:
    """Whether NA stands here though empty cells have another mark: their own, or the user's."""
    has_mark = is_typed or (table.reading.missing is not None and "NA" not in table.reading.codes)
    is_text = cells.dtype == pl.String or is_categorical(cells)
    return has_mark and is_text and bool((cells.cast(pl.String) == "NA").any())


def unmarked(text: pl.Series) -> pl.Series:
    """Without a full stop, a comma or the like after the last letter or digit."""
    return text.str.replace(r"([\p{L}\d]) ?[.,;:!]+$", "${1}")
