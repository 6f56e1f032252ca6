"""`tanul compare`: rank the methods on one table."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from tanul.cli import options, terminal

_ITS_OWN = "method", "output", "report", "time_limit", "force", "json"


@options.reads_files
def compare(
    context: Context,
    file: options.DataFile,
    target: options.Target = None,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Only this one of: {options.METHODS}. Repeatable."),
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
    task: options.Task = None,
    bands: options.Bands = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    keep_case: options.KeepCase = False,
    group: options.Group = None,
    independent: options.Independent = False,
    metric: options.Metric = None,
    positive: options.Positive = None,
    labels: options.Labels = None,
    kind: options.Kind = None,
    sequence: options.SequenceName = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Orders the rows, or the steps of each sequence.")
    ] = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    json: options.Json = False,
    *,
    reading: options.HowToRead,
) -> None:
    """Test every method on the same folds, and rank them."""
    from tanul import comparison as comparing
    from tanul.cli import results
    from tanul.cli.outputs import Outputs

    outputs = Outputs(file, labels, force=force)
    outputs.model(output)
    outputs.page(report)
    with terminal.steps_bar() as progress:
        same = options.passed_on(context, comparing.compare)
        comparison = comparing.compare(
            file, labels, methods=method, progress=progress, **same, **reading
        )
    results.show(comparison, output if comparison.winner else None, json)
    given = options.as_typed(context, but=_ITS_OWN)
    train = shlex.join(["tanul", "train", str(file), *given, f"--method={comparison.winner}"])
    outputs.save(report, partial(comparison.report, next_step=train))
    if output:
        outputs.save_trained(output, comparison.train_best())
        terminal.tell(comparison.about_best())
