"""A whole network's forward pass, as a graph. It is data, so users' own layers can be saved."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.checks import whole
from tanul.errors import TanulError
from tanul.layers.layer import MOST_NUMBERS, Layer, Scope
from tanul.program import math
from tanul.program.axes import SAMPLES, Axis, count
from tanul.program.graph import Program, in_running_order, remade, standing_in_for, walk
from tanul.program.operations import Gather, Phase, View
from tanul.program.records import Record, read_graph, write_graph
from tanul.program.values import Input, Map, Setting, Value, Variable, as_value, expand

MOST_OPERATIONS = 20_000
MOST_WORK = 1 << 37  # for one row; windows can ask for any amount with next to no memory
LAYER_SETTINGS = {math.ROWS, "seed", "step", "news"}
_TOO_MANY = f"A network can have at most {MOST_OPERATIONS:,} operations."


@dataclass
class Stage:
    """What one layer left in the graph."""

    name: str
    output: Value
    weight_count: int


@dataclass(eq=False)
class Architecture:
    x: Input
    lengths: Input  # of sequences, for when they are padded
    mask: Value  # 1 at the input's time steps that are within their sequence
    output_mask: Value
    stages: list[Stage]
    weights: list[Variable]
    updates: dict[Variable, Value]  # of running statistics

    def __post_init__(self) -> None:
        """Checks what no single value can know. The graph may come from a stranger's file."""
        if len(self.values) > MOST_OPERATIONS:
            raise TanulError(_TOO_MANY)
        if sum(count(v.axes) for v in self.values if type(v) is not View) > 2 * MOST_NUMBERS:
            raise TanulError(
                f"A network's weights and one row's values can be at most {2 * MOST_NUMBERS:,} "
                "numbers."
            )
        if sum(count(value.input_axes) for value in self.values) > MOST_WORK:
            raise TanulError(f"A network can take at most {MOST_WORK:,} calculations for a row.")
        rows = [self.x, self.lengths, self.mask, *(stage.output for stage in self.stages)]
        sound = (
            [type(value) for value in (self.x, self.lengths)] == [Input, Input]
            and all(value.axes[:1] == (SAMPLES,) for value in rows)
            and len(self.output_mask.axes) == 2
            and not self.lengths.shape
            and [v for v in self.values if self.lengths in v.inputs] == [self.mask]
            and self.stages
            and all(stage.output.shape for stage in self.stages)
            and all(isinstance(weight, Variable) for weight in self.weights)
            and len(set(self.weights)) == len(self.weights)
            and {v for v in self.values if isinstance(v, Input | Variable)}
            == {self.x, self.lengths, *self.weights}
            and self.settings <= LAYER_SETTINGS
            and all(w in self.weights and {*w.axes} == {*v.axes} for w, v in self.updates.items())
        )
        if not sound:
            raise TanulError("The layers use values that do not belong to this network.")
        in_running_order(self.values)  # checks the recurrences

    @property
    def output(self) -> Value:
        return self.stages[-1].output

    @cached_property
    def values(self) -> list[Value]:
        given = [self.x, self.lengths, self.mask, self.output_mask, *self.weights]
        return walk([*given, *(stage.output for stage in self.stages), *self.updates.values()])

    @cached_property
    def settings(self) -> set[str]:
        return {value.name for value in self.values if isinstance(value, Setting)}

    @cached_property
    def numbers_per_row(self) -> int:
        return sum(count(v.axes) for v in self.values if SAMPLES in v.axes and type(v) is not View)

    @cached_property
    def item_count(self) -> int | None:
        """If the input holds indices into a table, as for an embedding: the table's length."""
        lookups = [value for value in self.values if isinstance(value, Gather)]
        direct = [v for v in lookups if self.x in (v.inputs[1], *v.inputs[1].inputs[1:2])]
        return min((lookup.axis.size for lookup in direct), default=None)

    def program(
        self,
        results: list[Value],
        padded: bool,
        targets: Sequence[Input] = (),
        learning: bool = False,
        frozen: bool = False,
    ) -> Program:
        """From x, its lengths if it is `padded`, and the `targets`, to these results.

        `frozen` uses the running statistics even while learning.
        """
        inputs = [self.x, self.lengths] if padded else [self.x]
        updates = self.updates if learning and not frozen else {}
        program = Program([*inputs, *targets], self.weights, results, updates)
        program = program if padded else self._without_padding(program)
        return (self._with_running_statistics(program) if frozen else program).in_phase(learning)

    def _without_padding(self, program: Program) -> Program:
        """The program for sequences of full length, which need none of the choosing."""
        always: set[Value] = set()

        def simplify(value: Value, inputs: tuple[Value, ...]) -> Value:
            if value is self.mask or (isinstance(value, View) and inputs[0] in always):
                always.add(ones := expand(as_value(1), value.axes))
                return ones
            if isinstance(value, Map) and value.function == "where" and inputs[0] in always:
                return standing_in_for(value, inputs[1])
            return remade(value, inputs)

        return program.rewritten(simplify)

    def _with_running_statistics(self, program: Program) -> Program:
        def choose(value: Value, inputs: tuple[Value, ...]) -> Value:
            if isinstance(value, Phase) and inputs[1] in self.updates:
                return standing_in_for(value, inputs[1])
            return remade(value, inputs)

        return program.rewritten(choose)

    def to_record(self) -> Record:
        graph, numbers = write_graph(self.values)
        ends = (self.x, self.lengths, self.mask, self.output_mask)
        return {
            "graph": graph,
            "ends": [numbers[value] for value in ends],
            "stages": [[s.name, numbers[s.output], s.weight_count] for s in self.stages],
            "weights": [numbers[weight] for weight in self.weights],
            "updates": [[numbers[old], numbers[new]] for old, new in self.updates.items()],
        }

    @classmethod
    def from_record(cls, record: Record) -> Architecture:
        values: list[Any] = read_graph(record["graph"])
        x, lengths, mask, output_mask = (values[number] for number in record["ends"])
        stages = [Stage(str(name), values[k], int(n)) for name, k, n in record["stages"]]
        weights = [values[number] for number in record["weights"]]
        updates = {values[old]: values[new] for old, new in record["updates"]}
        return cls(x, lengths, mask, output_mask, stages, weights, updates)


def trace(
    layers: Sequence[Layer], input_shape: Sequence[int], seed: int
) -> tuple[Architecture, list[NDArray[np.float64]]]:
    """Lets each layer write its formulas. Gives the graph and the starting weights."""
    if not isinstance(layers, Sequence) or not layers:
        raise TanulError("A network needs a list of layers, such as [tanul.Dense(1)].")
    if len(layers) > MOST_OPERATIONS:
        raise TanulError(_TOO_MANY)
    if not isinstance(input_shape, Sequence) or not input_shape:
        raise TanulError(f"input_shape is one row's shape, such as (4,), not {input_shape!r}.")
    names = ["places"] * (len(input_shape) - 1) + ["inputs"]
    sizes = [whole("Each size in input_shape", size) for size in input_shape]
    x = Input((SAMPLES, *map(Axis, names, sizes)), name="X")
    lengths = Input((SAMPLES,), name="lengths")
    mask = math.arange(x.axes[1]) < lengths

    scope = Scope(seed, mask)
    value, stages = scope.unpadded(x), []
    for layer in layers:
        known = scope.weight_count
        value = scope.apply(layer, value)
        stages.append(Stage(layer.describe(), value, scope.weight_count - known))
    weights = list(scope.weights)
    architecture = Architecture(x, lengths, mask, scope.mask, stages, weights, scope.updates)
    return architecture, list(scope.weights.values())
