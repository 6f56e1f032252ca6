"""Symbolic values. Arithmetic on them computes nothing: it records a formula."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NoReturn, Self

from tanul.errors import TanulError
from tanul.program.axes import SAMPLES, Axes, Axis, LayerAxis, joined, without
from tanul.program.derivatives import RULES, input_count


@dataclass(eq=False, repr=False)
class Value:
    """An array of numbers with named axes. Arithmetic lines up equal axes and repeats others."""

    axes: Axes
    inputs: tuple[Value, ...] = ()
    name: str = ""

    def __post_init__(self) -> None:
        # Machine code checks nothing, so every value is checked here, wherever it came from.
        if len(set(self.axes)) < len(self.axes) or not self.is_sound():
            given = " and ".join(map(repr, self.inputs)) or "nothing"
            raise TanulError(f"{self!r} cannot be made from {given}.")

    def is_sound(self) -> bool:
        return not self.inputs

    def gradients(self, g: Value) -> Sequence[Value | None]:
        """∂J/∂input for each input, given g = ∂J/∂self."""
        return ()

    @property
    def shape(self) -> tuple[int, ...]:
        """The sizes of the axes, without the samples."""
        return tuple(axis.size for axis in without(self.axes, [SAMPLES]))

    @property
    def input_axes(self) -> Axes:
        return joined(*(value.axes for value in self.inputs))

    def named(self, name: str) -> Self:
        self.name = name
        return self

    def apply(self, function: str, *others: Operand) -> Value:
        inputs = lined_up([self, *map(as_value, others)])
        widest_first = sorted((value.axes for value in inputs), key=len, reverse=True)
        return Map(joined(*widest_first), inputs, function=function)

    def choose(self, if_true: Operand, if_false: Operand) -> Value:
        return self.apply("where", if_true, if_false)

    def __add__(self, other: Operand) -> Value:
        return self.apply("add", other)

    def __radd__(self, other: float) -> Value:
        return self if other == 0 else as_value(other) + self

    def __sub__(self, other: Operand) -> Value:
        return self.apply("subtract", other)

    def __rsub__(self, other: float) -> Value:
        return as_value(other) - self

    def __mul__(self, other: Operand) -> Value:
        return self.apply("multiply", other)

    def __rmul__(self, other: float) -> Value:
        factor = as_value(other)
        return self if other == 1 else factor * self

    def __truediv__(self, other: Operand) -> Value:
        return self.apply("divide", other)

    def __rtruediv__(self, other: float) -> Value:
        return as_value(other) / self

    def __pow__(self, power: Operand) -> Value:
        # Whole powers are products, which are exact and allow a negative base.
        if isinstance(power, Value) or not float(power).is_integer():
            return self.apply("sqrt") if power == 0.5 else self.apply("power", power)
        if power <= 0:
            return 1 / self**-power if power else expand(Constant((), number=1.0), self.axes)
        if power % 2:
            return self * self ** (power - 1) if power > 1 else self
        return (self ** (power // 2)).apply("square")

    def __rpow__(self, base: float) -> Value:
        return as_value(base) ** self

    def __neg__(self) -> Value:
        return self.apply("negative")

    def __abs__(self) -> Value:
        return self.apply("absolute")

    def __lt__(self, other: Operand) -> Value:
        return self.apply("less", other)

    def __le__(self, other: Operand) -> Value:
        return self.apply("less_equal", other)

    def __gt__(self, other: Operand) -> Value:
        # Not `other < self`, which Python hands back here if this class is a subclass of other's.
        return as_value(other).apply("less", self)

    def __ge__(self, other: Operand) -> Value:
        return as_value(other).apply("less_equal", self)

    def __array_ufunc__(self, function: Any, method: str, *inputs: Operand) -> Value:
        """Lets NumPy's numbers and functions, such as `np.tanh(s)`, appear in a formula."""
        name = function.__name__
        if name not in RULES or method != "__call__":
            raise TanulError(f"A formula cannot use numpy.{name}: see tanul.math for what it can.")
        first = as_value(inputs[0])
        return first ** inputs[1] if name == "power" else first.apply(name, *inputs[1:])

    def __bool__(self) -> NoReturn:
        raise TanulError(
            "A formula stands for many numbers at once, so Python's if, max, min and math "
            "cannot look at it. Use tanul.math.where, maximum, minimum, exp and so on."
        )

    __float__ = __bool__

    def __repr__(self) -> str:
        axes = ", ".join(a.name if a is SAMPLES else f"{a.name}={a.size}" for a in self.axes)
        return f"{self.name or type(self).__name__}({axes})"


