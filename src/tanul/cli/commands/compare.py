"""`tanul compare`: rank the methods on one table."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tanul.cli import terminal
from tanul.cli.options import (
    METHODS,
    Bands,
    DataFile,
    Drop,
    Group,
    HowToRead,
    Json,
    Keep,
    KeepCase,
    Kind,
    Labels,
    Seed,
    SequenceName,
    Target,
    Task,
    reads_files,
)


@reads_files
def compare(
    file: DataFile,
    target: Target = None,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Only this one of: {METHODS}. Repeatable."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Save the winner here.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="PAGE.html", help="Write a page with each method's mistakes.")
    ] = None,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="Leave out a method that would take longer.")
    ] = 300,
    task: Task = None,
    bands: Bands = None,
    drop: Drop = None,
    keep: Keep = None,
    keep_case: KeepCase = False,
    group: Group = None,
    labels: Labels = None,
    kind: Kind = None,
    sequence: SequenceName = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Orders the steps of each sequence.")
    ] = None,
    seed: Seed = 0,
    json: Json = False,
    *,
    reading: HowToRead,
) -> None:
    """Test every method on the same folds, and rank them."""
    from tanul import comparison as comparing
    from tanul.cli import files, results

    if output:
        files.model_output(output, file)
    if report:
        files.check_page_output(report, inputs=[file, output or file])
    with terminal.steps_bar() as progress:
        comparison = comparing.compare(
            file, labels, target=target or (), methods=method or (), time_limit=time_limit,
            task=task, bands=bands, drop=drop or (), keep=keep or (), keep_case=keep_case,
            group=group, kind=kind, sequence=sequence, time=time, seed=seed, progress=progress,
            **reading,
        )  # fmt: skip
    results.show(comparison, output if comparison.winner else None, json)
    if report:
        with files.announced(report):
            comparison.report(report)
    if output:
        with files.announced(output):
            terminal.tell(comparison.save(output))
