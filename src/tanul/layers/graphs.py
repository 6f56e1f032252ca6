"""A network as a graph of layers, before any formula is written. A list is a graph with no fork."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from tanul.checks import whole
from tanul.errors import TanulError
from tanul.program.graph import topological_sort

if TYPE_CHECKING:
    from tanul.layers.layer import Layer

_ONLY_ADDING = "In a graph, + adds two values. Write any other formula as a layer of your own."


@dataclass(frozen=True, eq=False)
class Node:
    """What a layer will give for its sources."""

    layer: Layer | None
    sources: tuple[Node, ...]
    shares_weights: bool = True  # with other uses of the same layer

    def __add__(self, other: Node) -> Node:
        from tanul.layers.merging import Add

        if not isinstance(other, Node):
            raise TanulError(_ONLY_ADDING)
        return Add()([self, other])

    def __radd__(self, other: Any) -> Node:
        return self if other == 0 else self + other  # `sum` starts with 0

    def _refuse(self, other: object) -> NoReturn:
        raise TanulError(_ONLY_ADDING)

    __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __getitem__ = _refuse

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one row."""
        from tanul.layers.tracing import trace

        return trace(Graph.of(inputs_of([self]), self), 0).architecture.output.shape


class Input(Node):
    """Where data enter a graph. `shape` is that of one row."""

    sizes: tuple[int, ...]
    name: str | None
    networks: dict[tuple[Node, ...], Any]  # the latest that leads to each list of outputs

    def __init__(self, shape: Sequence[int], name: str | None = None) -> None:
        if not isinstance(shape, Sequence) or not shape:
            raise TanulError(f"An input's shape is that of one row, such as (4,), not {shape!r}.")
        super().__init__(None, ())
        self.sizes, self.name = tuple(whole("Each size in input_shape", n) for n in shape), name
        self.networks = {}

    @property
    def shape(self) -> tuple[int, ...]:
        return self.sizes

    def __repr__(self) -> str:
        return f"Input({self.sizes}{f', name={self.name!r}' if self.name else ''})"


def inputs_of(outputs: Sequence[Node]) -> list[Input]:
    nodes = topological_sort(outputs, lambda node: node.sources)
    return [node for node in nodes if isinstance(node, Input)]


@dataclass(frozen=True)
class Graph:
    inputs: list[Input]
    outputs: list[Node]

    @classmethod
    def chain(cls, layers: Sequence[Layer], input_shape: Sequence[int]) -> Graph:
        """Each entry of a list has weights of its own, even if it is there twice."""
        node: Node = (start := Input(input_shape))
        for layer in layers:
            node = Node(layer, (node,), shares_weights=False)
        return cls([start], [node])

    @classmethod
    def of(cls, inputs: Any, outputs: Any) -> Graph:
        if isinstance(inputs, dict) or isinstance(outputs, dict):
            raise TanulError("inputs and outputs are lists. Give an Input or a layer its name=.")
        inputs, outputs = (
            list(v) if isinstance(v, list | tuple) else [v] for v in (inputs, outputs)
        )
        if odd := [one for one in inputs or [None] if not isinstance(one, Input)]:
            raise TanulError(f"inputs are made by tanul.Input(shape), unlike {_named(odd[0])}.")
        if odd := [
            one for one in outputs or [None] if not isinstance(one, Node) or not one.sources
        ]:
            raise TanulError(
                f"outputs are what layers gave, as in Dense(1)(x), not {_named(odd[0])}."
            )
        graph, needed = cls(inputs, outputs), inputs_of(outputs)
        for k, one in enumerate(inputs):
            if one not in needed or one in inputs[:k]:
                why = "is given twice" if one in needed else "leads to no output"
                raise TanulError(f"Input {k}, {one!r}, {why}.")
        for node in graph.nodes:
            if odd := [one for one in node.sources if one in needed and one not in inputs]:
                raise TanulError(f"{_named(node)} needs {odd[0]!r}, which is not among the inputs.")
        return graph

    @property
    def nodes(self) -> list[Node]:
        """The uses of layers, each after its sources."""
        return [one for one in topological_sort(self.outputs, lambda n: n.sources) if one.sources]

    def in_keras_order(self) -> list[Node]:
        """The farthest from the outputs first, and else as a search from the outputs meets them."""
        met: dict[object, int] = {}
        stack, seen = self.outputs[::-1], set[Node]()
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                met.setdefault(owner(node), len(met))
                stack += node.sources[::-1]
        depths: dict[object, int] = {}
        for node in reversed(self.nodes):
            depth = max(depths.get(node, 0), depths.get(owner(node), 0))
            depths[node] = depths[owner(node)] = depth
            for source in node.sources:
                depths[source] = max(depths.get(source, 0), depth + 1)
        return sorted(self.nodes, key=lambda node: (-depths[owner(node)], met[owner(node)]))


def owner(node: Node) -> object:
    """The same for all uses that share their weights."""
    return id(node.layer) if node.shares_weights and node.layer else node


def _named(thing: object) -> str:
    layer = thing.layer if isinstance(thing, Node) else None
    return layer.title() if layer else f"{thing!r:.60}"
