"""The operations that move or combine elements, each with its gradient rule."""

from collections.abc import Sequence
from dataclasses import dataclass

from tanul.program.axes import SAMPLES, Axes, Axis, IndexMap, without
from tanul.program.values import Map, Value, copy_of, expand


class Contract(Value):
    """A sum of products over the axes that the result lacks: z = X W, and its relatives."""

    def is_sound(self) -> bool:
        return len(self.inputs) == 2 and set(self.axes) <= set(self.input_axes)

    def gradients(self, g: Value) -> Sequence[Value | None]:
        # z = X W  gives  ∂J/∂X = δ Wᵀ  and  ∂J/∂W = Xᵀ δ. Named axes do the transposing.
        x, w = self.inputs
        return [_contract_to(x.axes, g, w), _contract_to(w.axes, x, g)]


def _contract_to(axes: Axes, a: Value, b: Value) -> Value:
    kept = tuple(axis for axis in axes if axis in a.axes or axis in b.axes)
    return expand(Contract(kept, (a, b)), axes)


@dataclass(eq=False, repr=False, kw_only=True)
class View(Value):
    """Elements of the input picked by position: a window, a slice, a reversal, a new shape.

    `index_map` gives a position for some of the input's axes; the others pass through.
    """

    index_map: IndexMap

    def is_sound(self) -> bool:
        return len(self.inputs) == 1 and _fits(self.axes, self.index_map, self.inputs[0].axes)

    def gradients(self, g: Value) -> Sequence[Value | None]:
        return [Spread(self.inputs[0].axes, (g,), index_maps=(self.index_map,))]


@dataclass(eq=False, repr=False, kw_only=True)
class Spread(Value):
    """The reverse of a view: each input is added into zeros, by its own index map.

    This pads, joins and flattens, and overlap-adds the gradients of windows.
    """

    index_maps: tuple[IndexMap, ...]

    def is_sound(self) -> bool:
        return 0 < len(self.inputs) == len(self.index_maps) and all(
            _fits(piece.axes, index_map, self.axes)
            for piece, index_map in zip(self.inputs, self.index_maps, strict=True)
        )

    def gradients(self, g: Value) -> Sequence[Value | None]:
        return [
            View(piece.axes, (g,), index_map=index_map)
            for piece, index_map in zip(self.inputs, self.index_maps, strict=True)
        ]


def index_maps_of(value: Value) -> tuple[IndexMap, ...]:
    """Those of a view or a spread. Other operations have none."""
    if isinstance(value, View):
        return (value.index_map,)
    return value.index_maps if isinstance(value, Spread) else ()


def _fits(part: Axes, index_map: IndexMap, whole: Axes) -> bool:
    """Whether each element of the part lies inside the whole, in its own row."""
    kept = without(whole, index_map)
    walked = [axis for position in index_map.values() for axis in position.steps]
    numbers = [n for p in index_map.values() for n in (p.start, *p.steps.values())]
    return (
        all(type(number) is int for number in numbers)
        and set(index_map) <= set(whole)
        and set(part) == {*kept, *walked}
        and not {SAMPLES, *kept} & {*index_map, *walked}
        and all(p.reach()[0] >= 0 and p.reach()[1] < axis.size for axis, p in index_map.items())
    )


@dataclass(eq=False, repr=False, kw_only=True)
class Gather(Value):
    """The entries of a table (the first input) that the second input picks along `axis`.

    An index outside the table picks the nearest end.
    """

    axis: Axis

    def is_sound(self) -> bool:
        return len(self.inputs) == 2 and _looks_up(self, self.inputs[0], self.axis, self.inputs[1])

    def gradients(self, g: Value) -> Sequence[Value | None]:
        table, index = self.inputs
        return [Scatter(table.axes, (g, index), axis=self.axis), None]


@dataclass(eq=False, repr=False, kw_only=True)
class Scatter(Value):
    """The reverse of a gather: each entry is added into a table of zeros, at its index."""

    axis: Axis

    def is_sound(self) -> bool:
        return len(self.inputs) == 2 and _looks_up(self.inputs[0], self, self.axis, self.inputs[1])

    def gradients(self, g: Value) -> Sequence[Value | None]:
        entries, index = self.inputs
        return [Gather(entries.axes, (g, index), axis=self.axis), None]


def _looks_up(entries: Value, table: Value, axis: Axis, index: Value) -> bool:
    return (
        axis in table.axes
        and not {SAMPLES, *index.axes} & set(table.axes)
        and set(entries.axes) == {*index.axes, *table.axes} - {axis}
    )


@dataclass(eq=False, repr=False, kw_only=True)
class Delay(Value):
    """What `source` was one time step before (`shift` 1) or after (-1), and 0 past the ends.

    The source is set later, because it may be computed from this very value. Such a cycle
    is a recurrence, which a back end runs one time step after another.
    """

    time: Axis
    shift: int = 1
    source: Value | None = None

    def is_sound(self) -> bool:
        along_time = self.time in self.axes and self.time is not SAMPLES
        return not self.inputs and along_time and type(self.shift) is int and abs(self.shift) == 1

    def follow(self, source: Value) -> None:
        # Always a computed value, so that a back end is free to keep it between two zeros.
        fits = isinstance(source, Map) and set(source.axes) == set(self.axes)
        self.source = source if fits else copy_of(source, self.axes)

    def reversed(self) -> Delay:
        """The gradient rule: what came from the step before sends its gradient back there."""
        return Delay(self.axes, time=self.time, shift=-self.shift)


class Phase(Value):
    """The first input in training, and the second in inference."""

    def is_sound(self) -> bool:
        return len(self.inputs) == 2 and all(set(v.axes) == set(self.axes) for v in self.inputs)
