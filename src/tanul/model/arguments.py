"""Arguments that `train`, `compare`, `cluster`, `explain` and `Model` have in common."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from tanul.errors import TanulError
from tanul.io.array_files import is_array_file, read_arrays
from tanul.io.frames import in_order_of, index_of, to_frame
from tanul.io.table import Reading, ReadingOptions
from tanul.messages import quoted

Names = str | Sequence[str] | None


def listed(names: Names) -> list[str]:
    """One name, several or none. pandas' names may be numbers."""
    if names is None:
        return []
    many = isinstance(names, Iterable) and not isinstance(names, str)
    return [str(name) for name in names] if many else [str(names)]


def named(column: object) -> str | None:
    return None if column is None else str(column)


def column_or_values(given: object, data: object) -> tuple[str | None, pl.Series | None]:
    """For `group` and `time`, which name a column or else have a value for each sample."""
    if is_array_file(given):
        given = read_arrays(Path(str(given)).expanduser(), "train")[0]["x"]
    if isinstance(given, str) or not isinstance(given, Iterable):
        return named(given), None
    return None, to_frame(in_order_of(index_of(data), given, []), "group").to_series()


def reading_of(options: ReadingOptions) -> Reading:
    """These gather all keywords that a function does not know, so a wrong one ends here."""
    if unknown := [name for name in options if name not in ReadingOptions.__annotations__]:
        raise TanulError(f"There is no argument {quoted(unknown)}. help() lists those there are.")
    return Reading(**options)


def check_progress(progress: object) -> None:
    if progress is not None and not callable(progress):
        raise TanulError(f"progress is a function that is told how far it is, not {progress!r}.")
