"""`tanul explain`: a network's steps, as text or as a page."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from tanul.cli import options, terminal


@options.reads_files
def explain(
    context: Context,
    subject: Annotated[
        Path | None,
        Argument(metavar="[FILE|MODEL]", help="A table, or a model. [default: the course]"),
    ] = None,
    rows: Annotated[
        Path | None, Argument(metavar="[ROWS]", help="Rows or samples to predict.")
    ] = None,
    target: Annotated[
        list[str] | None,
        Option("--target", "-t", metavar="COLUMN", help="What to predict in FILE."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="PAGE.html", help="Write a page with pictures."),
    ] = None,
    row: Annotated[
        int | None, Option(metavar="N", help="Which of ROWS to follow through MODEL, from 1.")
    ] = None,
    lang: Annotated[str, Option(metavar="en|hu", help="English or Hungarian.")] = "en",
    task: options.Task = None,
    bands: options.Bands = None,
    drop: options.Drop = None,
    seed: Annotated[int | None, Option(metavar="N", help="Draw other starting weights.")] = None,
    force: options.Force = False,
    json: options.Json = False,
    *,
    reading: options.HowToRead,
) -> None:
    """Show how a network works, step by step, with real numbers."""
    from tanul.cli.outputs import Outputs
    from tanul.explanation import lesson

    outputs = Outputs(subject, rows, force=force)
    outputs.page(output)
    same = options.passed_on(context, lesson.explain)
    explanation = lesson.explain(subject, rows, **same, **reading)
    outputs.save(output, explanation.save)
    if json or not output:
        terminal.use_utf8()
        terminal.show(explanation.to_dict() if json else explanation.text(terminal.width()))
