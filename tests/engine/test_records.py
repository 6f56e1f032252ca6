"""A graph's text, which model files hold and checkpoints hold digests of. It must never change."""

import json

import pytest

from tanul import math
from tanul.program.derivatives import RULES
from tanul.program.graph import Program
from tanul.program.operations import Phase, Scatter
from tanul.program.records import STORED_FUNCTIONS, fingerprint, read_graph, write_graph
from tanul.program.values import Input, Setting, Variable

AXES = [["i", 9], ["u", 4], ["t", 6], ["p", 2], ["k", 3]]
VALUES = [
    {"kind": "Variable", "axes": [1, 2], "inputs": [], "name": "", "rate": 0.5, "decay": 0.0},
    {"kind": "Input", "axes": [0, 3], "inputs": [], "name": "x"},
    {"kind": "Gather", "axes": [0, 3, 2], "inputs": [0, 1], "name": "", "axis": 1},
    {"kind": "Delay", "axes": [0, 3, 2], "inputs": [], "name": "", "time": 3, "shift": 1,
     "source": 4},
    {"kind": "Map", "axes": [0, 3, 2], "inputs": [2, 3], "name": "", "function": "subtract"},
    {"kind": "View", "axes": [0, 4, 5, 2], "inputs": [4], "name": "",
     "places": [[3, [1, [[4, 2], [5, 1]]]]]},
    {"kind": "Reduce", "axes": [0, 4, 2], "inputs": [5], "name": "", "function": "maximum"},
    {"kind": "Spread", "axes": [0, 3, 2], "inputs": [6], "name": "",
     "places": [[[3, [3, [[4, 1]]]]]]},
    {"kind": "Scatter", "axes": [1, 2], "inputs": [7, 1], "name": "", "axis": 1},
    {"kind": "Count", "axes": [1], "inputs": [], "name": ""},
    {"kind": "Contract", "axes": [2], "inputs": [8, 9], "name": ""},
    {"kind": "Setting", "axes": [], "inputs": [], "name": "seed"},
    {"kind": "Constant", "axes": [], "inputs": [], "name": "", "number": "-inf"},
    {"kind": "Map", "axes": [], "inputs": [11, 12], "name": "", "function": "scramble"},
    {"kind": "Map", "axes": [2], "inputs": [10, 13], "name": "", "function": "multiply"},
    {"kind": "Phase", "axes": [2], "inputs": [14, 10], "name": "y"},
]  # fmt: skip
GRAPH = {"axes": AXES, "values": VALUES}
FUNCTIONS = """
    absolute add copy cos divide equal erf exp less less_equal log maximum minimum multiply negative
    power relu scramble sigmoid sin softplus sqrt square step stop_gradient subtract tanh where
"""


def every_operation():
    """The input, the weights and the output of a graph."""
    time, item, unit, pair, tap = map(
        math.Axis, ["t", "i", "u", "p", "k"], [6, 9, 4, 2, 3], strict=True
    )
    x, table = Input((math.SAMPLES, time), name="x"), Variable((item, unit), rate=0.5, decay=0.0)
    entries = math.gather(table, item, x)
    before = math.Delay(entries.axes, time=time)
    before.follow(state := entries - before)
    pooled = math.max(math.view(state, {time: 2 * pair + tap + 1}), tap)
    padded = math.spread(state.axes, (pooled, {time: pair + 3}))
    added = Scatter(table.axes, (padded, x), axis=item)
    total = math.dot(added, math.arange(item), item)
    noise = Setting((), name="seed").apply("hash", float("-inf"))
    return x, table, Phase(total.axes, (total * noise, total)).named("y")


def test_a_graph_is_written_byte_for_byte_as_in_version_1():
    *_, y = every_operation()
    assert json.dumps(write_graph([y])[0]) == json.dumps(GRAPH)


def test_a_graph_is_written_as_it_was_read():
    values = read_graph(GRAPH)
    assert json.dumps(write_graph(values[-1:])[0]) == json.dumps(GRAPH)


def test_a_fingerprint_is_the_graph_and_the_programs_ends():
    x, table, y = every_operation()
    graph, numbers = write_graph([x, table, y])
    ends = [[numbers[x]], [numbers[table]], [numbers[y], numbers[table]], [numbers[table]]]
    assert fingerprint(Program([x], [table], [y], {table: table})) == json.dumps([graph, ends])


def test_every_function_has_its_stored_name():
    assert sorted(STORED_FUNCTIONS[name] for name in RULES) == FUNCTIONS.split()


@pytest.mark.parametrize("change", [lambda r: r.pop("function"), lambda r: r.update(shift=1)])
def test_a_key_too_few_or_too_many_is_refused(change):
    values = [dict(record) for record in VALUES]
    change(next(record for record in values if record["kind"] == "Reduce"))
    with pytest.raises(ValueError, match="Reduce in its graph has the wrong keys"):
        read_graph({"axes": AXES, "values": values})
