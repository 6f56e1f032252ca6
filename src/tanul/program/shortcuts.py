"""Rewrites of a forward pass that give the same results, and gradients, for less work."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from tanul.program.axes import Axis, Position, without
from tanul.program.graph import Program, remade, walk
from tanul.program.operations import Contract, View
from tanul.program.values import Arange, Constant, Map, Reduce, Value

_RISING = ("copy", "relu", "sigmoid", "tanh", "softplus")  # monotonically


def with_shortcuts(program: Program) -> Program:
    return _without_unseen_edges(program.rewritten(_pool_first))


def _pool_first(value: Value, inputs: tuple[Value, ...]) -> Value:
    """max(f(z + b)) is f(max(z) + b) if f never falls, and there are fewer maxima than z."""
    if not (isinstance(value, Reduce) and value.function == "maximum"):
        return remade(value, inputs)
    (seen,) = inputs
    index_map = seen.index_map if isinstance(seen, View) else {}
    pooled = {*without(seen.axes, value.axes), *index_map}

    def largest(x: Value) -> Value:
        if isinstance(x, Map) and set(x.inputs[0].axes) == set(x.axes):
            z, *bias = x.inputs
            if x.function in _RISING or (x.function == "add" and pooled.isdisjoint(bias[0].axes)):
                return Map(value.axes, (largest(z), *bias), function=x.function)
        return remade(value, (remade(seen, (x,)) if index_map else x,))

    return largest(seen.inputs[0] if index_map else seen)


def _without_unseen_edges(program: Program) -> Program:
    """A pool of 2 never sees the last of 5 elements, so what only leads there is not computed."""
    shorter = _seen_parts(program)

    def change(value: Value, inputs: tuple[Value, ...]) -> Value:
        if shorter.keys().isdisjoint(value.axes + value.input_axes):
            return remade(value, inputs)
        axes = tuple(shorter.get(axis, axis) for axis in value.axes)
        if not isinstance(value, View):
            return replace(value, axes=axes, inputs=inputs)
        index_map = {shorter.get(a, a): _along(shorter, at) for a, at in value.index_map.items()}
        return replace(value, axes=axes, inputs=inputs, index_map=index_map)

    return program.rewritten(change) if shorter else program


def _seen_parts(program: Program) -> dict[Axis, Axis]:
    """For each axis that only views read along, and not to its end: the part that they see."""
    whole = {axis for value in [*program.inputs, *program.roots] for axis in value.axes}
    readers: dict[Axis, list[Position]] = defaultdict(list)
    for value in reversed(walk(program.roots)):
        if isinstance(value, View):
            for axis, index in value.index_map.items():
                readers[axis].append(index)
        elif isinstance(value, Map | Reduce | Contract | Arange | Constant):
            whole.update(without(value.input_axes, value.axes))
        else:
            whole.update(value.axes, value.input_axes)
    seen: dict[Axis, Axis] = {}
    for axis in without(readers, whole):  # later layers first, as they decide what is seen
        size = 1 + max(_along(seen, index).reach()[1] for index in readers[axis])
        if size < axis.size:
            seen[axis] = Axis(axis.name, size)
    return seen


def _along(shorter: Mapping[Axis, Axis], index: Position) -> Position:
    return Position({shorter.get(a, a): step for a, step in index.steps.items()}, index.start)
