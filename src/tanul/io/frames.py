"""Turn pandas frames, arrays and dicts into Polars frames."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.cells import sound_text
from tanul.io.table import check_cells, distinct_names

_TICKS_A_DAY = {"ms": 864e5, "us": 864e8, "ns": 864e11}
_FARTHEST_DAY = 3_700_000


def to_frame(source: Any, prefix: str) -> pl.DataFrame:
    """Convert a frame, a series or an array. `prefix` names an array's columns."""
    columns: Iterable[pl.Series]
    if isinstance(source, pl.DataFrame | pl.Series):
        frame = pl.DataFrame(source)
        headings, columns = frame.columns, frame.get_columns()
    elif is_pandas(source):
        frame = source.to_frame(source.name or prefix) if source.ndim == 1 else source
        headings, columns = _from_pandas(frame)
    else:
        rows = to_array(source)
        if rows.ndim not in (1, 2):
            raise TanulError(f"{prefix} must have one or two axes, but has shape {rows.shape}.")
        headings = [prefix] if rows.ndim == 1 else [f"{prefix}{i}" for i in range(rows.shape[1])]
        columns = map(_from_numpy, np.atleast_2d(rows.T))  # not before they are counted
    return pl.DataFrame(dict(zip(distinct_names(headings), map(_plain, columns), strict=True)))


def from_records(rows: Sequence[Any]) -> pl.DataFrame:
    """Convert a dict for each row. A key that a row lacks is an empty cell."""
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise TanulError(f"Row {number:,} should hold names and values, but is {row!r:.60}.")
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    check_cells(len(rows), len(keys))
    columns = (_from_cells(_flat(row.get(key)) for row in rows) for key in keys)
    return pl.DataFrame(dict(zip(distinct_names(keys), columns, strict=True)))


def nested_as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        return pl.Series(column.name, map(_flat, column.to_list()), pl.String)
    return column


def _flat(cell: object) -> object:
    """What no cell can hold becomes text, so that one odd column does not spoil a table."""
    if isinstance(cell, list | dict | bytes) or (isinstance(cell, int) and abs(cell) >= 2**63):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    return sound_text(cell) if isinstance(cell, str) else cell


def is_pandas(source: object) -> bool:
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


def to_array(source: object) -> NDArray[Any]:
    # NumPy would turn every cell of a list into text if one cell is text.
    return np.asarray(source, dtype=object if isinstance(source, list | tuple) else None)


def _from_numpy(column: NDArray[Any]) -> pl.Series:
    if column.dtype.kind in "biuf":
        return pl.Series(column.astype(column.dtype.newbyteorder("="), copy=False))
    if column.dtype.kind == "M":
        return pl.Series(column.astype("datetime64[ms]"))
    return _from_cells(column.tolist())


def _from_cells(given: Iterable[Any]) -> pl.Series:
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in given]
    return pl.Series([cell if cell == cell else None for cell in cells], strict=False)  # NaN != NaN


def _plain(column: pl.Series) -> pl.Series:
    """Leave only numbers, booleans, dates and text, with null for every empty cell."""
    kind = column.dtype
    if kind.is_nested() or kind in (pl.Object, pl.Binary):
        raise TanulError(f"A cell must be a number, a date or text, not {column[0]!r:.60}.")
    if kind.is_float() or kind.is_decimal():
        column = column.cast(pl.Float64)
        return column.fill_nan(None) if column.is_nan().any() else column
    if kind == pl.Duration:
        return column.dt.total_milliseconds() / 1000
    if kind in (pl.Date, pl.Datetime):
        return _checked_dates(column)
    return column if kind.is_integer() or kind == pl.Boolean else column.cast(pl.String)


def _checked_dates(column: pl.Series) -> pl.Series:
    """Polars can hold dates so far away that it panics when it uses them."""
    ticks_a_day = (
        _TICKS_A_DAY[column.dtype.time_unit] if isinstance(column.dtype, pl.Datetime) else 1
    )
    if ((column.to_physical().cast(pl.Float64) / ticks_a_day).abs() > _FARTHEST_DAY).any():
        raise TanulError(f"Column {column.name!r} has a date that is over 10,000 years away.")
    return column
