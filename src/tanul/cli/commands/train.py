"""`tanul train`: from a file to a tested and saved model."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tanul.cli import terminal
from tanul.cli.options import (
    METHODS,
    Backend,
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
    Report,
    Seed,
    SequenceName,
    Target,
    Task,
    method_settings,
    reads_files,
)


@reads_files
def train(
    file: DataFile,
    target: Target = None,
    method: Annotated[str, Option(metavar="NAME", help=f"One of: {METHODS}.")] = "network",
    setting: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Of the method, like metric=manhattan. Repeatable."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where to save. [default: NAME.tanul]")
    ] = None,
    report: Report = None,
    task: Task = None,
    bands: Bands = None,
    drop: Drop = None,
    keep: Keep = None,
    keep_case: KeepCase = False,
    effort: Annotated[
        str, Option(metavar="quick|normal|thorough", help="Trades time for error on a table.")
    ] = "normal",
    search: Annotated[
        int, Option(metavar="N", help="Try N settings on a table, and join the best.")
    ] = 0,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Save the run there, and resume from there.")
    ] = None,
    distributed: Annotated[
        bool, Option("--distributed", help="Train together with the other ranks of mpiexec.")
    ] = False,
    group: Group = None,
    class_weight: Annotated[
        str | None, Option(metavar="balanced", help="Let rare classes count as much as others.")
    ] = None,
    labels: Labels = None,
    kind: Kind = None,
    sequence: SequenceName = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Orders the rows; the latest ones are the test.")
    ] = None,
    forecast: Annotated[
        int | None, Option(metavar="N", help="Predict the target N rows ahead.")
    ] = None,
    window: Annotated[
        int | None, Option(metavar="N", help="How many past rows a forecast sees.")
    ] = None,
    seed: Seed = 0,
    backend: Backend = "native",
    json: Json = False,
    *,
    reading: HowToRead,
) -> None:
    """Train a network or another method, test it, and save it."""
    from tanul import model
    from tanul.cli import files, job, results
    from tanul.model.sharing import checking

    inputs = [file, labels or file]
    ranks = job.join(distributed)
    is_first = not (ranks and ranks.rank)
    with job.told_once(ranks), checking(ranks):
        if is_first:
            output = files.model_output(output, file)
            files.check_training_outputs(output, report, checkpoint, inputs)
    resumable = terminal.resumable(checkpoint if is_first else None)
    with job.told_once(ranks), resumable, terminal.progress_bar() as progress:
        trained = model.train(
            file,
            labels,
            target=target or (),
            method=method,
            settings=method_settings(setting or ()),
            task=task,
            bands=bands,
            drop=drop or (),
            keep=keep or (),
            keep_case=keep_case,
            effort=effort,
            search=search,
            checkpoint=checkpoint,
            distributed=distributed,
            group=group,
            class_weight=class_weight,
            kind=kind,
            sequence=sequence,
            time=time,
            forecast=forecast,
            window=window,
            seed=seed,
            backend=backend,
            progress=progress,
            **reading,
        )
    if not is_first or output is None:
        return
    saved = files.saved(output)
    trained.save(output)
    terminal.show(results.training(trained, output) if json else f"{trained.summary()}\n\n{saved}")
    if trained.run.interrupted:
        terminal.tell_how_to_resume(checkpoint)
        raise typer.Exit(terminal.INTERRUPTED)
    if report:
        with files.announced(report):
            trained.report(report)
