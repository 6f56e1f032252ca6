"""A whole network's forward pass, as a graph. It is data, so users' own layers can be saved."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any

from tanul.checks import number
from tanul.errors import TanulError
from tanul.layers.layer import MASK, MOST_NUMBERS
from tanul.program import math
from tanul.program.axes import SAMPLES, count
from tanul.program.graph import Program, in_running_order, remade, standing_in_for, walk
from tanul.program.operations import Gather, Phase, Spread, View
from tanul.program.records import Record, read_graph, write_graph
from tanul.program.values import Input, Map, Setting, Value, Variable, as_value, expand

MOST_OPERATIONS = 20_000
MOST_WORK = 1 << 37  # for one row; windows can ask for any amount with next to no memory
LAYER_SETTINGS = {math.ROWS, "seed", "step", "news"}
TOO_MANY = f"A network can have at most {MOST_OPERATIONS:,} operations."


@dataclass
class Stage:
    """What one layer left in the graph."""

    name: str
    output: Value
    weight_count: int
    label: str = ""  # by which the user finds it
    sources: list[int] = field(default_factory=list)  # earlier stages; ~k is input k
    weights: list[int] = field(default_factory=list)


@dataclass
class End:
    """An input or an output."""

    name: str
    value: Value
    mask: Value


def labels(names: Sequence[str], taken: Collection[str] = ()) -> list[str]:
    """dense, dense_1, max_pool and so on, as in Keras."""
    found, uses = [], Counter[str]()
    for name in names:
        kind = label = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.partition("(")[0]).lower()
        while (label := f"{kind}_{uses[kind]}" if uses[kind] else kind) in taken:
            uses[kind] += 1
        uses[kind] += 1
        found.append(label)
    return found


@dataclass(eq=False)
class Architecture:
    x: Input
    lengths: Input  # of sequences, for when they are padded
    mask: Value  # 1 at the input's time steps that are within their sequence
    output_mask: Value
    stages: list[Stage]
    weights: list[Variable]
    statistics: dict[Variable, Value]  # running ones, each with its next value
    inputs: list[End] = field(default_factory=list)  # if there are several: the parts of x
    outputs: list[End] = field(default_factory=list)  # likewise, of the last stage
    frozen: dict[Variable, float] = field(default_factory=dict)  # each with its rate once it thaws

    def __post_init__(self) -> None:
        """Checks what no single value can know. The graph may come from a stranger's file."""
        if len(self.values) > MOST_OPERATIONS:
            raise TanulError(TOO_MANY)
        if sum(count(v.axes) for v in self.values if type(v) is not View) > 2 * MOST_NUMBERS:
            raise TanulError(
                f"A network's weights and one row's values can be at most {2 * MOST_NUMBERS:,} "
                "numbers."
            )
        if sum(map(_work, self.values)) > MOST_WORK:
            raise TanulError(f"A network can take at most {MOST_WORK:,} calculations for a row.")
        rows = [self.x, self.lengths, self.mask, *(stage.output for stage in self.stages)]
        sound = (
            [type(value) for value in (self.x, self.lengths)] == [Input, Input]
            and all(value.axes[:1] == (SAMPLES,) for value in rows)
            and len(self.output_mask.axes) == 2
            and self.lengths.shape == ((len(self.inputs),) if self.inputs else ())
            and self._are_parts(self.inputs, self.x)
            and [v for v in self.values if self.lengths in v.inputs] == [self.mask]
            and self.stages
            and all(stage.output.shape for stage in self.stages)
            and self._are_parts(self.outputs, self.output)
            and self._stages_are_linked()
            and self.frozen.keys() <= set(self.weights)
            and all(isinstance(weight, Variable) for weight in self.weights)
            and len(set(self.weights)) == len(self.weights)
            and {v for v in self.values if isinstance(v, Input | Variable)}
            == {self.x, self.lengths, *self.weights}
            and self.settings <= LAYER_SETTINGS
            and all(
                w in self.weights and {*w.axes} == {*v.axes} for w, v in self.statistics.items()
            )
        )
        if not sound:
            raise TanulError("The layers use values that do not belong to this network.")
        in_running_order(self.values)  # checks the recurrences

    @staticmethod
    def _are_parts(ends: list[End], whole: Value) -> bool:
        are_rows = all(e.value.axes[:1] == (SAMPLES,) and len(e.mask.axes) == 2 for e in ends)
        return not ends or (are_rows and (sum(count(e.value.axes) for e in ends),) == whole.shape)

    def _stages_are_linked(self) -> bool:
        return all(
            stage.sources
            and all(-len(self.tails) <= source < k for source in stage.sources)
            and all(0 <= index < len(self.weights) for index in stage.weights)
            for k, stage in enumerate(self.stages)
        )

    @property
    def output(self) -> Value:
        return self.stages[-1].output

    @property
    def tails(self) -> list[End]:
        """The inputs, even if there is only one."""
        return self.inputs or [End("input", self.x, self.mask)]

    @property
    def heads(self) -> list[End]:
        """The outputs, even if there is only one."""
        return self.outputs or [End(self.stages[-1].label, self.output, self.output_mask)]

    @property
    def updates(self) -> dict[Variable, Value]:
        """Of the statistics that are not frozen."""
        return {old: new for old, new in self.statistics.items() if old not in self.frozen}

    def freeze(self, indices: Collection[int]) -> None:
        """Just these weights. With a rate of 0, a weight gets no gradient and no decay."""
        for k, weight in enumerate(self.weights):
            if k in indices and weight not in self.frozen:
                self.frozen[weight], weight.rate = weight.rate, 0.0
            elif k not in indices and weight in self.frozen:
                weight.rate = self.frozen.pop(weight)

    @cached_property
    def weight_names(self) -> list[str]:
        """Like dense_1/W. Within a layer, a repeated name gets a number."""
        names, uses = [weight.name for weight in self.weights], Counter[str]()
        for k, label in {k: stage.label for stage in self.stages for k in stage.weights}.items():
            name = f"{label}/{self.weights[k].name.rstrip('0123456789')}"
            names[k] = f"{name}_{uses[name]}" if uses[name] else name
            uses[name] += 1
        return names

    def used_by(self, value: Value) -> set[Value]:
        return set(walk([value]))

    @property
    def masks(self) -> list[Value]:
        found: dict[Value, None] = {}
        for value in self.values:
            if value is self.mask or _follows_a_mask(value, value.inputs, found):
                found[value] = None
        return [mask for mask in found if len(mask.axes) == 2]

    @cached_property
    def values(self) -> list[Value]:
        given = [self.x, self.lengths, self.mask, self.output_mask, *self.weights]
        ends = [part for end in (*self.inputs, *self.outputs) for part in (end.value, end.mask)]
        return walk([*given, *(s.output for s in self.stages), *self.statistics.values(), *ends])

    @cached_property
    def settings(self) -> set[str]:
        return {value.name for value in self.values if isinstance(value, Setting)}

    @cached_property
    def numbers_per_row(self) -> int:
        return sum(count(v.axes) for v in self.values if SAMPLES in v.axes and type(v) is not View)

    @cached_property
    def item_count(self) -> int | None:
        """If the input holds indices into a table, as for an embedding: the table's length."""
        return self.items_of(self.x)

    def items_of(self, given: Value) -> int | None:
        lookups = [value for value in self.values if isinstance(value, Gather)]
        direct = [v for v in lookups if given in (v.inputs[1], *v.inputs[1].inputs[1:2])]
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
        still = self.statistics.keys() & (self.statistics if frozen else self.frozen)
        return (_with_running_statistics(program, still) if still else program).in_phase(learning)

    def _without_padding(self, program: Program) -> Program:
        """The program for sequences of full length, which need none of the choosing."""
        always: set[Value] = set()

        def simplify(value: Value, inputs: tuple[Value, ...]) -> Value:
            if value is self.mask or _follows_a_mask(value, inputs, always):
                always.add(ones := expand(as_value(1), value.axes))
                return ones
            if isinstance(value, Map) and value.function == "where" and inputs[0] in always:
                return standing_in_for(value, inputs[1])
            return remade(value, inputs)

        return program.rewritten(simplify)

    def to_record(self) -> Record:
        graph, numbers = write_graph(self.values)
        ends = (self.x, self.lengths, self.mask, self.output_mask)
        links = [[stage.label, stage.sources, stage.weights] for stage in self.stages]
        # Keys that a plain list has no use for are left out: checkpoints hold a digest of this.
        more = {
            "links": links if links != _links_of_a_list(self.stages, self.weights) else None,
            "inputs": [[e.name, numbers[e.value], numbers[e.mask]] for e in self.inputs],
            "outputs": [[e.name, numbers[e.value], numbers[e.mask]] for e in self.outputs],
            "frozen": [[numbers[weight], rate] for weight, rate in self.frozen.items()],
        }
        return {
            "graph": graph,
            "ends": [numbers[value] for value in ends],
            "stages": [[s.name, numbers[s.output], s.weight_count] for s in self.stages],
            "weights": [numbers[weight] for weight in self.weights],
            "updates": [[numbers[old], numbers[new]] for old, new in self.statistics.items()],
        } | {key: part for key, part in more.items() if part}

    @classmethod
    def from_record(cls, record: Record) -> Architecture:
        values: list[Any] = read_graph(record["graph"])
        x, lengths, mask, output_mask = (values[k] for k in record["ends"])
        stages = [Stage(str(name), values[k], int(n)) for name, k, n in record["stages"]]
        weights = [values[k] for k in record["weights"]]
        updates = {values[old]: values[new] for old, new in record["updates"]}
        links = record.get("links") or _links_of_a_list(stages, weights)
        for stage, (label, sources, own) in zip(stages, links, strict=True):
            stage.label, stage.sources, stage.weights = (
                str(label),
                [*map(int, sources)],
                [*map(int, own)],
            )
        inputs, outputs = (
            [End(str(name), values[k], values[j]) for name, k, j in record.get(key, ())]
            for key in ("inputs", "outputs")
        )
        frozen = {values[k]: number("rate", rate) for k, rate in record.get("frozen", ())}
        return cls(x, lengths, mask, output_mask, stages, weights, updates, inputs, outputs, frozen)


