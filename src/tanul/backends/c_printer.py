"""Prints formulas as C99, which is also what CUDA reads."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

from tanul.backends.schedule.kernels import Kernel
from tanul.program.axes import Axis, Position
from tanul.program.derivatives import integer_hash
from tanul.program.values import Constant, Map, Value

# A NaN stays a NaN in all of these, which is why none uses fmaxf.
FUNCTIONS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "power": "powf({0}, {1})",
    "negative": "-{0}",
    "square": "{0} * {0}",
    "absolute": "fabsf({0})",
    "sqrt": "sqrtf({0})",
    "exp": "expf({0})",
    "log": "logf({0})",
    "sin": "sinf({0})",
    "cos": "cosf({0})",
    "erf": "erff({0})",
    "sigmoid": "1.0f / (1.0f + expf(-{0}))",
    "tanh": "tanhf({0})",
    "softplus": "({0} < 0.0f ? 0.0f : {0}) + log1pf(expf(-fabsf({0})))",
    "relu": "{0} < 0.0f ? 0.0f : {0}",
    "step": "{0} > 0.0f ? 1.0f : -1.0f",
    "maximum": "{0} < {1} ? {1} : {0}",
    "minimum": "{0} > {1} ? {1} : {0}",
    "where": "{0} != 0.0f ? {1} : {2}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "equal": "{0} == {1}",
    "copy": "{0}",
    "stop_gradient": "{0}",
}


class _Unsigned(str):
    """C text for an unsigned integer. Arithmetic on it gives longer text."""

    def _with(self, sign: str, other: object) -> _Unsigned:
        return _Unsigned(f"({self} {sign} {other}{'u' if isinstance(other, int) else ''})")

    def __add__(self, other: object) -> _Unsigned:
        return self._with("+", other)

    def __mul__(self, other: object) -> _Unsigned:
        return self._with("*", other)

    def __xor__(self, other: object) -> _Unsigned:
        return self._with("^", other)

    def __rshift__(self, other: object) -> _Unsigned:
        return self._with(">>", other)


FUNCTIONS["hash"] = integer_hash(_Unsigned("(unsigned){0}"), _Unsigned("(unsigned){1}"))


_IN_DOUBLE = {name: re.sub(r"f\b", "", text) for name, text in FUNCTIONS.items()}


def literal(number: float, double: bool = False) -> str:
    if math.isnan(number):
        return "NAN"
    if math.isinf(number) or (abs(number) > 3.4028234e38 and not double):
        return "INFINITY" if number > 0 else "-INFINITY"
    if double:
        return repr(number)
    return f"{number!r}f" if abs(number) > 1e-45 else "0.0f"  # compilers warn of an underflow


def position(index: Position, variables: Mapping[Axis, str]) -> str:
    """A position as C text, given the text for each axis's loop variable."""
    steps = {axis: step for axis, step in index.steps.items() if step and axis.size > 1}
    terms = [variables[a] if step == 1 else f"{variables[a]} * {step}" for a, step in steps.items()]
    return " + ".join([*terms, str(index.start)] if index.start or not terms else terms)


def formulas(
    kernel: Kernel, values: Sequence[Value], leaf: Callable[[Value], str], double: bool = False
) -> tuple[list[str], dict[Value, str]]:
    """A statement for each value, and the name that it gives. `leaf` prints what is no formula."""
    lines, names = [], {value: f"v{k}" for k, value in enumerate(values)}
    kind, functions = ("double", _IN_DOUBLE) if double else ("float", FUNCTIONS)
    for value in values:
        if isinstance(value, Map) and value not in kernel.loads:
            text = functions[value.function].format(*(names[v] for v in value.inputs))
        elif isinstance(value, Constant) and value not in kernel.loads:
            text = literal(value.number, double)
        else:
            text = leaf(value)
        lines.append(f"const {kind} {names[value]} = {text};")
    return lines, names
