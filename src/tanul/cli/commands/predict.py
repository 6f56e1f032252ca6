"""`tanul predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tanul.cli import terminal
from tanul.cli.options import (
    Backend,
    DataFile,
    DateOrder,
    Decimal,
    Encoding,
    Json,
    ModelFile,
    SheetName,
)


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
