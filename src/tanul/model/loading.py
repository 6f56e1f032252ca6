"""Open a file that `Model.save`, `Clusters.save` or `Network.save` wrote."""

import os
from pathlib import Path

from tanul.errors import TanulError
from tanul.model.clustering import Clusters
from tanul.model.model import Model
from tanul.network import Network
from tanul.storage import read_file


def load(
    path: str | os.PathLike[str], backend: str = "native", threads: int | None = None
) -> Model | Network | Clusters:
    """Return what was saved. The file holds data only, so loading it runs nothing."""
    kind, description, arrays = read_file(path)
    if kind == "network":
        return Network.from_state(description, arrays, backend=backend, threads=threads)
    if kind == "model":
        return Model.restore(description, arrays, backend, threads)
    if kind == "clusters":
        return Clusters.restore(description, arrays)
    if kind == "checkpoint":
        raise TanulError(
            f"{path} is the checkpoint of a training run, not a model. Repeat the call or command "
            "that wrote it: the run resumes from there, and gives the model."
        )
    raise TanulError(f"{path} holds a {kind!r:.60}, which this tanul does not know.")


def looks_like_model(path: str | os.PathLike[str]) -> bool:
    """By its name, or by how a model file starts: a length of 8 bytes, then JSON."""
    source = Path(path).expanduser()
    if source.suffix == ".tanul" or not source.is_file():
        return source.suffix == ".tanul"
    with source.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"
