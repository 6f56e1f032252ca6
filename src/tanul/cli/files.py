"""The models that commands read."""

from pathlib import Path
from typing import TYPE_CHECKING

from tanul.errors import TanulError
from tanul.model import Model
from tanul.network import Network

if TYPE_CHECKING:
    from tanul.clustering import Clusters


def load_model(path: Path, backend: str) -> Model | Clusters:
    from tanul.loading import load

    model = load(path, backend=backend)
    if isinstance(model, Network):
        raise TanulError(f"{path} is a bare network, which cannot read tables. Use it from Python.")
    return model


def load_model_with_target(path: Path, backend: str, why_not_groups: str) -> Model:
    model = load_model(path, backend)
    if not isinstance(model, Model):
        raise TanulError(f"{path} holds groups, which have {why_not_groups}.")
    return model


def model_named_after(table: Path, ending: str = "") -> Path:
    stem = Path(table.stem).stem if table.suffix.lower() == ".gz" else table.absolute().stem
    return Path(f"{stem}{ending}.tanul")
