"""The code for a kernel. This one generator serves every layer, forward and backward.

for each tile of points:
    sums = 0, in registers
    for each summed index: sums += term            (FMAs, for a product)
    for each point of the tile: epilogue and store  (bias, activation, update)
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from tanul.backends.integers import ceil_div
from tanul.backends.native import functions
from tanul.backends.native.bfloat16 import PairedContract, add_paired_products
from tanul.backends.native.code import Index, Int, Vector, iota
from tanul.backends.native.frame import Frame, Point, thread_share
from tanul.backends.native.layout import CACHE_LINE
from tanul.backends.native.panels import L1_FLOATS
from tanul.backends.native.tiles import CACHE
from tanul.backends.schedule.kernels import Access, Kernel, Store
from tanul.program.axes import Axis
from tanul.program.values import Arange, Constant, Map, Setting, Value

Cell = Mapping[Axis, int]  # an element of a tile, counted in elements from its origin
Span = tuple[Index, Index]
Spans = Mapping[Axis, Span]
_AHEAD = 12  # terms of a sum, which take as long as a read from the L3 cache


class KernelWriter:
    def __init__(self, kernel: Kernel, frame: Frame) -> None:
        self.kernel, self.frame, self.code = kernel, frame, frame.code
        self.tiling = frame.plan.tilings[kernel]
        self.identity = self.code.constant(kernel.neutral, self.tiling.width)
        self.term, self.epilogue = kernel.term(), kernel.finish()
        uses_settings = any(isinstance(value, Setting) for value in self.term + self.epilogue)
        self.settings = frame.settings() if uses_settings else ""

    def write(self) -> None:
        tiling = self.tiling
        with ExitStack() as stack:
            spans: dict[Axis, Span] = {axis: (0, self._iterations(axis)) for axis in tiling.loops}
            if self.frame.is_shared and tiling.split:
                spans[tiling.split] = stack.enter_context(
                    thread_share(self.code, spans[tiling.split][1])
                )
            spans = stack.enter_context(self._cut(spans, tiling.slab))
            every = {axis: (0, self._iterations(axis)) for axis in tiling.summed}
            terms = stack.enter_context(self._cut(every, tiling.panel))
            origin: dict[Axis, Index] = {}
            parts: dict[Axis, Span] = {}
            number: Index = 0  # of the tile
            for axis, (low, high) in spans.items():
                size = tiling.tile.get(axis, 1)
                origin[axis] = start = stack.enter_context(self.code.loop(low, high, size))
                if tiling.panel:
                    number = number * ceil_div(tiling.iterations(axis), size) + start // size
                if size > 1:
                    parts[axis] = 0, size
                if size > 1 and not (isinstance(high, int) and high % size == 0):
                    # The last tile is moved back to fit, and finishes only its new points.
                    origin[axis] = self.code.maximum(self.code.minimum(start, high - size), 0)
                    parts[axis] = start - origin[axis], self.code.minimum(high - origin[axis], size)
            if tiling.panel:
                self._write_panel(origin, parts, terms, number)
            else:
                self._write_tile(origin, parts, terms)

    @contextmanager
    def _cut(self, spans: Spans, sizes: Mapping[Axis, int]) -> Iterator[dict[Axis, Span]]:
        """Loops over pieces of these sizes, and gives the iterations that one of them takes."""
        piece = dict(spans)
        with ExitStack() as stack:
            for axis, size in sizes.items():
                start = stack.enter_context(self.code.loop(*spans[axis], size))
                piece[axis] = start, self.code.minimum(start + size, spans[axis][1])
            yield piece

    def _write_tile(self, origin: Point, parts: Spans, terms: Spans) -> None:
        if self.kernel.total is None:
            self._write_epilogue(self._point(origin), None)
            return
        self._prefetch(origin, parts)
        sums = self._write_sums(self._point(origin), terms, lambda k: self.identity)
        if len(sums) == 1:
            self._write_epilogue(self._point(origin), sums[0])
            return
        spilled = self.code.alloca(self.tiling.tile_floats)
        self._spill(sums, spilled)
        self._epilogue_from(spilled, origin, parts)

    def _write_panel(self, origin: Point, parts: Spans, terms: Spans, number: Index) -> None:
        """The tile's sums go on from where the last panel left them."""
        code, tiling, frame = self.code, self.tiling, self.frame
        spilled = code.at(frame.starts[frame.plan.spilled], number * tiling.tile_floats)
        done = sum(terms[axis][0] for axis in tiling.panel)
        left = sum(self._iterations(axis) - terms[axis][1] for axis in tiling.panel)
        with code.when(code.compare(done, "eq", 0)):
            self._spill([self.identity] * math.prod(tiling.tile.values()), spilled)

        def so_far(k: int) -> Vector:
            return code.load(code.at(spilled, k * tiling.width), tiling.width)

        self._spill(self._write_sums(self._point(origin), terms, so_far), spilled)
        with code.when(code.compare(left, "eq", 0)):
            self._epilogue_from(spilled, origin, parts)

    def _prefetch(self, origin: Point, parts: Spans) -> None:
        """What the epilogue reads from far memory can come while the sums are worked out."""
        loads = (self.kernel.loads[value] for value in self.epilogue if value in self.kernel.loads)
        if far := [access for access in loads if access.buffer.size > CACHE]:
            with self._cells(origin, parts) as (point, _):
                for access in far:
                    self.code.prefetch(self.frame.address(access.buffer, access.offset, point))

    @contextmanager
    def _cells(self, origin: Point, parts: Spans) -> Iterator[tuple[Point, Index]]:
        """Loops over a tile. Gives each point, and its number within the tile."""
        with ExitStack() as stack:
            inside = {a: stack.enter_context(self.code.loop(*parts[a])) for a in self.tiling.tile}
            number: Index = 0
            for axis, size in self.tiling.tile.items():
                number = number * size + inside[axis]
            yield self._point({axis: origin[axis] + inside.get(axis, 0) for axis in origin}), number

    def _spill(self, sums: list[Vector], pointer: str) -> None:
        for k, total in enumerate(sums):
            total.store(self.code.at(pointer, k * self.tiling.width))

    def _epilogue_from(self, pointer: str, origin: Point, parts: Spans) -> None:
        """A loop over memory: written out for each sum, the epilogue compiles too slowly."""
        width = self.tiling.width
        with self._cells(origin, parts) as (point, number):
            total = self.code.load(self.code.at(pointer, number * width), width)
            self._write_epilogue(point, total)

    def _write_sums(
        self, origin: Point, terms: Spans, start: Callable[[int], Vector]
    ) -> list[Vector]:
        tiling, total = self.tiling, self.kernel.total
        assert total is not None
        ranges = [
            range(0, n * self.tiling.step(a), self.tiling.step(a)) for a, n in tiling.tile.items()
        ]
        cells = [dict(zip(tiling.tile, at, strict=True)) for at in itertools.product(*ranges)]
        if len(cells) > self.frame.plan.processor.registers // 2:
            self._free_registers()
        sums = [start(k) for k in range(len(cells))]
        with ExitStack() as stack:
            point = dict(origin)
            for axis, span in terms.items():
                iteration = stack.enter_context(self.code.loop(*span, carried=sums))
                point[axis] = iteration * self.tiling.step(axis)
            reader = _Reader(self, point, tiling.width)
            self._look_ahead(reader, cells[-1])
            mask = reader.mask() if tiling.vector in self.kernel.summed else None
            for k in self._working_order(cells):
                factors = reader.evaluate(self.term, total.inputs, cells[k])
                if isinstance(total, PairedContract):
                    new = add_paired_products(factors[0], factors[1], sums[k])
                elif len(factors) == 2:
                    new = factors[0].intrinsic("fmuladd", factors[1], sums[k])
                else:
                    new = functions.apply(self.kernel.function, [sums[k], *factors])
                sums[k] = mask.choose(new, sums[k]) if mask else new
        return sums

    def _look_ahead(self, reader: _Reader, last: Cell) -> None:
        """A processor foresees reads along a row, but not a few numbers from each of many rows."""
        tiling, within = self.tiling, 1  # terms in one iteration
        for axis in reversed(tiling.summed):
            if within * tiling.iterations(axis) > 2 * _AHEAD:
                break
            within *= tiling.iterations(axis)
        else:
            return
        for access in self.kernel.operands():
            step = access.offset.step(axis) * tiling.step(axis)
            reach = sum(access.offset.step(along) * n for along, n in last.items())
            is_far = access.buffer.size > 2 * L1_FLOATS and abs(step) >= 4 * CACHE_LINE
            if is_far and 0 <= reach < 2 * CACHE_LINE:
                self.code.prefetch(reader.address(access, ceil_div(_AHEAD, within) * step + reach))

    def _free_registers(self) -> None:
        """An empty instruction that claims every vector register.

        Without it, LLVM keeps the epilogue's constants in registers, and some sums in memory.
        """
        processor = self.frame.plan.processor
        if name := {"x86_64": "xmm", "aarch64": "q"}.get(processor.family):
            claims = ",".join(f"~{{{name}{k}}}" for k in range(processor.registers))
            self.code.emit(f'call void asm sideeffect "", "{claims}"() nounwind')

    def _write_epilogue(self, point: Point, total: Vector | None) -> None:
        across_lanes = self.tiling.vector in self.kernel.summed
        while total and across_lanes and total.width > 1:
            half = total.width // 2
            halves = [total.shuffle(range(half)), total.shuffle(range(half, 2 * half))]
            total = functions.apply(self.kernel.function, halves)
        reader = _Reader(self, point, 1 if across_lanes else self.tiling.width, total)
        stores = self.kernel.stores
        results = reader.evaluate(self.epilogue, [store.value for store in stores], {})
        for store, result in zip(stores, results, strict=True):
            address = reader.address(store.access)
            new = result + self.code.load(address, result.width) if store.add else result
            new.store(address, None if self._may_overrun(store) else reader.mask())

    def _may_overrun(self, store: Store) -> bool:
        """Whether a last, part-filled vector would reach only into the padding of its own row."""
        buffer, inner = store.access.buffer, self.frame.plan.inner[store.access.buffer]
        if inner is None or inner in buffer.margins or self.tiling.vector is None:
            return False
        index = store.access.index_map[inner]
        return index.steps == {self.tiling.vector: 1} and inner.size == self.tiling.vector.size

    def _working_order(self, cells: list[dict[Axis, int]]) -> list[int]:
        """Cells that share a load of the more varied operand go together: it needs one register."""
        loads = [access.offset for access in self.kernel.operands()]
        offsets = [[sum(o.step(a) * n for a, n in cell.items()) for cell in cells] for o in loads]
        varied = max(offsets, key=lambda each: len(set(each)), default=[0] * len(cells))
        return sorted(range(len(cells)), key=varied.__getitem__)

    def _iterations(self, axis: Axis) -> Index:
        return self.frame.length(axis) if axis is self.frame.block else self.tiling.iterations(axis)

    def _point(self, iterations: Point) -> Point:
        inner = {axis: k * self.tiling.step(axis) for axis, k in iterations.items()}
        return {**self.frame.outer, **inner}


