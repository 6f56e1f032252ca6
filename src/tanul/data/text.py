"""From a path to text."""

import gzip
import io
import zlib
from pathlib import Path

import charset_normalizer

from tanul.errors import TanulError

MAX_BYTES = 2 * 2**30
ENCODINGS = ["utf_8", "utf_16", "cp1250", "cp1252"]
OTHER_FORMATS = {".xlsx", ".xls", ".xlsm", ".ods", ".parquet", ".json", ".jsonl", ".zip", ".tanul"}
OTHER_FORMATS |= {".npy", ".npz"}


def open_text(path: Path, encoding: str | None) -> io.TextIOWrapper:
    """Return the file's text as a stream. Its `encoding` says how it was decoded."""
    data = _read_bytes(path)
    # Cells are not prose, so judging them by language misleads. With next to no sample, the
    # library goes by the byte-order mark and by which encodings can decode the whole file.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=ENCODINGS, steps=1, chunk_size=1, threshold=10
    ).best()
    name = encoding or (match.encoding if match else "utf_8")
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding=name, newline="")
    except LookupError as error:
        raise TanulError(f"There is no encoding {name!r}. Try utf-8 or cp1252.") from error


def _read_bytes(path: Path) -> bytes:
    if path.suffix.lower() in OTHER_FORMATS:
        raise TanulError(f"{path} is not a CSV or TSV file. Save the table as CSV first.")
    try:
        size = path.stat().st_size
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = io.BytesIO()
            while size <= MAX_BYTES and (piece := file.read(2**24)):
                data.write(piece)
                size = data.tell()
    except FileNotFoundError as error:
        raise TanulError(f"There is no file {path}.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise TanulError(
            f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}."
        ) from error
    if size > MAX_BYTES:
        raise TanulError(f"{path} is too large: the limit is {MAX_BYTES // 2**30} GiB of text.")
    return data.getvalue()
