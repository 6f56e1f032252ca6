"""Read an ARFF file, as Weka and OpenML hand them out."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.decoding import decoded
from tanul.io.formats.request import Request
from tanul.io.sheet import Sheet
from tanul.io.streams import chunks_of
from tanul.io.table import distinct_names
from tanul.io.text import open_bytes
from tanul.messages import Message

_UNREAD = {
    "sparse rows": r"^[ \t]*\{\s*\d+\s",
    "a string or relational attribute": r"(?i)^[ \t]*@attribute\s.*\s(string|relational)\s*$",
}


def read_arff(request: Request) -> Iterator[Sheet]:
    path, notes = request.path, list[Message]()
    with open_bytes(path) as file:
        text = "".join(decoded(path, chunks_of(file), request.reading.encoding, notes))
    rows = _load(path, text.removeprefix("\ufeff"))
    if not rows.size:
        raise request.no_rows()
    fields = rows.dtype.names or ()
    names = distinct_names([_unescaped(field).strip("'\"") for field in fields])
    columns = [_column(rows[field]).alias(name) for field, name in zip(fields, names, strict=True)]
    yield Sheet.of_typed(pl.DataFrame(columns), request.reading, notes)


def _load(path: Path, text: str) -> NDArray[Any]:
    from scipy.io import arff

    for what, pattern in _UNREAD.items():
        if re.search(pattern, text, re.MULTILINE):
            raise TanulError(f"{path} is ARFF with {what}, which is not read. Save it as CSV.")
    # SciPy would keep the space in {a ,b} as a part of the category.
    text = re.sub(
        r"(?im)^@attribute.*", lambda line: re.sub(r" +(?=[,}][^'\"]*$)", "", line[0]), text
    )
    escaped = text.encode("ascii", "xmlcharrefreplace").decode()  # SciPy holds only ASCII
    limit = csv.field_size_limit()
    try:
        rows: NDArray[Any] = arff.loadarff(io.StringIO(escaped, newline=None))[0]
    except StopIteration as error:
        raise TanulError(f"Cannot read {path} as ARFF: it has no @data line.") from error
    except IndexError as error:
        raise TanulError(f"Cannot read {path} as ARFF: a row has too few cells.") from error
    except (arff.ArffError, ValueError, NotImplementedError, csv.Error) as error:
        raise TanulError(f"Cannot read {path} as ARFF: {error}.") from error
    finally:
        csv.field_size_limit(limit)  # SciPy lifts it for the whole program
    return rows


def _column(values: NDArray[Any]) -> pl.Series:
    if values.dtype.kind == "M":
        return pl.Series(values.astype("datetime64[ms]"))
    if values.dtype.kind != "S":
        return pl.Series(values.copy())
    words = [None if word == b"?" else _unescaped(word.decode()) for word in values.tolist()]
    return pl.Series(words, dtype=pl.Categorical)


def _unescaped(text: str) -> str:
    return re.sub(r"&#(\d{3,6});", lambda match: chr(int(match[1])), text)
