"""A trained network together with the way its rows are read."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from tanul.data.cells import quoted
from tanul.data.inputs import encode, read_values
from tanul.data.scaling import Floats
from tanul.data.split import Indices
from tanul.data.table import Reading, ReadingOptions, Table
from tanul.data.targets import Classes
from tanul.errors import TanulError
from tanul.model import outputs
from tanul.model.description import Run, Schema
from tanul.model.rows import labelled_rows, new_rows
from tanul.model.summary import describe
from tanul.network import Network
from tanul.storage import write_file
from tanul.training import History


@dataclass(frozen=True, eq=False)
class Model:
    """What `train` returns. Rows are a path, a Polars or pandas frame, or a 2D array."""

    network: Network
    schema: Schema
    run: Run
    # The places of the test rows in the table that `train` was given. They are not saved.
    test_rows: Indices = field(default_factory=lambda: np.zeros(0, np.int64))

    def __repr__(self) -> str:
        return f"<Model: {self.task} of {quoted(self.schema.target_names)}>"

    @property
    def history(self) -> History:
        """The learning curves. They are not saved."""
        return self.network.history

    @property
    def task(self) -> str:
        """Either "regression" or "classification"."""
        return self.schema.target.task

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of the columns of `predict_proba`."""
        if not isinstance(self.schema.target, Classes):
            raise AttributeError("A regression model has no classes.")
        return np.array(self.schema.target.labels)

    def predict(self, rows: object, **reading: Unpack[ReadingOptions]) -> NDArray[Any]:
        """One label or float64 for each row. Several targets give shape (rows, targets)."""
        answers = self._answers(new_rows(self.schema, rows, Reading(**reading)))
        if isinstance(self.schema.target, Classes):
            labels: NDArray[Any] = self.classes_[answers.argmax(axis=1)]
            return labels
        return answers[:, 0] if answers.shape[1] == 1 else answers

    def predict_proba(self, rows: object, **reading: Unpack[ReadingOptions]) -> Floats:
        """The probability of each class, of shape (rows, classes)."""
        if not isinstance(self.schema.target, Classes):
            raise TanulError("Probabilities are for classification, but this is a regression.")
        return self._answers(new_rows(self.schema, rows, Reading(**reading)))

    def evaluate(
        self, rows: object, y: object = None, **reading: Unpack[ReadingOptions]
    ) -> dict[str, Any]:
        """Errors on rows that hold the target, or on x and y. Several targets give a dict each."""
        target = self.schema.target
        table, values = labelled_rows(self.schema, rows, y, Reading(**reading))
        truth = target.truth(values)
        if isinstance(target, Classes) and (truth < 0).any():
            unknown = values.to_series().filter(truth < 0).unique(maintain_order=True)
            table.notes.append(f"Classes not seen in training count as misses: {quoted(unknown)}.")
        return outputs.unwrapped(outputs.score(target, self._answers(table), truth))

    def summary(self) -> str:
        """What was used and left out, and the error on rows that took no part in training."""
        return describe(self.schema, self.run, self.network.parameter_count)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `tanul.load` reads."""
        network, arrays = self.network.state()
        description = {"schema": asdict(self.schema), "run": asdict(self.run), "network": network}
        write_file(path, "model", description, arrays)

    def _answers(self, table: Table) -> Floats:
        inputs = self.schema.inputs
        x = encode(inputs, read_values(inputs, table), table.cells.height, table.notes)
        warn(table.notes, stacklevel=4)
        return outputs.answers(self.network, self.schema.target, x)


class DataWarning(UserWarning):
    """Something about the data that the user should hear of, such as a skipped row."""


def warn(notes: Iterable[str], stacklevel: int) -> None:
    for note in dict.fromkeys(notes):
        warnings.warn(note, DataWarning, stacklevel=stacklevel)
