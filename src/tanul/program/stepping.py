"""Turns a recurrent network into a program for one time step: each delay becomes a state."""

from dataclasses import replace
from typing import NoReturn

from tanul.errors import TanulError
from tanul.program.axes import SAMPLES, Axis, joined, without
from tanul.program.graph import Program, needs, remade, rewrite, walk
from tanul.program.operations import Delay, Gather, Scatter, View, index_maps_of
from tanul.program.values import Arange, Input, Value, Variable, copy_of


def one_step(output: Value, x: Input) -> Program:
    """The program for one reading of x, whose axes are (samples, time, ...).

    Its inputs are the reading, which is x without time, and then "state 0", "state 1" and so on,
    which start as zeros. Its results are the output without time, and then each next state, with
    the axes of its input. `output` must be in the inference phase, and without padding.
    """
    time, values = x.axes[1], walk([output])
    if not any(isinstance(value, Delay) for value in values):
        _refuse("it has no recurrent layer, such as an LSTM")
    _check(values, x)
    states: dict[Value, Input] = {}
    reading = Input(without(x.axes, [time]), name=x.name)

    def change(value: Value, inputs: tuple[Value, ...]) -> Value:
        axes = without(value.axes, [time])
        if value is x:
            return reading
        if isinstance(value, Delay) and value.time is time:
            states[value] = Input(joined([SAMPLES], axes), name=f"state {len(states)}")
            return states[value]
        if isinstance(value, View) and time in value.index_map:  # the last step is the current one
            index_map = {axis: index for axis, index in value.index_map.items() if axis is not time}
            return replace(value, inputs=inputs, index_map=index_map)
        if time in value.axes:
            return replace(value, axes=axes, inputs=inputs)
        return remade(value, inputs)

    new = rewrite([output], change)
    following = [
        copy_of(new[needs(delay)[0]], state.axes, f"next {state.name}")
        for delay, state in states.items()
    ]
    variables = [value for value in values if isinstance(value, Variable)]
    return Program([reading, *states.values()], variables, [new[output], *following])


def _check(values: list[Value], x: Input) -> None:
    """Each value must depend only on the current reading and on the past."""
    time = x.axes[1]
    at_the_end: set[Value] = set()  # what follows from the last time step
    for value in values:
        if isinstance(value, View) and _takes_the_last_step(value, time):
            at_the_end.add(value)
        elif why := _obstacle(value, x):
            _refuse(why)
        elif at_the_end.intersection(value.inputs):
            at_the_end.add(value)
        if value in at_the_end and time in value.axes:
            _refuse("a layer uses the end of the sequence at earlier time steps")


def _takes_the_last_step(view: View, time: Axis) -> bool:
    index = view.index_map.get(time)
    return index is not None and not index.steps and index.start == time.size - 1


def _obstacle(value: Value, x: Input) -> str | None:
    time = x.axes[1]
    if isinstance(value, Delay) and value.time is time and value.shift < 0:
        return "a bidirectional layer also reads the sequence backwards, from its end"
    if isinstance(value, Input) and value is not x:
        return f"it has another input, {value.name!r}"
    if isinstance(value, Arange | Variable) and time in value.axes:
        return "a layer depends on the position in a sequence of fixed length"
    entries = (entry for index_map in index_maps_of(value) for entry in index_map.items())
    moved = {axis for key, index in entries for axis in (key, *index.steps)}
    if time in moved or (isinstance(value, Gather | Scatter) and value.axis is time):
        return "a convolution, pooling or reshaping over time looks at several readings at once"
    if time in value.input_axes and time not in value.axes:
        return "a layer sums or pools over all time steps"
    return None


def _refuse(why: str) -> NoReturn:
    raise TanulError(f"This network cannot go one reading at a time: {why}.")
