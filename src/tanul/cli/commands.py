"""The commands and their options.

Each imports what it needs only when it runs, so that `tanul --help` is quick.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from tanul.cli import terminal
from tanul.cli.options import (
    METHODS,
    Backend,
    Bands,
    DataFile,
    DateOrder,
    Decimal,
    Drop,
    Encoding,
    Group,
    Json,
    Keep,
    KeepCase,
    Kind,
    Labels,
    ModelFile,
    Report,
    Seed,
    SequenceName,
    SheetName,
    TableFile,
    Target,
    Task,
    method_settings,
)
from tanul.errors import TanulError

app = typer.Typer(
    help="Train a neural network on a table, signals or pictures, and predict with it.\n\n"
    "To see how one learns: tanul explain\n\n"
    "To try it: tanul example diabetes, then tanul train diabetes.csv --target progression",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)

# Typer does not export the class of all mistakes in a command, but this is its child.
UsageError: Any = typer.BadParameter.__base__


@app.command()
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
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    sheet: SheetName = None,
    backend: Backend = "native",
    json: Json = False,
) -> None:
    """Train a network or another method, test it, and save it."""
    from tanul import model
    from tanul.cli import files, results

    output = files.model_output(output, file)
    if report:
        files.check_page_output(report, inputs=[file, output])
    with terminal.progress_bar() as progress:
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
            **files.reading(encoding, decimal, date_order, sheet),
        )
    saved = files.saved(output)
    trained.save(output)
    terminal.show(results.training(trained, output) if json else f"{trained.summary()}\n\n{saved}")
    if trained.run.interrupted:
        raise typer.Exit(terminal.INTERRUPTED)
    if report:
        with files.announced(report):
            trained.report(report)


@app.command()
def predict(
    model: ModelFile,
    file: DataFile,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A .csv, .tsv or .xlsx file. [default: the screen]"),
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class.")
    ] = False,
    interval: Annotated[
        float | None, Option(metavar="0.9", help="Add limits that hold this share of true values.")
    ] = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    sheet: SheetName = None,
    backend: Backend = "native",
    json: Json = False,
) -> None:
    """Write a table's rows, or the samples' names, with a column of predictions."""
    from tanul.cli import files, results
    from tanul.data.table import Reading

    if output:
        files.check_table_output(output, inputs=[model, file])
    trained = files.load_model(model, backend)
    reading = Reading(**files.reading(encoding, decimal, date_order, sheet))
    rows, given = files.rows_to_predict(trained, file, reading)
    added, table = results.predictions(trained, rows, reading, probabilities, interval)
    if output or not json:
        files.write_predictions(given or files.sample_names(table), added, output)
    if json:
        terminal.show(added.to_dict(as_series=False))


@app.command()
def evaluate(
    model: ModelFile,
    file: DataFile,
    labels: Labels = None,
    report: Report = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    sheet: SheetName = None,
    backend: Backend = "native",
    json: Json = False,
) -> None:
    """Measure a model's error on data that hold the target."""
    from tanul.cli import files, results

    if report:
        files.check_page_output(report, inputs=[model, file])
    trained = files.load_model_with_target(model, backend)
    reading = files.reading(encoding, decimal, date_order, sheet)
    scores = trained.evaluate(file, labels, **reading)
    terminal.show(scores if json else results.evaluation(trained, scores))
    if report:
        with files.announced(report):
            trained.report(report, file, labels, **reading)


@app.command()
def compare(
    file: DataFile,
    target: Target = None,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Only this one of: {METHODS}, boosted-trees. Repeatable."),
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
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    sheet: SheetName = None,
    json: Json = False,
) -> None:
    """Test every method on the same folds, and rank them."""
    from tanul.cli import files, results
    from tanul.model import comparing

    if output:
        files.model_output(output, file)
    if report:
        files.check_page_output(report, inputs=[file, output or file])
    with terminal.steps_bar() as progress:
        comparison = comparing.compare(
            file, labels, target=target or (), methods=method or (), time_limit=time_limit,
            task=task, bands=bands, drop=drop or (), keep=keep or (), keep_case=keep_case,
            group=group, kind=kind, sequence=sequence, time=time, seed=seed, progress=progress,
            **files.reading(encoding, decimal, date_order, sheet),
        )  # fmt: skip
    results.show(comparison, output if comparison.best_to_save else None, json)
    if report:
        with files.announced(report):
            comparison.report(report)
    if output:
        with files.announced(output):
            terminal.tell(comparison.save(output))


@app.command()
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
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    sheet: SheetName = None,
    json: Json = False,
) -> None:
    """Find groups of like rows without labels, and save them."""
    from tanul.cli import files, results
    from tanul.model import clustering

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
            **files.reading(encoding, decimal, date_order, sheet),
        )
    with files.announced(output):
        found.save(output)
        results.show(found, output, json)
    if report:
        with files.announced(report):
            found.report(report)


@app.command()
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
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    sheet: SheetName = None,
    json: Json = False,
) -> None:
    """Show how a network works, step by step, with real numbers."""
    from tanul.cli import files
    from tanul.model import lesson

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
        **files.reading(encoding, decimal, date_order, sheet),
    )
    if output:
        with files.announced(output):
            explanation.save(output)
    if json or not output:
        terminal.use_utf8()
        terminal.show(explanation.to_dict() if json else explanation.text(terminal.width()))


@app.command()
def example(
    name: Annotated[str, Argument(metavar="NAME", help="diabetes (numbers) or wine (classes).")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where to write. [default: NAME.csv]")
    ] = None,
) -> None:
    """Write a real table to try things on."""
    from tanul.cli import files
    from tanul.data import examples

    text = examples.example_table(name).write_csv()
    output = output or Path(f"{name}.csv")
    files.write_new(output, text.encode())
    terminal.show(f"Wrote {output}, with the target {examples.TARGETS[name]!r}.")
    terminal.show(examples.CREDITS[name])


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. A user's mistake is a plain message and exit status 2."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with terminal.plain_output():
            status = app(arguments or ["--help"], prog_name="tanul", standalone_mode=False)
    except (TanulError, OSError) as error:
        status = terminal.mistake(str(error))
    except MemoryError:
        status = terminal.mistake("The data do not fit in memory. Use fewer rows or columns.")
    except UsageError as error:
        status = terminal.mistake(f"{error.format_message()}\nAdd --help to see the options.")
    sys.exit(status)
