"""From a path to bytes and to text."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import charset_normalizer

from tanul.errors import TanulError
from tanul.messages import Message

STANDARD_INPUT = Path("/dev/stdin")
MAX_BYTES = 2 * 2**30
BYTES_TO_JUDGE = 2**24
ENCODINGS = ["utf_8", "utf_16", "cp1250", "cp1252"]
_GAP = rb'[\s,;|"]'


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
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """Open a file, unpacking it if it is gzipped. It can be read more than once."""
    with reading_errors(path), io.BufferedReader(open_unbuffered(path)) as opened:
        file = cast(BinaryIO, gzip.GzipFile(fileobj=opened) if is_gzipped(path) else opened)
        if is_pipe(path):
            file = io.BytesIO(file.read(MAX_BYTES + 1))
        # Seeking unpacks without keeping anything, and stops at the end.
        is_packed = isinstance(file, gzip.GzipFile)
        check_bytes(path, file.seek(MAX_BYTES + 1) if is_packed else file.seek(0, io.SEEK_END))
        file.seek(0)
        yield file


@contextmanager
def open_text(path: Path, encoding: str | None, notes: list[Message]) -> Iterator[io.TextIOWrapper]:
    """Open a file as a stream of text, with its line ends as they are."""
    with open_bytes(path) as file:
        name = encoding or choose_encoding(file.read(BYTES_TO_JUDGE), notes)
        file.seek(0)
        with decoding(path, name), io.TextIOWrapper(file, encoding=name, newline="") as text:
            yield text


@contextmanager
def decoding(path: Path, name: str) -> Iterator[None]:
    """Name the cause if the encoding does not exist, or does not fit."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name)
    except LookupError as error:
        raise TanulError(f"There is no encoding {name!r}. Try utf-8 or cp1252.") from error
    try:
        yield
    except UnicodeError as error:
        raise TanulError(
            f"{path} is not {name} text. If it is a table, give its --encoding, such as cp1250."
        ) from error


def choose_encoding(start: bytes, notes: list[Message]) -> str:
    if len(start) >= BYTES_TO_JUDGE and start[-1] > 127:  # it may end in the middle of a letter
        start = start[: start.rfind(b"\n") // 2 * 2 + 2].rstrip(bytes(range(128, 256)))
    # Cells are not prose, so judging them by language misleads. With next to no sample, the
    # library goes by the byte-order mark and by which encodings can decode all that it is given.
    matches = charset_normalizer.from_bytes(
        start, cp_isolation=ENCODINGS, steps=1, chunk_size=1, threshold=10
    )
    name = matches[0].encoding if matches else "utf_8"
    if not name.startswith("utf"):
        if len(matches) > 1:
            _check_same_letters(start)
        notes.append(
            Message(
                f"The text was read as {name}. If accents look wrong, give --encoding, "
                "such as cp1252 for Western Europe."
            )
        )
    return name


def _check_same_letters(start: bytes) -> None:
    """Nothing in a file tells cp1250 from cp1252, so no letter may depend on the choice."""
    # Western text with õ or û nearly always has ã, è or à too. So alone, they are ő and ű.
    letters = set(start).difference("őűŐŰ".encode("cp1250"))
    if doubtful := [byte for byte in letters if len(set(_both_ways(bytes([byte])))) > 1]:
        place = min(map(start.find, doubtful))
        before = re.split(_GAP, start[max(0, place - 20) : place])[-1]
        central, western = _both_ways(before + re.split(_GAP, start[place : place + 20])[0])
        raise TanulError(
            f"The text is not UTF-8. It has {western!r} if it is Western European, but {central!r} "
            "if it is Central European. Give --encoding cp1252, --encoding cp1250 or another."
        )


def _both_ways(data: bytes) -> tuple[str, str]:
    return data.decode("cp1250", "replace"), data.decode("cp1252", "replace")
