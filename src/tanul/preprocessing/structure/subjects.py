"""A column that names whom each row is of. New rows will be of others.

A shop or a country repeats in just the same way, but will come again. Only names tell them apart.
"""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from tanul.io.cells import name_words
from tanul.io.table import Table
from tanul.preprocessing.columns import CategoryColumn
from tanul.preprocessing.structure.copies import MANY_VALUES, SAMPLE

_SUBJECTS = (
    "patient|subject|subj|participant|person|individual|respondent|volunteer|donor|speaker|student"
    "|pupil|child|animal|mouse|rat|cow|chick|specimen|sample|recording|session|trial|proband"
    "|beteg|páciens|paciente"
)
_RECURRING = (
    "shop|store|branch|country|state|county|city|town|region|district|zone|area|location|site"
    "|station|product|item|sku|brand|category|type|class|department|dept|route|supplier|vendor"
)
_LABEL = r"(?:id|no\.?|nr\.?|num|number|code|name|#)"
_NAMED = re.compile(rf"(?:{_LABEL} ?)?({_SUBJECTS}) ?{_LABEL}?")
_MAYBE = re.compile(r"(.*?) ?\b(?:id|name)|(user|customer|unit|device)|\w*subj\w*|p\w{0,2}id|mrn")
_COMES_AGAIN = re.compile(rf"\b(?:{_RECURRING})")
_ALSO_KINDS = "subject", "animal", "sample", "session", "trial"  # as in maths and art, cat and dog
_CODE = r"^\p{L}{1,8}[-_ ]?\d+$"  # like P17
FEWEST_SUBJECTS, MANY_SUBJECTS = 4, 20


def find(table: Table, inputs: Sequence[pl.Series]) -> tuple[pl.Series, str] | None:
    """The subject of each row, and what one is called."""
    for cells in table.cells:
        words = name_words(cells.name).strip()
        named, others = _NAMED.fullmatch(words), [own for own in inputs if own.name != cells.name]
        match = named or _MAYBE.fullmatch(words)
        if (
            not others
            or not (match or _holds_codes(cells))
            or (_COMES_AGAIN.search(words) and not named)
        ):
            continue
        names = CategoryColumn(cells.name, keep_case=True).read(cells, table)
        count = names.drop_nulls().n_unique()
        if not (FEWEST_SUBJECTS if match else MANY_SUBJECTS) <= count <= 0.9 * names.count():
            continue
        if words in _ALSO_KINDS and count < MANY_SUBJECTS and names.str.contains(r"^\D{2,}$").all():
            continue
        if named or words == "id" or _shape_the_inputs(names, others):
            return names, next(filter(None, match.groups() if match else ()), "subject")
    return None


def names_subjects(name: str) -> bool:
    return bool(_NAMED.fullmatch(name_words(name).strip()))


def _holds_codes(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and cells.head(100).str.contains(_CODE).sum() > 0.9 * len(
        cells.head(100)
    )


def _shape_the_inputs(names: pl.Series, inputs: Sequence[pl.Series]) -> bool:
    """Whether measurements differ between them more than within, but are no fixed properties."""
    rows = np.flatnonzero((names.hash() % (len(names) // (4 * SAMPLE) + 1) == 0).to_numpy())
    measured = [c[rows] for c in inputs[:50] if c.dtype.is_float() and c.n_unique() >= MANY_VALUES]
    if len(measured) < 2:
        return False
    table = pl.DataFrame(measured).with_columns(names[rows].alias(" subject"))
    within = table.group_by(" subject").agg(pl.all().var()).drop(" subject").mean().to_numpy()
    return bool(1e-12 < np.nanmedian(within / pl.DataFrame(measured).var().to_numpy()) < 0.5)