Operand = Value | float


@dataclass(eq=False, repr=False, kw_only=True)
class Constant(Value):
    """A fixed number."""

    number: float

    def is_sound(self) -> bool:
        return not self.inputs and not self.axes and isinstance(self.number, float)


class Setting(Value):
    """A number given anew for each step, such as the learning rate, and found by its name."""


class Input(Value):
    """The batch's rows of one array of data."""


@dataclass(eq=False, repr=False, kw_only=True)
class Variable(Value):
    """Numbers that last from step to step: weights, and an optimiser's state."""

    rate: float = 1.0  # times the learning rate; 0 for what is not learned by descent
    decay: float = 1.0  # times the weight decay

    def is_sound(self) -> bool:
        return not self.inputs and SAMPLES not in self.axes and self.rate >= 0 <= self.decay


class Arange(Value):
    """0, 1, 2, ... along its one axis."""

    def is_sound(self) -> bool:
        return not self.inputs and len(self.axes) == 1


@dataclass(eq=False, repr=False, kw_only=True)
class Map(Value):
    """One function applied to each element."""

    function: str

    def is_sound(self) -> bool:
        known = self.function in RULES and input_count(self.function) == len(self.inputs)
        return known and not without(self.input_axes, self.axes)

    def gradients(self, g: Value) -> Sequence[Value | None]:
        derivatives = RULES[self.function](g, self, *self.inputs)
        # An input that was repeated along an axis gets the sum of its copies' gradients.
        return [
            None if derivative is None else summed_to(derivative, value.axes)
            for derivative, value in zip(derivatives, self.inputs, strict=True)
        ]


@dataclass(eq=False, repr=False, kw_only=True)
class Reduce(Value):
    """The sum, maximum or minimum over those of the input's axes that the result lacks."""

    function: str = "add"

    def is_sound(self) -> bool:
        known = self.function in ("add", "maximum", "minimum")
        return known and len(self.inputs) == 1 and set(self.axes) <= set(self.input_axes)

    def gradients(self, g: Value) -> Sequence[Value | None]:
        (x,) = self.inputs
        if self.function == "add":
            return [expand(g, x.axes)]
        # Only the first of several equal extremes gets the gradient.
        index = element_number(without(x.axes, self.axes))
        candidates = x.apply("equal", self).choose(index, float("inf"))
        first = Reduce(self.axes, (candidates,), function="minimum")
        return [Map(x.axes, (index.apply("equal", first), g, as_value(0)), function="where")]


def as_value(operand: Operand) -> Value:
    if isinstance(operand, Value):
        return operand
    if isinstance(operand, bool):
        raise TanulError("A formula got True or False. For == and !=, use tanul.math.equal.")
    if not isinstance(operand, Real):
        raise TanulError(f"A formula takes its own values and numbers, not {type(operand)}.")
    return Constant((), number=float(operand))


def lined_up(values: list[Value]) -> tuple[Value, ...]:
    """Two layers' outputs have axes of their own, yet their sum should be one by elements."""
    rows = [value for value in values if len(value.axes) > 1 and value.axes[0] is SAMPLES]
    if len(rows) < 2:
        return tuple(values)
    first = max(rows, key=lambda value: len(value.axes))

    def like_first(x: Value) -> Value:
        pairs = (
            zip(x.axes[:0:-1], first.axes[:0:-1], strict=False) if any(x is v for v in rows) else ()
        )
        renamed: dict[Axis, Axis] = {
            old: new
            for old, new in pairs
            if type(old) is type(new) is LayerAxis and old.size == new.size
            if old not in first.axes and new not in x.axes
        }
        if not renamed:
            return x
        from tanul.program.math import view

        return view(x, renamed)

    return tuple(map(like_first, values))


def element_number(axes: Axes) -> Value:
    """0, 1, 2, ... through the elements along these axes, with the last counting fastest."""
    number = as_value(0)
    for axis in axes:
        number = number * axis.size + Arange((axis,))
    return number


def copy_of(value: Value, axes: Axes, name: str = "") -> Value:
    """The same numbers as a value of their own, which has these axes in this order."""
    return Map(axes, (value,), name, function="copy")


def expand(value: Value, axes: Axes) -> Value:
    """The value, repeated along the axes that it lacks."""
    return value if set(axes) == set(value.axes) else copy_of(value, axes)


def summed_to(value: Value, axes: Axes) -> Value:
    """The value, summed over every other axis."""
    return value if set(axes) == set(value.axes) else Reduce(axes, (value,))