class _Reader:
    """Gives values at one point of the loops, or a cell away from it. Nothing is made twice."""

    def __init__(
        self, writer: KernelWriter, point: Point, width: int, total: Vector | None = None
    ) -> None:
        self.writer, self.point, self.width, self.total = writer, point, width, total
        self.code, self.kernel = writer.code, writer.kernel
        self.vector = writer.tiling.vector if width > 1 else None
        self.origins: dict[Access, str] = {}
        self.known: dict[tuple[Value, tuple[int, ...]], Vector] = {}
        self.loaded: dict[tuple[Access, int], Vector] = {}

    def evaluate(self, values: list[Value], wanted: Sequence[Value], cell: Cell) -> list[Vector]:
        here: dict[Value, Vector] = {}
        for value in values:
            key = value, tuple(cell.get(axis, 0) for axis in value.axes)
            if key not in self.known:
                self.known[key] = self._make(value, here, cell)
            here[value] = self.known[key]
        return [functions.as_number(here[value]) for value in wanted]

    def _make(self, value: Value, here: dict[Value, Vector], cell: Cell) -> Vector:
        if value in self.kernel.loads:
            return self._load(self.kernel.loads[value], cell)
        match value:
            case Map():
                return functions.apply(value.function, [here[v] for v in value.inputs])
            case Constant():
                return self.code.constant(value.number, self.width)
            case Setting():
                # Loaded where it is used: kept in a register, it would push a sum out of one.
                offset = self.writer.frame.plan.settings.index(value.name)
                setting = self.code.load(self.code.at(self.writer.settings, offset), 1)
                return setting.broadcast(self.width)
            case Arange():
                (axis,) = value.axes
                start = self.point[axis] + cell.get(axis, 0)
                whole = iota(self.code, start, self.width, step=int(axis is self.vector))
                return whole.cast("sitofp", "float")
        assert self.total is not None
        return self.total

    def _load(self, access: Access, cell: Cell) -> Vector:
        offset = access.offset
        key = access, sum(offset.step(axis) * n for axis, n in cell.items())
        if key not in self.loaded:
            width = self.width if self.vector and offset.step(self.vector) else 1
            vector = self.code.load(self.address(access, key[1]), width, in_order=bool(cell))
            self.loaded[key] = vector.broadcast(self.width)
        return self.loaded[key]

    def address(self, access: Access, offset: int = 0) -> str:
        if access not in self.origins:
            point = dict(self.point)
            if access.lookup:
                point[access.lookup[0]] = self._index(*access.lookup)
            self.origins[access] = self.writer.frame.address(access.buffer, access.offset, point)
        return self.code.at(self.origins[access], offset)

    def _index(self, axis: Axis, access: Access) -> Index:
        number = self.code.load(self.address(access), 1)
        # Written so that NaN gives 0 too: whatever the data holds, this stays inside the table.
        number = (number > 0).choose(functions.minimum(number, number.like(2.0**30)), 0)
        whole = self.code.make(f"bitcast <1 x i64> {number.cast('fptosi', 'i64')} to i64")
        return self.code.minimum(Int(self.code, whole), axis.size - 1)

    def mask(self) -> Vector | None:
        """Which lanes are within the vector's axis, if some may not be."""
        if self.vector is None or self.vector.size % self.width == 0:
            return None
        return iota(self.code, self.point[self.vector], self.width).compare("slt", self.vector.size)
