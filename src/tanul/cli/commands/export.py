"""`tanul export`: write a saved model as C or ONNX."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tanul.cli import options
from tanul.errors import TanulError


def export(
    model: options.ModelFile,
    output: Annotated[
        Path, Option("--output", "-o", help="A .onnx file, or a .c file, which gets a .h too.")
    ],
    main: Annotated[bool, Option("--main", help="Add to the C a program that reads CSV.")] = False,
) -> None:
    """Write a model, with its scaling and encoding, as C or as ONNX."""
    from tanul.cli import files
    from tanul.clustering import Clusters
    from tanul.loading import load

    files.check_output(output, model)
    trained = load(model)
    if isinstance(trained, Clusters):
        raise TanulError(f"{model} holds groups from tanul cluster. Only networks can be exported.")
    files.save(output, lambda path: trained.export(path, main=main))