def _work(value: Value) -> int:
    if isinstance(value, Spread):
        return sum(count(piece.axes) for piece in value.inputs)
    return count(value.input_axes)


def _links_of_a_list(stages: list[Stage], weights: list[Variable]) -> list[list[Any]]:
    """Each stage follows the one before, and has the next weights."""
    ends = list(accumulate(count(weight.axes) for weight in weights))
    cuts = [0, *(bisect_right(ends, n) for n in accumulate(s.weight_count for s in stages))]
    names = labels([stage.name for stage in stages])
    return [[name, [k - 1], [*range(cuts[k], cuts[k + 1])]] for k, name in enumerate(names)]


def _follows_a_mask(value: Value, inputs: Sequence[Value], masks: Collection[Value]) -> bool:
    """Layers that change the time pass the mask on by a view, or under this name."""
    return value.name == MASK or (isinstance(value, View) and inputs[0] in masks)


def _with_running_statistics(program: Program, statistics: Collection[Value]) -> Program:
    def choose(value: Value, inputs: tuple[Value, ...]) -> Value:
        known = inputs[1] if isinstance(value, Phase) else None
        while isinstance(known, View):  # of a shared layer
            known = known.inputs[0]
        return standing_in_for(value, inputs[1]) if known in statistics else remade(value, inputs)

    return program.rewritten(choose)


def starts(ends: Sequence[End]) -> list[int]:
    """Where each lies in a row of them all, and then where that ends."""
    return [0, *accumulate(count(end.value.axes) for end in ends)]
