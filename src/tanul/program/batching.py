"""Rewrites that change what the samples' axis stands for."""

from collections.abc import Mapping
from dataclasses import replace

from tanul.errors import TanulError
from tanul.program.axes import SAMPLES, Axis, joined
from tanul.program.graph import remade, rewrite, topological_sort, users_of, walk
from tanul.program.math import ROWS
from tanul.program.operations import Gather, Spread
from tanul.program.values import Input, Setting, Value, Variable, as_value, expand


def varying_by_sample(root: Value, replacements: Mapping[Value, Value]) -> Value:
    """The root, with some weights replaced by values that differ from sample to sample."""
    users = users_of(walk([root]))
    affected = set(topological_sort(replacements, users.__getitem__))

    def change(value: Value, inputs: tuple[Value, ...]) -> Value:
        if value in replacements:
            return replacements[value]
        if value not in affected:
            return remade(value, inputs)
        if isinstance(value, Gather) and value.inputs[0] in affected:
            raise TanulError("This optimiser cannot learn an embedding. Use LBFGS or Adam.")
        if isinstance(value, Spread):
            inputs = tuple(expand(piece, joined([SAMPLES], piece.axes)) for piece in inputs)
        return replace(value, axes=joined([SAMPLES], value.axes), inputs=inputs)

    return rewrite([root], change)[root]


def with_rows_built_in(roots: list[Value], rows: int) -> dict[Value, Value]:
    """Each value with an ordinary axis for the rows, which frees the samples' for something else.

    Inputs become variables, to be filled with all the data.
    """
    row = Axis("rows", rows)

    def change(value: Value, inputs: tuple[Value, ...]) -> Value:
        axes = tuple(row if axis is SAMPLES else axis for axis in value.axes)
        if isinstance(value, Input):
            return Variable(axes, name=value.name)
        if isinstance(value, Setting) and value.name == ROWS:
            return as_value(rows)
        return value if isinstance(value, Variable) else replace(value, axes=axes, inputs=inputs)

    return rewrite(roots, change)
