"""What a scheduled program is made of: buffers, and kernels that read and write them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf

from tanul.program.axes import Axes, Axis, IndexMap, Position, as_position, without
from tanul.program.graph import Recurrence, topological_sort
from tanul.program.values import Reduce, Value, Variable


@dataclass(eq=False)
class Buffer:
    """Memory for one value. It starts as zeros, and what no kernel writes stays zero."""

    value: Value
    margins: set[Axis] = field(default_factory=set)  # with a zero at each end, for a delay to read
    reused: set[Axis] = field(default_factory=set)  # loops whose iterations all use the same memory
    layout: Position = field(default_factory=Position)  # an element's offset
    size: int = 0
    writer: Task | None = None  # the last task that writes it

    @property
    def axes(self) -> Axes:
        return self.value.axes

    def at(self, index_map: IndexMap | None = None) -> Access:
        index_map = index_map or {}
        return Access(self, {axis: as_position(index_map.get(axis, axis)) for axis in self.axes})


@dataclass(eq=False)
class Access:
    """Which element of a buffer is meant, at each point of a kernel's loops."""

    buffer: Buffer
    index_map: IndexMap
    lookup: tuple[Axis, Access] | None = None  # an axis that is no loop: its index is read there

    _known: tuple[Position, Position] | None = None  # a layout, and the offset in it

    @property
    def offset(self) -> Position:
        if self._known is None or self._known[0] is not self.buffer.layout:
            self._known = self.buffer.layout, self.buffer.layout.through(self.index_map)
        return self._known[1]

    def moved(self, index_map: IndexMap) -> Access:
        moved = {axis: index.through(index_map) for axis, index in self.index_map.items()}
        return Access(self.buffer, moved)


@dataclass(eq=False)
class Store:
    value: Value
    access: Access
    add: bool = False  # to what is there, because several points write the same element


@dataclass(eq=False)
class Task:
    """Work for each point along some axes."""

    axes: Axes
    recurrence: Recurrence | None

    def reads(self) -> Iterator[Buffer]:
        return iter(())

    def writes(self) -> Iterator[Buffer]:
        return iter(())

    def buffers(self) -> list[Buffer]:
        return [*self.reads(), *self.writes()]


@dataclass(eq=False)
class Kernel(Task):
    """At each point: work out `total`, a sum or maximum, if there is one; then the stores.

    A value is loaded if it is in `loads`, and otherwise computed from its inputs, in registers.
    """

    total: Value | None = None
    loads: dict[Value, Access] = field(default_factory=dict)
    stores: list[Store] = field(default_factory=list)

    @property
    def summed(self) -> Axes:
        return without(self.total.input_axes, self.axes) if self.total is not None else ()

    @property
    def function(self) -> str:
        """What joins the terms of the total."""
        return self.total.function if isinstance(self.total, Reduce) else "add"

    @property
    def neutral(self) -> float:
        """The total of no terms."""
        return {"add": 0.0, "maximum": -inf, "minimum": inf}[self.function]

    def accesses(self) -> list[Access]:
        return [*self.loads.values(), *(store.access for store in self.stores)]

    def reads(self) -> Iterator[Buffer]:
        yield from (access.buffer for access in self.loads.values())
        yield from (access.lookup[1].buffer for access in self.accesses() if access.lookup)

    def writes(self) -> Iterator[Buffer]:
        yield from (store.access.buffer for store in self.stores)

    def term(self) -> list[Value]:
        """The values that each term of the total needs, each after its inputs."""
        return self._behind(self.total.inputs if self.total is not None else ())

    def operands(self) -> list[Access]:
        """What each term of the total loads."""
        return [self.loads[value] for value in self.term() if value in self.loads]

    def finish(self) -> list[Value]:
        """The values that the stores need, each after its inputs."""
        return self._behind([store.value for store in self.stores])

    def _behind(self, roots: Sequence[Value]) -> list[Value]:
        return topological_sort(
            roots, lambda value: () if value in self.loads or value is self.total else value.inputs
        )


@dataclass(eq=False)
class Move(Task):
    """Copies numbers: from the batch's rows if there is no source, and to a result if no target."""

    source: Buffer | None = None
    target: Buffer | None = None
    number: int = 0  # of the data or the result

    def reads(self) -> Iterator[Buffer]:
        return iter([self.source] if self.source else [])

    def writes(self) -> Iterator[Buffer]:
        return iter([self.target] if self.target else [])


class Barrier(Task):
    """No thread goes on until all have come here."""


def add_move(tasks: list[Task], move: Move, at_once: Axis | None = None) -> None:
    """Inserts a move as soon as its source is complete, along `at_once` wholly."""
    source = move.source
    # What is written to a variable is for the next step.
    is_old = source is None or isinstance(source.value, Variable)
    at = 0 if is_old or not source or not source.writer else tasks.index(source.writer) + 1
    recurrence = tasks[at - 1].recurrence if at else None
    if move.target and recurrence and recurrence.time is not at_once:  # it can go step by step too
        move.recurrence = recurrence
    else:
        while recurrence and at < len(tasks) and tasks[at].recurrence is recurrence:
            at += 1
    tasks.insert(at, move)
    if move.target:
        move.target.writer = move
