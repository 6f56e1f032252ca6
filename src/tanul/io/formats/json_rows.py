"""Read JSON: an object on each line, or one list of objects."""

import json
import re
from collections.abc import Iterator

from tanul.errors import TanulError
from tanul.io.decoding import decoded
from tanul.io.formats.request import Request
from tanul.io.frames import from_records
from tanul.io.sheet import Sheet
from tanul.io.streams import chunks_of
from tanul.io.text import open_bytes
from tanul.messages import Message

_SPACE = re.compile(r"[\s\ufeff]*")


def read_json(request: Request) -> Iterator[Sheet]:
    path, notes = request.path, list[Message]()
    with open_bytes(path) as file:
        text = "".join(decoded(path, chunks_of(file), request.reading.encoding, notes))
    try:
        rows = list(_values(text))
    except (ValueError, RecursionError) as error:
        raise TanulError(f"Cannot read {path} as JSON: {error}.") from error
    if len(rows) == 1 and isinstance(rows[0], list):
        rows = rows[0]
    if (cells := from_records(rows)).is_empty():
        raise request.no_rows()
    yield Sheet.of_typed(cells, request.reading, notes)


def _values(text: str) -> Iterator[object]:
    decoder, offset = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, offset)) and space.end() < len(text):
        value, offset = decoder.raw_decode(text, space.end())
        yield value
