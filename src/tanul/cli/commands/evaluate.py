"""`tanul evaluate`: measure a saved model on rows that hold the target."""

from tanul.cli import options, terminal


@options.reads_files
def evaluate(
    model: options.ModelFile,
    file: options.DataFile,
    labels: options.Labels = None,
    report: options.Report = None,
    backend: options.Backend = "native",
    force: options.Force = False,
    json: options.Json = False,
    *,
    reading: options.HowToRead,
) -> None:
    """Measure a model's error on data that hold the target."""
    from tanul.cli import files, results
    from tanul.cli.outputs import Outputs

    outputs = Outputs(model, file, labels, force=force)
    outputs.page(report)
    trained = files.load_model_with_target(model, backend, "no right answer. Use tanul predict")
    scores = trained.evaluate(file, labels, **reading)
    terminal.show(scores if json else results.evaluation(trained, scores))
    outputs.save(report, lambda path: trained.report(path, file, labels, **reading))
