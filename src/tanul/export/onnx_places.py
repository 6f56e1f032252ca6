"""Views and spreads as ONNX, each by the plainest operator that can say it."""

from dataclasses import dataclass

import numpy as np

from tanul.export.bundle import Array
from tanul.export.onnx_graph import Graph, Tensor
from tanul.program.axes import Axes, Axis, Places, Position, count, in_row_order, joined, without


def view(graph: Graph, tensor: Tensor, places: Places) -> Tensor:
    walked = [axis for place in places.values() for axis in place.steps]
    if len(set(walked)) < len(walked):  # a diagonal, which is a line through the flattened axes
        kept, flat = without(tensor.axes, places), Axis("flat", count(places))
        name = graph.grouped(tensor, [*((axis,) for axis in kept), tuple(places)])
        tensor, places = Tensor(name, (*kept, flat)), {flat: _flat(places)}
    name, axes = tensor.name, list(tensor.axes)
    for k, axis in reversed(list(enumerate(tensor.axes))):
        if axis in places:
            name = _along(graph, name, k, axis, places[axis])
            axes[k : k + 1] = places[axis].steps
    return Tensor(name, tuple(axes))


def _along(graph: Graph, name: str, k: int, axis: Axis, place: Position) -> str:
    steps = list(place.steps.values())
    if steps == [1] and count(place.steps) == axis.size:  # only a new name
        return name
    if len(steps) == 1 and steps[0] > 0:
        limits = place.start, place.reach()[1] + 1, k, steps[0]
        return graph.node("Slice", name, *(graph.constant([limit]) for limit in limits))
    return graph.node("Gather", name, graph.constant(_numbers(place)), axis=k)


def spread(graph: Graph, piece: Tensor, places: Places, zero: str) -> Tensor:
    """One piece among zeros."""
    walked = joined(*(place.steps for place in places.values()))
    if len(walked) == len(places) and all([*p.steps.values()] == [1] for p in places.values()):
        targets = dict(zip(walked, places, strict=True))
        axes = tuple(targets.get(axis, axis) for axis in piece.axes)
        before = [places[targets[a]].start if a in targets else 0 for a in piece.axes]
        after = [
            new.size - old.size - b for new, old, b in zip(axes, piece.axes, before, strict=True)
        ]
        if not any(before + after):
            return Tensor(piece.name, axes)
        return Tensor(graph.node("Pad", piece.name, graph.constant(before + after)), axes)
    flat, kept = _flat(places), [(axis,) for axis in without(piece.axes, walked)]
    numbers, whole = _numbers(flat).ravel(), tuple(places)
    if np.array_equal(numbers, np.arange(count(whole))):  # only a new shape
        return graph.ungrouped(graph.grouped(piece, [*kept, tuple(flat.steps)]), [*kept, whole])
    zeros = graph.node("Expand", zero, graph.shape([whole, *kept]))
    entries = graph.grouped(piece, [tuple(flat.steps), *kept])
    name = graph.node(
        "ScatterND", zeros, graph.constant(numbers[:, None]), entries, reduction="add"
    )
    return graph.ungrouped(name, [whole, *kept])


def _flat(places: Places) -> Position:
    return in_row_order(tuple(places)).through(places)


def _numbers(place: Position) -> Array:
    grids = np.indices([axis.size for axis in place.steps], sparse=True)
    steps = (step * grid for step, grid in zip(place.steps.values(), grids, strict=True))
    return np.asarray(sum(steps, place.start))


@dataclass
class Windows:
    """A view that is `place · stride + tap · dilation` in each direction, as for Conv and pools."""

    directions: Axes
    places: Axes
    taps: Axes
    attributes: dict[str, list[int]]

    @classmethod
    def find(cls, places: Places, summed: Axes) -> "Windows | None":
        found = []
        for axis, position in places.items():
            inside_last = sorted(position.steps, key=summed.__contains__)
            if [one in summed for one in inside_last] != [False, True] or position.start:
                return None
            place, tap = inside_last
            stride, dilation = position.step(place), position.step(tap)
            if min(stride, dilation) < 1 or position.reach()[1] + stride < axis.size:
                return None  # ONNX would go on to one more place
            found.append((place, tap, stride, dilation))
        if not 1 <= len(found) <= 3 or len(joined(*(f[:2] for f in found))) < 2 * len(found):
            return None
        each, taps, strides, dilations = zip(*found, strict=True)
        sizes = [tap.size for tap in taps]
        attributes = {"kernel_shape": sizes, "strides": [*strides], "dilations": [*dilations]}
        return cls(tuple(places), each, taps, attributes)
