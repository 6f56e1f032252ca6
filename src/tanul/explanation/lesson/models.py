"""The parts on a model or a bare network: what it is, and one row's way through it."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tanul.errors import TanulError, warn
from tanul.explanation import working
from tanul.explanation.checking import Exercise
from tanul.explanation.lesson import passes
from tanul.explanation.lesson.material import typical_row
from tanul.explanation.lesson.result import Draft
from tanul.io.table import Reading, Table
from tanul.layers.losses import AnyLoss
from tanul.model import outputs
from tanul.model.model import Model
from tanul.model.rows import target_cells
from tanul.model.schemas.base import Schema
from tanul.model.schemas.table import TableSchema
from tanul.network import Network
from tanul.preprocessing.encoding import encode
from tanul.preprocessing.inputs import read_values
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.targets import Classes, read_targets
from tanul.recipes.table import usual_loss
from tanul.report import blocks, figures
from tanul.typing import Floats, Indices

_RATES = [10.0**-power for power in range(1, 8)]
_MOST_LINES = 30


def the_model(
    draft: Draft, model: Model, rows: object, y: object, row: int, reading: Reading
) -> None:
    schema = model.schema
    classes = schema.has_classes
    labels = [str(label) for label in model.classes_] if classes else schema.target_names
    samples, table, index = _samples(schema, rows, row, reading)
    fitted, sample = outputs.lengthened(model.network, samples[np.array([index])])
    network, x = working.readable_copy(fitted), np.asarray(sample.x, float)
    inputs, names = [], []
    if isinstance(schema, TableSchema):
        inputs, names = schema.inputs, _feature_names(draft, schema)
    _layers(draft, network, names, labels[-network.output_shape[0] :], model.run.members)

    draft.section("row")
    made_up = "row_typical" if inputs else "row_random"
    draft.tell(made_up if table is None else "row_given", row=row)
    chosen = None if table is None else replace(table, cells=table.cells[index])
    if isinstance(schema, TableSchema):
        draft.tell("row_encoded")
        if schema.quantiles:
            draft.tell("row_ranks")
        values = typical_row(inputs) if chosen is None else list(read_values(inputs, chosen))
        _show_row(draft, schema, values, x[0])
    truth = None if table is None else _truth(model, table, y, index)
    warn(table.notes if table else [], stacklevel=4)
    passes.forward(draft, network, x, sample.lengths)

    (answer,) = outputs.answers(network, schema.target, sample)
    lines = [[label, draft.figure(number)] for label, number in zip(labels, answer, strict=True)]
    if classes and len(lines) > _MOST_LINES:  # the middle is left out, so the likeliest come first
        lines = [lines[k] for k in np.argsort(-answer, kind="stable")]
    draft.tell("answer_classes" if classes else "answer_numbers")
    draft.add(_listing(["", draft.say("probability" if classes else "prediction")], lines, 1))
    draft.facts["answer"] = dict(zip(labels, answer, strict=True))
    _learning(draft, network, x, truth, usual_loss(classes), sample.lengths)


def _samples(
    schema: Schema, rows: object, row: int, reading: Reading
) -> tuple[Samples, Table | None, int]:
    """The samples that were given, their table and the row's index. Or one that is made up."""
    if rows is not None:
        samples, table = schema.read(rows, reading)
        return samples, table, _row_index(row, len(samples))
    if isinstance(schema, TableSchema):
        return Samples(encode(schema.inputs, typical_row(schema.inputs), 1)), None, 0
    x = np.random.default_rng(0).random((1, *schema.shape))
    return Samples(255 * x if schema.first_layers() else x), None, 0


def the_bare_network(
    draft: Draft, given: Network, rows: Any, y: Any, row: int, loss: AnyLoss | None
) -> None:
    if given.architecture.inputs or given.architecture.outputs:
        raise TanulError("explain follows one input to one output. See this network's diagram().")
    network = working.readable_copy(given)
    _layers(draft, network, [], [])
    draft.section("row")
    draft.tell("row_random" if rows is None else "row_given", row=row)
    if rows is None:
        rows = np.random.default_rng(0).random((1, *network.input_shape))
        rows = np.floor(rows * count) if (count := network.architecture.item_count) else rows
    x = _one_row("rows", rows, row, network.input_shape)
    passes.forward(draft, network, x)
    truth = None if y is None else _one_row("y", y, row, None)
    _learning(draft, network, x, truth, loss or ("mse" if y is None else given.loss_function))


def _layers(
    draft: Draft, network: Network, inputs: list[str], outputs: list[str], members: int = 0
) -> None:
    stages, names = network.architecture.stages, working.layer_names(network)
    draft.section("network")
    draft.tell("network_given", layers=len(stages), weights=network.parameter_count)
    if members:
        draft.tell("network_members", members=members)
    lines = [
        [stage.name, name, figures.shape(stage.output.shape), draft.figure(stage.weight_count)]
        for stage, name in zip(stages, names, strict=True)
    ]
    draft.add(
        _listing([draft.say(key) for key in ("layer", "output", "shape", "weights")], lines, 2)
    )
    draft.facts["layers"] = [stage.name for stage in stages]
    passes.the_network(draft, network, inputs, outputs)


def _feature_names(draft: Draft, schema: TableSchema) -> list[str]:
    """With the quantiles named in the lesson's language."""
    names = schema.feature_names()
    for k, one in enumerate(schema.inputs):
        if one.features[-1].is_quantile:
            names[schema.feature_indices(k)[-1]] = draft.say("rank_of", name=one.column.name)
    return names


def _show_row(draft: Draft, schema: TableSchema, values: list[pl.Series], x: Floats) -> None:
    lines = []
    for k, (one, (value,)) in enumerate(zip(schema.inputs, values, strict=True)):
        numbers = [draft.figure(number) for number in x[schema.feature_indices(k)]]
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
    draft: Draft,
    network: Network,
    x: Floats,
    y: Floats | None,
    loss: AnyLoss,
    lengths: Indices | None = None,
) -> None:
    if y is None:
        draft.tell("no_target")
        return
    exercise = Exercise(network, x, y, loss, lengths)
    if gradients := passes.backward(draft, exercise):
        passes.check_and_update(draft, exercise, gradients, _RATES)


def _truth(model: Model, table: Table, y: object, index: int) -> Floats | None:
    """What the network should give for the chosen row, if the row says."""
    target = model.schema.target
    try:
        cells = target_cells(model.schema, table, y)
    except TanulError:
        if y is None:  # rows to predict need no target
            return None
        raise
    values = read_targets(target.columns, cells[index], table)
    if None in values.row(0):
        return None
    if not isinstance(target, Classes):
        return target.scaler.apply(target.truth(values))
    code = target.truth(values)
    return np.eye(target.width)[code, -model.network.output_shape[0] :] if code[0] >= 0 else None


def _one_row(name: str, given: ArrayLike, row: int, shape: tuple[int, ...] | None) -> Floats:
    try:
        rows = np.atleast_1d(np.asarray(given, np.float64))
    except TypeError, ValueError:
        raise TanulError(
            f"A bare network cannot read tables: {name} must be an array of numbers, from Python."
        ) from None
    rows = rows[None] if rows.shape == shape else rows
    return rows[[_row_index(row, len(rows))]]


def _row_index(row: int, count: int) -> int:
    if row > count:
        raise TanulError(
            f"There is no row {row}: the rows are counted from 1, and there are {count:,}."
        )
    return row - 1
