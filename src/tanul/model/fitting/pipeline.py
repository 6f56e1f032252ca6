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
from tanul.inspection.predictors import Predictor
from tanul.io.frames import in_order_of, index_of
from tanul.io.table import Reading, ReadingOptions
from tanul.layers import Layer
from tanul.messages import Message, Option
from tanul.model import outputs, placement
from tanul.model.arguments import Names, listed, named, reading_of
from tanul.model.fitting import learners
from tanul.model.fitting.request import Fitted, Progress, Request
from tanul.model.fitting.trainer import Trainer
from tanul.model.methods import CONTENDERS
from tanul.model.model import Model
from tanul.model.preparing import Choices, Prepared
from tanul.model.rows import labelled
from tanul.model.run import Run
from tanul.network import Network
from tanul.preprocessing.columns.band import Edges
from tanul.preprocessing.weights import ClassWeight
from tanul.runtime.examples import Rows
from tanul.training.checkpoints import Checkpoint
from tanul.training.ranks import on_all_ranks, world
from tanul.typing import Indices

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
    group: str | None = None,
    kind: str | None = None,
    lengths: ArrayLike | None = None,
    sequence: str | None = None,
    time: str | None = None,
    forecast: int | None = None,
    window: int | None = None,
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
        kind: "signals", "images" or "volumes". By default the array's shape decides.
        lengths: Of signals that are padded at the end.
        sequence: In a table with a row for each step, the column that names each sequence.
        time: The column that orders the steps of sequences or of a forecast. In an ordinary
            table, the error is then measured on the latest rows.
        forecast: How many rows ahead to predict the target, from the last `window` rows.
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
    )  # fmt: skip
    sample_weight = in_order_of(index_of(data), sample_weight, [])
    is_network = request.method.fit is None
    choices = Choices(
        target=listed(target), task=task, bands=bands, drop=listed(drop), keep=listed(keep),
        keep_case=keep_case, group=named(group), sequence=named(sequence), time=named(time),
        kind=kind, lengths=lengths, forecast=forecast, window=window, sample_weight=sample_weight,
        seed=request.seed, test=test, validate=validation is None and is_network,
        whole_network=isinstance(network, Network), ensemble=network is None and is_network,
        straight=request.method.is_straight,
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
            if request.ensemble_options and not ready.is_for_ensemble:
                raise TanulError(request.ensemble_options[0], " is for a table's default ensemble.")
            # A file's own test samples are read now, so that a fault in them costs no long run.
            own_test = _own_test(ready, data, options) if ready.own_test else None
            given = None if validation is None else _validation_rows(ready, validation, options)
            trainer = Trainer(ready, request, given, ranks, saved)
        if distributed:
            ready.notes.append(
                Message(f"Trained on {ranks.size} ranks." if ranks.size > 1 else _ALONE)
            )
        model = _fit_and_test(trainer, own_test)
    if not ranks.rank:
        warn(model.run.notes, stacklevel=3)
    return model


def _own_test(ready: Prepared, data: object, reading: Reading) -> HeldOut:
    target = ready.schema.target
    samples, values, _, notes = labelled(ready.schema, data, None, reading)
    ready.notes.extend([*notes, *note_unknown_classes(target, values)])
    every = np.arange(len(samples))
    return HeldOut(target, every, samples, target.truth(values), [], outputs.answers)


def _validation_rows(ready: Prepared, given: Any, reading: Reading) -> Rows:
    if isinstance(given, Real):
        raise TanulError("validation is rows, not a share. By default some are set aside.")
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    # A list of two may as well be two rows.
    is_pair = is_pair and (isinstance(given, tuple) or hasattr(given[0], "shape"))
    (x, y), target = given if is_pair else (given, None), ready.schema.target
    samples, values, _, notes = labelled(ready.schema, x, y, reading)
    if unknown := unknown_classes(target, values):
        raise TanulError("The validation rows have classes that training lacks: ", unknown, ".")
    ready.notes.extend(Message("In the validation rows: ", note) for note in notes)
    truth: Any = target.truth(values)
    return Rows(samples.x, target.encode(truth), np.ones(len(samples)), samples.lengths)


def _fit_and_test(trainer: Trainer, own_test: HeldOut | None) -> Model:
    """A small set is then learned again, with the samples that were set aside."""
    ready, given = trainer.ready, trainer.validation
    if (tested := learners.fit(trainer, ready.split.training)) is None:
        raise on_all_ranks(KeyboardInterrupt())
    held_out = _held_out(ready, tested)
    if own_test:
        held_out = replace(own_test, members=[(tested.predictor, own_test.rows)])
    is_tested, training_rows = bool(len(held_out.truth)), ready.count(ready.split.training)

    fitted, count = tested, ready.count()
    if training_rows < count <= ready.schema.most_to_refit and not trainer.interrupted:
        second = learners.fit(trainer, np.arange(len(ready.samples)), tested)
        fitted = second if second and not trainer.interrupted else tested
    if trainer.interrupted:
        ready.notes.append(Message("Training was interrupted; the best weights so far were kept."))
    run = Run(
        training_rows=training_rows,
        validation_rows=len(given.x if given else ready.split.validation),
        test_rows=len(held_out.truth),
        refit_rows=0 if fitted is tested else count,
        members=len(fitted.members),
        cross_validated=bool(fitted.members) and not len(ready.split.test),
        batch_size=fitted.batch_size,
        left_out=ready.left_out,
        epochs=len(fitted.history.loss),
        kept_epoch=fitted.history.best_epoch or len(fitted.history.loss),
        interrupted=trainer.interrupted,
        scores=held_out.scores() if is_tested else {},
        residuals=held_out.residuals() if is_tested else [],
        notes=list(dict.fromkeys(ready.notes)),
        class_weights=[] if trainer.by_class is None else trainer.by_class.tolist(),
    )
    method = trainer.request.method.name
    return Model(fitted.predictor, ready.schema, run, held_out if is_tested else None, method)


def _held_out(ready: Prepared, fitted: Fitted) -> HeldOut:
    """The test samples if any were set aside, and otherwise those that members held out."""
    test = ready.split.test
    members: list[tuple[Predictor, Indices]] = [(fitted.predictor, test)]
    if fitted.members and not len(test):
        members = [*fitted.members]
    rows = np.unique(np.concatenate([own for _, own in members]))
    members = [(member, np.searchsorted(rows, own)) for member, own in members]
    samples, truth, target = ready.samples[rows], ready.truth[rows], ready.schema.target
    return HeldOut(target, ready.answers.rows[rows], samples, truth, members, outputs.answers)
