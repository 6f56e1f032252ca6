"""Numbers as people write them: 1234.5, 1 234,5, (12.50), $5, 12% and 3 kg."""

import re
from typing import Literal

import numpy as np
import polars as pl

from tanul.io.cells import evaluate, keep_if

LARGEST = 1e100  # squares and sums of anything smaller stay finite in float64
Mark = Literal[".", ","]
OTHER_MARK: dict[Mark, Mark] = {".": ",", ",": "."}
_UNIT = r"^[^\p{L}]*[\d)] ?([\p{L}°][\p{L}/.°]*[23]?)$"
_CODES = "USD|EUR|GBP|CHF|HUF"
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "Ft": "HUF"}
# The words of a bound. Those before it say on which side of the number the value lies, if on one.
BEFORE_BOUNDS = {
    "<=": 0, ">=": 0, "≤": 0, "≥": 0, "at least": 0, "at most": 0, "up to": 0,
    "<": -1, "under": -1, "below": -1, "less than": -1, "fewer than": -1,
    ">": 1, "over": 1, "above": 1, "more than": 1,
}  # fmt: skip
AFTER_BOUNDS = ["+"] + [
    f"{word} {side}"
    for word in ("or", "and")
    for side in ("more", "over", "above", "up", "older", "less", "fewer", "under", "below")
]


def parse(cells: pl.Series, decimal: Mark, unit: str = "") -> pl.Series:
    """Read tidy text as float64, null where it is no number.

    `decimal` settles only cells like 1,234. One like 1,5 or 1.5 can be read in one way alone.
    """
    bare = _bare(cells, unit)
    values = _with_mark(bare, decimal).fill_null(_with_mark(bare, OTHER_MARK[decimal]))
    return finite(values / (1 + 99 * cells.str.contains("%", literal=True).cast(pl.Float64)))


def parse_bounds(cells: pl.Series, decimal: Mark, unit: str = "") -> pl.Series:
    """Read "5 or more" as 5. "<0.5" lies half a last digit beyond 0.5, so that the two differ."""
    after = "|".join(map(re.escape, AFTER_BOUNDS)).replace("\\ ", " ")
    pattern = rf"(?i)^({'|'.join(BEFORE_BOUNDS)})? ?(.*?) ?(?:{after})?$"
    words, number = (
        cells.str.replace(r"(\d)\+ ", "${1} ").str.extract_groups(pattern).struct.unnest()
    )
    side = words.str.to_lowercase().replace_strict(
        BEFORE_BOUNDS, default=0, return_dtype=pl.Float64
    )
    values = parse(number, decimal, unit)
    decimals = number.str.extract(r"[.,](\d+)\D*$").str.len_chars().fill_null(0).cast(pl.Float64)
    scale = 1 + 99 * number.str.contains("%", literal=True).cast(pl.Float64)
    decimals = decimals.set((decimals == 3) & (values.abs() * scale >= 1000), 0)  # as in >1,000
    return (values + side * 10**-decimals / scale / 2).alias(cells.name)


def currencies(cells: pl.Series) -> pl.Series:
    """Each cell's currency, or null."""
    return cells.str.extract(rf"(\p{{Sc}}|\b(?:{_CODES})\b|Ft$)").replace(_CURRENCIES)


def finite(values: pl.Series) -> pl.Series:
    """Return float64 values, with null in place of NaN, infinity and absurd sizes."""
    values = values.cast(pl.Float64)
    x = values.to_numpy()
    is_fine = np.abs(x) < LARGEST
    if is_fine.sum() == values.count():  # so that a large table is not held twice
        return values
    return pl.Series(values.name, np.where(is_fine, x, np.nan), nan_to_null=True)


def evidence(cells: pl.Series, unit: str = "") -> tuple[set[Mark], list[str]]:
    """Return the decimal marks that the cells prove, and cells that could be read in two ways."""
    bare = _bare(cells, unit)
    point, comma = _with_mark(bare, "."), _with_mark(bare, ",")
    alone = point.is_null() != comma.is_null()
    readings: dict[Mark, pl.Series] = {".": point, ",": comma}
    marks = {mark for mark, values in readings.items() if values.filter(alone).count()}
    return marks, cells.filter(point != comma).head(1).to_list()


def common_unit(cells: pl.Series) -> str:
    """The word that follows nearly all numbers that have one, like the kg of 3 kg."""
    units = cells.str.extract(_UNIT).drop_nulls()
    if len(units) * 2 <= len(cells):
        return ""
    unit: str = units.mode().sort()[0]
    return unit if (units == unit).sum() >= 0.95 * len(units) else ""


def _bare(cells: pl.Series, unit: str) -> pl.Series:
    """Take off units and currency signs, and put the minus sign in front."""
    text = (
        pl.first()
        .str.strip_suffix(unit)
        .str.replace_all(rf"[\p{{Sc}}%]|^({_CODES}) | ?Ft$", "")
        .str.replace_all("[−–]", "-")
        .str.strip_chars()
        .str.replace(r"^\( ?(\d.*?) ?\)$|^(\d.*?) ?-$|^- (\d.*)$", "-${1}${2}${3}")
    )
    return evaluate(cells, text)


def _with_mark(bare: pl.Series, decimal: Mark) -> pl.Series:
    """Read the cells that are numbers if `decimal` is the decimal mark."""
    gap = f"[{OTHER_MARK[decimal]} '’]"
    whole = rf"(\d*|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}})"  # or 1,23,456
    number = keep_if(pl.first().str.contains(rf"^[-+]?{whole}([{decimal}]\d*)?([eE][-+]?\d+)?$"))
    plain = number.str.replace_all(gap, "").str.replace(decimal, ".", literal=True)
    return evaluate(bare, plain.cast(pl.Float64, strict=False))
