"""From a path to an open file, which may be gzipped or a pipe."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from tanul.errors import TanulError

STANDARD_INPUT = Path("/dev/stdin")
MAX_BYTES = 2 * 2**30  # of a file that is read whole


def ending(path: Path) -> str:
    """The ending that tells the format: .csv for both a.csv and a.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def as_path(source: object) -> Path | None:
    """The file or folder that `source` names, or None if it holds the data itself."""
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def check_bytes(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise TanulError(f"{path} is too large: the limit is {MAX_BYTES // 2**30} GiB, unpacked.")


def is_pipe(path: Path) -> bool:
    """Whether it can be read only once."""
    return path == STANDARD_INPUT or path.is_fifo() or path.is_char_device()


def open_unbuffered(path: Path) -> io.FileIO:
    if path == STANDARD_INPUT:  # which has no name on Windows
        return io.FileIO(0, closefd=False)
    return io.FileIO(path)


@contextmanager
def reading_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise TanulError(f"There is no file {path}.") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise TanulError(f"Cannot read {path}: {cause}.") from error


@contextmanager
def open_bytes(path: Path, whole: bool = True) -> Iterator[BinaryIO]:
    """Open a file, unpacking it if it is gzipped.

    If it is to be read `whole`, its size is limited, and even a pipe can be read more than once.
    """
    with reading_errors(path), io.BufferedReader(open_unbuffered(path)) as opened:
        file = cast(BinaryIO, gzip.GzipFile(fileobj=opened) if is_gzipped(path) else opened)
        if whole:
            if is_pipe(path):
                file = io.BytesIO(file.read(MAX_BYTES + 1))
            # Seeking unpacks without keeping anything, and stops at the end.
            is_packed = isinstance(file, gzip.GzipFile)
            check_bytes(path, file.seek(MAX_BYTES + 1) if is_packed else file.seek(0, io.SEEK_END))
            file.seek(0)
        yield file
