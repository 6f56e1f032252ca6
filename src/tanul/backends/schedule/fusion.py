"""Fusion: groups values into kernels, so that most of them never leave the registers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from tanul.backends.schedule.kernels import Access, Buffer, Kernel, Move, Store, Task, add_move
from tanul.backends.schedule.order import in_stages, members
from tanul.program.axes import Axes, Axis, count, in_row_order, joined
from tanul.program.graph import Program, Recurrence, needs, topological_sort, users_of, walk
from tanul.program.operations import Contract, Delay, Gather, Scatter, Spread, View
from tanul.program.values import Arange, Constant, Map, Reduce, Setting, Value, as_value, copy_of

_LARGE = 1 << 16  # numbers in a batch
_QUICK = "add", "subtract", "multiply", "maximum", "minimum", "less", "where", "relu", "copy"


@dataclass
class Fused:
    tasks: list[Task]  # in the order to run them
    variables: list[Buffer]

    @property
    def kernels(self) -> list[Kernel]:
        return [task for task in self.tasks if isinstance(task, Kernel)]


def fuse(program: Program, block: Axis, one_by_one: bool, alone: Collection[Value] = ()) -> Fused:
    """`one_by_one` says that a kernel's points run in sequence, as on a CPU, not all at once.

    Then overlapping windows can be added straight into memory. If not, an overlapping spread is
    left as a kernel's total, for the back end to gather. Nothing is fused with what is `alone`.
    """
    # Through a copy, even a constant or a view is a value that some kernel computes.
    results = [copy_of(value, value.axes) for value in program.results]
    updates = {old: copy_of(new, old.axes) for old, new in reversed(program.updates.items())}
    roots = [*results, *updates.values()]
    fuser = _Fuser(roots, one_by_one, alone)
    for item in in_stages(roots, block, tight_loops=one_by_one):
        fuser.recurrence = item if isinstance(item, Recurrence) else None
        for value in members(item):
            fuser.schedule(value)
    fuser.recurrence = None
    last_readers = {buffer: kernel for kernel in fuser.kernels for buffer in kernel.reads()}
    for variable, value in updates.items():
        fuser.assign(variable, value, last_readers.get(fuser.buffer(variable)))
    fetches = [
        Move(value.axes, None, target=fuser.buffer(value), number=number)
        for number, value in enumerate(program.inputs)
    ]
    outputs = [
        Move(value.axes, None, source=fuser.buffer(value), number=number)
        for number, value in enumerate(results)
    ]
    tasks: list[Task] = [*fetches, *fuser.finished_kernels()]
    for task in tasks:
        for buffer in task.writes():
            buffer.writer = task
    for move in outputs:
        add_move(tasks, move)
    return Fused(tasks, [fuser.buffer(variable) for variable in program.variables])


class _Fuser:
    def __init__(self, roots: list[Value], one_by_one: bool, alone: Collection[Value]) -> None:
        self.one_by_one, self.alone = one_by_one, alone
        self.inline = _inline_values(roots, alone, recomputes=one_by_one)
        self.kernels: list[Kernel] = []
        self.order: dict[Kernel, int] = {}  # of all but those that only clear a buffer
        self.home: dict[Value, Kernel] = {}  # the kernel that computes a value
        self.written: dict[Value, Kernel] = {}  # the last kernel that adds to a spread
        self.buffers: dict[Value, Buffer] = {}
        self.recurrence: Recurrence | None = None

    def schedule(self, value: Value) -> None:
        if isinstance(value, Map) and value not in self.inline:
            self.home[value] = self._kernel_for(value)
            self._read(self.home[value], value.inputs)
        elif isinstance(value, Reduce | Contract):
            self._total(value)
        elif isinstance(value, Spread):
            self._spread(value)
        elif isinstance(value, Gather):
            self.home[value] = self._new_kernel(value.axes)
            self.home[value].loads[value] = self._lookup(self._access(value.inputs[0]), value)
        elif isinstance(value, Scatter):
            entries = value.inputs[0]
            self._clear(value, len(self.kernels))
            self.written[value] = kernel = self._new_kernel(entries.axes)
            self._read(kernel, [entries])
            target = self._lookup(self.buffer(value).at(), value)
            kernel.stores.append(Store(entries, target, add=True))

    def assign(self, variable: Value, value: Value, last_reader: Kernel | None) -> None:
        """Changes a variable where its new value is computed, unless the old is still needed."""
        kernel, buffer = self.home[value], self.buffer(variable)
        is_read_later = self.order[last_reader or kernel] > self.order[kernel]
        reads = [key for key, access in kernel.loads.items() if access.buffer is buffer]
        elsewhere = set(reads) - {variable} or variable in kernel.term()
        if elsewhere or is_read_later:
            kernel = self._new_kernel(value.axes)
            self._read(kernel, [value])
        kernel.stores.append(Store(value, buffer.at()))

    def buffer(self, value: Value) -> Buffer:
        return self.buffers.setdefault(value, Buffer(value))

    def finished_kernels(self) -> list[Kernel]:
        """Only now is it known which values some other kernel reads, and so must be stored."""
        for value, buffer in self.buffers.items():
            if value in self.home:
                self.home[value].stores.append(Store(value, buffer.at()))
        return self.kernels

    def _new_kernel(self, axes: Axes) -> Kernel:
        self.kernels.append(Kernel(axes, self.recurrence))
        self.order[self.kernels[-1]] = len(self.order)
        return self.kernels[-1]

    def _total(self, value: Value) -> None:
        self.home[value] = kernel = self._new_kernel(value.axes)
        kernel.total = value
        self._read(kernel, value.inputs)

    def _kernel_for(self, value: Value) -> Kernel:
        """The kernel that gives the last of the value's inputs, if it runs over the same points."""
        leaves = self._leaves(value.inputs)
        direct = {self.home[leaf] for leaf in leaves if leaf in self.home}
        # These are read at other points than the one just computed, so they must be complete.
        bases = [_base(leaf, self.recurrence) for leaf in leaves if leaf not in self.home]
        complete = {self.home.get(base) or self.written.get(base) for base in bases}
        last_needed = sorted(filter(None, {*direct, *complete}), key=self.order.__getitem__)
        for kernel in [*last_needed[-1:], *self.kernels[-1:]]:
            fits = set(kernel.axes) == set(value.axes) and self._is_open(kernel)
            if fits and kernel not in complete and not any(a.lookup for a in kernel.accesses()):
                return kernel
        return self._new_kernel(value.axes)

    def _is_open(self, kernel: Kernel) -> bool:
        return kernel.recurrence is self.recurrence and kernel.total not in self.alone

    def _leaves(self, values: Sequence[Value]) -> list[Value]:
        behind = topological_sort(values, lambda v: v.inputs if v in self.inline else ())
        return [value for value in behind if value not in self.inline]

    def _read(self, kernel: Kernel, values: Sequence[Value]) -> None:
        for leaf in self._leaves(values):
            if self.home.get(leaf) is not kernel and leaf not in kernel.loads:
                kernel.loads[leaf] = self._access(leaf)

    def _access(self, value: Value) -> Access:
        """Views and delays are not computed: they are other addresses in their source's buffer."""
        if isinstance(value, View):
            return self._access(value.inputs[0]).moved(value.index_map)
        if isinstance(value, Delay):
            buffer = self.buffer(needs(value)[0])
            buffer.margins.add(value.time)
            return buffer.at({value.time: value.time + -value.shift})
        return self.buffer(value).at()

    def _lookup(self, table: Access, lookup: Gather | Scatter) -> Access:
        return Access(table.buffer, table.index_map, (lookup.axis, self._access(lookup.inputs[1])))

    def _spread(self, spread: Spread) -> None:
        """Each piece is written into the spread by the kernel that computes it."""
        overlaps = _overlaps(spread)
        if overlaps and not self.one_by_one:
            self._total(spread)
            return
        writers = []
        for piece, index_map in zip(spread.inputs, spread.index_maps, strict=True):
            kernel = self.home.get(piece)
            if kernel is None or not self._is_open(kernel):
                kernel = self._new_kernel(piece.axes)
                self._read(kernel, [piece])
            kernel.stores.append(Store(piece, self.buffer(spread).at(index_map), add=overlaps))
            writers.append(self.kernels.index(kernel))
        self.written[spread] = self.kernels[max(writers)]
        if overlaps:
            self._clear(spread, min(writers))

    def _clear(self, value: Value, before: int) -> None:
        zeros = Store(as_value(0), self.buffer(value).at())
        self.kernels.insert(before, Kernel(value.axes, self.recurrence, stores=[zeros]))


