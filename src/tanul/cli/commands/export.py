"""`tanul export`: write a saved model as C or ONNX."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from tanul.cli import options, terminal
from tanul.errors import TanulError


def export(
    model: options.ModelFile,
    output: Annotated[
        Path, Option("--output", "-o", help="A .onnx file, or a .c file, which gets a .h too.")
    ],
    main: Annotated[bool, Option("--main", help="Add to the C a program that reads CSV.")] = False,
    force: options.Force = False,
) -> None:
    """Write a model, with its scaling and encoding, as C or as ONNX."""
    from tanul.cli.outputs import Outputs
    from tanul.clustering import Clusters
    from tanul.loading import load

    outputs = Outputs(model, force=force)
    paths = outputs.export(output)
    trained = load(model)
    if isinstance(trained, Clusters):
        raise TanulError(f"{model} holds groups from tanul cluster. Only networks can be exported.")
    with outputs.unlocked(*paths):
        saved = outputs.write(output, partial(trained.export, main=main, force=force))
    terminal.tell(saved, *(f" Its header is {header}." for header in paths[1:]))
