"""Numbers as people write them: 1234.5, 1 234,5, (12.50), $5, 12% and 3 kg."""

from typing import Literal

import numpy as np
import polars as pl

from tanul.io.cells import evaluate, keep_if

LARGEST = 1e100  # squares and sums of anything smaller stay finite in float64
Mark = Literal[".", ","]
OTHER_MARK: dict[Mark, Mark] = {".": ",", ",": "."}
_UNIT = r"^[^\p{L}]*[\d)] ?([\p{L}°][\p{L}/.°]*[23]?)$"


def parse(cells: pl.Series, decimal: Mark, unit: str = "") -> pl.Series:
    """Read tidy text as float64, null where it is no number.

    `decimal` settles only cells like 1,234. One like 1,5 or 1.5 can be read in one way alone.
    """
    bare = _bare(cells, unit)
    values = _with_mark(bare, decimal).fill_null(_with_mark(bare, OTHER_MARK[decimal]))
    return finite(values / (1 + 99 * cells.str.contains("%", literal=True).cast(pl.Float64)))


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
        .str.replace_all(r"[\p{Sc}%]|^(USD|EUR|GBP|CHF|HUF) | ?Ft$", "")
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
