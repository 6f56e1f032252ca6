"""The data, read once, dealt into folds, and prepared afresh from each fold's training samples."""

from dataclasses import dataclass, replace

import numpy as np

from tanul.errors import TanulError
from tanul.io.forks import check_tables_work
from tanul.io.table import Reading
from tanul.model import schemas
from tanul.model.preparing import Choices, Prepared
from tanul.model.rows import read_with_targets
from tanul.model.schemas.arrays import ArraySchema
from tanul.model.schemas.columns import ColumnSchema
from tanul.preprocessing import arrays
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.split import FOLDS, deal_slices
from tanul.typing import Indices

FEWEST_TESTED = 10


@dataclass(frozen=True)
class Fold:
    ready: Prepared  # from the training samples alone
    test: Samples  # read as a trained model reads new ones


@dataclass(frozen=True)
class Dataset:
    """Samples are counted as in `whole`, which has only those with a target."""

    whole: Prepared  # for what the data are; no method learns from it
    x: object
    y: object
    choices: Choices
    count: int  # of the samples given

    @classmethod
    def read(cls, data: object, y: object, choices: Choices, reading: Reading) -> Dataset:
        check_tables_work()
        whole = schemas.prepare(data, y, choices, reading)
        # The task and the columns are settled here, so that no fold guesses them differently.
        schema, choices = whole.schema, choices.with_task(whole.schema.target.task)
        if isinstance(schema, ArraySchema):
            raw, names = arrays.read_samples(data, choices.lengths, "train")
            choices = replace(choices, kind=schema.kind, lengths=raw.lengths)
            return cls(whole, raw.x, names.cells[:, 1:] if y is None else y, choices, len(raw))
        assert isinstance(schema, ColumnSchema)
        table, cells = read_with_targets(data, y, list(choices.target), reading)
        choices = replace(choices, drop=[*whole.left_out], keep=schema.input_names)
        if y is None and choices.target:
            table = replace(table, cells=table.cells.hstack(cells))
        return cls(
            whole,
            table,
            None if choices.target else cells,
            choices,
            len(schema.read(table, reading)[0]),
        )

    def folds(self, groups: Indices) -> Indices:
        """Each sample's fold, or −1 for a class's only group, which every fold learns from."""
        slices = deal_slices(groups, self.whole.answers.strata(), self.choices.seed)
        tested = slices >= 0
        if tested.sum() < FEWEST_TESTED or len(np.unique(groups[tested])) < 2:
            raise TanulError(
                f"A comparison needs {FEWEST_TESTED} {self.whole.schema.sample}s to test on, from "
                "two groups or more, besides one row or group of each class to learn from."
            )
        return np.where(tested, slices % FOLDS, -1)

    def prepare(self, training: Indices, ensemble: bool, straight: bool = False) -> Prepared:
        """As if there were no other samples: those of weight 0 are left out before all else."""
        weights = np.zeros(self.count)
        weights[self.whole.answers.rows[training]] = 1
        choices = replace(self.choices, sample_weight=weights, ensemble=ensemble, straight=straight)
        return schemas.prepare(self.x, self.y, choices, Reading())

    def fold(self, training: Indices, test: Indices, ensemble: bool, straight: bool) -> Fold:
        ready = self.prepare(training, ensemble, straight)
        samples, _ = ready.schema.read(self.x, Reading(), self.choices.lengths)
        return Fold(ready, samples[self.whole.answers.rows[test]])
