"""Free text, such as a listing's title or a ticket's subject."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from tanul.errors import TanulError
from tanul.io.cells import each_distinct, sample, tidy
from tanul.io.table import Table
from tanul.messages import Option
from tanul.preprocessing import ngrams
from tanul.preprocessing.columns.base import Candidate, Column, Field
from tanul.preprocessing.encoders import MOST_LEVELS
from tanul.preprocessing.text_scores import TextScores
from tanul.storage.records import record

FEWEST_ROWS = 30
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"  # scripts with no spaces between words


@record("name missing", {"kind": "text"})
@dataclass(frozen=True)
class TextColumn(Column):
    kind, plural = "text", "texts"
    encoders = (TextScores,)

    @classmethod
    def recognise(cls, candidate: Candidate) -> Self | None:
        """Unasked, text is first taken for categories: see `is_prose`."""
        return (
            cls(candidate.cells.name) if candidate.is_declared and not candidate.is_target else None
        )

    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        return each_distinct(cells, lambda distinct: ngrams.plain(tidy(distinct)))

    def fit_encoder(self, values: pl.Series, quantiles: bool) -> TextScores:
        return TextScores.blank(values.has_nulls())

    def field(self) -> Field:
        raise TanulError(
            f"An export cannot read free text, as in {self.name!r}. Train again with ",
            Option("drop", self.name),
            ".",
        )


def is_prose(categories: pl.Series) -> bool:
    """Whether these are words that seldom repeat, and no IDs. Longer phrases may repeat more."""
    distinct, text = categories.n_unique(), sample(categories)
    if distinct < FEWEST_ROWS or (distinct <= min(categories.count() / 2, MOST_LEVELS)):
        return False
    words = text.str.count_matches(rf"{_UNSPACED}{{2}}|\b\p{{L}}{{2,}}\b")
    has_spaces = text.str.contains(rf"\s|{_UNSPACED}")
    fewest = 2 if distinct > categories.count() / 2 else 4
    return ((words >= fewest) & has_spaces).sum() > len(text) / 2
