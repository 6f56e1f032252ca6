"""The programs made from a network's forward pass to train it: cost, gradient and update."""

from dataclasses import replace
from functools import reduce
from operator import add

from tanul.errors import TanulError
from tanul.layers.architecture import Architecture, End
from tanul.layers.losses import JointLoss, Loss
from tanul.program import math
from tanul.program.axes import SAMPLES, Axes, Axis, count, in_row_order
from tanul.program.batching import varying_by_sample
from tanul.program.gradient import backpropagate
from tanul.program.graph import Program
from tanul.program.records import fingerprint
from tanul.program.shortcuts import with_shortcuts
from tanul.program.values import Input, Map, Setting, Value, Variable, element_number, expand
from tanul.runtime.examples import Form
from tanul.runtime.validation import faults_in


def loss_formula(network: Architecture, loss: Loss, form: Form) -> str:
    """Text that is equal for losses that do the same. It is quick, as it leaves the layers out."""
    y, *_ = _targets(network, form)
    terms = [
        (weight, own, part, Input(end.value.axes))
        for weight, own, part, end in _terms(network, loss, form, y)
    ]
    errors = [weight * _errors(own, part, y_hat) for weight, own, part, y_hat in terms]
    formula = fingerprint(Program([y, *(term[-1] for term in terms)], [], errors))
    return formula if loss.reduction == "mean" else f"the sum of {formula}"


def cost_program(
    network: Architecture,
    loss: Loss,
    form: Form,
    learning: bool,
    frozen: bool = False,
    as_written: bool = False,
) -> Program:
    """Gives the sum of the losses of a batch's rows. `frozen` statistics are those of inference."""
    y, *row_weights = targets = _targets(network, form)
    terms = _terms(network, loss, form, y)
    errors = reduce(
        add, (w * _row_errors(own, part, end, form.padded) for w, own, part, end in terms)
    )
    total = math.sum(errors * row_weights[0] if form.weighted else errors, SAMPLES)
    program = network.program([total.named("J")], form.padded, targets, learning, frozen)
    return program if as_written else with_shortcuts(program)


def _row_errors(loss: Loss, y: Value, end: End, may_be_padded: bool) -> Value:
    y_hat, mask, is_sum = end.value, end.mask, loss.reduction == "sum"
    padded = may_be_padded and mask.axes[1] in y_hat.axes
    errors = _errors(loss, math.where(mask, y, 0) if padded else y, y_hat)
    if padded:
        errors = math.where(mask, errors, 0)
        errors = errors if is_sum else errors / math.maximum(math.mean(mask, mask.axes[1]), 1e-12)
    if len(errors.axes) > 1:
        errors = (math.sum if is_sum else math.mean)(errors, *errors.axes[1:])
    return errors


def _terms(
    network: Architecture, loss: Loss, form: Form, y: Value
) -> list[tuple[float, Loss, Value, End]]:
    """Each output, after its weight, its loss and its part of y."""
    if not isinstance(loss, JointLoss):
        return [(1, loss, y, network.heads[0])]
    parts, start = [], 0
    for axes in _axes_of_targets(network, form):
        parts.append(math.view(y, {y.axes[1]: in_row_order(axes) + start}))
        start += count(axes)
    return list(zip(loss.weights, loss.parts, parts, network.outputs, strict=True))


def _axes_of_targets(network: Architecture, form: Form) -> list[Axes]:
    each = form.indices if isinstance(form.indices, tuple) else [form.indices] * len(network.heads)
    pairs = zip(network.heads, each, strict=True)
    return [end.value.axes[1 : -1 if indices else None] for end, indices in pairs]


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
    faults = sum(map(faults_in, step.updates.values()), faults_in(step.results[0]))
    updates = {old: math.where(faults < 1, new, old) for old, new in step.updates.items()}
    return replace(step, results=[*step.results, faults], updates=updates)


def error_program(network: Architecture, form: Form) -> Program:
    """For the output that the setting "output" numbers: each row's error, and its gradients."""
    y_hat = network.output
    y, *row_weights = targets = _targets(network, form)
    is_chosen = math.equal(element_number(y_hat.axes[1:]), Setting((), name="output"))
    error = math.sum(math.where(is_chosen, y_hat - y, 0), *y_hat.axes[1:])
    error = error * math.sqrt(row_weights[0]) if form.weighted else error
    program = network.program([error], form.padded, targets)
    # If each row has its own copy of the weights, it gets its own gradient.
    copies: dict[Value, Value] = {
        w: expand(w, (SAMPLES, *w.axes)) for w in network.weights if w.rate
    }
    error = varying_by_sample(program.results[0], copies)
    gradients = backpropagate(math.sum(error, SAMPLES), [*copies.values()])
    rows = [Map(copy.axes, (gradients[copy],), function="copy") for copy in copies.values()]
    return replace(program, results=[error, *rows])


def _targets(network: Architecture, form: Form) -> list[Input]:
    each = _axes_of_targets(network, form)
    axes = (Axis("targets", sum(map(count, each))),) if network.outputs else each[0]
    y = Input((SAMPLES, *axes), name="y")
    return [y, Input((SAMPLES,), name="row weight")] if form.weighted else [y]


def _errors(loss: Loss, y: Value, y_hat: Value) -> Value:
    errors = loss(y, y_hat)
    if not isinstance(errors, Value) or SAMPLES not in errors.axes:
        raise TanulError(
            "A loss must be a formula of y and ŷ with a value for each row, so it cannot sum over "
            f"the first axis. This one gave {errors!r}."
        )
    return errors
