"""Every step of one pass forward and backward, recorded by the NumPy back end."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from tanul.backends.reference import NumpyBackend, NumpyRunner
from tanul.errors import TanulError
from tanul.explanation.formulas import Formulas, times
from tanul.explanation.naming import name_sums
from tanul.layers.losses import AnyLoss, find_loss
from tanul.network import Network
from tanul.program import math
from tanul.program.gradient import backpropagate
from tanul.program.graph import Program, topological_sort, users_of, walk
from tanul.program.values import Constant, Map, Setting, Value
from tanul.report.notation import Term
from tanul.runtime.examples import Rows
from tanul.runtime.validation import checked_examples, checked_inputs
from tanul.training import programs
from tanul.typing import Floats, Indices

Y_HAT = "ŷ"


@dataclass(frozen=True)
class Step:
    """One value. `key` is its name for scripts, and `symbol` its name for readers."""

    key: str
    symbol: Term
    formula: Term | None  # None for what is given: the rows and the weights
    numbers: Floats
    stands_in: bool = False  # for the step's slope, which is 0 and would teach nothing


def readable_copy(network: Network) -> Network:
    """A copy that computes in float64, and whose values have names that tell them apart."""
    copy = network.copy(backend="numpy")
    architecture = copy.architecture
    name_sums(architecture.values)
    for number, stage in enumerate(architecture.stages, 1):
        stage.output.name = stage.output.name or f"out{number}"
    last = architecture.output
    if last.inputs and not _is_sum(last):
        last.name = Y_HAT
    seen: Counter[str] = Counter()
    for value in _named(architecture.values):
        value.name = value.name.replace(" ", "_")  # in a formula, a space is a product
        seen[value.name] += 1
        value.name += f"_{seen[value.name]}" if seen[value.name] > 1 else ""
    return copy


def layer_names(network: Network) -> list[str]:
    """What each layer's output is called in the formulas of a readable copy."""
    return [stage.output.name for stage in network.architecture.stages]


def layer_matrices(network: Network) -> list[Step | None]:
    """For each layer that is one matrix product from a row to a row: that matrix."""
    architecture = network.architecture
    arrays = dict(zip(architecture.weights, weights(network), strict=True))
    ends = [architecture.x, *(stage.output for stage in architecture.stages)]
    matrices = []
    for before, after in pairwise(ends):
        axes = before.axes[1:] + after.axes[1:]
        found = [step for weight, step in arrays.items() if weight.axes == axes]
        matrices.append(found[0] if len(found) == 1 else None)
    return matrices


def weights(network: Network) -> list[Step]:
    pairs = zip(network.architecture.weights, network.get_weights(), strict=True)
    return [Step(weight.name, ("name", weight.name), None, array) for weight, array in pairs]


def forward(network: Network, x: Floats, lengths: Indices | None = None) -> list[Step]:
    """From X to ŷ, which is the last step."""
    architecture = network.architecture
    rows = checked_inputs(architecture, NumpyBackend(), x, lengths)
    inference = architecture.program([architecture.output], rows.form.padded)
    (output,) = inference.results
    values = walk([output])
    names = {value: ("name", value.name) for value in _named(values)}
    formulas = Formulas([output], names, spare="t")
    record = _record(network, inference, rows.data)
    shown = [v for v in values if v in formulas.names and v not in inference.variables]
    steps = [_step(value, formulas, record) for value in shown]
    if output.name != Y_HAT:
        steps.append(Step("y_hat", ("name", Y_HAT), formulas.mention(output), record[output]))
    return steps


