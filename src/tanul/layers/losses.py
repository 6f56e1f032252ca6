"""Losses: how wrong an output is. Each takes the target y and the output ŷ."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from tanul.checks import number, one_of, positive
from tanul.errors import TanulError
from tanul.program import math
from tanul.program.values import Input, Map, Reduce, Value
from tanul.storage.records import record

Formula = Callable[[Value, Value], Value]
_called: ContextVar[list[Loss]] = ContextVar("the losses that a plain function calls")


@dataclass(frozen=True)
class Loss:
    """A formula of y and ŷ, with what training must know about it.

    Args:
        formula: Gives an error for each output, or for each row.
        reduction: Whether the errors of all outputs and rows are averaged or summed.
        target: With "classes", y may be given as class indices, and `class_weight` works. The
            formula gets them one-hot.
    """

    formula: Formula
    reduction: Literal["mean", "sum"] = "mean"
    target: Literal["values", "classes"] = "values"

    def __post_init__(self) -> None:
        if not callable(self.formula) or isinstance(self.formula, type):
            raise TanulError(f"A loss needs a function of y and ŷ, not {self.formula!r}.")
        if self.reduction not in ("mean", "sum"):
            raise TanulError(f"A loss's reduction is 'mean' or 'sum', not {self.reduction!r}.")
        if self.target not in ("values", "classes"):
            raise TanulError(f"A loss's target is 'values' or 'classes', not {self.target!r}.")

    def __call__(self, y: Value, y_hat: Value) -> Value:
        _called.get([]).append(self)
        if self.target == "classes" and (units := y_hat.axes[-1]) not in y.axes:
            y = math.equal(math.arange(units), y)
        return self.formula(y, y_hat)

    def divisor(self, rows: Any) -> Any:
        """What the total of so many rows' losses is divided by."""
        return rows if self.reduction == "mean" else 1

    @cached_property
    def name(self) -> str | None:
        """Of a built-in loss."""
        return next((name for name, known in LOSSES.items() if self == known), None)


@dataclass(frozen=True)
class JointLoss(Loss):
    """For several outputs: the weighted sum of a loss for each."""

    parts: tuple[Loss, ...] = ()
    weights: tuple[float, ...] = ()

    @classmethod
    def of(cls, parts: Sequence[Loss], weights: Sequence[float]) -> JointLoss:
        if len({part.reduction for part in parts}) > 1:
            raise TanulError("The outputs' losses must all be means, or all be sums like 'sse'.")
        checked = tuple(number("Each of loss_weights", weight) for weight in weights)
        return cls(parts[0].formula, parts[0].reduction, "values", tuple(parts), checked)


def squared_error(y: Value, y_hat: Value) -> Value:
    return (y - y_hat) ** 2


def absolute_error(y: Value, y_hat: Value) -> Value:
    return abs(y - y_hat)


@record("delta", {"kind": "Huber"})
@dataclass(frozen=True)
class Huber:
    """Half the squared error up to `delta`, and a straight line beyond, so outliers pull less."""

    delta: float = 1

    def __post_init__(self) -> None:
        positive("delta", self.delta)

    def __call__(self, y: Value, y_hat: Value) -> Value:
        error, delta = abs(y - y_hat), float(self.delta)
        return math.where(error <= delta, 0.5 * error**2, delta * (error - delta / 2))


def negative_log_likelihood(y: Value, y_hat: Value) -> Value:
    """−log of the probability given to the right class. y is one-hot, or probabilities.

    It is computed from the sums before a last sigmoid or softmax, where nothing overflows.
    """
    units = y_hat.axes[-1]
    if is_yes_or_no(y_hat):
        z = y_hat.inputs[0] if _is(y_hat, "sigmoid") else y_hat
        return math.softplus(z) - y * z
    z = _before_softmax(y_hat)
    z = z - math.stop_gradient(math.max(z, units))
    log_total = math.log(math.sum(math.exp(z), units))
    return math.sum(y * (log_total - z), units)


def is_yes_or_no(output: Value) -> bool:
    """Whether each unit answers by itself, and not for one class among the units."""
    return _is(output, "sigmoid") or output.shape[-1] == 1


def gives_probabilities(output: Value) -> bool:
    """Whether a sigmoid or softmax made this output. If not, `cross_entropy` reads it as logits."""
    return _is(output, "sigmoid") or _before_softmax(output) is not output


def _before_softmax(p: Value) -> Value:
    """z if p is exp(z) / Σ exp(z), however it was written. Anything else is read as z itself."""
    if _is(p, "divide") and _is(powers := p.inputs[0], "exp"):
        total = p.inputs[1]
        is_sum = isinstance(total, Reduce) and total.function == "add"
        if is_sum and total.inputs[0] is powers and total.axes == p.axes[:-1]:
            z = powers.inputs[0]
            # A number taken off all units alike makes no difference.
            shifted = _is(z, "subtract") and p.axes[-1] not in z.inputs[1].axes
            return z.inputs[0] if shifted and z.inputs[0].axes == p.axes else z
    return p


def _is(value: Value, function: str) -> bool:
    return isinstance(value, Map) and value.function == function


mse = Loss(squared_error)
sse = Loss(squared_error, "sum")  # the course's J
mae = Loss(absolute_error)
cross_entropy = Loss(negative_log_likelihood, target="classes")
LOSSES = {
    "sse": sse,
    "mse": mse,
    "mae": mae,
    "huber": Loss(Huber()),
    "cross_entropy": cross_entropy,
}
_KERAS_NAMES = {"mean_squared_error": "mse", "mean_absolute_error": "mae"} | {
    f"{kind}_crossentropy": "cross_entropy"
    for kind in ("binary", "categorical", "sparse_categorical")
}
AnyLoss = str | Formula  # as users give one. A Loss is a formula too


def find_loss(given: AnyLoss, output: Value) -> Loss:
    """A plain function is a mean over values, unless it is built on losses of another kind."""
    if isinstance(given, type):
        raise TanulError(f"Write {given.__name__}() with its brackets.")
    if not callable(given):
        is_keras = isinstance(given, str) and given in _KERAS_NAMES
        return one_of("loss", _KERAS_NAMES[given] if is_keras else given, LOSSES)
    if isinstance(given, Huber) or (isinstance(given, Loss) and given.name):
        return given if isinstance(given, Loss) else Loss(given)
    called = _losses_called_by(given.formula if isinstance(given, Loss) else given, output)
    if isinstance(given, Loss):
        if given.target == "classes" and output.shape[-1] == 1 and cross_entropy not in called:
            raise TanulError(
                "This loss takes its classes one-hot, so it needs a unit for each. For two "
                "classes, end with Dense(2, 'softmax')."
            )
        return given
    if len(reductions := {loss.reduction for loss in called}) > 1:
        raise TanulError(
            "This loss joins a sum and a mean. Say which it is: tanul.Loss(function, 'sum')."
        )
    has_classes = any(loss.target == "classes" for loss in called)
    return Loss(given, next(iter(reductions), "mean"), "classes" if has_classes else "values")


def _losses_called_by(formula: Formula, output: Value) -> list[Loss]:
    called: list[Loss] = []
    token = _called.set(called)
    try:
        formula(Input(output.axes), Input(output.axes))
    except TypeError as error:
        raise TanulError(f"A loss is a formula of y and ŷ, but this one failed: {error}") from error
    finally:
        _called.reset(token)
    return called
