"""`train`: read the data, prepare them, fit a network, and test it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tanul.data.bands import Edges
from tanul.data.samples import Samples
from tanul.data.split import Indices
from tanul.data.table import Reading, ReadingOptions
from tanul.errors import TanulError
from tanul.layers import Layer
from tanul.model import kinds, outputs
from tanul.model.description import Run, Schema
from tanul.model.model import Model, warn
from tanul.model.preparing import Choices, Prepared
from tanul.model.rows import Names, labelled, listed
from tanul.model.weights import ClassWeight, class_weights
from tanul.network import Network
from tanul.recipes.table import Recipe
from tanul.training import History

Progress = Callable[[History, int], None]
# x, y, weights and lengths
Rows = tuple[NDArray[Any], NDArray[Any], NDArray[np.float64], Indices | None]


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
    seed: int = 0,
    backend: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Model:
    """Train a network to predict the `target` columns of a table, or `y` from `data`.

    Args:
        data: A path to a CSV or TSV file, a Polars or pandas frame, or a 2D array. Or signals,
            images or volumes: an array, a list, a .npy or .npz file, or a folder of pictures.
        task: "regression" or "classification". By default the target's values decide.
        bands: Rising edges that cut a target of numbers into the classes 1, 2, 3 and so on.
        drop: Columns to leave out. `keep` names columns to use though they look like IDs.
        keep_case: Tell categories apart that differ only in capitals.
        kind: "signals", "images" or "volumes". By default the array's shape decides.
        lengths: Of signals that are padded at the end.
        sequence: In a table with a row for each step, the column that names each sequence.
        time: The column that orders the steps of sequences or of a forecast.
        forecast: How many rows ahead to predict the target, from the last `window` rows.
        network: Your own network (a copy is trained), or its layers, the last one included.
        validation: Rows that choose the epoch, as a table or (x, y). By default some are set aside.
        class_weight: A weight for each label, or "balanced".
        progress: Called after each epoch with the history and the number of epochs planned.
        reading: `encoding`, `decimal` and `date_order`, where a file leaves them open.

    Ctrl-C ends the fitting early, and the best weights so far are kept.
    """
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise TanulError(f"The seed is a whole number from 0 up, not {seed!r}.")
    choices = Choices(
        target=listed(target), task=task, bands=bands, drop=listed(drop), keep=listed(keep),
        keep_case=keep_case, kind=kind, lengths=lengths, sequence=sequence, time=time,
        forecast=forecast, window=window, sample_weight=sample_weight, seed=seed,
        validate=validation is None, whole_network=isinstance(network, Network),
    )  # fmt: skip
    options = Reading(**reading)
    ready = kinds.prepare(data, y, choices, options)
    schema, split, notes = ready.schema, ready.split, ready.notes
    test = ready.samples[split.test], ready.answers.values[split.test]
    if ready.own_test:  # read now, so that no long run is lost to a fault in it
        samples, values, test_notes = labelled(schema, data, None, options)
        test = samples, values
        notes += test_notes

    trainer = _Trainer(ready, network, class_weight, seed, backend, threads, progress)
    given = None if validation is None else trainer.given_rows(validation, options)
    checking = trainer.rows(split.validation) if len(split.validation) else given
    learner, recipe = trainer.fit(split.training, checking)
    scores = outputs.test(learner, schema.target, *test, notes)

    count, refit_rows = len(ready.samples), 0
    interrupted = learner.history.stopped == "interrupted"
    if len(split.training) < count <= schema.most_to_refit and not interrupted:
        if second := trainer.refit(given, None if given else learner.history.best_epoch):
            (learner, recipe), refit_rows = second, count
        interrupted = not second
    if interrupted:
        notes.append("Training was interrupted; the best weights so far were kept.")
    run = Run(
        training_rows=len(split.training),
        validation_rows=len(checking[0]) if checking else 0,
        test_rows=len(test[0]),
        refit_rows=refit_rows,
        batch_size=recipe.batch_size,
        left_out=ready.left_out,
        epochs=len(learner.history.loss),
        kept_epoch=learner.history.best_epoch or len(learner.history.loss),
        interrupted=interrupted,
        scores=scores,
        notes=list(dict.fromkeys(notes)),
    )
    warn(notes, stacklevel=3)
    return Model(learner, schema, run, ready.answers.places[split.test])


@dataclass(frozen=True)
class _Trainer:
    """Fits fresh networks to parts of the prepared data."""

    ready: Prepared
    network: Network | Sequence[Layer] | None
    class_weight: ClassWeight
    seed: int
    backend: str | None
    threads: int | None
    progress: Progress | None

    @property
    def schema(self) -> Schema:
        return self.ready.schema

    def rows(self, chosen: Indices) -> Rows:
        ready = self.ready
        return self._weighted(
            ready.samples[chosen], ready.truth[chosen], ready.answers.weights[chosen]
        )

    def given_rows(self, rows: object, reading: Reading) -> Rows:
        """The user's own validation rows."""
        x, y = rows if isinstance(rows, tuple) and len(rows) == 2 else (rows, None)
        samples, values, notes = labelled(self.schema, x, y, reading)
        if unknown := outputs.unknown_classes(self.schema.target, values):
            raise TanulError(f"The validation rows have classes that training lacks: {unknown}.")
        self.ready.notes.extend(f"In the validation rows: {note}" for note in notes)
        return self._weighted(samples, self.schema.target.truth(values), np.ones(len(samples)))

    def _weighted(self, samples: Samples, truth: NDArray[Any], own: NDArray[np.float64]) -> Rows:
        weights = own * class_weights(self.class_weight, self.schema.target, truth)
        # Only the ratios of weights matter, and float32 holds them best near 1.
        weights /= weights.mean() or 1.0
        return samples.x, self.schema.target.encode(truth), weights, samples.lengths

    def fit(
        self, chosen: Indices, checking: Rows | None, epochs: int | None = None
    ) -> tuple[Network, Recipe]:
        x, y, weights, lengths = self.rows(chosen)
        recipe, progress = self.schema.recipe(x, y), self.progress
        recipe = replace(recipe, epochs=epochs or recipe.epochs)
        network = self._fresh(recipe.layers if self.network is None else self.network)
        try:
            network.fit(
                x,
                y,
                loss=recipe.loss,
                optimizer=recipe.optimizer,
                epochs=recipe.epochs,
                batch_size=recipe.batch_size,
                sample_weight=weights,
                lengths=lengths,
                validation=checking,
                callback=(lambda history: progress(history, recipe.epochs)) if progress else None,
            )
        except KeyboardInterrupt:
            if not network.history.loss:  # nothing has been learned that is worth keeping
                raise
        return network, recipe

    def refit(self, checking: Rows | None, epochs: int | None) -> tuple[Network, Recipe] | None:
        """Learn from all samples. If that is interrupted, the first network is the better one."""
        try:
            network, recipe = self.fit(np.arange(len(self.ready.samples)), checking, epochs)
        except KeyboardInterrupt:
            return None
        return None if network.history.stopped == "interrupted" else (network, recipe)

    def _fresh(self, given: Network | Sequence[Layer]) -> Network:
        if isinstance(given, Network):
            network = given.copy(backend=self.backend, threads=self.threads)
        else:
            layers, backend = [*self.schema.first_layers(), *given], self.backend or "native"
            network = Network(layers, self.schema.shape, self.seed, backend, self.threads)
        outputs.check_fits(network, self.schema)
        return network
