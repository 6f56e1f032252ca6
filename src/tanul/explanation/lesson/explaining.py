"""`explain`: see what was given, and put its parts in order."""

import os
from dataclasses import replace
from typing import Unpack

import numpy as np

from tanul.checks import whole
from tanul.errors import TanulError, warn
from tanul.explanation import course, descents
from tanul.explanation.checking import Exercise
from tanul.explanation.lesson import learning, material, models, opening, passes
from tanul.explanation.lesson.material import Material
from tanul.explanation.lesson.result import Draft, Explanation
from tanul.explanation.working import readable_copy
from tanul.io.table import Reading, ReadingOptions
from tanul.layers.losses import AnyLoss
from tanul.messages import Option
from tanul.model.arguments import Names, listed, reading_of
from tanul.model.loading import looks_like_model, restore
from tanul.model.model import Model
from tanul.model.preparing import Choices
from tanul.model.rows import read_with_targets
from tanul.model.schemas.base import Schema
from tanul.model.schemas.table import LabelledTable
from tanul.network import Network
from tanul.preprocessing.arrays import are_arrays
from tanul.preprocessing.columns.band import Edges, checked_edges
from tanul.preprocessing.targets import band_column
from tanul.storage import read_file

# The arguments that each kind of subject has a use for.
_USES = {
    "the course": {"bands", "seed"},
    "a table": {"rows", "y", "target", "task", "bands", "drop", "seed"},
    "a model": {"rows", "y", "row"},
    "a network": {"rows", "y", "row", "loss"},
}


def explain(
    subject: object = None,
    rows: object = None,
    y: object = None,
    *,
    target: Names = (),
    row: int | None = None,
    loss: AnyLoss | None = None,
    lang: str = "en",
    task: str | None = None,
    bands: Edges | None = None,
    drop: Names = (),
    seed: int | None = None,
    **reading: Unpack[ReadingOptions],
) -> Explanation:
    """Show how a network works, step by step, with the numbers of the program that trains it.

    Args:
        subject: Nothing, for the course's example. A table with `target=` or `y=`, for the same
            lesson on that table. Or a Model, a Network or a model file.
        rows: For a table, new rows to predict. For a model or network, rows of which one is
            followed through it, and back again if they hold the target or `y` is given.
        row: Which of the rows to follow, counted from 1.
        loss: For a bare network, as in `Network.fit`. By default its last one.
        lang: "en" or "hu".
        bands: Edges of the grades to show beside a table's target.
        seed: Draws the starting weights. The course's example has its own, and a table uses 0.
        reading: These, `task` and `drop` are as in `train`.
    """
    draft, options, targets = Draft(lang), reading_of(reading), listed(target)
    if isinstance(subject, str | os.PathLike) and looks_like_model(subject):
        subject = restore(subject, *read_file(subject), backend="numpy")
    if isinstance(getattr(subject, "schema", None), Schema) and not isinstance(subject, Model):
        raise TanulError("explain shows networks, but these are groups that cluster found.")
    _check_use(
        subject, rows=rows, y=y, target=targets or None, row=row, loss=loss, task=task,
        bands=bands, drop=listed(drop) or None, seed=seed,
    )  # fmt: skip
    seed = None if seed is None else whole(Option("seed"), seed, least=0)
    row = whole(Option("row"), 1 if row is None else row)
    edges = None if bands is None else checked_edges(bands)
    if isinstance(subject, Model):
        models.the_model(draft, subject, rows, y, row, options)
        return draft.finish("model")
    if isinstance(subject, Network):
        models.the_bare_network(draft, subject, rows, y, row, loss)
        return draft.finish("model")
    if subject is None:
        given = material.from_course(draft)
        _lesson(draft, replace(given, edges=edges or given.edges), seed)
        return draft.finish("course")
    choices = Choices(task=task, drop=listed(drop), bands=edges, exact=True, independent=True)
    _lesson(draft, _read(subject, y, targets, rows, choices, options), seed or 0)
    return draft.finish("table")


def _check_use(subject: object, **arguments: object) -> None:
    kinds = {type(None): "the course", Model: "a model", Network: "a network"}
    kind = next((name for cls, name in kinds.items() if isinstance(subject, cls)), "a table")
    given = {name for name, value in arguments.items() if value is not None}
    if unused := sorted(given - _USES[kind]):
        # On the command line, the rows are a file's name and no option.
        names = [part for n in unused for part in (" or ", n if n == "rows" else Option(n))]
        raise TanulError(f"In explaining {kind} there is no use for ", *names[1:], ".")
    if kind == "a table" and are_arrays(subject):
        raise TanulError("For signals or images, train first, and then explain the model.")
    if kind == "a table" and not given & {"target", "y"}:
        raise TanulError(
            "To explain a table, say what to predict: ", Option("target", "COLUMN"), "."
        )
    if kind != "a table" and given & {"row", "y"} and "rows" not in given:
        raise TanulError("To follow a row, give the rows too, after the model.")


def _read(
    data: object, y: object, targets: list[str], rows: object, choices: Choices, reading: Reading
) -> Material:
    table, answers = read_with_targets(data, y, targets, reading)
    edges = []
    if choices.bands is not None:  # the lesson learns the number, and shows its grade beside it
        edges = band_column(answers, table, None, choices.bands).edges
        choices = replace(choices, task="regression", bands=None)
    known = LabelledTable.read(table, answers, choices)
    schema = known.fit(np.arange(len(known.answers.rows)), choices)
    new = None if rows is None else schema.rows(rows, reading)
    given = material.from_table(schema, known.values, known.answers.values, new, edges)
    warn(table.notes + (new.notes if new else []), stacklevel=4)
    return given


def _lesson(draft: Draft, given: Material, seed: int | None) -> None:
    """The seven parts. With no seed, the network starts from the course's weights."""
    network = readable_copy(course.network(len(given.inputs), len(given.outputs), seed or 0))
    if seed is None:
        network.set_weights(course.STARTING_WEIGHTS)
    inputs, outputs = given.scalers
    exercise = Exercise(network, inputs.apply(given.x), outputs.apply(given.y), course.LOSS)
    rate = course.learning_rate(len(given.x))

    opening.the_table(draft, given)
    opening.the_activations(draft)
    draft.section("network")
    sizes = len(given.inputs), course.HIDDEN_UNITS, len(given.outputs)
    draft.tell("network_why", sizes="-".join(map(str, sizes)), weights=network.parameter_count)
    passes.the_network(draft, network, given.inputs, given.outputs)
    passes.forward(draft, network, exercise.x)
    passes.check_and_update(draft, exercise, passes.backward(draft, exercise), [rate])

    costs, trained = descents.learn(exercise, rate)
    learning.the_curve(draft, exercise, rate, costs)
    learning.recall(draft, given, trained)
    explorer = descents.Explorer(exercise)
    learning.brute_force(draft, explorer, rate)
    learning.rates(draft, exercise, rate, costs)
    learning.minima(draft, explorer, trained, rate)
