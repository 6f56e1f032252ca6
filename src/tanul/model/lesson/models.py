"""The parts on a model or a bare network: what it is, and one row's way through it."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tanul.data.inputs import encode, read_values
from tanul.data.scaling import Floats
from tanul.data.table import Reading, Table
from tanul.data.targets import Classes, read_targets
from tanul.errors import TanulError
from tanul.explanation import working
from tanul.explanation.checking import Exercise
from tanul.layers.losses import Loss
from tanul.model import outputs
from tanul.model.lesson import passes
from tanul.model.lesson.material import typical_row
from tanul.model.lesson.result import Draft
from tanul.model.model import Model, warn
from tanul.model.rows import new_rows, separate_targets
from tanul.network import Network
from tanul.recipes.table import table_loss
from tanul.report import blocks, figures

_RATES = [10.0**-power for power in range(1, 8)]
_MOST_LINES = 30


def the_model(
    draft: Draft, model: Model, rows: object, y: object, row: int, reading: Reading
) -> None:
    schema, network = model.schema, working.readable_copy(model.network)
    names = [name for one in schema.inputs for name in one.encoder.names(one.column.name)]
    classes = isinstance(schema.target, Classes)
    labels = [str(label) for label in model.classes_] if classes else schema.target_names
    _layers(draft, network, names, labels[-network.output_shape[0] :])

    notes: list[str] = []
    values, truth = typical_row(schema.inputs), None
    if rows is not None:
        table = new_rows(schema, rows, reading)
        chosen = pl.Series(np.arange(table.cells.height) == _place(row, table.cells.height))
        values, notes = list(read_values(schema.inputs, table.rows(chosen))), table.notes
        truth = _truth(model, table, y, chosen)
    x = encode(schema.inputs, values, 1, notes)
    warn(notes, stacklevel=4)
    draft.section("row")
    draft.tell("row_typical" if rows is None else "row_given", row=row)
    draft.tell("row_encoded")
    _show_row(draft, model, values, x[0].astype(float))
    passes.forward(draft, network, x.astype(float))

    (answer,) = outputs.answers(network, schema.target, x)
    lines = [[label, draft.figure(number)] for label, number in zip(labels, answer, strict=True)]
    draft.tell("answer_classes" if classes else "answer_numbers")
    draft.add(_listing(["", draft.say("probability" if classes else "prediction")], lines, 1))
    draft.facts["answer"] = dict(zip(labels, answer, strict=True))
    _learning(draft, network, x.astype(float), truth, table_loss(classes))


def the_bare_network(
    draft: Draft, given: Network, rows: Any, y: Any, row: int, loss: str | Loss
) -> None:
    network = working.readable_copy(given)
    _layers(draft, network, [], [])
    draft.section("row")
    draft.tell("row_random" if rows is None else "row_given", row=row)
    if rows is None:
        rows = np.random.default_rng(0).random((1, *network.input_shape))
        rows = np.floor(rows * count) if (count := network.architecture.item_count) else rows
    x = _one_row("rows", rows, row, network.input_shape)
    passes.forward(draft, network, x)
    _learning(draft, network, x, None if y is None else _one_row("y", y, row, None), loss)


def _layers(draft: Draft, network: Network, inputs: list[str], outputs: list[str]) -> None:
    stages, names = network.architecture.stages, working.layer_names(network)
    draft.section("network")
    draft.tell("network_given", layers=len(stages), weights=network.parameter_count)
    lines = [
        [stage.name, name, figures.shape(stage.output.shape), draft.figure(stage.weight_count)]
        for stage, name in zip(stages, names, strict=True)
    ]
    draft.add(
        _listing([draft.say(key) for key in ("layer", "output", "shape", "weights")], lines, 2)
    )
    draft.facts["layers"] = [stage.name for stage in stages]
    passes.the_network(draft, network, inputs, outputs)


def _show_row(draft: Draft, model: Model, values: list[pl.Series], x: Floats) -> None:
    lines, encoded = [], iter(x)
    for one, (value,) in zip(model.schema.inputs, values, strict=True):
        numbers = [draft.figure(next(encoded)) for _ in range(one.encoder.width)]
        shown = "∅" if value is None else value if isinstance(value, str) else draft.figure(value)
        lines.append(
            [one.column.name, shown, draft.say("comma").join(figures.abridged(numbers, 8, "⋯"))]
        )
    draft.add(_listing([draft.say("column"), draft.say("value"), "X"], lines, 1))


def _listing(headings: list[str], lines: list[list[str]], words: int) -> blocks.Table:
    return blocks.Table(
        headings, figures.abridged(lines, _MOST_LINES, ["⋮"] * len(headings)), words=words
    )


def _learning(
    draft: Draft, network: Network, x: Floats, y: Floats | None, loss: str | Loss
) -> None:
    if y is None:
        draft.tell("no_target")
        return
    exercise = Exercise(network, x, y, loss)
    if gradients := passes.backward(draft, exercise):
        passes.check_and_update(draft, exercise, gradients, _RATES)


def _truth(model: Model, table: Table, y: object, chosen: pl.Series) -> Floats | None:
    """What the network should give for the chosen row, if the row says."""
    target, names = model.schema.target, model.schema.target_names
    if y is not None:
        cells = separate_targets(table, y, len(names))
    else:
        try:
            cells = table.cells[table.find(names)]
        except TanulError:  # rows to predict need no target
            return None
    values = read_targets(target.columns, cells.filter(chosen), table)
    if None in values.row(0):
        return None
    if not isinstance(target, Classes):
        return target.scaler.apply(target.truth(values))
    index = target.truth(values)
    return np.eye(target.width)[index, -model.network.output_shape[0] :] if index[0] >= 0 else None


def _one_row(name: str, given: ArrayLike, row: int, shape: tuple[int, ...] | None) -> Floats:
    try:
        rows = np.atleast_1d(np.asarray(given, np.float64))
    except (TypeError, ValueError):
        raise TanulError(
            f"A bare network cannot read tables: {name} must be an array of numbers, from Python."
        ) from None
    rows = rows[None] if rows.shape == shape else rows
    return rows[[_place(row, len(rows))]]


def _place(row: int, count: int) -> int:
    if row > count:
        raise TanulError(
            f"There is no row {row}: the rows are counted from 1, and there are {count:,}."
        )
    return row - 1
