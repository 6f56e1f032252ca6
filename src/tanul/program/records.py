"""A graph as plain data: for the model file, and to recognise a program compiled before.

Kinds, keys and function names are spelled out here, so that the code can rename its own. They must
stay as they are, and the keys in their order, because checkpoints hold digests of this text.
"""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tanul.checks import number
from tanul.program.axes import SAMPLES, Axis, IndexMap, Position
from tanul.program.graph import Program, walk
from tanul.program.operations import Contract, Delay, Gather, Phase, Scatter, Spread, View
from tanul.program.values import Arange, Constant, Input, Map, Reduce, Setting, Value, Variable

Record = dict[str, Any]

# Each element-wise function's name in the code, and in a file.
STORED_FUNCTIONS = {
    "add": "add", "subtract": "subtract", "multiply": "multiply", "divide": "divide",
    "power": "power", "negative": "negative", "square": "square", "absolute": "absolute",
    "sqrt": "sqrt", "exp": "exp", "log": "log", "sin": "sin", "cos": "cos", "erf": "erf",
    "sigmoid": "sigmoid", "tanh": "tanh", "softplus": "softplus", "relu": "relu", "step": "step",
    "maximum": "maximum", "minimum": "minimum", "where": "where", "less": "less",
    "less_equal": "less_equal", "equal": "equal", "copy": "copy", "stop_gradient": "stop_gradient",
    "hash": "scramble",
}  # fmt: skip
_FUNCTIONS = {stored: name for name, stored in STORED_FUNCTIONS.items()}


class _Table(NamedTuple):
    """A file refers to values and axes by number: to write, look up the one; to read, the other."""

    values: Any
    axes: Any


class _Codec(NamedTuple):
    write: Callable[[Any, _Table], Any]
    read: Callable[[Any, _Table], Any]


def _each(codec: _Codec) -> _Codec:
    return _Codec(
        lambda items, table: [codec.write(item, table) for item in items],
        lambda items, table: tuple(codec.read(item, table) for item in items),
    )


def _factor(name: str) -> _Codec:
    return _Codec(_AS_IT_IS.write, lambda factor, _: number(name, factor))


def _write_index_map(index_map: IndexMap, table: _Table) -> list[Any]:
    axes = table.axes
    return [
        [axes[axis], [index.start, [[axes[along], step] for along, step in index.steps.items()]]]
        for axis, index in index_map.items()
    ]


def _read_index_map(entries: Any, table: _Table) -> IndexMap:
    axes = table.axes
    return {
        axes[axis]: Position({axes[along]: step for along, step in steps}, start)
        for axis, (start, steps) in entries
    }


_AS_IT_IS = _Codec(lambda item, _: item, lambda item, _: item)
_TEXT = _Codec(_AS_IT_IS.write, lambda text, _: str(text))
_FLOAT = _Codec(lambda x, _: repr(x), lambda text, _: float(text))  # JSON has no infinity
_FUNCTION = _Codec(lambda name, _: STORED_FUNCTIONS[name], lambda name, _: _FUNCTIONS[name])
_AXIS = _Codec(lambda axis, table: table.axes[axis], lambda k, table: table.axes[k])
_VALUE = _Codec(lambda value, table: table.values[value], lambda k, table: table.values[k])
_LATER_VALUE = _Codec(_VALUE.write, lambda k, table: None)  # joined once all values are read
_INDEX_MAP = _Codec(_write_index_map, _read_index_map)


def _record(kind: str, **keys: tuple[str, _Codec]) -> tuple[str, dict[str, tuple[str, _Codec]]]:
    """The kind in a file, and for each key the field that it holds, with its codec."""
    common = {"axes": ("axes", _each(_AXIS)), "inputs": ("inputs", _each(_VALUE))}
    return kind, {**common, "name": ("name", _TEXT), **keys}


_RECORDS = {
    Constant: _record("Constant", number=("number", _FLOAT)),
    Setting: _record("Setting"),
    Input: _record("Input"),
    Variable: _record(
        "Variable", rate=("rate", _factor("rate")), decay=("decay", _factor("decay"))
    ),
    Arange: _record("Count"),
    Map: _record("Map", function=("function", _FUNCTION)),
    Reduce: _record("Reduce", function=("function", _FUNCTION)),
    Contract: _record("Contract"),
    View: _record("View", places=("index_map", _INDEX_MAP)),
    Spread: _record("Spread", places=("index_maps", _each(_INDEX_MAP))),
    Gather: _record("Gather", axis=("axis", _AXIS)),
    Scatter: _record("Scatter", axis=("axis", _AXIS)),
    Delay: _record(
        "Delay", time=("time", _AXIS), shift=("shift", _AS_IT_IS), source=("source", _LATER_VALUE)
    ),
    Phase: _record("Phase"),
}
_OPERATIONS: dict[str, type[Value]] = {kind: operation for operation, (kind, _) in _RECORDS.items()}


def write_graph(roots: Sequence[Value]) -> tuple[Record, dict[Value, int]]:
    """The graph as JSON data, and the number that each value has in it."""
    numbers = {value: k for k, value in enumerate(walk(roots))}
    axes = defaultdict(itertools.count(1).__next__, {SAMPLES: 0})  # numbered as they are met
    table = _Table(numbers, axes)
    values = [_write_value(value, table) for value in numbers]
    return {"axes": [[axis.name, axis.size] for axis in axes][1:], "values": values}, numbers


def _write_value(value: Value, table: _Table) -> Record:
    kind, keys = _RECORDS[type(value)]
    record = {"kind": kind}
    for key, (field, codec) in keys.items():
        record[key] = codec.write(getattr(value, field), table)
    return record


def read_graph(graph: Record) -> list[Value]:
    """The values of a written graph, by number. Each is checked as it is made."""
    values: list[Value] = []
    table = _Table(values, [SAMPLES, *(Axis(str(name), size) for name, size in graph["axes"])])
    for record in graph["values"]:
        value = _read_value(record, table)  # from the values before it
        values.append(value)
    for value, record in zip(values, graph["values"], strict=True):
        if isinstance(value, Delay):
            value.follow(values[record["source"]])
    return values


def _read_value(record: Record, table: _Table) -> Value:
    operation = _OPERATIONS[record["kind"]]
    kind, keys = _RECORDS[operation]
    if set(record) != {"kind", *keys}:
        raise ValueError(f"a {kind} in its graph has the wrong keys")
    fields = {field: codec.read(record[key], table) for key, (field, codec) in keys.items()}
    return operation(**fields)


def fingerprint(program: Program) -> str:
    """Text that is equal for programs that do the same."""
    graph, numbers = write_graph([*program.inputs, *program.variables, *program.roots])
    parts: list[Sequence[Value]] = [program.inputs, program.variables, program.roots]
    parts.append(list(program.updates))
    return json.dumps([graph, [[numbers[value] for value in part] for part in parts]])
