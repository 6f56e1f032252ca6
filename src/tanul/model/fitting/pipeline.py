"""`train`: read the data, prepare them, fit a method, and test it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tanul.checks import one_of, whole
from tanul.errors import TanulError, warn
from tanul.inspection.held_out import HeldOut
from tanul.inspection.metrics import note_unknown_classes, unknown_classes
from tanul.io.frames import in_order_of, index_of
from tanul.io.table import Reading, ReadingOptions
from tanul.layers import Layer
from tanul.messages import Message, Option
from tanul.model import outputs, placement
from tanul.model.arguments import Names, column_or_values, listed, named, reading_of
from tanul.model.fitting.decisions import Aim
from tanul.model.fitting.forecaster import fit_forecaster
from tanul.model.fitting.request import Progress, Request
from tanul.model.fitting.sizing import bytes_of
from tanul.model.fitting.testing import fit_and_test
from tanul.model.fitting.trainer import Trainer
from tanul.model.methods import CONTENDERS
from tanul.model.model import Model
from tanul.model.preparing import Choices, Prepared
from tanul.model.rows import file_names, labelled
from tanul.network import Network
from tanul.preprocessing.columns.band import Edges
from tanul.preprocessing.weights import ClassWeight
from tanul.runtime.examples import Rows
from tanul.training.checkpoints import Checkpoint
from tanul.training.ranks import world

_ALONE = "There is only one rank. To train on several, start them with mpiexec -n 4, or srun."


def train(
    data: object,
    y: object = None,
    *,
    target: Names = (),
    task: str | None = None,
    method: str = "network",
    settings: Mapping[str, Any] | None = None,
    test: bool = True,
    bands: Edges | None = None,
    drop: Names = (),
    keep: Names = (),
    keep_case: bool = False,
    effort: str = "normal",
    group: str | ArrayLike | None = None,
    independent: bool = False,
    metric: str | None = None,
    positive: object = None,
    threshold: float | str | None = None,
    kind: str | None = None,
    lengths: ArrayLike | None = None,
    sequence: str | None = None,
    time: str | ArrayLike | None = None,
    forecast: int | None = None,
    window: int | None = None,
    series: Names = (),
    known: Names = (),
    pretrained: str | PathLike[str] | None = "auto",
    max_size: str | int | None = None,
    network: Network | Sequence[Layer] | None = None,
    validation: object = None,
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
    search: int = 0,
    checkpoint: str | PathLike[str] | None = None,
    distributed: bool = False,
    seed: int = 0,
    backend: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Model:
    """Train a model to predict the `target` columns of a table, or `y` from `data`.

    Args:
        data: A path to a table, a data frame, a list of dicts or a 2D array. Or signals,
            images or volumes: an array, a list, a .npy or .npz file, or a folder of pictures.
        task: "regression" or "classification". By default the target's values decide.
        method: "network", "minimum-distance", "box", "maximum-likelihood", "bayes", "svm",
            "hmm", "linear", "neighbours" or "boosted-trees".
        settings: The method's own, such as {"metric": "manhattan"}.
        test: If false, no rows are set aside to measure the error.
        bands: Rising edges that cut a target of numbers into the classes 1, 2, 3 and so on.
        drop: Columns to leave out. `keep` names columns to use though they look like IDs.
        keep_case: Tell categories apart that differ only in capitals.
        effort: "quick", "normal" or "thorough": a table's ensemble trades time for error.
        group: The column that names groups of rows, such as patients, which no split may part.
            Or the group of each sample.
        independent: Look for no subjects, copies or order in time among the rows.
        metric: The score that matters most, by its key in `evaluate`.
        positive: The class to find, of which precision and recall are told.
        threshold: The probability from which on that class is the answer, or "f1" for the best F1.
        kind: "signals", "images" or "volumes". By default the array's shape decides.
        lengths: Of signals that are padded at the end.
        sequence: In a table with a row for each step, the column that names each sequence.
        time: The column that orders the steps of sequences or of a forecast. In an ordinary
            table, the error is then measured on later rows too. Or the time of each sample.
        forecast: How many steps ahead to predict the target, from the last `window` steps.
        series: For a forecast, the columns that tell several series apart.
        known: For a forecast, the columns whose future is known, such as promotions.
        window: Without `forecast`, a table is a sensor's log, in which each row is answered
            from so many rows up to it.
        pretrained: For pictures, "mobilenetv3", "resnet18", a folder with the weights of either,
            or None. By default, photographs get the first.
        max_size: Such as "64kB": the flash memory that its export with int8 weights may take.
        network: Your own layers, the last one included. Or a Network: a copy of it goes on
            from its weights, with a fresh optimiser.
        validation: Rows that choose the epoch, as a table or (x, y). By default some are set aside.
        class_weight: A weight for each label, or "balanced".
        search: Try so many settings for a table's ensemble, and join the best.
        checkpoint: A file that holds the state of the run. The same call resumes from it.
        distributed: Train together with the other processes of an MPI job. All make the same
            call, do a share of the work, and get the same model.
        progress: Called after each epoch with the history and the number of epochs planned.
        reading: `types`, `missing`, `separator`, `header`, `sheet`, `encoding`, `decimal` and
            `date_order` overrule what is guessed of a table.

    A CSV, Parquet or .npy file, or a memory map, may be larger than memory.
    Ctrl-C ends the fitting early, and the best weights so far are kept.
    """
    request = Request(
        method=one_of("method", method, CONTENDERS), settings=settings or {}, network=network,
        seed=whole(Option("seed"), seed, least=0), effort=effort, search=search,
        class_weight=class_weight, backend=backend, threads=threads, progress=progress,
        metric=metric, max_size=bytes_of(max_size),
    )  # fmt: skip
    sample_weight = in_order_of(index_of(data), sample_weight, [])
    is_network = request.method.fit is None
    (group, groups), (time, times) = column_or_values(group, data), column_or_values(time, data)
    aim = Aim(metric, positive, threshold)
    choices = Choices(
        target=listed(target), task=task, bands=bands, drop=listed(drop), keep=listed(keep),
        keep_case=keep_case, group=group, groups=groups, time=time, times=times,
        sequence=named(sequence), series=listed(series), known=listed(known),
        independent=independent,
        kind=kind, lengths=lengths, forecast=forecast, window=window, sample_weight=sample_weight,
        seed=request.seed, test=test, validate=validation is None and is_network,
        whole_network=isinstance(network, Network), ensemble=network is None and is_network,
        straight=request.method.is_straight, pretrained=pretrained, max_size=request.max_size,
    )  # fmt: skip
    choices.check_roles()
    request.check_use(validation, checkpoint, distributed)
    options, ranks = reading_of(reading), world(distributed)
    if ranks.rank:
        request = replace(request, progress=None)
    with ranks.ending_together():
        saved = None if checkpoint is None else Checkpoint(checkpoint, ranks)
        if saved and saved.facts.get("recipe") == 1:
            request, choices = replace(request, recipe=1), replace(choices, recipe=1)
        ready = placement.prepare(data, y, choices, options, ranks, request.needs_all_rows)
        with ranks.checking():
            ready = replace(
                ready, schema=replace(ready.schema, target=aim.applied(ready.schema.target))
            )
            request.check_data(ready)
            # A file's own test samples are read now, so that a fault in them costs no long run.
            own_test = _own_test(ready, data, options) if ready.own_test else None
            given = None if validation is None else _validation_rows(ready, validation, options)
            trainer = Trainer(ready, request, given, ranks, saved)
        if distributed:
            ready.notes.append(
                Message(f"Trained on {ranks.size} ranks." if ranks.size > 1 else _ALONE)
            )
        model = fit_forecaster(trainer) if ready.series else fit_and_test(trainer, aim, own_test)
    if not ranks.rank:
        warn(model.run.notes, stacklevel=3)
    return model


def _own_test(ready: Prepared, data: object, reading: Reading) -> HeldOut:
    target = ready.schema.target
    samples, values, rows, table = labelled(ready.schema, data, None, reading)
    ready.notes.extend([*table.notes, *note_unknown_classes(target, values)])
    return HeldOut(
        target, rows, samples, target.truth(values), [], outputs.answers, file_names(table)
    )


def _validation_rows(ready: Prepared, given: Any, reading: Reading) -> Rows:
    if isinstance(given, Real):
        raise TanulError("validation is rows, not a share. By default some are set aside.")
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    # A list of two may as well be two rows.
    is_pair = is_pair and (isinstance(given, tuple) or hasattr(given[0], "shape"))
    (x, y), target = given if is_pair else (given, None), ready.schema.target
    samples, values, _, table = labelled(ready.schema, x, y, reading)
    if unknown := unknown_classes(target, values):
        raise TanulError("The validation rows have classes that training lacks: ", unknown, ".")
    ready.notes.extend(Message("In the validation rows: ", note) for note in table.notes)
    truth: Any = target.truth(values)
    return Rows(np.asarray(samples.x), target.encode(truth), np.ones(len(samples)), samples.lengths)
