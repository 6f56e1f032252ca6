"""What holds for cells of every kind: which are empty, and when two spellings are the same."""

import re
import unicodedata
from collections.abc import Callable

import polars as pl

# "none" and "-" are not here: they are often real categories.
EMPTY = r"^(|NA|\?|(?i:n/a|nan|null|<na>|#n/a|#[\p{L}/0]+[!?]))$"
SAMPLE_CELLS = 2000


def tidy(cells: pl.Series) -> pl.Series:
    """Return text cells without stray spaces, in one Unicode form, and null where empty."""
    text = pl.first().str.normalize("NFKC").str.replace_all(r"[\s\x00]+", " ").str.strip_chars()
    spelled = cells.dt.to_string("iso") if cells.dtype == pl.Duration else cells.cast(pl.String)
    return evaluate(evaluate(spelled, text), keep_if(~pl.first().str.contains(EMPTY)))


def evaluate(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    """Compute an expression in which `pl.first()` stands for `cells`."""
    return cells.to_frame().select(expression.alias(cells.name)).to_series()


def keep_if(condition: pl.Expr) -> pl.Expr:
    """The cell itself where `condition` holds, and null elsewhere."""
    return pl.when(condition).then(pl.first())


def is_categorical(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.Categorical | pl.Enum)


def each_distinct(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Convert each distinct cell once: text work is slow, and real columns repeat themselves."""
    cells = cells.cast(pl.String) if is_categorical(cells) else cells
    distinct = cells.unique()
    converted = convert(distinct)
    if cells.is_empty():
        return converted
    return cells.replace_strict(distinct, converted, return_dtype=converted.dtype)


def sample(cells: pl.Series) -> pl.Series:
    """Filled, tidy cells from the whole length of a column: enough to tell its kind."""
    filled = cells.drop_nulls()
    return tidy(filled.gather_every(len(filled) // SAMPLE_CELLS + 1)).drop_nulls()


def name_key(name: str) -> str:
    """Column names with the same key differ only in letter case, spaces or underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def name_words(name: str) -> str:
    """OrderDate and order_date as "order date"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()


def sound_text(text: str) -> str:
    """JSON and the names of files can hold halves of letters, which Polars cannot."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
