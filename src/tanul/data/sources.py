"""Turn whatever holds the user's rows into a Table."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.data.delimited import read_sheet
from tanul.data.table import Reading, Table, distinct_names
from tanul.errors import TanulError


def read_table(source: object, expected: Sequence[str], reading: Reading) -> Table:
    """Read a path, a Polars or pandas frame, or a 2D array, whose columns are x0, x1 and so on."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        return read_sheet(Path(source).expanduser(), expected, reading).table
    if has_names(source):
        return Table(to_frame(source, "x"), reading)
    rows = _to_array(source)
    if rows.ndim != 2 or not rows.shape[1]:
        raise TanulError(
            "Rows come as a path, a data frame or an array of shape (rows, columns), "
            f"but this {type(source).__name__} has shape {rows.shape}."
        )
    return Table(to_frame(rows, "x"), reading)


def has_names(source: object) -> bool:
    """Whether columns are matched by name, and not by position."""
    return isinstance(source, str | os.PathLike | Table | pl.DataFrame) or _is_pandas(source)


def to_frame(source: Any, prefix: str) -> pl.DataFrame:
    """Convert a frame, a series or an array. `prefix` names an array's columns."""
    if isinstance(source, pl.DataFrame | pl.Series):
        frame = pl.DataFrame(source)
        headings, columns = frame.columns, frame.get_columns()
    elif _is_pandas(source):
        frame = source.to_frame(source.name or prefix) if source.ndim == 1 else source
        headings, columns = _from_pandas(frame)
    else:
        rows = _to_array(source)
        if rows.ndim not in (1, 2):
            raise TanulError(f"{prefix} must have one or two axes, but has shape {rows.shape}.")
        headings = [prefix] if rows.ndim == 1 else [f"{prefix}{i}" for i in range(rows.shape[1])]
        columns = [_from_numpy(column) for column in np.atleast_2d(rows.T)]
    return pl.DataFrame(dict(zip(distinct_names(headings), map(_plain, columns), strict=True)))


def _is_pandas(source: object) -> bool:
    pandas = sys.modules.get("pandas")  # whoever has a pandas frame has imported pandas
    return pandas is not None and isinstance(source, pandas.DataFrame | pandas.Series)


def _from_pandas(frame: Any) -> tuple[list[str], list[pl.Series]]:
    # Polars' own conversion would need PyArrow for text.
    arrays = (
        column.to_numpy()
        if isinstance(column.dtype, np.dtype) and column.dtype != object
        else column.astype(object).where(column.notna(), None).to_numpy()
        for _, column in frame.items()
    )
    return list(frame.columns), [_from_numpy(array) for array in arrays]


def _to_array(source: object) -> NDArray[Any]:
    # NumPy would turn every cell of a list into text if one cell is text.
    return np.asarray(source, dtype=object if isinstance(source, list | tuple) else None)


def _from_numpy(column: NDArray[Any]) -> pl.Series:
    if column.dtype.kind in "biuf":
        return pl.Series(column.astype(column.dtype.newbyteorder("="), copy=False))
    if column.dtype.kind == "M":
        return pl.Series(column.astype("datetime64[ms]"))
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in column.tolist()]
    return pl.Series([cell if cell == cell else None for cell in cells], strict=False)  # NaN != NaN


def _plain(column: pl.Series) -> pl.Series:
    """Leave only numbers, booleans, dates and text, with null for every empty cell."""
    kind = column.dtype
    if kind.is_nested() or kind in (pl.Object, pl.Binary):
        raise TanulError(f"A cell must be a number, a date or text, not {column[0]!r:.60}.")
    if kind.is_float() or kind.is_decimal():
        return column.cast(pl.Float64).fill_nan(None)
    if kind == pl.Duration:
        return column.dt.total_milliseconds() / 1000
    if kind.is_integer() or kind in (pl.Boolean, pl.Date, pl.Datetime):
        return column
    return column.cast(pl.String)
