"""Read files of arrays. Sizes are checked in the header, and nothing is unpickled."""

import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.formats.matlab import read_matlab
from tanul.io.formats.request import Request
from tanul.io.formats.ucr import read_ucr
from tanul.io.frames import to_frame
from tanul.io.limits import check_size
from tanul.io.sheet import Sheet
from tanul.io.table import Table
from tanul.io.text import as_path
from tanul.messages import quoted

_LOADERS = {".mat": read_matlab, ".ts": read_ucr}
ENDINGS = (".npy", ".npz", *_LOADERS)
MAX_ITEM_BYTES = 1024  # a label of 256 letters
_DAMAGE = (ValueError, EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error)


def is_array_file(source: object) -> bool:
    path = as_path(source)
    return path is not None and path.suffix.lower() in ENDINGS


def read_arrays(path: Path, part: str) -> tuple[dict[str, NDArray[Any]], str]:
    """The arrays "x", and "y" and "len" if it has them, of the `part` "train" or "test".

    A file without that part gives the one that it has. Also returns the part that was read.
    """
    with _stored(path) as stored:
        ending = next((e for e in (f"_{part}", "", "_train") if f"x{e}" in stored), None)
        if ending is None:
            raise TanulError(
                f"{path} needs arrays named x and y, or x_train and y_train. "
                f"It has {quoted(stored) or 'none'}."
            )
        keys = (key for key in ("x", "y", "len") if key + ending in stored)
        return {key: stored[key + ending].read() for key in keys}, ending[1:]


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
    with _stored(path) as stored:
        shape, kind = stored["x"].header()
        is_whole = shape and 0 < prod(shape) * kind.itemsize <= stored["x"].size
        return npy.open_memmap(path, "r") if is_whole and kind.kind in "biuf" else None


def has_test_arrays(path: Path) -> bool:
    with _stored(path) as stored:
        return {"x_test", "y_test"} <= stored.keys()


def holds_table(path: Path) -> bool:
    """Whether the file has an x of two axes, and at most a y beside it."""
    with _stored(path) as stored:
        return sorted(stored) in (["x"], ["x", "y"]) and len(stored["x"].header()[0]) == 2


def check_answers(x: NDArray[Any], y: NDArray[Any]) -> None:
    if y.shape[:1] != x.shape[:1]:
        raise TanulError(f"x has shape {x.shape}, but y has {y.shape}.")


@dataclass(frozen=True)
class _Stored:
    """An array that is still in its file."""

    what: str  # for messages
    open: Callable[[], IO[bytes]]
    size: int  # in bytes

    def header(self) -> tuple[tuple[int, ...], np.dtype[Any]]:
        with self.open() as file:
            is_first = npy.read_magic(file) == (1, 0)
            read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, _, kind = read(file)
        return shape, kind

    def read(self) -> NDArray[Any]:
        shape, kind = self.header()
        if kind.kind not in "biufUS" or kind.itemsize > MAX_ITEM_BYTES:
            raise TanulError(
                f"{self.what} holds {kind}, but only numbers and short text are read, and nothing "
                "is unpickled. Pad sequences of unequal length with NaN, and save labels as str."
            )
        check_size(self.what, shape)
        if prod(shape) * kind.itemsize > self.size:
            raise ValueError("it is cut short")
        with self.open() as file:
            array: NDArray[Any] = npy.read_array(file, allow_pickle=False)
        if kind.kind == "U":
            letters = np.frombuffer(array.tobytes(), f"{kind.str[0]}u4")
            if (letters > sys.maxunicode).any():
                raise ValueError("its text is not Unicode")
        return array.astype(str) if kind.kind == "S" else array


@dataclass(frozen=True)
class _Loaded:
    """An array of a format that is read whole."""

    array: NDArray[Any]

    @property
    def size(self) -> int:
        return self.array.nbytes

    def header(self) -> tuple[tuple[int, ...], np.dtype[Any]]:
        return self.array.shape, self.array.dtype

    def read(self) -> NDArray[Any]:
        return self.array


@contextmanager
def _stored(path: Path) -> Iterator[dict[str, _Stored | _Loaded]]:
    """A file's arrays by their names in lower case. An only one is x."""
    if load := _LOADERS.get(path.suffix.lower()):
        yield {name: _Loaded(array) for name, array in load(path).items()}
        return
    try:
        if path.suffix.lower() == ".npy":
            yield {"x": _Stored(str(path), lambda: path.open("rb"), path.stat().st_size)}
            return
        with zipfile.ZipFile(path) as archive:
            members = {m.filename.removesuffix(".npy").lower(): m for m in archive.infolist()}
            if len(members) == 1:
                members = {"x": members.popitem()[1]}
            yield {
                name: _Stored(f"{name} in {path}", partial(archive.open, member), member.file_size)
                for name, member in members.items()
            }
    except TanulError:
        raise
    except OSError as error:
        raise TanulError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise TanulError(f"{path} is not a NumPy file, or it is damaged: {error}.") from error
