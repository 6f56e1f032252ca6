"""Losses: how wrong an output is. Each takes the target y and the output ŷ."""

from collections.abc import Callable
from dataclasses import dataclass

from tanul.checks import one_of, positive
from tanul.errors import TanulError
from tanul.program import math
from tanul.program.values import Map, Reduce, Value

Loss = Callable[[Value, Value], Value]


def mse(y: Value, y_hat: Value) -> Value:
    return (y - y_hat) ** 2


def sse(y: Value, y_hat: Value) -> Value:
    """The course's J: the same squares, but summed where every other loss is averaged."""
    return mse(y, y_hat)


def mae(y: Value, y_hat: Value) -> Value:
    return abs(y - y_hat)


@dataclass(frozen=True)
class Huber:
    """Half the squared error up to `delta`, and a straight line beyond, so outliers pull less."""

    delta: float = 1

    def __post_init__(self) -> None:
        positive("delta", self.delta)

    def __call__(self, y: Value, y_hat: Value) -> Value:
        error, delta = abs(y - y_hat), float(self.delta)
        return math.where(error <= delta, 0.5 * error**2, delta * (error - delta / 2))


def cross_entropy(y: Value, y_hat: Value) -> Value:
    """−log of the probability given to the right class. y is its index, or probabilities.

    It is computed from the sums before a last sigmoid or softmax, where nothing overflows.
    """
    units = y_hat.axes[-1]
    if units not in y.axes:
        y = math.equal(math.arange(units), y)
    if _is(y_hat, "sigmoid") or units.size == 1:  # each unit answers yes or no
        z = y_hat.inputs[0] if _is(y_hat, "sigmoid") else y_hat
        return math.softplus(z) - y * z
    z = _before_softmax(y_hat)
    z = z - math.stop_gradient(math.max(z, units))
    log_total = math.log(math.sum(math.exp(z), units))
    return math.sum(y * (log_total - z), units)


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


LOSSES: dict[str, Loss] = {
    "sse": sse,
    "mse": mse,
    "mae": mae,
    "huber": Huber(),
    "cross_entropy": cross_entropy,
}


def find_loss(loss: str | Loss) -> Loss:
    if isinstance(loss, type):
        raise TanulError(f"Write {loss.__name__}() with its brackets.")
    return loss if callable(loss) else one_of("loss", loss, LOSSES)
