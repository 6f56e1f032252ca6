"""The program's element-wise functions on vectors. There is no C library to call."""

import math
import operator
from collections.abc import Callable, Sequence

from tanul.backends.native.bfloat16 import pack
from tanul.backends.native.code import Vector
from tanul.program.derivatives import integer_hash

_ROUNDER = 1.5 * 2**23  # a float this large has no fraction, so adding it rounds


def polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """c0 + c1 x + c2 x² + ..., taken in pairs, so that few steps wait for one another."""
    terms = [x.like(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def clip(x: Vector, low: float, high: float) -> Vector:
    """NaN stays NaN, as in every function here, so that divergence is seen."""
    return minimum(maximum(x, x.like(low)), x.like(high))


def maximum(a: Vector, b: Vector) -> Vector:
    return (a < b).choose(b, a)


def minimum(a: Vector, b: Vector) -> Vector:
    return (a > b).choose(b, a)


def _exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """2ⁿ and eʳ − 1, where x = n ln 2 + r and r is small. 2ⁿ is written straight into the bits."""
    rounded = x * (1 / math.log(2)) + (_ROUNDER + 127)
    n = rounded - (_ROUNDER + 127)
    r = (x - n * 0.693359375) - n * (math.log(2) - 0.693359375)
    two_to_n = (rounded.cast("bitcast", "i32") << 23).cast("bitcast", "float")
    return two_to_n, r * polynomial(r, [1 / math.factorial(k) for k in range(1, 7)])


def exp(x: Vector) -> Vector:
    two_to_n, rest = _exp_parts(clip(x, -88, 89))  # these ends give 0 and infinity
    return two_to_n * (1 + rest)


def tanh(x: Vector) -> Vector:
    two_to_n, rest = _exp_parts(clip(x + x, -20, 20))
    less_one = two_to_n * rest + (two_to_n - 1)  # e²ˣ − 1, exact near 0
    return less_one / (less_one + 2)


def _log_one_plus(u: Vector) -> Vector:
    """log(1 + u) for u from −0.3 to 1, by the series of 2 artanh(s)."""
    s = u / (2 + u)
    return s * polynomial(s * s, [2 / k for k in range(1, 15, 2)])


def log(x: Vector) -> Vector:
    # x = 2ⁿ m, with m between √½ and √2. The bits of √½ are 0x3F3504F3.
    moved = x.cast("bitcast", "i32") + (0x3F800000 - 0x3F3504F3)
    n = ((moved >> 23) - 127).cast("sitofp", "float")
    m = ((moved & 0x007FFFFF) + 0x3F3504F3).cast("bitcast", "float")
    result = (x < math.inf).choose(n * math.log(2) + _log_one_plus(m - 1), x)
    return (x > 0).choose(result, x.compare("oeq", 0).choose(-math.inf, math.nan))


def _sine(x: Vector, shift: float) -> Vector:
    """sin(x + shift · π): take whole half turns off, and change the sign for each."""
    rounded = (x * (1 / math.pi) + shift if shift else x * (1 / math.pi)) + _ROUNDER
    turns = (rounded - _ROUNDER) - shift
    # π in three parts, whose products with `turns` lose nothing to rounding.
    parts = 3.140625, 0.0009675025939941406, math.pi - 3.140625 - 0.0009675025939941406
    r = clip(((x - turns * parts[0]) - turns * parts[1]) - turns * parts[2], -1.6, 1.6)
    sine = r * polynomial(r * r, [(-1) ** k / math.factorial(2 * k + 1) for k in range(6)])
    sign = rounded.cast("bitcast", "i32") << 31
    return (sine.cast("bitcast", "i32") ^ sign).cast("bitcast", "float")


def erf(x: Vector) -> Vector:
    """Formula 7.1.26 of Abramowitz and Stegun, good to 1.5e-7."""
    t = 1 / (1 + 0.3275911 * abs(x))
    series = polynomial(t, [0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429])
    return (1 - t * series * exp(-(x * x))).intrinsic("copysign", x)


def _hash(a: Vector, b: Vector) -> Vector:
    hashed: Vector = integer_hash(a.cast("fptosi", "i32"), b.cast("fptosi", "i32"))
    return hashed.cast("sitofp", "float")


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": lambda a, b: b.compare("oeq", 0).choose(1, exp(b * log(a))),
    "negative": operator.neg,
    "square": lambda a: a * a,
    "absolute": abs,
    "sqrt": lambda a: a.intrinsic("sqrt"),
    "exp": exp,
    "log": log,
    "sin": lambda a: _sine(a, 0),
    "cos": lambda a: _sine(a, 0.5),
    "erf": erf,
    "sigmoid": lambda a: 1 / (1 + exp(-a)),
    "tanh": tanh,
    "softplus": lambda a: maximum(a, a.like(0)) + _log_one_plus(exp(-abs(a))),
    "relu": lambda a: maximum(a, a.like(0)),
    "step": lambda a: (a > 0).choose(1, -1),
    "maximum": maximum,
    "minimum": minimum,
    "where": lambda test, a, b: test.choose(a, b),
    "less": operator.lt,
    "less_equal": lambda a, b: a.compare("ole", b),
    "equal": lambda a, b: a.compare("oeq", b),
    "copy": lambda a: a,
    "stop_gradient": lambda a: a,
    "pack": pack,
    "hash": _hash,
}


def apply(function: str, inputs: list[Vector]) -> Vector:
    """Comparisons stay truth values for as long as only `where` reads them."""
    numbers = [as_number(vector) for vector in inputs]
    if function == "where":
        numbers[0] = inputs[0] if inputs[0].kind == "i1" else inputs[0].compare("une", 0)
    return FUNCTIONS[function](*numbers)


def as_number(vector: Vector) -> Vector:
    return vector.choose(1, 0) if vector.kind == "i1" else vector
