"""`train`: read a table, prepare it, fit a network, and test it."""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tanul.data.bands import Edges
from tanul.data.cells import quoted
from tanul.data.inputs import encode, read_values
from tanul.data.table import Reading, ReadingOptions
from tanul.data.targets import Classes
from tanul.errors import TanulError
from tanul.layers import Layer
from tanul.model import outputs
from tanul.model.description import Run, Schema
from tanul.model.model import Model, warn
from tanul.model.preparing import Choices, Prepared, prepare
from tanul.model.rows import Names, labelled_rows, listed, read_with_targets
from tanul.model.weights import ClassWeight, class_weights
from tanul.network import Network
from tanul.recipes.table import Recipe, table_recipe
from tanul.training import History

Progress = Callable[[History, int], None]
Rows = tuple[NDArray[np.float32], NDArray[Any], NDArray[np.float64]]  # x, y and weights


def train(
    data: object,
    y: object = None,
    *,
    target: Names = (),
    task: str | None = None,
    bands: Edges | None = None,
    drop: Names = (),
    keep: Names = (),
    keep_case: bool = False,
    network: Network | Sequence[Layer] | None = None,
    validation: object = None,
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
    seed: int = 0,
    backend: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Model:
    """Train a network to predict the `target` columns of a table, or `y` from `data`.

    Args:
        data: A path to a CSV or TSV file, a Polars or pandas frame, or a 2D array.
        task: "regression" or "classification". By default the target's values decide.
        bands: Rising edges that cut a target of numbers into the classes 1, 2, 3 and so on.
        drop: Columns to leave out. `keep` names columns to use though they look like IDs.
        keep_case: Tell categories apart that differ only in capitals.
        network: Your own network (a copy is trained), or its layers, the last one included.
        validation: Rows that choose the epoch, as a table or (x, y). By default some are set aside.
        class_weight: A weight for each label, or "balanced".
        progress: Called after each epoch with the history and the number of epochs planned.
        reading: `encoding`, `decimal` and `date_order`, where a file leaves them open.

    Ctrl-C ends the fitting early, and the best weights so far are kept.
    """
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise TanulError(f"The seed is a whole number from 0 up, not {seed!r}.")
    table, answers = read_with_targets(data, y, listed(target), Reading(**reading))
    choices = Choices(task, listed(drop), listed(keep), keep_case, bands)
    ready = prepare(table, answers, choices, sample_weight, seed, validate=validation is None)
    schema, split, notes = ready.schema, ready.split, table.notes
    del table  # its text takes more memory than all that follows

    training = _rows(ready, split.training, class_weight)
    if validation is None:
        checking = _rows(ready, split.validation, class_weight) if len(split.validation) else None
    else:
        checking = _given_rows(schema, validation, class_weight, Reading(**reading), notes)
    recipe = table_recipe(
        len(split.training), schema.target.width, isinstance(schema.target, Classes)
    )
    learner = _network(
        recipe.layers if network is None else network, schema, seed, backend, threads
    )
    history = _fit(learner, recipe, training, checking, progress)

    if interrupted := history.stopped == "interrupted":
        notes.append("Training was interrupted; the best weights so far were kept.")
    predicted = outputs.answers(learner, schema.target, ready.x(split.test))
    run = Run(
        training_rows=len(split.training),
        validation_rows=len(checking[0]) if checking else 0,
        test_rows=len(split.test),
        left_out=ready.left_out,
        epochs=len(history.loss),
        kept_epoch=history.best_epoch or len(history.loss),
        interrupted=interrupted,
        scores=outputs.score(schema.target, predicted, ready.truth[split.test]),
        notes=list(dict.fromkeys(notes)),
    )
    warn(notes, stacklevel=3)
    return Model(learner, schema, run, ready.places[split.test])


def _rows(ready: Prepared, chosen: NDArray[np.int64], class_weight: ClassWeight) -> Rows:
    target, truth = ready.schema.target, ready.truth[chosen]
    weights = ready.weights[chosen] * class_weights(class_weight, target, truth)
    return ready.x(chosen), target.encode(truth), _around_one(weights)


def _given_rows(
    schema: Schema, rows: object, class_weight: ClassWeight, reading: Reading, notes: list[str]
) -> Rows:
    """The user's own validation rows."""
    x, y = rows if isinstance(rows, tuple) and len(rows) == 2 else (rows, None)
    table, values = labelled_rows(schema, x, y, reading)
    truth: NDArray[Any] = schema.target.truth(values)
    if isinstance(schema.target, Classes) and (truth < 0).any():
        unknown = values.to_series().filter(truth < 0).unique(maintain_order=True)
        raise TanulError(
            f"The validation rows have classes that training lacks: {quoted(unknown)}."
        )
    inputs = encode(schema.inputs, read_values(schema.inputs, table), len(truth), table.notes)
    notes += [f"In the validation rows: {note}" for note in table.notes]
    weights = class_weights(class_weight, schema.target, truth)
    return inputs, schema.target.encode(truth), _around_one(weights)


def _around_one(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Only the ratios of weights matter, and float32 holds them best near 1."""
    return weights / (weights.mean() or 1.0)


def _network(
    given: Network | Sequence[Layer],
    schema: Schema,
    seed: int,
    backend: str | None,
    threads: int | None,
) -> Network:
    if isinstance(given, Network):
        network = given.copy(backend=backend, threads=threads)
    else:
        network = Network(
            given, (schema.width,), seed=seed, backend=backend or "native", threads=threads
        )
    outputs.check_fits(network, schema)
    return network


def _fit(
    network: Network,
    recipe: Recipe,
    training: Rows,
    checking: Rows | None,
    progress: Progress | None,
) -> History:
    x, y, weights = training
    try:
        network.fit(
            x,
            y,
            loss=recipe.loss,
            optimizer=recipe.optimizer,
            epochs=recipe.epochs,
            batch_size=recipe.batch_size,
            sample_weight=weights,
            validation=checking,
            callback=(lambda history: progress(history, recipe.epochs)) if progress else None,
        )
    except KeyboardInterrupt:
        if not network.history.loss:  # nothing has been learned that is worth keeping
            raise
    return network.history
