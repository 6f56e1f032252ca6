"""Walking and rewriting a graph of values."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import is_
from typing import Any

from tanul.errors import TanulError
from tanul.program.axes import Axis
from tanul.program.operations import Delay, Phase, index_maps_of
from tanul.program.values import Input, Setting, Value, Variable, copy_of, expand


@dataclass
class Program:
    """One step's work on one batch: give the results, then change the variables, all at once.

    A back end may fill a batch up with copies of a real row, so a sum over the samples must
    leave those out, as `tanul.math.sum` does.
    """

    inputs: list[Input]
    variables: list[Variable]
    results: list[Value] = field(default_factory=list)
    updates: dict[Variable, Value] = field(default_factory=dict)

    @property
    def roots(self) -> list[Value]:
        return [*self.results, *self.updates.values()]

    @property
    def settings(self) -> list[str]:
        return sorted({value.name for value in walk(self.roots) if isinstance(value, Setting)})

    def rewritten(self, change: Change) -> Program:
        new = rewrite([*self.inputs, *self.roots], change)
        inputs = [value for old in self.inputs if isinstance(value := new[old], Input)]
        updates = {variable: new[value] for variable, value in self.updates.items()}
        return Program(inputs, self.variables, [new[value] for value in self.results], updates)

    def in_phase(self, learning: bool) -> Program:
        def choose(value: Value, inputs: tuple[Value, ...]) -> Value:
            if isinstance(value, Phase):
                return standing_in_for(value, inputs[not learning])
            return remade(value, inputs)

        return self.rewritten(choose)


@dataclass(eq=False)
class Recurrence:
    """Values that depend on their own past, in the order to compute them at each time step."""

    time: Axis
    backwards: bool
    values: list[Value]


def needs(value: Value) -> Sequence[Value]:
    """The inputs of a value, counting those from another time step."""
    if not isinstance(value, Delay):
        return value.inputs
    if value.source is None:
        raise TanulError(f"{value!r} was never told which value to follow.")
    return [value.source]


def topological_sort[Node](
    roots: Iterable[Node], needed: Callable[[Node], Sequence[Node]]
) -> list[Node]:
    """All that the roots need, each after what it needs. A stack, as networks can be deep."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Any, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(needed(node))))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


def walk(roots: Iterable[Value]) -> list[Value]:
    """Every value behind the roots, each after its inputs."""
    values = topological_sort(roots, needs)
    has_cycles = any(isinstance(value, Delay) for value in values)
    return topological_sort(values, lambda value: value.inputs) if has_cycles else values


def users_of(values: Iterable[Value]) -> dict[Value, list[Value]]:
    users = defaultdict(list)
    for value in values:
        for needed in dict.fromkeys(needs(value)):
            users[needed].append(value)
    return users


def in_running_order(roots: Sequence[Value]) -> list[Value | Recurrence]:
    """Like `walk`, but with each cycle of values gathered into a recurrence."""
    values = walk(roots)
    users = users_of(values)
    recurrences: dict[Value, Recurrence] = {}
    for delay in values:
        if isinstance(delay, Delay) and delay not in recurrences:
            cycle = set(walk([delay]))
            cycle &= set(topological_sort(users[delay], users.__getitem__))
            recurrence = _recurrence(delay, [value for value in values if value in cycle])
            recurrences |= dict.fromkeys(cycle, recurrence)

    def needed(item: Value | Recurrence) -> list[Value | Recurrence]:
        members = item.values if isinstance(item, Recurrence) else [item]
        return [recurrences.get(other, other) for value in members for other in needs(value)]

    return topological_sort([recurrences.get(root, root) for root in roots], needed)


def _recurrence(delay: Delay, values: list[Value]) -> Recurrence:
    direction = delay.time, delay.shift
    for value in values:
        is_moved = any(delay.time in index_map for index_map in index_maps_of(value))
        is_other = isinstance(value, Delay) and (value.time, value.shift) != direction
        if is_other or delay.time not in value.axes or is_moved:
            raise TanulError(f"{value!r} is in a recurrence, so it can see only one time step.")
    return Recurrence(delay.time, delay.shift < 0, values)


Change = Callable[[Value, tuple[Value, ...]], Value]


def remade(value: Value, inputs: tuple[Value, ...]) -> Value:
    """The same operation on other inputs."""
    is_same = all(map(is_, inputs, value.inputs, strict=True)) and not isinstance(value, Delay)
    return value if is_same else replace(value, inputs=inputs)


def standing_in_for(old: Value, new: Value) -> Value:
    """The new value, under the old one's name if that had one."""
    if old.name:
        return copy_of(new, old.axes, old.name)
    return expand(new, old.axes)


def rewrite(roots: Iterable[Value], change: Change) -> dict[Value, Value]:
    """A new value for each old one, from `change(old value, its new inputs)`."""
    new: dict[Value, Value] = {}
    for value in walk(roots):
        new[value] = change(value, tuple(new[old] for old in value.inputs))
    for old, value in new.items():
        if isinstance(old, Delay) and isinstance(value, Delay):
            value.follow(new[needs(old)[0]])
    return new
