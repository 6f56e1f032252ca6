"""`tanul cluster`: find groups of like rows."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tanul.cli import terminal
from tanul.cli.options import (
    Drop,
    HowToRead,
    Json,
    Keep,
    KeepCase,
    Seed,
    TableFile,
    reads_files,
)


@reads_files
def cluster(
    file: TableFile,
    groups: Annotated[
        int | None, Option(metavar="N", help="How many to find. [default: the best of 2 to 10]")
    ] = None,
    method: Annotated[
        str, Option(metavar="k-means|mixture|map", help="Or Gaussians, or a self-organising map.")
    ] = "k-means",
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where to save. [default: NAME-groups.tanul]")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="PAGE.html", help="Write a page that draws the groups.")
    ] = None,
    drop: Drop = None,
    keep: Keep = None,
    keep_case: KeepCase = False,
    seed: Seed = 0,
    json: Json = False,
    *,
    reading: HowToRead,
) -> None:
    """Find groups of like rows without labels, and save them."""
    from tanul import clustering
    from tanul.cli import files, results

    output = files.model_output(output, file, ending="-groups")
    if report:
        files.check_page_output(report, inputs=[file, output])
    with terminal.steps_bar() as progress:
        found = clustering.cluster(
            file,
            groups=groups,
            method=method,
            drop=drop or (),
            keep=keep or (),
            keep_case=keep_case,
            seed=seed,
            progress=progress,
            **reading,
        )
    with files.announced(output):
        found.save(output)
        results.show(found, output, json)
    if report:
        with files.announced(report):
            found.report(report)
