"""A model as C or ONNX. Its schema says what stands around the network."""

import os

from tanul import export
from tanul.model.schemas.base import Schema
from tanul.network import Network


def export_model(
    predictor: Network, schema: Schema, path: str | os.PathLike[str], main: bool = False
) -> None:
    """Write a model that takes raw values and gives answers in the target's own terms."""
    export.write(schema.bundle(predictor), path, main)
