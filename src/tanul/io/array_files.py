"""Read .npy and .npz files. Sizes are checked in the header, and nothing is unpickled."""

import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.formats.request import Request
from tanul.io.frames import to_frame
from tanul.io.limits import check_size
from tanul.io.sheet import Sheet
from tanul.io.table import Table
from tanul.io.text import as_path
from tanul.messages import quoted

MAX_ITEM_BYTES = 1024  # a label of 256 letters
_DAMAGE = (ValueError, EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error)


def is_array_file(source: object) -> bool:
    path = as_path(source)
    return path is not None and path.suffix.lower() in (".npy", ".npz")


def read_arrays(path: Path, part: str) -> tuple[dict[str, NDArray[Any]], str]:
    """The arrays "x", and "y" and "len" if it has them, of the `part` "train" or "test".

    A file without that part gives the one that it has. Also returns the part that was read.
    """
    with _clear_errors(path):
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                return {"x": _read(file, path.stat().st_size, str(path))}, ""
        with zipfile.ZipFile(path) as archive:
            members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}
            if len(members) == 1:
                members = {"x": archive.namelist()[0]}
            ending = next((e for e in (f"_{part}", "", "_train") if f"x{e}" in members), None)
            if ending is None:
                raise TanulError(
                    f"{path} needs arrays named x and y, or x_train and y_train. "
                    f"It has {quoted(members) or 'none'}."
                )
            arrays = {}
            for key in ("x", "y", "len"):
                if name := members.get(key + ending):
                    with archive.open(name) as member:
                        size = archive.getinfo(name).file_size
                        arrays[key] = _read(member, size, f"{key + ending} in {path}")
            return arrays, ending[1:]


def read_array_table(request: Request) -> Iterator[Sheet]:
    path = request.path
    if not holds_table(path):
        raise TanulError(f"{path} is no table: that needs one array x of shape (rows, columns).")
    arrays, _ = read_arrays(path, "train")
    cells = to_frame(arrays["x"], "x")
    if "y" in arrays:
        check_answers(arrays["x"], arrays["y"])
        cells = cells.hstack(to_frame(arrays["y"], "y"))
    yield Sheet.of_table(Table(cells, request.reading), cells)


def memory_map(source: object) -> NDArray[Any] | None:
    """A memory map, or the numbers of a .npy file, unread. All else is left to `read_arrays`."""
    if isinstance(source, np.memmap):
        return source
    if not (path := as_path(source)) or path.suffix.lower() != ".npy":
        return None
    with _clear_errors(path):
        with path.open("rb") as file:
            shape, _, kind = _header(file)
            is_whole = prod(shape) * kind.itemsize <= path.stat().st_size - file.tell()
        if kind.kind not in "biuf" or not (is_whole and shape and prod(shape) > 0):
            return None
        array: NDArray[Any] = npy.open_memmap(path, "r")
        return array


def has_test_arrays(path: Path) -> bool:
    if path.suffix.lower() != ".npz":
        return False
    with _clear_errors(path), zipfile.ZipFile(path) as archive:
        return {"x_test.npy", "y_test.npy"} <= {name.lower() for name in archive.namelist()}


def holds_table(path: Path) -> bool:
    """Whether the file has an x of two axes, and at most a y beside it."""
    with _clear_errors(path):
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                return len(_header(file)[0]) == 2
        with zipfile.ZipFile(path) as archive:
            names = sorted(archive.namelist(), key=str.lower)
            if len(names) != 1 and [name.lower() for name in names] != ["x.npy", "y.npy"]:
                return False
            with archive.open(names[0]) as member:
                return len(_header(member)[0]) == 2


def check_answers(x: NDArray[Any], y: NDArray[Any]) -> None:
    if y.shape[:1] != x.shape[:1]:
        raise TanulError(f"x has shape {x.shape}, but y has {y.shape}.")


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, Any]:
    is_first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)


def _read(file: IO[bytes], size: int, what: str) -> NDArray[Any]:
    shape, _, kind = _header(file)
    if kind.kind not in "biufUS" or kind.itemsize > MAX_ITEM_BYTES:
        raise TanulError(
            f"{what} holds {kind}, but only numbers and short text are read, and nothing is "
            "unpickled. Pad sequences of unequal length with NaN, and save labels as str."
        )
    check_size(what, shape)
    if prod(shape) * kind.itemsize > size:
        raise ValueError("it is cut short")
    file.seek(0)
    array: NDArray[Any] = npy.read_array(file, allow_pickle=False)
    if (
        kind.kind == "U"
        and (np.frombuffer(array.tobytes(), f"{kind.str[0]}u4") > sys.maxunicode).any()
    ):
        raise ValueError("its text is not Unicode")
    return array.astype(str) if kind.kind == "S" else array


@contextmanager
def _clear_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except TanulError:
        raise
    except OSError as error:
        raise TanulError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise TanulError(f"{path} is not a NumPy file, or it is damaged: {error}.") from error
