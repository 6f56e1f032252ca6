"""Turn whatever holds the user's rows into a Table."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from tanul.errors import TanulError
from tanul.io.files import read_sheet
from tanul.io.frames import from_records, index_of, is_pandas, to_array, to_frame
from tanul.io.table import Reading, Table, distinct_names
from tanul.io.text import as_path


def read_table(source: Any, expected: Sequence[str], reading: Reading) -> Table:
    """Read a path, a frame, dicts, or a 2D array, whose columns are x0, x1 and so on."""
    if isinstance(source, Table):
        return source
    if path := as_path(source):
        return read_sheet(path, expected, reading, compact=True).table
    if isinstance(source, Mapping):
        source = _from_dict(source)
    elif _are_records(source):
        source = from_records(source)
    elif not has_names(source):
        kind, source = type(source).__name__, to_array(source)
        if source.ndim != 2 or not source.shape[1]:
            raise TanulError(
                "Rows come as a path, a data frame, dicts or an array of shape (rows, columns), "
                f"but this {kind} has shape {source.shape}."
            )
    return Table(to_frame(source, "x"), reading, index=index_of(source))


def has_names(source: object) -> bool:
    """Whether columns are matched by name, and not by position."""
    if path := as_path(source):
        return path.suffix.lower() != ".npy"
    is_named = isinstance(source, Table | pl.DataFrame | Mapping)
    return is_named or is_pandas(source) or _are_records(source)


def _are_records(source: object) -> bool:
    return isinstance(source, list | tuple) and bool(source) and isinstance(source[0], Mapping)


def _from_dict(source: Mapping[Any, Any]) -> pl.DataFrame:
    """One row, or else whole columns if every value is a list or an array."""
    if not source or not all(to_array(value).ndim == 1 for value in source.values()):
        return from_records([source])
    if len(lengths := set(map(len, source.values()))) > 1:
        raise TanulError(f"The columns differ in length: {sorted(lengths)}.")
    columns = (to_frame(values, "x").to_series() for values in source.values())
    return pl.DataFrame(dict(zip(distinct_names(list(source)), columns, strict=True)))
