"""Reads formulas off a program's graph, expanding each value until it meets named ones.

A formula is plain data, a tuple that starts with its kind: ("+", ("name", "a2"), ("number", 1)).
`report/notation.py` lists the kinds, and writes them as text or MathML.
"""

from collections.abc import Mapping, Sequence
from functools import reduce

from tanul.program.axes import SAMPLES, without
from tanul.program.graph import needs, walk
from tanul.program.math import ROWS
from tanul.program.operations import Contract, Delay, View
from tanul.program.values import Arange, Constant, Map, Reduce, Setting, Value
from tanul.report.notation import Term

LONGEST = 40  # signs in a formula. A longer part gets a name, and a line of its own.
ONE: Term = ("number", 1.0)
_SIGNS = {
    "subtract": "−",
    "divide": "/",
    "power": "^",
    "less": "<",
    "less_equal": "≤",
    "equal": "=",
}
_SHORT = {"absolute": "abs", "maximum": "max", "minimum": "min", "add": "Σ"}


class Formulas:
    """The formula of every value behind the roots. Long parts are named by a `spare` letter."""

    def __init__(self, roots: Sequence[Value], names: Mapping[Value, Term], spare: str) -> None:
        self.names, self._spare = dict(names), spare
        self.helpers: list[Value] = []
        self.of: dict[Value, Term] = {}
        for value in walk(roots):
            if isinstance(value, Delay):  # its source comes later, so it needs a name now
                self._name(needs(value)[0])
            elif sum(_length(self.mention(part)) for part in value.inputs) > LONGEST:
                self._name(max(value.inputs, key=lambda part: _length(self.mention(part))))
            self.of[value] = _formula(value, [self.mention(part) for part in needs(value)])

    def mention(self, value: Value) -> Term:
        """How another formula refers to this value."""
        return self.names.get(value) or self.of[value]

    def _name(self, value: Value) -> None:
        if value not in self.names:
            self.helpers.append(value)
            self.names[value] = ("name", f"{self._spare}{len(self.helpers)}")


def times(a: Term, b: Term) -> Term:
    """a ⊙ b, with the plain numbers of both gathered in front."""
    (first, a), (second, b) = _factor(a), _factor(b)
    rest = b if a == ONE else a if b == ONE else ("⊙", a, b)
    if rest == ONE:
        return ("number", first * second)
    return rest if first * second == 1 else ("scaled", first * second, rest)


def _factor(term: Term) -> tuple[float, Term]:
    if term[0] == "number":
        return term[1], ONE
    return (term[1], term[2]) if term[0] == "scaled" else (1.0, term)


def _plus(a: Term, b: Term) -> Term:
    if not _factor(a)[0]:
        return b
    if _factor(a)[0] < 0 < _factor(b)[0]:
        a, b = b, a
    return ("−", a, times(("number", -1.0), b)) if _factor(b)[0] < 0 else ("+", a, b)


def _formula(value: Value, parts: list[Term]) -> Term:
    match value:
        case Constant():
            return ("number", value.number)
        case Map():
            return _elementwise(value, parts)
        case Contract():
            return _product(value, *parts)
        case Reduce():
            return _over_axes(value, _SHORT[value.function], parts[0])
        case Delay():
            return ("call", "previous" if value.shift == 1 else "next", *parts)
        case View():
            grows = len(value.axes) > len(value.inputs[0].axes)
            offsets = [("number", at.start) for at in value.index_map.values() if at.start]
            return ("call", "windows" if grows else "view", *parts, *offsets)
        case Arange():
            return ("call", "index", ("name", value.axes[0].name))
    kind = type(value).__name__.lower()
    return ("call", kind, *parts) if parts else ("name", value.name or kind)


def _elementwise(value: Map, parts: list[Term]) -> Term:
    match value.function:
        case "copy" | "stop_gradient":
            return parts[0]
        case "where" if _keeps_real_rows(value):
            return parts[1]
        case "multiply":
            return reduce(times, parts)
        case "add":
            return _plus(*parts)
        case "negative":
            return times(("number", -1.0), parts[0])
        case "square":
            return ("^", parts[0], ("number", 2.0))
        case function if function in _SIGNS:
            return (_SIGNS[function], *parts)
    return ("call", _SHORT.get(value.function, value.function), *parts)


def _keeps_real_rows(choice: Map) -> bool:
    """Whether this only drops the rows that fill up a short batch: no part of the maths."""
    return any(isinstance(v, Setting) and v.name == ROWS for v in choice.inputs[0].inputs)


def _over_axes(value: Value, sign: str, part: Term) -> Term:
    gone = [a for a in without(value.input_axes, value.axes) if a is SAMPLES or a.size > 1]
    if not gone:
        return part
    if not value.axes:  # a sum of everything needs no list of its axes, and one sign is enough
        return ("over", sign, "", part[3] if part[:2] == ("over", sign) else part)
    return ("over", sign, ", ".join(dict.fromkeys(axis.name for axis in gone)), part)


def _product(value: Contract, a: Term, b: Term) -> Term:
    """A matrix product, transposed wherever the named axes call for it."""
    left, right = value.inputs
    if value.axes and value.axes[0] not in left.axes:
        left, right, a, b = right, left, b, a
    summed = without(value.input_axes, value.axes)
    if not summed or set(summed) != set(left.axes) & set(right.axes):
        return _over_axes(value, "Σ", times(a, b))
    a = ("transposed", a) if left.axes[0] in summed and left.axes[-1] not in summed else a
    b = b if right.axes[0] in summed else ("transposed", b)
    return ("product", a, b)


def _length(term: Term) -> int:
    return 1 + sum(_length(part) for part in term if isinstance(part, tuple))
