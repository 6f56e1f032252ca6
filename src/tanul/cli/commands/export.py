"""`tanul export`: write a saved model as C or ONNX."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from tanul.cli import options, terminal
from tanul.errors import TanulError


def export(
    model: options.ModelFile,
    output: Annotated[
        Path, Option("--output", "-o", help="A .onnx file, or a .c file, which gets a .h too.")
    ],
    main: Annotated[bool, Option("--main", help="Add to the C a program that reads CSV.")] = False,
    weights: Annotated[
        str | None, Option(metavar="float32|int8", help="Bytes take a quarter of the flash.")
    ] = None,
    rows: Annotated[
        Path | None, Option(metavar="FILE", help="Samples that show how far bytes move answers.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Write a model, with its scaling and encoding, as C or as ONNX."""
    from tanul.cli.outputs import Outputs
    from tanul.clustering import Clusters
    from tanul.loading import load
    from tanul.model import Model

    outputs = Outputs(model, force=force)
    paths = outputs.export(output)
    trained = load(model)
    if isinstance(trained, Clusters):
        raise TanulError(f"{model} holds groups from tanul cluster. Only networks can be exported.")
    given: dict[str, Any] = {"weights": weights} if weights else {}
    given |= {"rows": rows} if isinstance(trained, Model) else {}
    told = []

    def write(path: Path) -> None:
        told.append(trained.export(path, main=main, force=force, **given))

    with outputs.unlocked(*paths):
        saved = outputs.write(output, write)
    terminal.show(str(told[0]))
    terminal.tell(saved, *(f" Its header is {header}." for header in paths[1:]))