def backward(
    network: Network, x: Floats, y: Floats, loss: AnyLoss, lengths: Indices | None = None
) -> list[Step]:
    """y and J, then each δ from the last layer to the first, and the gradients of the weights."""
    architecture, formula = network.architecture, find_loss(loss, network.architecture.output)
    rows = checked_examples(architecture, NumpyBackend(), formula, Rows(x, y, lengths=lengths))
    cost = programs.cost_program(architecture, formula, rows.form, False, as_written=True)
    (total,), learned = cost.results, [weight for weight in cost.variables if weight.rate]
    values, gradients = walk([total]), backpropagate(total, learned)
    names: dict[Value, Term] = {value: ("name", value.name) for value in _named(values)}
    derivatives = _activation_derivatives(values, gradients)

    wanted: list[tuple[Term, Value]] = []
    for value in reversed(_named(values)):
        if value in derivatives:
            wanted.append((("call", "f′", names[value]), derivatives[value][1]))
        if value in gradients and _is_sum(value):
            wanted.append((("name", f"δ{value.name[1:]}"), gradients[value]))
    wanted += [(("∂", ("name", w.name)), gradients[w]) for w in reversed(learned)]
    roots = [cost.inputs[-1], total, *(value for _, value in wanted)]
    formulas = Formulas(
        roots, {value: symbol for symbol, value in reversed(wanted)} | names, spare="u"
    )
    for z, (a, derivative) in derivatives.items():  # the chain rule, with f′ named
        factors = formulas.mention(gradients[a]), formulas.names[derivative]
        if gradients[z] is gradients[a]:  # a slope of 1 hands the very same value on
            factors = formulas.of[gradients[z]], factors[1]
        formulas.of[gradients[z]] = times(*factors)

    record = _record(network, replace(cost, results=roots), rows.data)
    steps = [_step(value, formulas, record) for value in roots[:2]]
    of_steps = {slope for a, slope in derivatives.values() if getattr(a, "function", "") == "step"}
    for symbol, value in wanted:
        step = _step(value, formulas, record)
        same_as_another = step.symbol != symbol
        step = Step(_key(symbol), symbol, step.symbol, step.numbers) if same_as_another else step
        steps.append(replace(step, stands_in=value in of_steps))
    helpers = [_step(value, formulas, record) for value in formulas.helpers]
    if broken := [step.key for step in steps if not np.isfinite(step.numbers).all()]:
        raise TanulError(
            f"For this row, {broken[0]} is not finite. Look for a log, root or division that "
            "fails: with no target given, explain shows the way forward alone."
        )
    return steps + helpers


def derivative_of(a: Value, z: Value) -> Value:
    """f′(z), where each element of a = f(z) comes from one element of z."""
    return backpropagate(math.sum(a, *a.axes), [z])[z]


def _activation_derivatives(
    values: list[Value], gradients: dict[Value, Value]
) -> dict[Value, tuple[Value, Value]]:
    """(a, f′(z)) for each sum z that reaches the cost only through an activation a = f(z)."""
    users = users_of(values)
    derivatives: dict[Value, tuple[Value, Value]] = {}
    for a in _named(values):
        if not isinstance(a, Map) or a not in gradients or _is_sum(a):
            continue
        parts = topological_sort(a.inputs, lambda value: () if value.name else value.inputs)
        parts = [part for part in parts if not isinstance(part, Constant)]
        z, *between = parts or [a]
        each_alone = all(isinstance(part, Map) and not part.name for part in between)
        only_way = all({*users[part]} <= {a, *between} for part in parts)
        if _is_sum(z) and z in gradients and each_alone and only_way:
            derivatives[z] = a, derivative_of(a, z)
    return derivatives


def _record(network: Network, program: Program, data: list[Floats]) -> dict[Value, Floats]:
    settings = dict.fromkeys(program.settings, 0)
    return NumpyRunner(program, network.get_weights()).record(data, settings)


def _step(value: Value, formulas: Formulas, record: dict[Value, Floats]) -> Step:
    symbol, formula = formulas.names[value], formulas.of[value]
    return Step(_key(symbol), symbol, None if formula == symbol else formula, record[value])


def _key(symbol: Term) -> str:
    if symbol[0] == "name":
        return str(symbol[1]).replace(Y_HAT, "y_hat").replace("δ", "delta")
    return ("dJ_d" if symbol[0] == "∂" else "slope_") + _key(symbol[-1])


def _named(values: list[Value]) -> list[Value]:
    return [value for value in values if value.name and not isinstance(value, Setting)]


def _is_sum(value: Value) -> bool:
    return re.fullmatch(r"z\d+", value.name) is not None
