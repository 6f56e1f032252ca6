"""What your own activations, losses and layers are written with. See docs/networks.md."""

from tanul.program.axes import SAMPLES, Axis
from tanul.program.math import (
    arange,
    clip,
    cos,
    dot,
    equal,
    erf,
    exp,
    flatten,
    gather,
    log,
    max,
    maximum,
    mean,
    minimum,
    relu,
    sigmoid,
    sin,
    softplus,
    spread,
    sqrt,
    stop_gradient,
    sum,
    tanh,
    view,
    where,
)
from tanul.program.operations import Delay
from tanul.program.values import Value

__all__ = [
    "SAMPLES", "Axis", "Delay", "Value", "arange", "clip", "cos", "dot", "equal", "erf", "exp",
    "flatten", "gather", "log", "max", "maximum", "mean", "minimum", "relu", "sigmoid", "sin",
    "softplus", "spread", "sqrt", "stop_gradient", "sum", "tanh", "view", "where",
]  # fmt: skip
