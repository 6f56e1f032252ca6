"""Keeps compiled programs between runs, in a folder that only this user can write to."""

import functools
import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import llvmlite

MOST_BYTES = 64 << 20
_ENDING, _CHECK = ".tanul-code", hashlib.sha256().digest_size


def folder() -> Path | None:
    """None if the variable TANUL_CACHE is "off", or if others could put code there."""
    from platformdirs import user_cache_path

    if (asked := os.environ.get("TANUL_CACHE", "")).lower() == "off":
        return None
    with suppress(OSError, RuntimeError):
        path = Path(asked).expanduser() if asked else user_cache_path("tanul", appauthor=False)
        path.mkdir(0o700, parents=True, exist_ok=True)
        about = path.stat()
        if os.name == "nt" or (about.st_uid == os.getuid() and not about.st_mode & 0o022):
            return path
    return None


@functools.cache
def _compiler() -> str:
    """Changes with LLVM, and with any file that has a say in the code."""
    package = Path(__file__).parents[2]
    files = sorted(
        file for part in ("backends", "program") for file in (package / part).rglob("*.py")
    )
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files))
    return f"{llvmlite.__version__} {source.hexdigest()}"


def _name(key: str) -> str:
    return hashlib.sha256(f"{_compiler()} {key}".encode()).hexdigest() + _ENDING


def _checksum(name: str, data: bytes) -> bytes:
    return hashlib.sha256(name.encode() + data).digest()


def read(key: str) -> bytes | None:
    """What was written for this key, if it is there and whole."""
    if home := folder():
        with suppress(OSError):
            content = (file := home / _name(key)).read_bytes()
            if content[:_CHECK] == _checksum(file.name, content[_CHECK:]):
                file.touch()
                return content[_CHECK:]
    return None


def write(key: str, data: bytes) -> None:
    """A cache that cannot be written only costs time, so that is no error."""
    if not (home := folder()):
        return
    with suppress(OSError):
        name = _name(key)
        with tempfile.NamedTemporaryFile(dir=home, suffix=_ENDING, delete=False) as draft:
            draft.write(_checksum(name, data) + data)
        Path(draft.name).replace(home / name)
        _trim(home)


def _trim(home: Path) -> None:
    """The files that were used longest ago go first."""
    files, total = {file: file.stat() for file in home.glob(f"*{_ENDING}")}, 0
    for file in sorted(files, key=lambda one: -files[one].st_mtime):
        if (total := total + files[file].st_size) > MOST_BYTES:
            file.unlink()
