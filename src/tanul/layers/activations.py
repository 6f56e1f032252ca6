"""Activations: what a neuron makes of its sum s."""

from collections.abc import Callable
from dataclasses import dataclass

from tanul.checks import number, one_of, positive
from tanul.errors import TanulError
from tanul.layers.layer import BuiltIn, Scope
from tanul.program import math
from tanul.program.axes import Axis
from tanul.program.values import Value

Formula = Callable[[Value], Value]


@dataclass(frozen=True)
class Sigmoid:
    """1 / (1 + e^(−Ks)). A larger K is steeper."""

    k: float = 1

    def __call__(self, s: Value) -> Value:
        return math.sigmoid(positive("K", self.k) * s)


@dataclass(frozen=True)
class Tanh:
    """(1 − e^(−Ks)) / (1 + e^(−Ks)), which is the usual tanh for K = 2."""

    k: float = 2

    def __call__(self, s: Value) -> Value:
        return math.tanh(positive("K", self.k) / 2 * s)


@dataclass(frozen=True)
class LeakyReLU:
    """s above 0, and a gentle slope below."""

    slope: float = 0.2

    def __call__(self, s: Value) -> Value:
        return math.where(s > 0, s, number("slope", self.slope) * s)


def linear(s: Value) -> Value:
    return s


def step(s: Value) -> Value:
    """+1 if s > 0, else −1. It is trained as if its slope were 1."""
    return s.apply("step")


def saturating_linear(s: Value) -> Value:
    return math.clip(s, -1, 1)


def selu(s: Value) -> Value:
    # The minimum keeps the side that is not chosen from overflowing.
    below = 1.6732632423543772 * (math.exp(math.minimum(s, 0)) - 1)
    return 1.0507009873554805 * math.where(s > 0, s, below)


def silu(s: Value) -> Value:
    return s * math.sigmoid(s)


def gelu(s: Value) -> Value:
    return s * (0.5 + 0.5 * math.erf(0.5**0.5 * s))


def hard_sigmoid(s: Value) -> Value:
    return math.clip((1 / 6) * s + 0.5, 0, 1)


def hard_swish(s: Value) -> Value:
    return s * hard_sigmoid(s)


def softmax(s: Value, units: Axis | None = None) -> Value:
    units = units or s.axes[-1]
    if units.size == 1:
        raise TanulError("Softmax over one unit is always 1. Use sigmoid, or two units.")
    # Taking the largest sum off changes nothing, except that exp cannot overflow.
    powers = math.exp(s - math.stop_gradient(math.max(s, units)))
    return powers / math.sum(powers, units)


ACTIVATIONS: dict[str, Formula] = {
    "linear": linear,
    "step": step,
    "saturating_linear": saturating_linear,
    "tanh": Tanh(),
    "sigmoid": Sigmoid(),
    "relu": math.relu,
    "leaky_relu": LeakyReLU(),
    "selu": selu,
    "silu": silu,
    "swish": silu,
    "hard_sigmoid": hard_sigmoid,
    "hard_swish": hard_swish,
    "gelu": gelu,
    "softplus": math.softplus,
    "softmax": softmax,
}


def activate(activation: str | Formula | None, s: Value) -> Value:
    """f(s), for an activation given by name or as a formula."""
    if activation is None:
        return s
    if isinstance(activation, type):
        raise TanulError(f"Write {activation.__name__}() with its brackets.")
    formula = activation if callable(activation) else one_of("activation", activation, ACTIVATIONS)
    a = formula(s)
    if not isinstance(a, Value) or a.axes != s.axes:
        raise TanulError(f"An activation must give one value for each of {s!r}, not {a!r}.")
    return a


@dataclass
class Activation(BuiltIn):
    """An activation as a layer of its own, for use after a normalisation."""

    activation: str | Formula

    def forward(self, x: Value, scope: Scope) -> Value:
        return activate(self.activation, x)
