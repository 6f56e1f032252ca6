"""The course's activations: each one's formula, curve and derivative, from the layers' own code."""

from dataclasses import dataclass

import numpy as np

from tanul.backends.reference import NumpyRunner
from tanul.explanation.formulas import Formulas
from tanul.explanation.working import derivative_of
from tanul.layers.activations import Formula, activate
from tanul.program.axes import SAMPLES
from tanul.program.graph import Program
from tanul.program.values import Input
from tanul.report.notation import Term
from tanul.typing import Floats

NAMES = ("step", "saturating_linear", "tanh", "sigmoid", "relu")


@dataclass(frozen=True)
class Curve:
    s: Floats
    value: Floats
    derivative: Floats
    derivative_formula: Term


def curve(activation: str | Formula) -> Curve:
    s = Input((SAMPLES,), name="s")
    a = activate(activation, s)
    derivative = derivative_of(a, s)
    sums = np.arange(-200, 201) / 50
    record = NumpyRunner(Program([s], [], [a, derivative]), []).record([sums], {})
    formulas = Formulas([derivative], {a: ("call", "f", ("name", "s"))}, spare="t")
    return Curve(sums, record[a], record[derivative], formulas.of[derivative])
