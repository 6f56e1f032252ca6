"""A graph as plain data: for the model file, and to recognise a program compiled before."""

import json
from collections.abc import Sequence
from typing import Any

from tanul.checks import number
from tanul.program.axes import SAMPLES, Axis, Places, Position
from tanul.program.graph import Program, walk
from tanul.program.operations import Contract, Delay, Gather, Phase, Scatter, Spread, View
from tanul.program.values import Constant, Count, Input, Map, Reduce, Setting, Value, Variable

Record = dict[str, Any]

_KINDS: dict[str, type[Value]] = {
    kind.__name__: kind
    for kind in (
        Constant, Setting, Input, Variable, Count, Map, Reduce,
        Contract, View, Spread, Gather, Scatter, Delay, Phase,
    )
}  # fmt: skip


def write_graph(roots: Sequence[Value]) -> tuple[Record, dict[Value, int]]:
    """The graph as JSON data, and the number that each value has in it."""
    numbers = {value: k for k, value in enumerate(walk(roots))}
    axes = {SAMPLES: 0}

    def plain(item: Any) -> Any:
        if isinstance(item, Value):
            return numbers[item]
        if isinstance(item, Axis):
            return axes.setdefault(item, len(axes))
        if isinstance(item, Position):
            return [item.start, plain(item.steps)]
        if isinstance(item, dict | tuple):
            return [plain(part) for part in (item.items() if isinstance(item, dict) else item)]
        return item

    values = []
    for value in numbers:
        record = {key: plain(item) for key, item in vars(value).items()}
        if isinstance(value, Constant):
            record["number"] = repr(value.number)  # as text, because JSON has no infinity
        values.append({"kind": type(value).__name__, **record})
    return {"axes": [[axis.name, axis.size] for axis in axes][1:], "values": values}, numbers


def read_graph(graph: Record) -> list[Value]:
    """The values of a written graph, by number. Each is checked as it is made."""
    axes = [SAMPLES, *(Axis(str(name), size) for name, size in graph["axes"])]
    values: list[Value] = []
    for record in graph["values"]:
        values.append(_read_value(record, axes, values))
    for value, record in zip(values, graph["values"], strict=True):
        if isinstance(value, Delay):
            value.follow(values[record["source"]])
    return values


def _read_value(record: Record, axes: list[Axis], earlier: list[Value]) -> Value:
    kind = _KINDS[record["kind"]]
    fields = {key: item for key, item in record.items() if key not in ("kind", "source")}
    fields["name"] = str(record["name"])
    fields["axes"] = tuple(axes[k] for k in record["axes"])
    fields["inputs"] = tuple(earlier[k] for k in record["inputs"])
    if kind is Constant:
        fields["number"] = float(record["number"])
    elif kind is Variable:
        fields |= {name: number(name, record[name]) for name in ("rate", "decay")}
    elif kind is View:
        fields["places"] = _read_places(record["places"], axes)
    elif kind is Spread:
        fields["places"] = tuple(_read_places(places, axes) for places in record["places"])
    elif kind is Delay:
        fields["time"] = axes[record["time"]]
    elif kind in (Gather, Scatter):
        fields["axis"] = axes[record["axis"]]
    return kind(**fields)


def _read_places(places: Any, axes: list[Axis]) -> Places:
    return {
        axes[axis]: Position({axes[walked]: step for walked, step in steps}, start)
        for axis, (start, steps) in places
    }


def fingerprint(program: Program) -> str:
    """Text that is equal for programs that do the same."""
    graph, numbers = write_graph([*program.inputs, *program.variables, *program.roots])
    parts: list[Sequence[Value]] = [program.inputs, program.variables, program.roots]
    parts.append(list(program.updates))
    return json.dumps([graph, [[numbers[value] for value in part] for part in parts]])
