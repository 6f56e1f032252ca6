"""Replace a file in one step, so that a kill or a full disk leaves the earlier one intact."""

import hashlib
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from tanul.errors import TanulError

PAUSES = 0.05, 0.1, 0.2, 0.4, 0.8  # seconds, while another program holds a file


class WriteError(TanulError):
    """Nothing was written."""


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file beside `path` that takes its place once it is complete."""
    target = _behind_links(path)
    with _draft(path) as draft:
        with draft.open("wb") as file:
            yield file
            _to_disk(file)
        if not _renamed(draft, target):
            kept = draft.rename(unused_name(target, "new"))
            raise TanulError(
                f"Cannot replace {path}: is it open in another program? The result is in {kept}."
            )


def check_writable(path: str | os.PathLike[str], even_read_only: bool = False) -> None:
    """Fail now if `replacing` would, as far as that can be known."""
    with _draft(path, even_read_only):
        pass


def unused_name(path: Path, word: str) -> Path:
    """model-new.tanul, or else model-new-2.tanul and so on."""
    endings = (word if number == 1 else f"{word}-{number}" for number in count(1))
    names = (path.with_stem(f"{path.stem}-{ending}") for ending in endings)
    return next(name for name in names if not os.path.lexists(name))


def remove_drafts(path: str | os.PathLike[str]) -> None:
    """Remove the unfinished files that kills during writes to `path` have left beside it."""
    target = _behind_links(path)
    with suppress(OSError):
        for draft in target.parent.glob(f"{_mark(target)}-*.part"):
            draft.unlink()


@contextmanager
def _draft(path: str | os.PathLike[str], even_read_only: bool = False) -> Iterator[Path]:
    """An empty file beside `path`, which is gone afterwards."""
    target = _behind_links(path)
    draft = target.with_name(f"{_mark(target)}-{os.urandom(8).hex()}.part")
    try:
        if target.exists() and not target.is_file():
            raise WriteError(f"Cannot write {path}: it is a folder or a device, not a file.")
        if target.exists() and is_read_only(target) and not even_read_only:
            raise WriteError(f"Cannot write {path}: it is read-only.")
        draft.touch(exist_ok=False)
        try:
            if target.exists() and not even_read_only:
                shutil.copymode(target, draft)  # a private file stays private
            yield draft
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror or error}.") from error


def is_read_only(path: Path) -> bool:
    """Renaming would not heed it, and nor would the system for its administrator."""
    return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


def _to_disk(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
    if sys.platform == "darwin":  # where that reaches only the drive's cache
        import fcntl

        with suppress(OSError):  # not every file system can
            fcntl.fcntl(file, fcntl.F_FULLFSYNC)


def _renamed(draft: Path, target: Path) -> bool:
    """Windows refuses while Excel or a virus scanner has either file open."""
    for pause in PAUSES:
        with suppress(PermissionError):
            draft.replace(target)
            return True
        time.sleep(pause)
    return False


def _behind_links(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _mark(target: Path) -> str:
    """How the names of a file's drafts start. Its own name could make them too long."""
    return ".tanul-" + hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]
