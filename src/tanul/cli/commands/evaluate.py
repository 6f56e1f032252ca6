"""`tanul evaluate`: measure a saved model on rows that hold the target."""

from tanul.cli import terminal
from tanul.cli.options import (
    Backend,
    DataFile,
    HowToRead,
    Json,
    Labels,
    ModelFile,
    Report,
    reads_files,
)


@reads_files
def evaluate(
    model: ModelFile,
    file: DataFile,
    labels: Labels = None,
    report: Report = None,
    backend: Backend = "native",
    json: Json = False,
    *,
    reading: HowToRead,
) -> None:
    """Measure a model's error on data that hold the target."""
    from tanul.cli import files, results

    if report:
        files.check_page_output(report, inputs=[model, file])
    trained = files.load_model_with_target(model, backend)
    scores = trained.evaluate(file, labels, **reading)
    terminal.show(scores if json else results.evaluation(trained, scores))
    if report:
        with files.announced(report):
            trained.report(report, file, labels, **reading)
