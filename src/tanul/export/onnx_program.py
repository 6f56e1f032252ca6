"""A program's operations as ONNX operators."""

from collections.abc import Sequence
from math import pi

import numpy as np
from onnx import helper

from tanul.export import onnx_views
from tanul.export.bundle import Part
from tanul.export.onnx_graph import Graph, Tensor, declared
from tanul.export.onnx_views import Windows
from tanul.program.axes import SAMPLES, Axes, Axis, count, without
from tanul.program.graph import Recurrence, in_running_order, needs, users_of, walk
from tanul.program.operations import Contract, Delay, Gather, Spread, View
from tanul.program.values import Arange, Constant, Map, Reduce, Value, Variable

_OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow",
    "negative": "Neg", "absolute": "Abs", "sqrt": "Sqrt", "exp": "Exp", "log": "Log", "sin": "Sin",
    "erf": "Erf", "sigmoid": "Sigmoid", "tanh": "Tanh", "softplus": "Softplus", "relu": "Relu",
    "maximum": "Max", "minimum": "Min",
}  # fmt: skip
_COMPARISONS = {"less": "Less", "less_equal": "LessOrEqual", "equal": "Equal"}


def add_part(graph: Graph, part: Part, inputs: Sequence[str]) -> str:
    """Adds the program's nodes, and gives the name of its result."""
    program = part.program
    given = zip(program.inputs, inputs, strict=True)
    writer = _Writer(graph, part, {value: Tensor(name, value.axes) for value, name in given})
    (result,) = program.results
    users = users_of(walk([result]))
    for item in in_running_order([result]):
        if isinstance(item, Recurrence):
            inside = set(item.values)
            writer.scan(item, [v for v in item.values if v is result or set(users[v]) - inside])
        elif not isinstance(item, View):  # a view may never be needed: see `_windowed`
            writer.tensor(item)
    return graph.aligned(writer.tensor(result), result.axes)


