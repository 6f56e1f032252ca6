"""`tanul example`: write a real table to try things on."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tanul.cli import options, terminal


def example(
    name: Annotated[str, Argument(metavar="NAME", help="diabetes (numbers) or wine (classes).")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where to write. [default: NAME.csv]")
    ] = None,
    force: options.Force = False,
) -> None:
    """Write a real table to try things on."""
    from tanul.cli.outputs import Outputs
    from tanul.io import examples
    from tanul.storage import replacing

    data = examples.example_table(name).write_csv().encode()
    output, outputs = output or Path(f"{name}.csv"), Outputs(force=force)
    outputs.check(output, "copy of this example", lambda earlier: earlier.read_bytes() == data)
    with outputs.unlocked(output), replacing(output) as file:
        file.write(data)
    terminal.show(f"Wrote {output}, with the target {examples.TARGETS[name]!r}.")
    terminal.show(examples.CREDITS[name])
