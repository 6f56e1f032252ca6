"""Categories: text that is matched whatever its spaces and, by default, its letter case."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from tanul.io import numbers
from tanul.io.cells import each_distinct, tidy
from tanul.io.table import Table
from tanul.preprocessing.columns.base import Candidate, Column, Field
from tanul.preprocessing.encoders import OneHot
from tanul.storage.records import record


@record("name keep_case keep_marks", {"kind": "category"})
@dataclass(frozen=True)
class CategoryColumn(Column):
    keep_case: bool = False
    keep_marks: bool = True  # if not, "yes." is "yes"

    kind, plural = "category", "categories"
    encoders = (OneHot,)

    @classmethod
    def recognise(cls, candidate: Candidate) -> Self:
        cells = candidate.cells
        return cls(cells.name, candidate.keep_case and cells.dtype != pl.Boolean)

    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        """One spelling for each category."""
        return each_distinct(numbers.finite(cells) if cells.dtype.is_float() else cells, self.spell)

    def spell(self, cells: pl.Series) -> pl.Series:
        text = tidy(cells).str.replace(r"^(-?\d+)[.,]0+$", "${1}")  # 2.0 is the category 2
        text = text if self.keep_case else text.str.to_lowercase()
        return text if self.keep_marks else unmarked(text)

    def why_identifier(self, values: pl.Series, total_rows: int) -> str | None:
        distinct = values.drop_nulls().n_unique()
        return "an ID or free text" if distinct > 20 or distinct == values.count() > 4 else None

    def fit_encoder(self, values: pl.Series, quantiles: bool) -> OneHot:
        return OneHot.fit(values)

    def field(self) -> Field:
        return Field(self.name, "text", keep_case=self.keep_case)


def unmarked(text: pl.Series) -> pl.Series:
    """Without a full stop, a comma or the like after the last letter or digit."""
    return text.str.replace(r"([\p{L}\d]) ?[.,;:!]+$", "${1}")
