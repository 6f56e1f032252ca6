"""The bytes of a file or a pipe, a chunk at a time. A pipe gives what has arrived."""

import gzip
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from typing import BinaryIO

from tanul.io import parsing, text

# In seconds: a gap that ends a pipe's chunk, and how long a chunk may take to gather.
GAP, GATHERING = 0.003, 0.2
PATIENCE = 1.0  # a pipe that has kept us waiting so long, all told, is a slow one
Parts = Queue[bytes | Exception]


def file_chunks(path: Path) -> Iterator[bytes]:
    with text.open_bytes(path, whole=False) as file:
        yield from chunks_of(file)


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    file.seek(0)
    return iter(lambda: file.read(parsing.BLOCK_LETTERS), b"")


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
            while part := read(min(2**16, parsing.BLOCK_LETTERS)):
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
