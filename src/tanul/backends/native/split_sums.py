"""Lets each thread keep its own rows of a large matrix of weights, for the whole step.

The backward pass and the update already go by those rows. This makes the forward pass do so too:
each thread sums over its own inputs, and only those partial sums pass between cores (split-K).
"""

from tanul.program import math
from tanul.program.axes import Axis, PositionLike, count, without
from tanul.program.graph import Program, remade
from tanul.program.operations import Contract
from tanul.program.values import Reduce, Value, Variable

_FEWEST = 4096  # weights; a smaller matrix passes between cores in no time


def is_large(weights: Value, batch_size: int) -> bool:
    """Whether this is a matrix of weights that holds more numbers than the sums that it gives."""
    is_matrix = isinstance(weights, Variable) and len(weights.axes) == 2
    return is_matrix and weights.shape[0] >= 2 * batch_size and count(weights.axes) >= _FEWEST


def with_split_sums(program: Program, block: Axis, batch_size: int, threads: int) -> Program:
    def change(value: Value, inputs: tuple[Value, ...]) -> Value:
        value = remade(value, inputs)
        if not isinstance(value, Contract) or block not in value.axes:
            return value
        weights, summed = inputs[1], without(value.input_axes, value.axes)
        is_forward = summed == weights.axes[:1] and set(summed) <= set(inputs[0].axes)
        if not (is_forward and is_large(weights, batch_size)) or summed[0].size < threads:
            return value
        (axis,) = summed
        part, own = Axis("threads", threads), Axis(axis.name, axis.size // threads)

        def product(index: PositionLike, axes: tuple[Axis, ...]) -> Value:
            views = (math.view(v, {axis: index}) for v in inputs)
            return Contract(axes, tuple(views))

        each = product(part * own.size + own, (block, part, *value.axes[1:]))
        total: Value = Reduce(value.axes, (each,))
        if left := axis.size % threads:
            total = product(Axis(axis.name, left) + (axis.size - left), value.axes) + total
        return total

    return program.rewritten(change)
