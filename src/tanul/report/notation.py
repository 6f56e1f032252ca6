"""A formula as a line of text, or as MathML, which browsers typeset with no script or download.

A formula is a tuple that starts with its kind. Below, a and b are formulas:

    ("name", "z2")   ("number", 2.0)   ("scaled", 2.0, a)   ("call", "exp", a, ...)
    ("+", a, b) and likewise − ⊙ · / ^ < ≤ = ≈ ←            ("product", a, b)   ("transposed", a)
    ("over", "Σ", "rows", a)           ("∂", a), which is ∂J/∂a
"""

import re
from html import escape
from typing import Any

from tanul.report.figures import figure, printable

Term = tuple[Any, ...]

# How tightly each kind holds its parts. Any other kind never needs brackets.
_RELATION, _SUM, _PRODUCT, _POWER, _ATOM = range(5)
_BINDING = {
    **dict.fromkeys(["<", "≤", "=", "≈", "←"], _RELATION),
    **dict.fromkeys(["+", "−"], _SUM),
    **dict.fromkeys(["⊙", "·", "/", "scaled", "product", "over"], _PRODUCT),
    **dict.fromkeys(["^", "transposed"], _POWER),
}


class _Text:
    """Decides the order and the brackets. A subclass changes only how the pieces look."""

    def __init__(self, decimal: str) -> None:
        self.decimal = decimal

    def write(self, term: Term, least: int = _RELATION) -> str:
        """The term, in brackets unless it binds at least as tightly as `least`."""
        negative = term[0] in ("number", "scaled") and term[1] < 0
        binding = _SUM if negative else _BINDING.get(term[0], _ATOM)
        written = self._bare(term)
        return self.brackets(written) if binding < least else written

    def _bare(self, term: Term) -> str:
        match term:
            case ("name", name):
                return self.name(printable(name, 40))
            case ("number", number):
                return self.number(number)
            case ("scaled", number, a):
                factor = self.sign("−", "") if number == -1 else self.number(number) + self.space()
                return factor + self.write(a, _PRODUCT)
            case ("call", name, *parts):
                comma = self.sign("," if self.decimal == "." else ";", "") + self.space()
                return self.name(name) + self.brackets(comma.join(map(self.write, parts)))
            case ("over", sign, axes, a):
                return self.over(sign, printable(axes, 40)) + self.write(a, _POWER)
            case ("product", a, b):
                return self.write(a, _POWER) + self.space() + self.write(b, _POWER)
            case ("transposed", a):
                return self.power(self.write(a, _ATOM), None)
            case ("∂", a):
                return self.derivative(self.write(a))
        return self._pair(*term)

    def _pair(self, sign: str, a: Term, b: Term) -> str:
        if sign == "/":
            return self.fraction(a, b)
        if sign == "^":
            return self.power(self.write(a, _ATOM), b)
        binding = _BINDING[sign]
        left = binding + (binding == _RELATION or (sign == "⊙" and a[0] != "⊙"))
        right = binding + (sign not in "+⊙" or (sign == "⊙" and b[0] != "⊙"))
        return self.write(a, left) + self.sign(sign, " ") + self.write(b, right)

    def name(self, name: str) -> str:
        return name

    def number(self, number: float) -> str:
        return figure(number, self.decimal, ".6g")

    def sign(self, sign: str, around: str) -> str:
        return around + sign + around

    def space(self) -> str:
        return " "

    def brackets(self, inside: str) -> str:
        return f"({inside})"

    def over(self, sign: str, axes: str) -> str:
        return f"{sign}[{axes}] " if axes else f"{sign} "

    def fraction(self, a: Term, b: Term) -> str:
        return f"{self.write(a, _PRODUCT)} / {self.write(b, _POWER)}"

    def power(self, base: str, exponent: Term | None) -> str:
        """With no exponent, the transpose."""
        if exponent is None:
            return f"{base}ᵀ"
        return f"{base}²" if exponent == ("number", 2) else f"{base}^{self.write(exponent, _ATOM)}"

    def derivative(self, by: str) -> str:
        return f"∂J/∂{by}"


class _MathML(_Text):
    def name(self, name: str) -> str:
        if name == "f′":
            return '<mi>f</mi><mo lspace="0.1em" rspace="0">′</mo>'
        if name == "ŷ":  # a single letter is made italic only if it has no accent
            return '<mi class="italic">ŷ</mi>'
        if numbered := re.fullmatch(r"([^\W\d_]+)_?([0-9]+)", name):
            return f"<msub><mi>{numbered[1]}</mi><mn>{numbered[2]}</mn></msub>"
        return f"<mi>{escape(name)}</mi>"

    def number(self, number: float) -> str:
        return f"<mn>{super().number(number)}</mn>"

    def sign(self, sign: str, around: str) -> str:
        tight = "" if around else ' lspace="0" rspace="0"'
        return f'<mo stretchy="false"{tight}>{escape(sign)}</mo>'

    def space(self) -> str:
        return '<mspace width="0.2em"></mspace>'

    def brackets(self, inside: str) -> str:
        return f"<mrow>{self.sign('(', '')}{inside}{self.sign(')', '')}</mrow>"

    def over(self, sign: str, axes: str) -> str:
        operator = "<mo>∑</mo>" if sign == "Σ" else f"<mi>{escape(sign)}</mi>"
        below = f"<munder>{operator}<mtext>{escape(axes)}</mtext></munder>"
        return (below if axes else operator) + self.space()

    def fraction(self, a: Term, b: Term) -> str:
        return f"<mfrac><mrow>{self.write(a)}</mrow><mrow>{self.write(b)}</mrow></mfrac>"

    def power(self, base: str, exponent: Term | None) -> str:
        above = "<mtext>T</mtext>" if exponent is None else self.write(exponent)
        return f"<msup><mrow>{base}</mrow><mrow>{above}</mrow></msup>"

    def derivative(self, by: str) -> str:
        return f"<mfrac><mrow><mi>∂</mi><mi>J</mi></mrow><mrow><mi>∂</mi>{by}</mrow></mfrac>"


def as_text(term: Term, decimal: str = ".") -> str:
    return _Text(decimal).write(term)


def as_mathml(term: Term, decimal: str = ".") -> str:
    label = escape(as_text(term, decimal))
    return f'<math displaystyle="true" aria-label="{label}">{_MathML(decimal).write(term)}</math>'
