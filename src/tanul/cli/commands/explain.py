"""`tanul explain`: a network's steps, as text or as a page."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tanul.cli import terminal
from tanul.cli.options import (
    Bands,
    Drop,
    HowToRead,
    Json,
    Task,
    reads_files,
)


@reads_files
def explain(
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
    task: Task = None,
    bands: Bands = None,
    drop: Drop = None,
    seed: Annotated[int | None, Option(metavar="N", help="Draw other starting weights.")] = None,
    json: Json = False,
    *,
    reading: HowToRead,
) -> None:
    """Show how a network works, step by step, with real numbers."""
    from tanul.cli import files
    from tanul.explanation import lesson

    if output:
        files.check_page_output(output, inputs=[path for path in (subject, rows) if path])
    explanation = lesson.explain(
        subject,
        rows,
        target=target or (),
        row=row,
        lang=lang,
        task=task,
        bands=bands,
        drop=drop or (),
        seed=seed,
        **reading,
    )
    if output:
        with files.announced(output):
            explanation.save(output)
    if json or not output:
        terminal.use_utf8()
        terminal.show(explanation.to_dict() if json else explanation.text(terminal.width()))
