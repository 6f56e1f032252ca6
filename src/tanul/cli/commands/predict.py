"""`tanul predict`: write a file's rows again, with a model's answers."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tanul.cli import options, terminal
from tanul.errors import TanulError


@options.reads_files
def predict(
    model: options.ModelFile,
    file: options.DataFile,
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
    reasons: Annotated[
        int, Option(min=0, metavar="3", help="Add so many columns that moved each answer most.")
    ] = 0,
    adapt: Annotated[
        bool, Option("--adapt", help="Predict each row, then learn from it if it holds the target.")
    ] = False,
    save_adapted: Annotated[
        Path | None, Option(metavar="MODEL", help="Where to keep what --adapt has learned.")
    ] = None,
    backend: options.Backend = "native",
    force: options.Force = False,
    json: options.Json = False,
    *,
    reading: options.HowToRead,
) -> None:
    """Write a table's rows, or the samples' names, with a column of predictions.

    FILE may be a pipe, or - for standard input. Rows are answered as they arrive.
    """
    from tanul.cli import files, predicting, results
    from tanul.cli.outputs import Outputs
    from tanul.io.table import Reading
    from tanul.io.text import STANDARD_INPUT, is_pipe

    file = STANDARD_INPUT if str(file) == "-" else file
    if save_adapted and not adapt:
        raise TanulError("--save-adapted keeps what --adapt learns, so give --adapt too.")
    if reasons and adapt:
        raise TanulError("--reasons explains a model that stays as it is, so leave --adapt out.")
    why_not_groups = "no target to adapt to"
    learner = files.load_model_with_target(model, backend, why_not_groups) if adapt else None
    trained = learner or files.load_model(model, backend)
    outputs = Outputs(file, force=force)
    outputs.model(save_adapted)  # which may be the model itself
    Outputs(model, file, save_adapted, force=force).predictions(output, trained.schema.known_names)

    blocks = (
        (rows, results.predictions(trained, samples, answers, probabilities, interval, reasons))
        for rows, samples, answers in predicting.answered(trained, file, Reading(**reading), adapt)
    )
    with predicting.keeping(learner, save_adapted, outputs, is_endless=is_pipe(file)):
        if json:
            terminal.show(predicting.as_lists(blocks, output, outputs))
        else:
            predicting.write(blocks, output, outputs)
