"""Lets each layer of a graph write its formulas, which gives the architecture."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tanul.errors import TanulError
from tanul.layers import graphs
from tanul.layers.architecture import MOST_OPERATIONS, TOO_MANY, Architecture, End, Stage, labels
from tanul.layers.graphs import Graph, Node, owner
from tanul.layers.layer import Scope
from tanul.program import math
from tanul.program.axes import SAMPLES, Axis, LayerAxis, count, in_row_order
from tanul.program.values import Input, Value
from tanul.typing import Floats

Owners = list[tuple[Any, list[int]]]  # things with `trainable`, and the weights that each holds


@dataclass
class Traced:
    architecture: Architecture
    weights: list[Floats]  # to start from
    owners: Owners


def trace(graph: Graph, seed: int) -> Traced:
    nodes, scope = graph.nodes, Scope(seed)
    if len(nodes) > MOST_OPERATIONS:
        raise TanulError(TOO_MANY)
    x, lengths, mask, inputs = _inputs(graph.inputs, scope)
    values: dict[Node, Value] = {
        node: scope.unpadded(end.value) for node, end in zip(graph.inputs, inputs, strict=True)
    }
    held: dict[object, list[Any]] = {}
    for node in nodes:
        given = [values[source] for source in node.sources]
        with scope.sharing(held.get(owner(node))) as own:
            values[node] = scope.apply(node.layer, given if len(given) > 1 else given[0])
        held.setdefault(owner(node), own)
    weights = [w for key in dict.fromkeys(map(owner, graph.in_keras_order())) for w in held[key]]
    index = {weight: k for k, weight in enumerate(weights)}
    stages = _stages(graph, values, {key: [index[w] for w in own] for key, own in held.items()})
    for stage in stages:
        stage.weight_count *= sum(count(weights[k].axes) for k in stage.weights)
    names = dict(zip(nodes, (stage.label for stage in stages), strict=True))
    outputs = [End(names[n], values[n], scope.mask_for(values[n])) for n in graph.outputs]
    if len(outputs) > 1:
        sources = [nodes.index(node) for node in graph.outputs]
        stages.append(
            Stage("outputs", _joined([end.value for end in outputs]), 0, "outputs", sources)
        )
    architecture = Architecture(
        x, lengths, mask, outputs[0].mask, stages, weights, scope.updates,
        inputs * (len(inputs) > 1), outputs * (len(outputs) > 1),
    )  # fmt: skip
    owners = [(one, [index[w] for w in own]) for one, own in scope.owners]
    return Traced(architecture, [scope.weights[weight] for weight in weights], owners)


def _axes(shape: Sequence[int]) -> tuple[Axis, ...]:
    return tuple(map(LayerAxis, ["places"] * (len(shape) - 1) + ["inputs"], shape, strict=True))


def _inputs(given: list[graphs.Input], scope: Scope) -> tuple[Input, Input, Value, list[End]]:
    """Several inputs lie one after another in x, so that a program still reads one array."""
    each = [_axes(one.shape) for one in given]
    names = [one.name or f"input_{k}" for k, one in enumerate(given)]
    if len(given) == 1:
        x, lengths = Input((SAMPLES, *each[0]), name="X"), Input((SAMPLES,), name="lengths")
        scope.pad(mask := math.arange(x.axes[1]) < lengths)
        return x, lengths, mask, [End(names[0], x, mask)]
    if len(set(names)) < len(names):
        raise TanulError(f"Two inputs have the same name: {names}.")
    packed, which = Axis("inputs", sum(map(count, each))), Axis("input", len(each))
    x, lengths = Input((SAMPLES, packed), name="X"), Input((SAMPLES, which), name="lengths")
    steps, ends, start = Axis("steps", max(axes[0].size for axes in each)), [], 0
    mask = math.arange(steps) < lengths
    for k, (name, axes) in enumerate(zip(names, each, strict=True)):
        scope.pad(math.view(mask, {which: k, steps: axes[0]}))
        value = math.view(x, {packed: in_row_order(axes) + start})
        ends.append(End(name, value, scope.mask))
        start += count(axes)
    return x, lengths, mask, ends


def _joined(values: list[Value]) -> Value:
    packed, pieces, start = Axis("outputs", sum(count(v.axes) for v in values)), [], 0
    for value in values:
        pieces.append((value, {packed: in_row_order(value.axes[1:]) + start}))
        start += count(value.axes)
    return math.spread((SAMPLES, packed), *pieces)


def _stages(graph: Graph, values: dict[Node, Value], held: dict[object, list[int]]) -> list[Stage]:
    """A shared layer's weights count at its first use."""
    nodes = graph.nodes
    firsts = {owner(node): node for node in reversed(nodes)}
    layers = {key: firsts[key].layer for key in dict.fromkeys(map(owner, nodes))}
    names = {key: layer.describe() for key, layer in layers.items() if layer}
    given = {key: name for key, layer in layers.items() if layer and (name := layer.given_name())}
    if twice := [name for name, uses in Counter(given.values()).items() if uses > 1]:
        raise TanulError(f"Two layers have the name {twice[0]!r}.")
    usual = labels([name for key, name in names.items() if key not in given], {*given.values()})
    given |= zip([key for key in names if key not in given], usual, strict=True)
    number = {node: k for k, node in enumerate(nodes)} | {n: ~k for k, n in enumerate(graph.inputs)}
    return [
        Stage(
            names[owner(node)], values[node], int(firsts[owner(node)] is node), given[owner(node)],
            [number[source] for source in node.sources], held[owner(node)],
        )
        for node in nodes
    ]  # fmt: skip
