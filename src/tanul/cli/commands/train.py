"""`tanul train`: from a file to a tested and saved model."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from tanul.cli import options, terminal


@options.reads_files
def train(
    context: Context,
    file: options.DataFile,
    target: options.Target = None,
    method: Annotated[str, Option(metavar="NAME", help=f"One of: {options.METHODS}.")] = "network",
    setting: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Of the method, like metric=manhattan. Repeatable."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where to save. [default: NAME.tanul]")
    ] = None,
    report: options.Report = None,
    task: options.Task = None,
    bands: options.Bands = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    keep_case: options.KeepCase = False,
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
    group: options.Group = None,
    independent: options.Independent = False,
    metric: options.Metric = None,
    positive: options.Positive = None,
    threshold: Annotated[
        str | None, Option(metavar="0.2|f1", help="The probability that finds that class.")
    ] = None,
    class_weight: Annotated[
        str | None, Option(metavar="balanced", help="Let rare classes count as much as others.")
    ] = None,
    labels: options.Labels = None,
    kind: options.Kind = None,
    sequence: options.SequenceName = None,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Orders the rows; later ones are tested.")
    ] = None,
    forecast: Annotated[
        int | None, Option(metavar="N", help="Predict the target N steps ahead.")
    ] = None,
    window: options.Window = None,
    series: options.SeriesNames = None,
    known: options.Known = None,
    pretrained: Annotated[
        str, Option(metavar="NAME|FOLDER", help="For pictures: mobilenetv3, resnet18 or none.")
    ] = "auto",
    max_size: Annotated[
        str | None, Option(metavar="64kB", help="The flash that its export may take, as int8.")
    ] = None,
    seed: options.Seed = 0,
    backend: options.Backend = "native",
    force: options.Force = False,
    json: options.Json = False,
    *,
    reading: options.HowToRead,
) -> None:
    """Train a network or another method, test it, and save it."""
    from tanul import model
    from tanul.cli import files, job, results
    from tanul.cli.outputs import Outputs

    output = output or files.model_named_after(file)
    outputs = Outputs(file, labels, force=force)
    ranks = job.join(distributed)
    is_first = ranks.rank == 0
    with job.told_once(ranks), ranks.checking():
        if is_first:
            outputs.model(output)
            outputs.page(report)
            outputs.checkpoint(checkpoint)
    resumable = terminal.resumable(checkpoint if is_first else None)
    with job.told_once(ranks), resumable, terminal.progress_bar() as progress:
        settings = options.method_settings(setting or ())
        same = options.passed_on(context, model.train)
        with suppress(TypeError, ValueError):
            same["threshold"] = float(str(threshold))
        trained = model.train(file, labels, settings=settings, progress=progress, **same, **reading)
    if not is_first:
        return
    if trained.run.interrupted:
        output, saved = outputs.keep_unfinished(output, trained), ""
    else:
        saved = f"\n\n{outputs.keep(output, trained.save)}"
    terminal.show(results.training(trained, output) if json else trained.summary() + saved)
    if trained.run.interrupted:
        terminal.tell_how_to_resume(checkpoint)
        raise Exit(terminal.INTERRUPTED)
    outputs.save(report, trained.report)
