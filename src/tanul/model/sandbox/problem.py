"""A table as scaled training and test rows, and the way back from a network to a whole model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.inspection.held_out import HeldOut
from tanul.inspection.intervals import sorted_residuals
from tanul.io.cells import sample
from tanul.io.sources import read_table
from tanul.io.table import Reading, ReadingOptions
from tanul.layers import Layer
from tanul.model import outputs
from tanul.model.model import Model
from tanul.model.preparing import Choices
from tanul.model.rows import read_with_targets
from tanul.model.run import Run
from tanul.model.schemas.table import LabelledTable
from tanul.network import Network
from tanul.preprocessing.columns.text import is_prose
from tanul.preprocessing.encoding import as_numbers
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.scaling import Scaler, Scaling
from tanul.preprocessing.split import SLICES, deal_slices
from tanul.preprocessing.targets import Quantities, Target
from tanul.recipes.convolutional import Rescale
from tanul.typing import Floats

MOST_ROWS, MOST_NUMBERS, MOST_CLASSES = 50_000, 10_000_000, 200


class Problem:
    """A table, split and scaled. `x` (rows, inputs) and `y` are the training rows for `fit`.

    Scaling, categories and the filling of empty cells come from the training rows alone.
    Unless the rows are `independent`, subjects and stretches of time are tested whole.
    """

    def __init__(
        self,
        data: object,
        target: str,
        task: str | None = None,
        scaling: Scaling | Literal["none"] = "standard",
        test: float = 0.3,
        seed: int = 0,
        independent: bool = True,
        **reading: Unpack[ReadingOptions],
    ) -> None:
        whole = read_table(data, (), Reading(**reading))
        _check_limit("rows", whole.cells.height, MOST_ROWS)
        table, cells = read_with_targets(
            replace(whole, notes=[*whole.notes], odd_rows=[]), None, [target], whole.reading
        )
        choices = Choices(task=task, independent=independent)
        rows = LabelledTable.read(table, cells, choices)
        slices = deal_slices(rows.structure.groups, rows.answers.strata(), seed, spare=True)
        self.is_test = (slices >= 0) & (slices < round(test * SLICES))
        self.training, self.test = np.flatnonzero(~self.is_test), np.flatnonzero(self.is_test)

        schema = rows.fit(self.training, choices)
        # A column for each input: numbers and days as they are, categories as codes, or NaN.
        read = map(as_numbers, schema.inputs, rows.values, strict=True)
        self.values = np.column_stack([numbers for numbers, _ in read])
        texts = (sample(table.cells[name]) for name in schema.input_names)
        self.in_percent = [2 * text.str.contains("%").sum() > len(text) for text in texts]
        # The course's scalings are straight lines, and do not bend outliers.
        own = _scaler(self.values[self.training], scaling)
        each = zip(schema.inputs, own.shift.tolist(), own.scale.tolist(), strict=True)
        inputs = [one.rescaled(shift=shift, spread=scale) for one, shift, scale in each]
        self.schema, known = replace(schema, inputs=inputs), schema.target
        if isinstance(known, Quantities):  # the course's networks answer with no bounds
            self.schema = replace(self.schema, target=(known := replace(known, bounds=[])))
        _check_limit("classes", known.width, MOST_CLASSES)
        _check_limit("numbers (rows × inputs)", len(slices) * self.schema.width, MOST_NUMBERS)
        unused = (table.cells[name] for name in rows.columns.left_out if name in table.cells)
        self.has_prose = any(cells.dtype == pl.String and is_prose(cells) for cells in unused)
        self.notes = list(dict.fromkeys(table.notes))
        self.left_out, self.rows = rows.columns.left_out, rows.answers.rows

        truth: Any = known.truth(rows.answers.values)
        self.truth: NDArray[Any] = truth
        self.target: Target = known  # as the bare network sees it
        if isinstance(known, Quantities):
            scaler = _scaler(truth[self.training], scaling)
            self.target = Quantities(known.columns, scaler.shift.tolist(), scaler.scale.tolist())
        x, y = self.scaled(self.values), self.target.encode(truth)
        self.x, self.y = x[self.training], y[self.training]
        self.test_x, self.test_y = x[self.test], y[self.test]

    @property
    def outputs(self) -> int:
        """One unit is enough for two classes."""
        return self.target.width if self.target.width > 2 else 1

    def scaled(self, values: Floats) -> NDArray[np.float32]:
        """Rows like those of `values`, as the network takes them."""
        return self.schema.encoding(values)[0]

    def model(self, layers: Sequence[Layer], trained: Network, epochs: int, batch: int) -> Model:
        """A model with the weights of the `trained` layers, which takes the table's own values."""
        known, own = self.schema.target, self.target
        last = []
        if isinstance(known, Quantities) and isinstance(own, Quantities) and own != known:
            # A model's target is standardised, whichever scaling its network learned with.
            mean, deviation = own.scaler.apply(known.mean), known.scaler.scale / own.scaler.scale
            last = [Rescale(mean.tolist(), deviation.tolist())]
        network = Network([*layers, *last], self.schema.shape, trained.seed)
        weights, learned = network.get_weights(), trained.get_weights()
        weights[: len(learned)] = learned
        network.set_weights(weights)

        samples, tested = Samples(self.test_x), len(self.test)
        held_out = HeldOut(
            known, self.rows[self.test], samples, self.truth[self.test],
            [(network, np.arange(tested))], outputs.answers,
        )  # fmt: skip
        has_errors = tested and isinstance(known, Quantities)
        run = Run(
            training_rows=len(self.x), validation_rows=0, test_rows=tested, refit_rows=0,
            members=0, cross_validated=False, batch_size=batch, left_out=self.left_out,
            epochs=epochs, kept_epoch=epochs, interrupted=False, notes=self.notes,
            scores=held_out.scores() if tested else {}, class_weights=[],
            residuals=sorted_residuals(held_out.predicted - held_out.truth) if has_errors else [],
        )  # fmt: skip
        return Model(network, self.schema, run, held_out if tested else None)


def _check_limit(what: str, count: int, most: int) -> None:
    if count > most:
        raise TanulError(
            f"The playground takes up to {most:,} {what}, and this table has {count:,}. "
            "For more, use tanul train."
        )


def _scaler(rows: Floats, scaling: Scaling | Literal["none"]) -> Scaler:
    if scaling == "none":
        return Scaler(np.zeros(rows.shape[1]), np.ones(rows.shape[1]))
    return Scaler.fit(rows, scaling)
