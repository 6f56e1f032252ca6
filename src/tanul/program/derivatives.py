"""The functions that apply to each element, and the chain rule for each.

A rule takes g = ∂J/∂y, the result y and the inputs, and gives ∂J/∂input for each input.
None means that no gradient flows there. Every formula is built from these functions.
"""

import math
from collections.abc import Callable
from typing import Any

RULES: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda g, y, a, b: (g, g),
    "subtract": lambda g, y, a, b: (g, -g),
    "multiply": lambda g, y, a, b: (g * b, g * a),
    "divide": lambda g, y, a, b: (g / b, -(g * y) / b),
    "power": lambda g, y, a, b: (g * (b * a ** (b - 1)), g * (y * a.apply("log"))),
    "negative": lambda g, y, a: (-g,),
    "square": lambda g, y, a: (g * (2 * a),),
    "absolute": lambda g, y, a: (g * ((a > 0) - (a < 0)),),
    "sqrt": lambda g, y, a: (g / (2 * y),),
    "exp": lambda g, y, a: (g * y,),
    "log": lambda g, y, a: (g / a,),
    "sin": lambda g, y, a: (g * a.apply("cos"),),
    "cos": lambda g, y, a: (-g * a.apply("sin"),),
    "erf": lambda g, y, a: (g * (2 / math.sqrt(math.pi) * (-(a**2)).apply("exp")),),
    # These use the result, which is bounded, so they stay finite for any input.
    "sigmoid": lambda g, y, a: (g * (y * (1 - y)),),
    "tanh": lambda g, y, a: (g * (1 - y**2),),
    "softplus": lambda g, y, a: (g * a.apply("sigmoid"),),
    "relu": lambda g, y, a: ((y > 0).choose(g, 0),),
    # The true derivative is 0, which would teach nothing: the gradient goes straight through.
    "step": lambda g, y, a: (g,),
    # In a tie, the first input gets the gradient.
    "maximum": lambda g, y, a, b: ((a < b).choose(0, g), (a < b).choose(g, 0)),
    "minimum": lambda g, y, a, b: ((b < a).choose(0, g), (b < a).choose(g, 0)),
    "where": lambda g, y, test, a, b: (None, test.choose(g, 0), test.choose(0, g)),
    # Comparisons give 1 or 0.
    "less": lambda g, y, a, b: (None, None),
    "less_equal": lambda g, y, a, b: (None, None),
    "equal": lambda g, y, a, b: (None, None),
    "copy": lambda g, y, a: (g,),
    "stop_gradient": lambda g, y, a: (None,),
    "hash": lambda g, y, a, b: (None, None),
}

HASH_RANGE = 1 << 24  # float32 holds every whole number below this


def integer_hash(a: Any, b: Any) -> Any:
    """A hash of two unsigned 32-bit integers, below HASH_RANGE: noise that can be repeated.

    Each back end calls this with its own kind of integers, so all draw the same noise.
    """
    mixed = a * 0x9E3779B1 + b
    mixed = (mixed ^ (mixed >> 16)) * 0x85EBCA6B
    mixed = (mixed ^ (mixed >> 13)) * 0xC2B2AE35
    return mixed >> 8


def input_count(function: str) -> int:
    return RULES[function].__code__.co_argcount - 2