class _Writer:
    def __init__(self, graph: Graph, part: Part, known: dict[Value, Tensor], time: Axes = ()):
        self.graph, self.part, self.known = graph, part, known
        self.time = time  # within a recurrence, the tensors lack this axis
        self.kind = np.float64 if part.double else np.float32

    def tensor(self, value: Value) -> Tensor:
        if value not in self.known:
            self.known[value] = self._windowed(value) or self._compute(value)
        return self.known[value]

    def _number(self, number: float) -> str:
        return self.graph.constant(number, self.kind)

    def _compute(self, value: Value) -> Tensor:
        graph, inputs = self.graph, [self.tensor(one) for one in needs(value)]
        match value:
            case Constant():
                return Tensor(self._number(value.number), ())
            case Arange():
                return Tensor(graph.constant(np.arange(value.shape[0]), self.kind), value.axes)
            case Variable() if self.part.tables[value].dtype == np.int8:
                stored = graph.constant(self.part.tables[value], np.int8)
                return Tensor(graph.cast(stored, self.kind), value.axes)
            case Variable():
                return Tensor(graph.constant(self.part.tables[value], self.kind), value.axes)
            case Map():
                return self._map(value, inputs)
            case Reduce():
                return graph.reduced(value.function, inputs[0], value.axes)
            case Contract():
                return self._product(value, *inputs)
        return self._rearrange(value, inputs)

    def _rearrange(self, value: Value, inputs: list[Tensor]) -> Tensor:
        graph, zero = self.graph, self._number(0)
        match value:
            case View():
                return onnx_views.view(graph, inputs[0], value.index_map)
            case Spread():
                pairs = zip(inputs, value.index_maps, strict=True)
                total, *rest = (onnx_views.spread(graph, *pair, zero) for pair in pairs)
                for piece in rest:
                    name = graph.node("Add", total.name, graph.aligned(piece, total.axes))
                    total = Tensor(name, total.axes)
                return total
            case Gather():
                table, index = inputs
                low = graph.node("Where", graph.node("Greater", index.name, zero), index.name, zero)
                inside = graph.node("Min", low, self._number(value.axis.size - 1))
                k = table.axes.index(value.axis)
                name = graph.node("Gather", table.name, graph.cast(inside, np.int64), axis=k)
                return Tensor(name, (*table.axes[:k], *index.axes, *table.axes[k + 1 :]))
            case Delay():
                time, longer = value.time, Axis("margins", value.time.size + 2)
                padded = onnx_views.spread(graph, inputs[0], {longer: time + 1}, zero)
                return onnx_views.view(graph, padded, {longer: time + (1 - value.shift)})
        raise NotImplementedError(value)

    def _map(self, value: Map, inputs: list[Tensor]) -> Tensor:
        """The result lies as its widest input does, so channels stay first between convolutions."""
        wanted, widest = without(value.axes, self.time), max((t.axes for t in inputs), key=len)
        given = tuple(a for a in wanted if any(a in tensor.axes for tensor in inputs))
        axes = widest if len(widest) == len(given) else given
        name = self._function(value.function, [self.graph.aligned(t, axes) for t in inputs])
        result = Tensor(name, axes)
        return result if len(axes) == len(wanted) else self.graph.expanded(result, wanted)

    def _function(self, function: str, inputs: list[str]) -> str:
        graph, number, first = self.graph, self._number, inputs[0]
        if function in _COMPARISONS:
            return graph.cast(graph.node(_COMPARISONS[function], *inputs), self.kind)
        match function:
            case "copy" | "stop_gradient":
                return first
            case "square":
                return graph.node("Mul", first, first)
            case "cos" if self.part.double:  # which ONNX Runtime long had for float32 alone
                return graph.node("Sin", graph.node("Add", first, number(pi / 2)))
            case "cos":
                return graph.node("Cos", first)
            case "where":
                return graph.node("Where", graph.cast(first, bool), *inputs[1:])
            case "step":
                is_above = graph.node("Greater", first, number(0))
                return graph.node("Where", is_above, number(1), number(-1))
        return graph.node(_OPERATORS[function], *inputs)

    def _product(self, value: Value, a: Tensor, b: Tensor) -> Tensor:
        """Any contraction is a stack of matrix products."""
        graph = self.graph
        a, b = (graph.reduced("add", x, value.axes + y.axes) for x, y in ((a, b), (b, a)))
        summed = without(a.axes, value.axes)
        stack = [(axis,) for axis in a.axes if axis in b.axes and axis in value.axes]
        rows, columns = without(a.axes, b.axes), without(b.axes, a.axes)
        left = graph.grouped(a, [*stack, rows, summed])
        right = graph.grouped(b, [*stack, summed, columns])
        return graph.ungrouped(graph.node("MatMul", left, right), [*stack, rows, columns])

    def _windowed(self, value: Value) -> Tensor | None:
        """A convolution or a pool, if this is a total over the taps of a view."""
        is_total = isinstance(value, Contract | Reduce) and not self.time
        if not (is_total and isinstance(seen := value.inputs[0], View) and SAMPLES in seen.axes):
            return None
        summed = without(value.input_axes, value.axes)
        windows = Windows.find(seen.index_map, summed)
        channels = without(seen.inputs[0].axes, [SAMPLES, *seen.index_map])
        if not windows or len(channels) != 1:
            return None
        graph, weights = self.graph, value.inputs[-1]
        layout = SAMPLES, *channels, *windows.directions
        if isinstance(value, Reduce):
            if set(summed) != set(windows.taps) or value.function == "minimum":
                return None
            if isinstance(seen.inputs[0], Spread):  # some runtimes fuse Pad into a pool wrongly
                return None
            x = graph.aligned(self.tensor(seen.inputs[0]), layout)
            return Tensor(self._pool(value, x, windows), (SAMPLES, *channels, *windows.outputs))
        filters, read = without(weights.axes, seen.axes), (*channels, *windows.taps)
        if len(filters) != 1 or not set(summed) == set(read) == set(weights.axes) - set(filters):
            return None
        x = graph.aligned(self.tensor(seen.inputs[0]), layout)
        w = graph.aligned(self.tensor(weights), (*filters, *read))
        name = graph.node("Conv", x, w, **windows.attributes)
        return Tensor(name, (SAMPLES, *filters, *windows.outputs))

    def _pool(self, value: Reduce, x: str, windows: Windows) -> str:
        if value.function == "maximum":
            return self.graph.node("MaxPool", x, **windows.attributes)
        mean = self.graph.node("AveragePool", x, **windows.attributes)
        return self.graph.node("Mul", mean, self._number(count(windows.taps)))

    def scan(self, recurrence: Recurrence, results: list[Value]) -> None:
        """The delays are the state. What comes from outside is read one step at a time."""
        graph, time, values = self.graph, recurrence.time, recurrence.values
        delays = [value for value in values if isinstance(value, Delay)]
        outside = {v: self.tensor(v) for value in values for v in value.inputs if v not in values}
        # Scan counts its steps by what it reads, so it must read something.
        read = [value for value in outside if time in value.axes] or [Arange((time,))]
        stepped = {v: Tensor(next(graph.names), without(v.axes, [time])) for v in delays + read}
        body = _Writer(graph.inner(), self.part, outside | stepped, (time,))
        for value in values:
            body.tensor(value)
        ends = [body.graph.expanded(body.known[needs(d)[0]], stepped[d].axes) for d in delays]
        ends += [body.known[value] for value in results]
        ends = [Tensor(body.graph.node("Identity", end.name), end.axes) for end in ends]
        takes, gives = (
            [declared(t.name, self.kind, t.axes) for t in ts] for ts in (stepped.values(), ends)
        )

        zero, backwards = Tensor(self._number(0), ()), int(recurrence.backwards)
        inputs = [graph.expanded(zero, stepped[delay].axes).name for delay in delays]
        inputs += [graph.aligned(self.tensor(v), (time, *stepped[v].axes)) for v in read]
        outputs = [next(graph.names) for _ in ends]
        scan = helper.make_node(
            "Scan",
            inputs,
            outputs,
            body=helper.make_graph(body.graph.nodes, "step", takes, gives),
            num_scan_inputs=len(read),
            scan_input_directions=[backwards] * len(read),
            scan_output_directions=[backwards] * len(results),
        )
        graph.nodes.append(scan)
        for value, name in zip(results, outputs[len(delays) :], strict=True):
            self.known[value] = Tensor(name, (time, *body.known[value].axes))
