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
from tanul.io.cells import is_categorical, sound_text
from tanul.io.table import check_cells, distinct_names
from tanul.messages import Message

_TICKS_A_DAY = {"ms": 864e5, "us": 864e8, "ns": 864e11}
_FARTHEST_DAY = 3_700_000
# Categories that were numbers, and as labels must come back as such.
NUMBER_CATEGORIES = pl.Categorical(pl.Categories("numbers", "tanul"))


def to_frame(source: Any, prefix: str) -> pl.DataFrame:
    """Convert a frame, a series or an array. `prefix` names an array's columns."""
    columns: Iterable[pl.Series]
    if isinstance(source, pl.DataFrame | pl.Series):
        frame = pl.DataFrame(source)
        # Only NumPy's durations stay in nanoseconds: see `NumberColumn.read`.
        headings, columns = frame.columns, frame.cast({pl.Duration("ns"): pl.Duration("us")})
    elif is_pandas(source):
        frame = source.to_frame(source.name or prefix) if source.ndim == 1 else source
        headings, columns = list(frame.columns), (_from_pandas(one) for _, one in frame.items())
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


def index_of(source: Any) -> Any:
    return source.index if is_pandas(source) else None


def index_as_columns(source: Any) -> Any:
    """If pandas' labels for the rows have a name, or are times, they become columns."""
    index = index_of(source)
    if index is None:
        return source
    frame = source.to_frame(source.name or "x") if source.ndim == 1 else source
    is_time = index.dtype.kind == "M" or index.dtype.name.startswith("period")
    if not (is_time or any(index.names)) or set(index.names) & set(frame.columns):
        return frame
    return frame.reset_index()


def in_order_of(index: Any, y: Any, notes: list[Message]) -> Any:
    """If y has the same pandas labels as the rows, but in another order, those match them."""
    own = index_of(y)
    if index is None or own is None or len(own) != len(index) or own.equals(index):
        return y
    if not (own.is_unique and index.is_unique and own.isin(index).all()):
        return y
    notes.append(Message("x and y have their index in different orders, and were matched by it."))
    return y.loc[index]


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own conversion would need PyArrow for text."""
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return _from_numpy(column.to_numpy())
    if column.dtype.name.startswith("period"):
        return _from_pandas(column.dt.start_time)
    if column.dtype.name.startswith("interval"):
        return _from_pandas(column.astype("category"))
    if column.dtype.name != "category":
        return _from_numpy(column.astype(object).where(column.notna(), None).to_numpy())
    levels, codes = column.cat.categories, pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
    kind = NUMBER_CATEGORIES if levels.dtype.kind in "iuf" else pl.Categorical
    values = pl.Series([sound_text(str(level)) for level in levels], dtype=pl.String).gather(codes)
    return values == "True" if levels.dtype.kind == "b" else values.cast(kind)


def to_array(source: Any) -> NDArray[Any]:
    """Masked values are empty cells."""
    if isinstance(source, np.ma.MaskedArray):
        data = source.data if source.dtype.kind in "fmM" else source.data.astype(object)
        empty = {"f": np.nan, "O": None}.get(data.dtype.kind, "NaT")
        return np.where(np.ma.getmaskarray(source), np.array(empty, data.dtype), data)
    if hasattr(source, "toarray"):  # one of SciPy's sparse arrays
        check_cells(source.shape[0], source.shape[-1])
        return np.asarray(source.toarray())
    # NumPy would turn every cell of a list into text if one cell is text.
    return np.asarray(source, dtype=object if isinstance(source, list | tuple) else None)


def _from_numpy(column: NDArray[Any]) -> pl.Series:
    if column.dtype.kind in "biuf":
        return pl.Series(column.astype(column.dtype.newbyteorder("="), copy=False))
    if column.dtype.kind == "M":
        return pl.Series(column.astype("datetime64[ms]"))
    if column.dtype.kind == "m":
        return pl.Series(column if column.dtype == "m8[ns]" else column.astype("m8[us]"))
    return _from_cells(column.tolist())


def _from_cells(given: Iterable[Any]) -> pl.Series:
    return pl.Series([_python_value(cell) for cell in given], strict=False)


def _python_value(cell: Any) -> Any:
    if isinstance(cell, np.generic):
        cell = cell.astype(f"{kind}8[us]") if (kind := cell.dtype.kind) in "mM" else cell
        cell = cell.item()
    elif (name := type(cell).__name__) in ("Period", "Interval"):  # of pandas
        return cell.start_time if name == "Period" else str(cell)
    # NaN is not itself, and pandas' NA and NumPy's `masked` do not know whether they are.
    is_itself = cell == cell
    return cell if is_itself is True or not (is_itself is False or is_itself is cell) else None


def _plain(column: pl.Series) -> pl.Series:
    """Leave only numbers, booleans, times, categories and text, with null for every empty cell."""
    kind = column.dtype
    if kind.is_nested() or kind in (pl.Object, pl.Binary):
        raise TanulError(f"A cell must be a number, a date or text, not {column[0]!r:.60}.")
    if kind.is_float() or kind.is_decimal():
        column = column.cast(pl.Float64)
        return column.fill_nan(None) if column.is_nan().any() else column
    if kind in (pl.Duration, pl.Time) or is_categorical(column):
        return column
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
