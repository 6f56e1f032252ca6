"""The programs made from a network's forward pass: recall, cost, and gradient."""

from dataclasses import replace

from tanul.errors import TanulError
from tanul.layers.architecture import Architecture
from tanul.layers.losses import Loss, sse
from tanul.program import math
from tanul.program.axes import SAMPLES, without
from tanul.program.batching import varying_by_sample
from tanul.program.gradient import backpropagate
from tanul.program.graph import Program
from tanul.program.records import fingerprint
from tanul.program.shortcuts import with_shortcuts
from tanul.program.values import Input, Map, Setting, Value, Variable, element_number, expand
from tanul.training.examples import LARGEST, Form


def recall_program(
    network: Architecture, output: Value, form: Form, as_written: bool = False
) -> Program:
    """`as_written` keeps every step of the layers, where a shortcut would give the same."""
    program = _specialised(network, [], [output], form, learning=False)
    return program if as_written else with_shortcuts(program)


def with_input_check(program: Program, network: Architecture, form: Form) -> Program:
    """The program with one more result: 1 for each row of x that is not finite."""
    x = math.where(network.present, network.x, 0) if form.padded else network.x
    return replace(program, results=[*program.results, _faults(x)])


def loss_formula(network: Architecture, loss: Loss, form: Form) -> str:
    """Text that is equal for losses that do the same. It is quick, as it leaves the layers out."""
    y, y_hat = _targets(network, form)[0], Input(network.output.axes)
    return fingerprint(Program([y, y_hat], [], [_errors(loss, y, y_hat)]))


def cost_program(
    network: Architecture,
    loss: Loss,
    form: Form,
    learning: bool,
    frozen: bool = False,
    as_written: bool = False,
) -> Program:
    """Gives the sum of the losses of a batch's rows. `frozen` statistics are those of recall."""
    y_hat, present = network.output, network.present_at_output
    y, *_ = given = _targets(network, form)

    padded = form.padded and present.axes[1] in y_hat.axes
    errors = _errors(loss, math.where(present, y, 0) if padded else y, y_hat)
    if padded:
        errors = math.where(present, errors, 0)
        errors = errors if loss is sse else errors / math.maximum(_share(present), 1e-12)
    if len(errors.axes) > 1:
        errors = (math.sum if loss is sse else math.mean)(errors, *errors.axes[1:])
    total = math.sum(errors * given[1] if form.weighted else errors, SAMPLES)
    program = _specialised(network, given, [total.named("J")], form, learning, frozen)
    return program if as_written else with_shortcuts(program)


def gradients_of(cost: Program) -> dict[Variable, Value]:
    """∂J/∂W for each weight that is learned. The setting "share" turns the sum into a mean."""
    learned = [weight for weight in cost.variables if weight.rate]
    gradients = backpropagate(Setting((), name="share") * cost.results[0], learned)
    return {weight: gradients[weight] for weight in learned}


def with_updates(program: Program, updates: dict[Variable, Value]) -> Program:
    variables = list(dict.fromkeys([*program.variables, *updates]))
    return replace(program, variables=variables, updates=program.updates | updates)


def all_or_nothing(step: Program) -> Program:
    """The step with one more result, a count of faults. Unless that is 0, it changes nothing."""
    faults = sum(map(_faults, step.updates.values()), _faults(step.results[0]))
    updates = {old: math.where(faults < 1, new, old) for old, new in step.updates.items()}
    return replace(step, results=[*step.results, faults], updates=updates)


def statistics_program(network: Architecture, form: Form) -> Program:
    """Updates the running statistics, and nothing else."""
    return _specialised(network, [], [], form, learning=True)


def error_program(network: Architecture, form: Form) -> Program:
    """For the output that the setting "output" numbers: each row's error, and its gradients."""
    y_hat, given = network.output, _targets(network, form)
    is_chosen = math.equal(element_number(y_hat.axes[1:]), Setting((), name="output"))
    error = math.sum(math.where(is_chosen, y_hat - given[0], 0), *y_hat.axes[1:])
    error = error * math.sqrt(given[1]) if form.weighted else error
    program = _specialised(network, given, [error], form, learning=False)
    # If each row has its own copy of the weights, it gets its own gradient.
    copies: dict[Value, Value] = {
        w: expand(w, (SAMPLES, *w.axes)) for w in network.weights if w.rate
    }
    error = varying_by_sample(program.results[0], copies)
    gradients = backpropagate(math.sum(error, SAMPLES), [*copies.values()])
    rows = [Map(copy.axes, (gradients[copy],), function="copy") for copy in copies.values()]
    return replace(program, results=[error, *rows])


def _targets(network: Architecture, form: Form) -> list[Input]:
    y = Input(network.output.axes[: -1 if form.indices else None], name="y")
    return [y, Input((SAMPLES,), name="row weight")] if form.weighted else [y]


def _errors(loss: Loss, y: Value, y_hat: Value) -> Value:
    errors = loss(y, y_hat)
    if not isinstance(errors, Value) or SAMPLES not in errors.axes:
        raise TanulError(f"A loss must be a formula of y and ŷ, but this one gave {errors!r}.")
    return errors


def _share(present: Value) -> Value:
    return math.mean(present, present.axes[1])


def _specialised(
    network: Architecture,
    given: list[Input],
    results: list[Value],
    form: Form,
    learning: bool,
    frozen: bool = False,
) -> Program:
    inputs = [network.x, network.lengths] if form.padded else [network.x]
    updates = network.updates if learning and not frozen else {}
    program = Program([*inputs, *given], network.weights, results, updates)
    program = program if form.padded else network.without_padding(program)
    return (network.with_known_statistics(program) if frozen else program).in_phase(learning)


def _faults(value: Value) -> Value:
    """1 if a number is not finite, or nearly so, else 0. For each row, if the value has rows."""
    is_bad, axes = math.where(abs(value) < LARGEST, 0, 1), without(value.axes, [SAMPLES])
    return math.max(is_bad, *axes) if axes else is_bad
