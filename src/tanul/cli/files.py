"""The models that commands read."""

from pathlib import Path

from tanul.clustering import Clusters
from tanul.errors import TanulError
from tanul.loading import load
from tanul.model import Model


def load_model(path: Path, backend: str) -> Model | Clusters:
    model = load(path, backend=backend)
    if not isinstance(model, Model | Clusters):
        raise TanulError(f"{path} is a bare network, which cannot read tables. Use it from Python.")
    return model


def load_model_with_target(path: Path, backend: str, why_not_groups: str) -> Model:
    model = load_model(path, backend)
    if isinstance(model, Clusters):
        raise TanulError(f"{path} holds groups, which have {why_not_groups}.")
    return model


def model_named_after(table: Path, ending: str = "") -> Path:
    stem = Path(table.stem).stem if table.suffix.lower() == ".gz" else table.absolute().stem
    return Path(f"{stem}{ending}.tanul")
