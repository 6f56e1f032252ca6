"""`load`. It stands above the features, for it opens what any of them has saved."""

import os

from tanul.clustering import Clusters
from tanul.model import Model
from tanul.model.loading import restore
from tanul.network import Network
from tanul.storage import read_file


def load(
    path: str | os.PathLike[str], backend: str = "native", threads: int | None = None
) -> Model | Network | Clusters:
    """Return what was saved. The file holds data only, so loading it runs nothing."""
    kind, description, arrays = read_file(path)
    if kind == "clusters":
        return Clusters.restore(description, arrays)
    return restore(path, kind, description, arrays, backend, threads)
