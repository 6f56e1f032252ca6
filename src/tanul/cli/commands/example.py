"""`tanul example`: write a real table to try things on."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tanul.cli import terminal


def example(
    name: Annotated[str, Argument(metavar="NAME", help="diabetes (numbers) or wine (classes).")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where to write. [default: NAME.csv]")
    ] = None,
) -> None:
    """Write a real table to try things on."""
    from tanul.cli import files
    from tanul.io import examples

    text = examples.example_table(name).write_csv()
    output = output or Path(f"{name}.csv")
    files.write_new(output, text.encode())
    terminal.show(f"Wrote {output}, with the target {examples.TARGETS[name]!r}.")
    terminal.show(examples.CREDITS[name])
