"""From bytes to text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer

from tanul.errors import TanulError
from tanul.io import parsing
from tanul.io.table import GUESS
from tanul.messages import Message, Option

SAMPLE_BYTES = 2**24  # from which the encoding is chosen
ENCODINGS = ["utf_8", "utf_16", "cp1250", "cp1252"]
_GAP = rb'[\s,;|"]'


def decoded(
    path: Path,
    chunks: Iterator[bytes],
    encoding: str | None,
    notes: list[Message],
    is_live: bool = False,
) -> Iterator[str]:
    """ASCII fits every encoding, so the choice waits for the first chunk that holds more.

    It then takes a full sample, unless the chunks come live from a pipe.
    """
    sample = bytearray()
    if encoding is None:
        for chunk in chunks:
            sample += chunk
            del chunk  # it is large, and would stay for as long as the file is read
            if sample.isascii():
                yield _take(sample).decode()
            elif len(sample) >= SAMPLE_BYTES or (is_live and not _may_end_inside_a_letter(sample)):
                break
    name = encoding or (_choose_encoding(sample, notes) if sample else "utf_8")
    with _clear_errors(path, name):
        decoder = codecs.getincrementaldecoder(name)()
        while sample:
            yield decoder.decode(_take(sample, parsing.BLOCK_LETTERS))
        yield from map(decoder.decode, chunks)
        yield decoder.decode(b"", final=True)


def _take(sample: bytearray, most: int | None = None) -> bytearray:
    taken = sample[:most]
    del sample[:most]
    return taken


def _may_end_inside_a_letter(start: bytearray) -> bool:
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return len(start) % 2 == 1 if is_wide else start[-1] > 127


@contextmanager
def _clear_errors(path: Path, name: str) -> Iterator[None]:
    """Name the cause if the encoding does not exist, or does not fit."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name)
    except LookupError as error:
        raise TanulError(f"There is no encoding {name!r}. Try utf-8 or cp1252.") from error
    try:
        yield
    except UnicodeError as error:
        advice = "If it is a table, give its ", Option("encoding"), ", such as cp1250."
        raise TanulError(f"{path} is not {name} text. ", *advice) from error


def _choose_encoding(start: bytearray, notes: list[Message]) -> str:
    if len(start) >= SAMPLE_BYTES and start[-1] > 127:  # it may end in the middle of a letter
        start = start[: start.rfind(b"\n") // 2 * 2 + 2].rstrip(bytes(range(128, 256)))
    # Cells are not prose, so judging them by language misleads. With next to no sample, the
    # library goes by the byte-order mark and by which encodings can decode all that it is given.
    matches = charset_normalizer.from_bytes(
        start,
        cp_isolation=ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=10,
        preemptive_behaviour=False,
    )
    name = matches[0].encoding if matches else "utf_8"
    if not name.startswith("utf"):
        if len(matches) > 1:
            _check_same_letters(start)
        read = f"The text was read as {name}. If accents look wrong, give "
        example = ", such as cp1252 for Western Europe."
        notes.append(Message(read, Option("encoding"), example, topic=GUESS))
    return name


def _check_same_letters(start: bytearray) -> None:
    """Nothing in a file tells cp1250 from cp1252, so no letter may depend on the choice."""
    # Western text with õ or û nearly always has ã, è or à too. So alone, they are ő and ű.
    letters = set(start).difference("őűŐŰ".encode("cp1250"))
    if doubtful := [byte for byte in letters if len(set(_both_ways(bytes([byte])))) > 1]:
        offset = min(map(start.find, doubtful))
        before = re.split(_GAP, start[max(0, offset - 20) : offset])[-1]
        central, western = _both_ways(before + re.split(_GAP, start[offset : offset + 20])[0])
        raise TanulError(
            f"The text is not UTF-8. It has {western!r} if it is Western European, but {central!r} "
            "if it is Central European. Give ",
            Option("encoding", "cp1252"), ", ", Option("encoding", "cp1250"), " or another.",
        )  # fmt: skip


def _both_ways(data: bytes | bytearray) -> tuple[str, str]:
    return data.decode("cp1250", "replace"), data.decode("cp1252", "replace")
