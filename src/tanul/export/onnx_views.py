"""Views and spreads as ONNX, each by the plainest operator that can say it."""

from dataclasses import dataclass

import numpy as np

from tanul.export.bundle import Array
from tanul.export.onnx_graph import Graph, Tensor
from tanul.program.axes import Axes, Axis, IndexMap, Position, count, in_row_order, joined, without


def view(graph: Graph, tensor: Tensor, positions: IndexMap) -> Tensor:
    walked = [axis for position in positions.values() for axis in position.steps]
    if len(set(walked)) < len(walked):  # a diagonal, which is a line through the flattened axes
        kept, flat = without(tensor.axes, positions), Axis("flat", count(positions))
        name = graph.grouped(tensor, [*((axis,) for axis in kept), tuple(positions)])
        tensor, positions = Tensor(name, (*kept, flat)), {flat: _flat(positions)}
    name, axes = tensor.name, list(tensor.axes)
    for k, axis in reversed(list(enumerate(tensor.axes))):
        if axis in positions:
            name = _along(graph, name, k, axis, positions[axis])
            axes[k : k + 1] = positions[axis].steps
    return Tensor(name, tuple(axes))


def _along(graph: Graph, name: str, k: int, axis: Axis, position: Position) -> str:
    steps = list(position.steps.values())
    if steps == [1] and count(position.steps) == axis.size:  # only a new name
        return name
    if len(steps) == 1 and steps[0] > 0:
        limits = position.start, position.reach()[1] + 1, k, steps[0]
        return graph.node("Slice", name, *(graph.constant([limit]) for limit in limits))
    return graph.node("Gather", name, graph.constant(_numbers(position)), axis=k)


def spread(graph: Graph, piece: Tensor, positions: IndexMap, zero: str) -> Tensor:
    """One piece among zeros."""
    walked = joined(*(position.steps for position in positions.values()))
    is_shifted = all([*position.steps.values()] == [1] for position in positions.values())
    if is_shifted and len(walked) == len(positions):
        targets = dict(zip(walked, positions, strict=True))
        axes = tuple(targets.get(axis, axis) for axis in piece.axes)
        before = [positions[targets[a]].start if a in targets else 0 for a in piece.axes]
        after = [
            new.size - old.size - b for new, old, b in zip(axes, piece.axes, before, strict=True)
        ]
        if not any(before + after):
            return Tensor(piece.name, axes)
        return Tensor(graph.node("Pad", piece.name, graph.constant(before + after)), axes)
    flat, kept = _flat(positions), [(axis,) for axis in without(piece.axes, walked)]
    numbers, whole = _numbers(flat).ravel(), tuple(positions)
    if np.array_equal(numbers, np.arange(count(whole))):  # only a new shape
        return graph.ungrouped(graph.grouped(piece, [*kept, tuple(flat.steps)]), [*kept, whole])
    zeros = graph.node("Expand", zero, graph.shape([whole, *kept]))
    entries = graph.grouped(piece, [tuple(flat.steps), *kept])
    name = graph.node(
        "ScatterND", zeros, graph.constant(numbers[:, None]), entries, reduction="add"
    )
    return graph.ungrouped(name, [whole, *kept])


def _flat(positions: IndexMap) -> Position:
    return in_row_order(tuple(positions)).through(positions)


def _numbers(position: Position) -> Array:
    grids = np.indices([axis.size for axis in position.steps], sparse=True)
    steps = (step * grid for step, grid in zip(position.steps.values(), grids, strict=True))
    return np.asarray(sum(steps, position.start))


@dataclass
class Windows:
    """A view that is `output · stride + tap · dilation` in each direction: a Conv or a pool."""

    directions: Axes
    outputs: Axes
    taps: Axes
    attributes: dict[str, list[int]]

    @classmethod
    def find(cls, positions: IndexMap, summed: Axes) -> Windows | None:
        found = []
        for axis, position in positions.items():
            inside_last = sorted(position.steps, key=summed.__contains__)
            if [one in summed for one in inside_last] != [False, True] or position.start:
                return None
            output, tap = inside_last
            stride, dilation = position.step(output), position.step(tap)
            if min(stride, dilation) < 1 or position.reach()[1] + stride < axis.size:
                return None  # ONNX would go on to one more output
            found.append((output, tap, stride, dilation))
        if not 1 <= len(found) <= 3 or len(joined(*(f[:2] for f in found))) < 2 * len(found):
            return None
        each, taps, strides, dilations = zip(*found, strict=True)
        sizes = [tap.size for tap in taps]
        attributes = {"kernel_shape": sizes, "strides": [*strides], "dilations": [*dilations]}
        return cls(tuple(positions), each, taps, attributes)
