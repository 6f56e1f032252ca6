"""`tanul evaluate`."""

from tanul.cli import terminal
from tanul.cli.options import (
    Backend,
    DataFile,
    DateOrder,
    Decimal,
    Encoding,
    Json,
    Labels,
    ModelFile,
    Report,
    SheetName,
)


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
