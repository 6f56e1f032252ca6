"""A trained model goes on learning. Only its weights change: rows are read and scaled as before."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tanul.errors import TanulError
from tanul.inspection.metrics import unknown_classes
from tanul.io.forks import check_tables_work
from tanul.io.table import ReadingOptions, Table
from tanul.messages import Count, Message
from tanul.model import outputs
from tanul.model.arguments import reading_of
from tanul.model.rows import target_cells
from tanul.model.run import Run
from tanul.model.schemas.base import Schema
from tanul.model.schemas.forecast import ForecastSchema
from tanul.network import Network
from tanul.preprocessing.columns import read_column
from tanul.preprocessing.encoding import ABSURD
from tanul.preprocessing.few_rows import NeedsTable, RowReader, few_rows, few_targets
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.targets import Classes
from tanul.preprocessing.weights import checked_weights
from tanul.recipes.adapting import adapting_loss, adapting_optimizer
from tanul.storage.records import record
from tanul.typing import Floats


@record("learned refused")
@dataclass
class Adapted:
    """Counts of the samples that came after training."""

    learned: int = 0
    refused: int = 0


@dataclass
class Batch:
    """Samples with their targets as the network takes them."""

    samples: Samples
    y: NDArray[Any]
    usable: NDArray[np.bool_] | None  # None if all are
    notes: list[Message]


class Learner:
    """Reads new samples into a `Batch`, and takes a step for each."""

    def __init__(self, network: Network, schema: Schema, run: Run, adapted: Adapted) -> None:
        self.network, self.schema, self.adapted = network, schema, adapted
        self._longest = network.input_shape[0]
        self._members = run.members
        self._class_weights = np.array(run.class_weights) if run.class_weights else None
        self._targets = RowReader(schema.target.columns)
        keys = schema.target.keys if isinstance(schema.target, Classes) else []
        self._class_indices = {key: index for index, key in enumerate(keys)}

    def read(
        self, rows: object, y: object, reading: ReadingOptions, lengths: ArrayLike | None
    ) -> Batch:
        if lengths is None and not reading:
            try:
                return self._read_few(rows, y)
            except NeedsTable:
                pass
        check_tables_work()
        return self.read_table(*self.schema.read(rows, reading_of(reading), lengths), y)

    def _read_few(self, rows: object, y: object) -> Batch:
        samples, notes, odd = self.schema.read_few(rows)
        reader, target = self._targets, self.schema.target
        if y is None:
            names, cells = few_rows(rows)
            values = reader.read(cells, None if names is None else reader.find(names))
        else:
            values = reader.read(few_targets(y, len(reader.columns)), range(len(reader.columns)))
        if len(values) != len(samples):
            raise NeedsTable
        if isinstance(target, Classes):
            indices = [self._class_indices.get(key) for (key,) in values]
            if None in indices:
                raise NeedsTable
            return self.batch_of(samples, np.array(indices), odd, notes)
        return self.batch_of(samples, np.array(values, np.float64), odd, notes)

    def read_table(self, samples: Samples, table: Table, y: object = None) -> Batch:
        """For what `Schema.read` gave."""
        target, notes = self.schema.target, table.notes
        odd = [row for rows in table.odd_rows for row in rows.tolist()]
        pairs = zip(target.columns, target_cells(self.schema, table, y), strict=True)
        values = pl.DataFrame([read_column(*pair, table, strict=False) for pair in pairs])
        if unknown := unknown_classes(target, values):
            notes.append(Message("The model cannot learn new classes: ", unknown, "."))
        return self.batch_of(samples, target.truth(values), odd, notes)

    def batch_of(
        self, samples: Samples, truth: NDArray[Any], odd: Sequence[int], notes: list[Message]
    ) -> Batch:
        """For class indices, −1 where there is none, or for quantities, NaN where empty."""
        target = self.schema.target
        if isinstance(target, Classes):
            y, fine = truth, truth >= 0
        else:
            y = target.scaler.apply(truth)
            fine = np.abs(y) <= ABSURD
        if not odd and np.count_nonzero(fine) == fine.size:
            return Batch(samples, y, None, notes)
        known = fine if fine.ndim == 1 else ~np.isnan(y).any(axis=1)
        usable = np.array(fine if fine.ndim == 1 else fine.all(axis=1))
        usable[list(odd)] = False
        for bad, why in (
            (~known, self.schema.unanswered),
            (known & ~usable, "with an unreadable or absurd number"),
        ):
            if count := int(bad.sum()):
                notes.append(
                    Message("Did not learn from ", Count(count, self.schema.sample), f" {why}.")
                )
        return Batch(samples, y, usable, notes)

    def learn(
        self, batch: Batch, sample_weight: ArrayLike | None = None, rate: float | None = None
    ) -> None:
        """One step for each usable sample."""
        samples, y, usable = batch.samples, batch.y, batch.usable
        weights = None
        if sample_weight is not None:
            weights = checked_weights(sample_weight, len(y), allow_zeros=True)
        if self._class_weights is not None:
            weights = self._class_weights[y] * (1 if weights is None else weights)
        if weights is not None:  # momentum would move the network even for a weight of 0
            usable = weights > 0 if usable is None else usable & (weights > 0)
        rows = samples.order
        if usable is not None:
            rows = np.flatnonzero(usable) if rows is None else rows[usable[rows]]
        if rows is not None:
            lengths = None if samples.lengths is None else samples.lengths[rows]
            samples, y = Samples(samples.x[rows], lengths), y[rows]
            weights = None if weights is None else weights[rows]
        if len(y):
            self._steps(samples, y, weights, rate)
        self.adapted.learned += len(y)
        self.adapted.refused += len(batch.y) - len(y)

    def _steps(
        self, samples: Samples, y: NDArray[Any], weights: Floats | None, rate: float | None
    ) -> None:
        loss = optimizer = None
        if rate is not None or not self.adapted.learned:
            optimizer = adapting_optimizer(self._members, self.schema.has_classes, rate)
            loss = adapting_loss(self.schema.has_classes)
        if not self.adapted.learned:  # this resets the optimiser state, which suited larger batches
            self.network.set_weights(self.network.get_weights())
        if samples.x.shape[1] > self._longest:
            raise TanulError(
                f"This model can learn from sequences of up to {self._longest:,} steps, like "
                "those of its training."
            )
        self.network.partial_fit(
            np.asarray(samples.x), y, loss, optimizer,
            batch_size=1, sample_weight=weights, lengths=samples.lengths,
        )  # fmt: skip

    def predict_and_learn(self, batch: Batch) -> Floats:
        """Each sample's answer, from a model that knows only the targets that came before it."""
        samples, y = batch.samples, batch.y
        usable = np.ones(len(y), np.bool_) if batch.usable is None else batch.usable
        order = np.arange(len(y)) if samples.order is None else samples.order
        answers, done = np.empty((len(y), self.schema.target.width)), 0

        def answer_up_to(end: int) -> int:
            rows = np.sort(order[done:end])
            answers[rows] = outputs.answers(self.network, self.schema.target, samples[rows])
            return end

        # A forecast's target is known only when the row that holds it has come.
        delay = self.schema.ahead if isinstance(self.schema, ForecastSchema) else 1
        for step in np.flatnonzero(usable[order]).tolist():
            done, row = answer_up_to(step + delay), order[step : step + 1]
            self.learn(Batch(samples[row], y[row], None, []))
        answer_up_to(len(y))
        self.adapted.refused += int((~usable).sum())
        return answers
