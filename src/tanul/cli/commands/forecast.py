"""`tanul forecast`: from series in a file to their future."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

from tanul.cli import options, terminal
from tanul.errors import TanulError


@options.reads_files
def forecast(
    context: Context,
    files: Annotated[
        list[Path], Argument(metavar="[MODEL] FILE", help="A table, perhaps after a saved model.")
    ],
    target: options.Target = None,
    horizon: Annotated[int | None, Option(min=1, metavar="N", help="How many steps ahead.")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A .csv, .tsv or .xlsx file. [default: the screen]"),
    ] = None,
    report: options.Report = None,
    save: Annotated[Path | None, Option(metavar="MODEL", help="Keep the model there.")] = None,
    coverage: Annotated[float, Option(help="The share of values within the limits.")] = 0.9,
    series: options.SeriesNames = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="Tells the time.")] = None,
    known: options.Known = None,
    window: options.Window = None,
    drop: options.Drop = None,
    keep_case: options.KeepCase = False,
    seed: options.Seed = 0,
    backend: options.Backend = "native",
    force: options.Force = False,
    json: options.Json = False,
    *,
    reading: options.HowToRead,
) -> None:
    """Forecast every series in a table, with dates and an interval."""
    from tanul import model
    from tanul.cli import files as models
    from tanul.cli import predicting, results
    from tanul.cli.outputs import Outputs
    from tanul.io.files import read_sheet
    from tanul.io.table import Reading

    *saved, file = files
    teaching = [target, horizon, save, series, time, known, window, drop]
    if len(saved) > 1 or (any(teaching) if saved else not horizon):
        raise TanulError(
            "Give a file with --horizon N, or else a saved model and a file. A saved model "
            "knows its own columns and horizon."
        )
    if not 0 < coverage < 1:
        raise TanulError(f"--coverage takes a share between 0 and 1, such as 0.9, not {coverage}.")
    outputs = Outputs(*files, force=force)
    outputs.model(save)
    outputs.page(report)
    outputs.forecasts(output)
    trained = None
    if saved:
        trained = models.load_model_with_target(saved[0], backend, "nothing to forecast")
    sheet = read_sheet(
        file, trained.schema.known_names if trained else target or (), Reading(**reading)
    )
    if not trained:
        with terminal.progress_bar() as progress:
            same = options.passed_on(context, model.train)
            trained = model.train(sheet.table, forecast=horizon, progress=progress, **same)
        if trained.run.interrupted:
            if save:
                outputs.keep_unfinished(save, trained)
            raise Exit(terminal.INTERRUPTED)
        outputs.save(save, trained.save)
        sheet.table.notes = []
    future = trained.forecast(sheet.table, coverage)
    if json:
        terminal.show({**results.training(trained, save), "forecast": results.as_lists(future)})
    elif not saved:
        (terminal.show if output else terminal.tell)(trained.summary())
    if output or not json:
        predicting.write([results.as_block(future, sheet)], output, outputs)
    outputs.save(report, lambda path: trained.report(path, sheet.table if saved else None))
