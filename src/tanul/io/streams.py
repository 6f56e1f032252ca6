"""The text of a file or a pipe, a chunk at a time, and without waiting for more than a line."""

import codecs
import gzip
import io
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue

from tanul.io import parsing, text
from tanul.messages import Message

# In seconds: a gap that ends a pipe's chunk, and how long a chunk may take to gather.
GAP, GATHERING = 0.003, 0.2
PATIENCE = 1.0  # a pipe that has kept us waiting so long, all told, is a slow one
Parts = Queue[bytes | Exception]


def file_chunks(path: Path) -> Iterator[bytes]:
    with gzip.open(path) if text.is_gzipped(path) else path.open("rb") as file:
        size = text.BYTES_TO_JUDGE
        while chunk := file.read(size):
            size = parsing.BLOCK_LETTERS
            yield chunk


def pipe_chunks(path: Path, when_slow: Callable[[], None]) -> Iterator[bytes]:
    """What has arrived so far. `when_slow` is called before each wait for a slow pipe."""
    parts: Parts = Queue(64)
    # Only a thread can wait for a pipe with a time limit on every system.
    threading.Thread(target=_pour, args=(path, parts), daemon=True).start()
    part, waited = _next_part(parts), 0.0
    while True:
        chunk, has_ended = _gather(part, parts)
        yield chunk
        if has_ended:
            return
        started = time.monotonic()
        try:
            part = parts.get(timeout=max(0, PATIENCE - waited))
        except Empty:
            when_slow()
            part = _next_part(parts)
        waited += time.monotonic() - started


def _next_part(parts: Parts) -> bytes | Exception:
    while True:
        with suppress(Empty):  # short waits, since Ctrl-C may not end a long one
            return parts.get(timeout=0.1)


def _pour(path: Path, parts: Parts) -> None:
    try:
        with text.open_unbuffered(path) as file:
            read = gzip.GzipFile(fileobj=file).read1 if text.is_gzipped(path) else file.read
            while part := read(2**16):
                parts.put(part)
        parts.put(b"")
    except Exception as error:  # it is raised again by whoever reads the chunks
        parts.put(error)


def _gather(part: bytes | Exception, parts: Parts) -> tuple[bytes, bool]:
    """`part` with those that follow it closely, and whether that was the end."""
    chunk, until = bytearray(), time.monotonic() + GATHERING
    with suppress(Empty):
        while part:
            if isinstance(part, Exception):
                raise part
            chunk += part
            if len(chunk) >= parsing.BLOCK_LETTERS or time.monotonic() > until:
                break
            part = parts.get(timeout=GAP)
    return bytes(chunk), not part


def decoded(
    path: Path, chunks: Iterator[bytes], encoding: str | None, notes: list[Message]
) -> Iterator[str]:
    """ASCII fits every encoding, so the choice waits for the first chunk that holds more."""
    start = b""
    if encoding is None:
        for chunk in chunks:
            start += chunk
            if start.isascii():
                yield start.decode()
                start = b""
            elif len(start) >= text.BYTES_TO_JUDGE or not _may_end_inside_a_letter(start):
                break
    name = encoding or text.choose_encoding(start, notes)
    with text.decoding(path, name):
        decoder = codecs.getincrementaldecoder(name)()
        yield decoder.decode(start)
        del start
        yield from map(decoder.decode, chunks)
        yield decoder.decode(b"", final=True)


def _may_end_inside_a_letter(start: bytes) -> bool:
    is_wide = start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return len(start) % 2 == 1 if is_wide else start[-1] > 127


class Lines:
    """Like a text file, but `read` gives only the whole lines that are at hand."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._chunks, self._held = _whole_lines(texts), io.StringIO()

    def read(self, size: int, /) -> str:
        return self._held.read(size) or next(self._chunks, "")

    def readline(self) -> str:
        if line := self._held.readline():
            return line
        self._held = io.StringIO(next(self._chunks, ""), newline="")
        return self._held.readline()

    def at_hand(self, most: int) -> list[str]:
        """The next line, waited for, and up to `most` in all if they have arrived."""
        lines = [self.readline()]
        while len(lines) < most and (line := self._held.readline()):
            lines.append(line)
        return lines if lines[0] else []


def _whole_lines(texts: Iterable[str]) -> Iterator[str]:
    rest, size = "", parsing.BLOCK_LETTERS
    for part in (one[at : at + size] for one in texts for at in range(0, len(one), size)):
        rest += part
        # A \r at the very end may be the first half of \r\n.
        if end := rest.rfind("\n") + 1 or rest.rfind("\r", 0, -1) + 1:
            lines, rest = rest[:end], rest[end:]
            yield lines
        else:
            parsing.check_line(rest)
    if rest:
        yield rest
