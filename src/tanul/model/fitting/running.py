"""`train`: read the data, prepare them, fit a method, and test it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tanul.checks import one_of, whole
from tanul.errors import TanulError, warn
from tanul.io.table import Reading, ReadingOptions
from tanul.layers import Layer
from tanul.messages import Message
from tanul.model import outputs, sharing
from tanul.model.arguments import Names, check_progress, listed, named, reading_of
from tanul.model.fitting.share_trainer import ShareTrainer
from tanul.model.fitting.trainers import (
    EnsembleTrainer,
    Fitted,
    NetworkTrainer,
    Progress,
    RuleTrainer,
    Trainer,
)
from tanul.model.held_out import HeldOut
from tanul.model.methods import CONTENDERS
from tanul.model.model import Model
from tanul.model.preparing import Choices, Prepared
from tanul.model.rows import labelled
from tanul.model.run import Run
from tanul.model.schemas.table import TableSchema
from tanul.model.weights import ClassWeight
from tanul.network import Network
from tanul.preprocessing.bands import Edges
from tanul.recipes.ensemble import EFFORTS
from tanul.training.ranks import Ranks, ending_together, world
from tanul.typing import Indices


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
            call, keep a share of the rows, and get the same model.
        progress: Called after each epoch with the history and the number of epochs planned.
        reading: `sheet`, `encoding`, `decimal` and `date_order`, where a file leaves them open.

    A CSV, Parquet or .npy file, or a memory map, may be larger than memory.
    Ctrl-C ends the fitting early, and the best weights so far are kept.
    """
    seed = whole("seed", seed, least=0)
    check_progress(progress)
    one_of("effort", effort, EFFORTS)
    chosen, settings = one_of("method", method, CONTENDERS), settings or {}
    chosen.check_settings(settings)
    if chosen.fit and (network is not None or validation is not None or effort.lower() != "normal"):
        raise TanulError(f"network, validation and effort are for networks, not for {method!r}.")
    if not isinstance(network, Network | list | tuple | None):
        raise TanulError(
            f"network is a Network or a list of layers, such as [tanul.Dense(1)], not {network!r}."
        )
    choices = Choices(
        target=listed(target), task=task, bands=bands, drop=listed(drop), keep=listed(keep),
        keep_case=keep_case, group=named(group), sequence=named(sequence), time=named(time),
        kind=kind, lengths=lengths, forecast=forecast, window=window, sample_weight=sample_weight,
        seed=seed, test=test, validate=validation is None and not chosen.fit,
        whole_network=isinstance(network, Network), ensemble=network is None and not chosen.fit,
        straight=chosen.is_straight,
    )  # fmt: skip
    options, ranks = reading_of(reading), world() if distributed else None
    needs_all_rows = f"--method {method}" if chosen.fit else "--search" if search else None
    with ending_together(ranks):
        ready = sharing.prepare(data, y, choices, options, ranks, needs_all_rows)
        common = ready, class_weight, seed, backend, threads, progress, checkpoint
        is_ensemble = isinstance(ready.schema, TableSchema) and choices.ensemble
        with sharing.checking(ranks):
            if search and not is_ensemble:
                raise TanulError("--search is for a table's default ensemble.")
            if effort.lower() != "normal" and not is_ensemble:
                raise TanulError(
                    "--effort is for a table's default ensemble, not for other networks."
                )
        if chosen.fit:
            trainer: Trainer = RuleTrainer(*common, chosen, settings)
        elif ready.share:
            trainer = ShareTrainer(*common, network, effort, ranks)
        elif is_ensemble:
            trainer = EnsembleTrainer(*common, effort, search)
        else:
            trainer = NetworkTrainer(*common, network)
        model = _fit_and_test(trainer, chosen.name, data, validation, options, ranks)
    if not (ranks and ranks.rank):
        warn(model.run.notes, stacklevel=3)
    return model


def _fit_and_test(
    trainer: Trainer,
    method: str,
    data: object,
    validation: object,
    reading: Reading,
    ranks: Ranks | None,
) -> Model:
    ready = trainer.ready
    schema, split, notes = ready.schema, ready.split, ready.notes
    # A file's own test samples are read now, so that no long run is lost to a fault in them.
    with sharing.checking(ranks):
        own_test = labelled(schema, data, None, reading) if ready.own_test else None
        given = None if validation is None else trainer.given_rows(validation, reading)
        checking = trainer.rows(split.validation) if len(split.validation) else given
        class_weights = trainer.weights_of_classes()
    fitted = trainer.fit(split.training, checking)

    if own_test:
        samples, values, _, test_notes = own_test
        notes += [*test_notes, *outputs.note_unknown_classes(schema.target, values)]
        every, truth = np.arange(len(samples)), schema.target.truth(values)
        held_out = HeldOut(schema.target, every, samples, truth, [(fitted.predictor, every)])
    else:
        held_out = _held_out(ready, fitted)
    is_tested = bool(len(held_out.truth))

    count, refit_rows, interrupted = ready.count, 0, fitted.interrupted
    is_small = count <= schema.most_to_refit and not (ready.share and ready.share.is_on_disk)
    if ready.training_count < count and is_small and not interrupted:
        if second := trainer.refit(given, None if given else fitted.history.best_epoch):
            fitted, refit_rows = second, count
        interrupted = not second
    if interrupted:
        notes.append(Message("Training was interrupted; the best weights so far were kept."))
    history = fitted.history
    run = Run(
        training_rows=ready.training_count,
        validation_rows=len(checking[0]) if checking else 0,
        test_rows=len(held_out.truth),
        refit_rows=refit_rows,
        members=len(fitted.members),
        cross_validated=bool(fitted.members) and not len(split.test),
        batch_size=fitted.batch_size,
        left_out=ready.left_out,
        epochs=len(history.loss),
        kept_epoch=history.best_epoch or len(history.loss),
        interrupted=interrupted,
        scores=held_out.scores() if is_tested else {},
        misses=held_out.misses() if is_tested else [],
        notes=list(dict.fromkeys(notes)),
        class_weights=class_weights,
    )
    return Model(fitted.predictor, schema, run, held_out if is_tested else None, method)


def _held_out(ready: Prepared, fitted: Fitted) -> HeldOut:
    """The test samples if any were set aside, and otherwise those that members held out."""
    test = ready.split.test
    judges: list[tuple[outputs.Predictor, Indices]] = [(fitted.predictor, test)]
    if fitted.members and not len(test):
        judges = [*fitted.members]
    rows = np.unique(np.concatenate([own for _, own in judges]))
    judges = [(judge, np.searchsorted(rows, own)) for judge, own in judges]
    places, target = ready.answers.places[rows], ready.schema.target
    return HeldOut(target, places, ready.samples[rows], ready.truth[rows], judges)
