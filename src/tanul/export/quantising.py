"""Weights as bytes: each is a whole number from −127 to 127, times a scale for its output."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.program.axes import count
from tanul.program.graph import Program, remade, walk
from tanul.program.operations import Contract, View
from tanul.program.values import Value, Variable

FEWEST = 128  # weights in an array. Smaller ones are mostly biases, and stay exact
Array = NDArray[Any]


def scales_for(
    program: Program, tables: Mapping[Value, Array], exact: set[Value]
) -> dict[Value, Array]:
    """For each factor of a product: with its shape, but 1 along the axes that are summed."""
    scales = {}
    for value in (v for v in walk(program.roots) if isinstance(v, Contract)):
        for factor in value.inputs:
            weight = factor.inputs[0] if isinstance(factor, View) else factor
            if weight in tables and weight not in exact and count(weight.axes) >= FEWEST:
                summed = tuple(k for k, axis in enumerate(weight.axes) if axis not in value.axes)
                scales[weight] = np.abs(tables[weight]).max(summed, keepdims=True) / 127 + 1e-30
    return scales


def rounded(weights: Array, scales: Array) -> NDArray[np.int8]:
    return np.asarray(np.round(weights / scales), np.int8)


def with_bytes(
    program: Program, tables: Mapping[Value, Array], scales: Mapping[Value, Array]
) -> tuple[Program, dict[Value, Array]]:
    """Each product is taken with the bytes, and scaled afterwards."""
    new, factors = dict(tables), dict[Value, Variable]()
    uses = Counter(source for value in walk(program.roots) for source in value.inputs)
    for weight, own in scales.items():
        axes = tuple(axis for axis, size in zip(weight.axes, own.shape, strict=True) if size > 1)
        factors[weight] = Variable(axes, name=f"{weight.name} scale")
        new[weight], new[factors[weight]] = (
            rounded(tables[weight], own),
            own.reshape(factors[weight].shape),
        )

    def change(value: Value, inputs: tuple[Value, ...]) -> Value:
        once = [v for v in inputs if v in factors and uses[v] == 1 and isinstance(value, Contract)]
        made = remade(
            value, tuple(v * factors[v] if v in factors and v not in once else v for v in inputs)
        )
        for weight in once:
            made = made * factors[weight]
        return made

    changed = program.rewritten(change)
    changed.variables = [*program.variables, *factors.values()]
    return changed, new
