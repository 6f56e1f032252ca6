"""Cuts a batch into blocks of samples, which threads can take one at a time."""

from dataclasses import dataclass, replace
from math import inf

from tanul.backends.integers import ceil_div
from tanul.program.axes import SAMPLES, Axes, Axis, count, without
from tanul.program.graph import Program, remade
from tanul.program.operations import Contract, View
from tanul.program.values import Arange, Reduce, Value


@dataclass(frozen=True)
class Blocks:
    """Row k of a batch is lane k % lane.size of block k // lane.size."""

    block: Axis
    lane: Axis

    @classmethod
    def of(cls, batch_size: int, block_size: int) -> Blocks:
        return cls(Axis("block", ceil_div(batch_size, block_size)), Axis("lane", block_size))

    def features(self, axes: Axes) -> Axes:
        """The axes within one row."""
        return without(axes, [self.block, self.lane])

    def split(
        self, program: Program, partial_sums: bool, shrinking: int = 4, cached: float = inf
    ) -> Program:
        """The program with the samples' axis replaced by these two.

        A product has `partial_sums` if it reads `shrinking` times as many numbers as it gives.
        If a block's are too many to stay `cached` for a later sum, it need only read more.
        """

        def change(value: Value, inputs: tuple[Value, ...]) -> Value:
            if isinstance(value, Arange) and value.axes == (SAMPLES,):
                return Arange((self.block,)) * self.lane.size + Arange((self.lane,))
            if SAMPLES in value.axes:
                axes = (self.block, self.lane, *without(value.axes, [SAMPLES]))
                return replace(value, axes=axes, inputs=inputs)
            value = remade(value, inputs)
            if partial_sums and self._is_small_sum(value, shrinking, cached):
                each_block = replace(value, axes=(self.block, *value.axes))
                return Reduce(value.axes, (each_block,))
            return value

        return program.rewritten(change)

    def _is_small_sum(self, value: Value, shrinking: int, cached: float) -> bool:
        """Whether to sum each block while it is in the cache, and add those sums up afterwards.

        That pays when the sum is far smaller than what goes into it, as for a convolution.
        """
        if not isinstance(value, Contract | Reduce) or self.block not in value.input_axes:
            return False
        read = sum(count(without(_stored_axes(v), [self.block])) for v in value.inputs)
        shrinking = 1 if read > cached else shrinking
        return read > count(value.axes) * (shrinking if isinstance(value, Contract) else 64)


def view_base(value: Value) -> Value:
    """What lies in memory: for a view, its input."""
    return value.inputs[0] if isinstance(value, View) else value


def _stored_axes(value: Value) -> Axes:
    """A view's overlapping windows take no more memory than what they look at."""
    return min(value.axes, view_base(value).axes, key=count)
