"""Replace a file in one step, so that a kill or a full disk leaves the earlier one intact."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tanul.errors import TanulError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file beside `path` that takes its place once it is complete."""
    target = _behind_links(path)
    if target.exists() and not target.is_file():
        raise TanulError(f"Cannot write {path}: it is a folder or a device, not a file.")
    draft = target.with_name(f"{_mark(target)}-{os.urandom(8).hex()}.part")
    try:
        file = draft.open("xb")
        try:
            with file:
                if target.exists():
                    shutil.copymode(target, draft)  # a private file stays private
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TanulError(f"Cannot write {path}: {error.strerror or error}.") from error


def remove_drafts(path: str | os.PathLike[str]) -> None:
    """Remove the unfinished files that kills during writes to `path` have left beside it."""
    target = _behind_links(path)
    with suppress(OSError):
        for draft in target.parent.glob(f"{_mark(target)}-*.part"):
            draft.unlink()


def _behind_links(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _mark(target: Path) -> str:
    """How the names of a file's drafts start. Its own name could make them too long."""
    return ".tanul-" + hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]
