"""The gradient of a convolution's input, as one more convolution.

Backpropagation gives each window's gradient, and adds the windows up in memory. With a stride of 1,
each element can instead sum what reaches it from the padded output gradient, in a register.
"""

from tanul.program import math
from tanul.program.axes import SAMPLES, Axis, Position, count, without
from tanul.program.graph import Program, remade
from tanul.program.operations import Contract, Spread, View
from tanul.program.values import Value

MOST_WASTE = 1.3  # the work on padding, beyond which adding in memory is better


def with_gathered_gradients(program: Program) -> Program:
    def change(value: Value, inputs: tuple[Value, ...]) -> Value:
        value = remade(value, inputs)
        source = inputs[0] if isinstance(value, View) else None
        gathered = _gathered(source, value) if isinstance(source, Spread) else None
        return value if gathered is None else gathered

    return program.rewritten(change)


def _gathered(spread: Spread, cropped: Value) -> Value | None:
    """For the part of the padded input that is `cropped` out. None if this is no such gradient."""
    assert isinstance(cropped, View)
    (windows, *others), index_map = spread.inputs, spread.index_maps[0]
    if others or not isinstance(windows, Contract) or not index_map:
        return None
    g, weights = sorted(windows.inputs, key=lambda v: SAMPLES not in v.axes)
    if SAMPLES in weights.axes or any(
        a in weights.axes and a in g.axes for i in index_map.values() for a in i.steps
    ):
        return None
    wider, inside, seen, sizes, taps = {}, {}, dict[Axis, Position](), 1.0, list[Axis]()
    for padded, index in index_map.items():
        positions = [axis for axis in index.steps if axis in g.axes]
        tap, at = without(index.steps, positions), cropped.index_map.get(padded)
        if at is None or len(positions) != 1 or len(tap) != 1 or [*at.steps.values()] != [1]:
            return None
        (position,), (element,), dilation = positions, at.steps, index.step(tap[0])
        if index.step(position) != 1 or index.start or dilation < 1:
            return None
        reach = dilation * (tap[0].size - 1)
        # The last elements may lie in no window, if a pool never sees where those would end.
        wider[position] = Axis(
            "padded", reach + max(position.size + reach, at.start + element.size)
        )
        inside[wider[position]] = position + reach
        seen[wider[position]] = element + tap[0] * -dilation + (at.start + reach)
        sizes, taps = sizes * element.size / position.size, [*taps, *tap]
    if sizes > MOST_WASTE or count(taps) == 1 or cropped.index_map.keys() != index_map.keys():
        return None
    g = math.spread(tuple(wider.get(axis, axis) for axis in g.axes), (g, inside))
    return Contract(cropped.axes, (math.view(g, seen), weights))
