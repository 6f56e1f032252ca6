"""`tanul cluster`: find groups of like rows."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from tanul.cli import options, terminal


@options.reads_files
def cluster(
    context: Context,
    file: options.TableFile,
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
    drop: options.Drop = None,
    keep: options.Keep = None,
    keep_case: options.KeepCase = False,
    seed: options.Seed = 0,
    force: options.Force = False,
    json: options.Json = False,
    *,
    reading: options.HowToRead,
) -> None:
    """Find groups of like rows without labels, and save them."""
    from tanul import clustering
    from tanul.cli import files, results
    from tanul.cli.outputs import Outputs

    output = output or files.model_named_after(file, ending="-groups")
    outputs = Outputs(file, force=force)
    outputs.model(output, kind="clusters")
    outputs.page(report)
    with terminal.steps_bar() as progress:
        same = options.passed_on(context, clustering.cluster)
        found = clustering.cluster(file, progress=progress, **same, **reading)
    saved = outputs.keep(output, found.save)
    results.show(found, output, json)
    terminal.tell(saved)
    given = options.as_typed(context, but=context.params.keys() - reading.keys())
    table = output.with_suffix(".csv")
    predict = shlex.join(["tanul", "predict", str(output), str(file), *given, "-o", str(table)])
    outputs.save(report, partial(found.report, next_step=predict))
