"""Opens the files that hold a model or a network."""

import os
from pathlib import Path
from typing import Any

from tanul.errors import TanulError
from tanul.model.model import Model
from tanul.network import Network
from tanul.typing import Arrays


def restore(
    path: object, kind: str, description: dict[str, Any], arrays: Arrays, backend: str,
    threads: int | None = None,
) -> Model | Network:  # fmt: skip
    """From what `read_file` gave for this path."""
    if kind == "network":
        return Network.from_state(description, arrays, backend, threads)
    if kind == "model":
        return Model.restore(description, arrays, backend, threads)
    if kind == "checkpoint":
        raise TanulError(
            f"{path} is the checkpoint of a training run, not a model. Repeat the call or command "
            "that wrote it: the run resumes from there, and gives the model."
        )
    raise TanulError(f"{path} holds {kind!r:.60}, which is no model or network.")


def looks_like_model(path: str | os.PathLike[str]) -> bool:
    """By its name, or by how a model file starts: a length of 8 bytes, then JSON."""
    source = Path(path).expanduser()
    if source.suffix == ".tanul" or not source.is_file():
        return source.suffix == ".tanul"
    with source.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"
