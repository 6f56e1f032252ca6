"""The parts on the network itself: its diagram, forward, backward, and one update."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from tanul.explanation import checking, working
from tanul.explanation.checking import Exercise
from tanul.explanation.lesson import pictures
from tanul.explanation.lesson.result import Draft
from tanul.explanation.working import Step
from tanul.network import Network
from tanul.report import figures
from tanul.report.blocks import Column, Diagram, Equation, Item, Table
from tanul.report.notation import as_text
from tanul.typing import Floats, Indices

MOST_UNITS, MOST_LAYERS, MOST_STEPS = 8, 12, 60  # that are drawn or written out


def the_network(
    draft: Draft, network: Network, inputs: Sequence[str], outputs: Sequence[str]
) -> None:
    """The diagram and the weights. Units that have no names are numbered."""
    weights = working.weights(network)
    columns = [_column(draft.say("input"), "X", network.input_shape, inputs)]
    stages = zip(network.architecture.stages, working.layer_names(network), strict=True)
    for (stage, name), matrix in zip(stages, working.layer_matrices(network), strict=True):
        last = stage is network.architecture.stages[-1]
        kind = stage.name.partition("(")[0]
        title = draft.say("output" if last else "hidden") if matrix else kind
        column = _column(title, name, stage.output.shape, outputs if last else ())
        columns.append(_linked(columns[-1], column, matrix))
    if len(columns) > MOST_LAYERS:
        last_column = _column(draft.say("output"), working.Y_HAT, network.output_shape, outputs)
        columns[MOST_LAYERS - 2 :] = [Column("⋯", "⋯", []), last_column]
    has_wires = any(column.weights is not None for column in columns)
    draft.add(Diagram(columns, draft.say("diagram") if has_wires else ""))
    show(draft, weights)


def _column(title: str, name: str, shape: tuple[int, ...], names: Sequence[str]) -> Column:
    detail = f"{name}: {figures.shape(shape)}"
    if len(shape) > 1:
        return Column(title, detail, [])
    drawn = min(shape[0], MOST_UNITS)
    units = list(names[:drawn]) or [f"{name}[{unit + 1}]" for unit in range(drawn)]
    return Column(title, detail, units, shape[0] - drawn)


def _linked(before: Column, column: Column, matrix: Step | None) -> Column:
    if matrix is None:
        return column
    drawn = matrix.numbers[: len(before.units), : len(column.units)]
    return replace(column, link=matrix.key, weights=drawn)


def show(draft: Draft, steps: Sequence[Step]) -> None:
    """Each step with its formula, its shape and its numbers."""
    for step in steps:
        draft.facts[step.key] = step.numbers
        if step.formula:
            draft.facts["formulas"][step.key] = as_text(step.formula)
    draft.add([equation(draft, step) for step in steps[:MOST_STEPS]])
    if len(steps) > MOST_STEPS:
        draft.tell("more_steps", count=len(steps) - MOST_STEPS)


def equation(draft: Draft, step: Step) -> Equation:
    formula = ("=", step.symbol, step.formula) if step.formula else step.symbol
    caption = draft.words.get(f"step_{step.key.rstrip('0123456789_')}", "")
    caption = draft.say("stand_in") if step.stands_in else caption
    cells = figures.matrix(step.numbers, draft.say("decimal"))
    return Equation(draft.translated(formula), caption, figures.shape(step.numbers.shape), cells)


def forward(draft: Draft, network: Network, x: Floats, lengths: Indices | None = None) -> Floats:
    """Gives ŷ."""
    steps = working.forward(network, x, lengths)
    pictures.inside(draft, network, steps, x.shape[1] if lengths is None else int(lengths[0]))
    draft.section("forward")
    draft.tell("forward_why")
    show(draft, steps)
    return steps[-1].numbers


def backward(draft: Draft, exercise: Exercise) -> dict[str, Floats]:
    """The cost, and the way back from it. Gives the gradient of each weight that is learned."""
    y, cost, *steps = working.backward(
        exercise.network, exercise.x, exercise.y, exercise.loss, exercise.lengths
    )
    draft.tell("cost_why")
    show(draft, [y, cost])
    draft.heading("backward")
    draft.tell("backward_why")
    show(draft, steps)
    return {step.symbol[1][1]: step.numbers for step in steps if step.symbol[0] == "∂"}


def check_and_update(
    draft: Draft, exercise: Exercise, gradients: dict[str, Floats], rates: list[float]
) -> None:
    draft.section("check")
    draft.tell("check_why", h=draft.figure(checking.NUDGE, "f"))
    w, h, rate = ("name", "w"), ("name", "h"), ("name", "η")
    rise = ("−", ("call", "J", ("+", w, h)), ("call", "J", ("−", w, h)))
    draft.add(Equation(("≈", ("∂", w), ("/", rise, ("scaled", 2, h)))))
    checks = checking.finite_differences(exercise, gradients)
    headings = [draft.say(key) for key in ("weight", "gradient", "estimate", "difference")]
    rows = [
        [
            weight_name(check.weight, *check.index),
            *(draft.figure(number, ".8f") for number in (check.gradient, check.estimate)),
            draft.figure(abs(check.gradient - check.estimate), ".0e"),
        ]
        for check in checks
    ]
    draft.add(Table(headings, rows, words=1))

    update = checking.update(exercise, gradients, rates)
    draft.heading("update")
    draft.tell("update_why", rate=update.learning_rate)
    equations: list[Item] = []
    for name, numbers in list(update.weights.items())[:MOST_STEPS]:
        weight = ("name", name)
        formula = ("←", weight, ("−", weight, ("·", rate, ("∂", weight))))
        equations.append(equation(draft, Step("", formula, None, numbers)))
    draft.add(equations)
    before, after = (draft.figure(cost, ".6g") for cost in (update.before, update.after))
    draft.tell("update_result", before=before, after=after)
    draft.facts["finite_differences"] = [asdict(check) for check in checks]
    draft.facts["learning_rate"] = update.learning_rate
    draft.facts["update"] = {
        "J_before": update.before,
        "J_after": update.after,
        "weights": update.weights,
    }


def weight_name(name: str, *index: int) -> str:
    """Readers count rows and columns from 1."""
    return f"{name}[{', '.join(str(k + 1) for k in index)}]"