def _base(value: Value, recurrence: Recurrence | None) -> Value:
    """The value whose buffer is read. A recurrence's own past is complete already."""
    while isinstance(value, View | Delay):
        if isinstance(value, Delay) and recurrence and value in recurrence.values:
            break
        value = needs(value)[0]
    return value


def _inline_values(roots: list[Value], alone: Collection[Value], recomputes: bool) -> set[Value]:
    """The values that are computed where they are used, and have no kernel of their own."""
    values = walk(roots)
    users, ends = users_of(values), set(roots)
    inline: set[Value] = set()
    free: set[Value] = set()  # those that read no memory, and so are cheap to compute again
    for value in values:
        addressed = any(
            user in alone or not isinstance(user, Map | Reduce | Contract) for user in users[value]
        )
        if isinstance(value, Constant | Setting | Arange):
            free.add(value)
        elif isinstance(value, Map) and value not in ends and not addressed:
            first, *others = users[value]
            same_points = set(first.input_axes + first.axes) == set(value.axes)
            if free.issuperset(value.inputs):
                free.add(value)
            elif (
                value.function == "copy"
                or (not others and same_points and not isinstance(first, Contract))
                or (recomputes and others and _is_cheaper_than_memory(value, users[value], inline))
            ):
                inline.add(value)
    return inline | free


def _is_cheaper_than_memory(value: Value, users: list[Value], inline: set[Value]) -> bool:
    """Whether a large value comes from a single other one by a few quick operations."""
    size = count(value.axes)
    if size < _LARGE or any(isinstance(u, Contract) or count(u.input_axes) > size for u in users):
        return False
    steps = topological_sort([value], lambda v: v.inputs if v in inline or v is value else ())
    own = [v for v in steps if v in inline or v is value]
    read = [v for v in steps if v not in own and count(v.axes) == size]
    is_quick = all(isinstance(v, Map) and v.function in _QUICK for v in own)
    return is_quick and len(own) <= 8 and len(read) == 1


def _overlaps(spread: Spread) -> bool:
    """Whether two of the pieces' elements land on the same index."""
    moved = joined(*spread.index_maps)
    if not moved:
        return len(spread.inputs) > 1
    hits = []
    for index_map in spread.index_maps:
        flat = in_row_order(moved).through(index_map)
        grids = np.indices([axis.size for axis in flat.steps], sparse=True)
        steps = (step * grid for step, grid in zip(flat.steps.values(), grids, strict=True))
        hits.append(np.ravel(sum(steps, np.array(flat.start))))
    return bool(np.bincount(np.concatenate(hits)).max() > 1)
