"""A program as one C function for one sample: a nest of loops for each fused kernel."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from tanul.backends.c_printer import FUNCTIONS, formulas, literal, position
from tanul.backends.schedule.fusion import fuse
from tanul.backends.schedule.kernels import Access, Buffer, Kernel, Move, Task
from tanul.backends.schedule.loops import Loop, nest, reuse_memory
from tanul.export.bundle import Array, Part
from tanul.export.c_memory import in_reading_order, lay_out, lifetimes, share_memory
from tanul.program.axes import SAMPLES, Axes, Axis, without
from tanul.program.operations import Spread
from tanul.program.values import Arange, Value, Variable

Indices = dict[Axis, str]  # the loops' variables
_IN_A_LINE = 6
_KINDS = {"float64": ("double", ""), "float32": ("float", "f"), "int8": ("signed char", "")}


class Constants:
    """The arrays of a file. Functions that use the same numbers share them."""

    def __init__(self) -> None:
        self.arrays: dict[tuple[str, bytes], tuple[str, Array]] = {}
        self.wanted = 0  # bytes, were nothing shared

    def name(self, array: Array, about: str) -> str:
        self.wanted += array.nbytes
        word = re.sub("[^A-Za-z0-9]", "", about)[:20]
        name = f"table{len(self.arrays)}" + f"_{word}" * bool(word)
        return self.arrays.setdefault((array.dtype.str, array.tobytes()), (name, array))[0]

    @property
    def size(self) -> int:
        return sum(array.nbytes for _, array in self.arrays.values())

    def text(self) -> str:
        lines = []
        for name, array in self.arrays.values():
            kind, end = _KINDS[array.dtype.name]
            # NumPy writes the fewest digits that give the same bits back.
            texts = array.ravel().astype(str).tolist()
            numbers = ["NAN" if text == "nan" else text + end for text in texts]
            rows = (numbers[k : k + _IN_A_LINE] for k in range(0, array.size, _IN_A_LINE))
            lines.append(f"static const {kind} {name}[{array.size}] = {{")
            lines += [*(f"  {', '.join(row)}," for row in rows), "};"]
        return "\n".join(lines)


class Function:
    """`name(in0, ..., out0, ..., work)`. `kinds` are the C types of the inputs and the results."""

    def __init__(self, name: str, part: Part, kinds: Sequence[str], constants: Constants) -> None:
        self.name, self.double, self.kinds = name, part.double, kinds
        self.kind = "double" if part.double else "float"
        fused = fuse(part.program, SAMPLES, one_by_one=True)
        for access in (one for kernel in fused.kernels for one in kernel.accesses()):
            if access.lookup and access.lookup[0].size == 1:  # its index would lie unused
                access.lookup = None
        self.items = nest(fused.kernels, SAMPLES, by_block=False)
        self.used = reuse_memory(self.items)
        self.ends = {
            buffer: f"{'in' if task.target else 'out'}{task.number}"
            for task in fused.tasks
            if isinstance(task, Move) and (buffer := task.target or task.source)
        }
        self.names = dict(self.ends)
        for buffer in self.ends:
            buffer.reused = set()
        for buffer in [*self.ends, *self.used]:
            lay_out(buffer, buffer.axes)
        for buffer in (one for one in self.used if isinstance(one.value, Variable)):
            axes = in_reading_order(buffer, fused.kernels)
            lay_out(buffer, axes)
            array = part.tables[buffer.value]
            if array.dtype != np.int8:
                array = array.astype(np.float64 if part.double else np.float32)
            array = array.transpose([buffer.axes.index(axis) for axis in axes])
            self.names[buffer] = constants.name(array, buffer.value.name)
        self.lives = lifetimes(self.items, set(self.used) - set(self.names))
        self.offsets = share_memory(self.lives)
        self.names |= {buffer: f"b{k}" for k, buffer in enumerate(self.lives)}
        self.work = max((start + b.size for b, start in self.offsets.items()), default=0)

    def text(self) -> str:
        ends = sorted(self.ends.values(), key=lambda end: (end[0], len(end), end))
        pairs = zip(ends, self.kinds, strict=True)
        parameters = [f"{'const ' * (end[0] == 'i')}{kind} *{end}" for end, kind in pairs]
        body = [f"(void){end};" for buffer, end in self.ends.items() if buffer not in self.used]
        body += [] if self.work else ["(void)work;"]
        for now, item in enumerate(self.items):
            for buffer in (one for one, life in self.lives.items() if life.start == now):
                body += self._declare(buffer)
            body += self._item(item, {})
        head = f"static void {self.name}({', '.join(parameters)}, {self.kind} *work)"
        return "\n".join(_block(head, body))

    def _declare(self, buffer: Buffer) -> list[str]:
        name = self.names[buffer]
        lines = [f"{self.kind} *const {name} = work + {self.offsets[buffer]};"]
        if buffer.margins or isinstance(buffer.value, Spread):  # parts of these are never written
            lines.append(f"for (long k = 0; k < {buffer.size}; k++) {name}[k] = 0;")
        return lines

    def _item(self, item: Task | Loop, at: Indices) -> list[str]:
        if isinstance(item, Loop):
            last = item.axis.size - 1
            turns = f"t = {last}; t >= 0; t--" if item.backwards else f"t = 0; t <= {last}; t++"
            body = [line for one in item.body for line in self._item(one, {item.axis: "t"})]
            return _block(f"for (long {turns})", body)
        assert isinstance(item, Kernel)
        axes = without(item.axes, at)
        at = at | {axis: f"i{k}" for k, axis in enumerate(axes)}
        lines, names = self._formulas(item, item.finish(), at, total="total")
        lines += [
            f"{self._element(s.access, at)} {'+=' if s.add else '='} {names[s.value]};"
            for s in item.stores
        ]
        return _loops(axes, at, self._total(item, at) + lines)

    def _total(self, kernel: Kernel, at: Indices) -> list[str]:
        if kernel.total is None:
            return []
        at = at | {axis: f"k{k}" for k, axis in enumerate(kernel.summed)}
        lines, names = self._formulas(kernel, kernel.term(), at)
        term = " * ".join(names[value] for value in kernel.total.inputs)
        lines.append(f"total = {FUNCTIONS[kernel.function].format(term, 'total')};")
        start = f"{self.kind} total = {literal(kernel.neutral, self.double)};"
        return [start, *_loops(kernel.summed, at, lines)]

    def _formulas(
        self, kernel: Kernel, values: list[Value], at: Indices, total: str = ""
    ) -> tuple[list[str], dict[Value, str]]:
        def leaf(value: Value) -> str:
            if value in kernel.loads:
                return self._element(kernel.loads[value], at)
            if isinstance(value, Arange):
                return f"({self.kind}){at[value.axes[0]]}" if value.axes[0].size > 1 else "0"
            return total

        return formulas(kernel, values, leaf, self.double)

    def _element(self, access: Access, at: Indices) -> str:
        if access.lookup:
            axis, index = access.lookup
            at = at | {axis: f"INSIDE({self._element(index, at)}, {axis.size - 1})"}
        return f"{self.names[access.buffer]}[{position(access.offset, at)}]"


def _loops(axes: Axes, at: Indices, body: list[str]) -> list[str]:
    heads = [f"for (long {at[a]} = 0; {at[a]} < {a.size}; {at[a]}++)" for a in axes if a.size > 1]
    for head in reversed(heads or [""]):
        body = _block(head, body)
    return body


def _block(head: str, body: Iterable[str]) -> list[str]:
    return [f"{head} {{".strip(), *(f"  {line}" for line in body), "}"]
