"""CUDA source for one task. `member` is this block's number among the `team` that shares it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from math import prod

from tanul.backends.c_printer import FUNCTIONS, formulas, literal, position
from tanul.backends.cuda.mapping import UNROLLED, VECTOR, WARP
from tanul.backends.cuda.plan import Plan
from tanul.backends.schedule.kernels import Access, Buffer, Kernel, Move, Task
from tanul.program.axes import Axes, Axis, IndexMap, Position, count, in_row_order, without
from tanul.program.operations import Spread
from tanul.program.values import Arange, Setting, Value


class Text:
    """Lines of C, indented by their braces."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 0

    def add(self, *lines: str) -> None:
        self.lines += ["  " * self._depth + line for line in lines]

    @contextmanager
    def block(self, head: str = "") -> Iterator[None]:
        self.add(f"{head} {{".strip())
        self._depth += 1
        yield
        self._depth -= 1
        self.add("}")

    @contextmanager
    def loop(self, index: str, iterations: int, unroll: int | None = None) -> Iterator[None]:
        self.add(f"#pragma unroll {unroll or iterations}")
        with self.block(f"for (int {index} = 0; {index} < {iterations}; {index}++)"):
            yield

    def unravel(self, number: str, sizes: Mapping[str, int]) -> None:
        """Splits a number into named indices, of which the last counts fastest."""
        below = 1
        for k, (name, size) in reversed(list(enumerate(sizes.items()))):
            self.add(
                f"const int {name} = (unsigned)({number}) / {below}{f' % {size}' if k else ''};"
            )
            below *= size


class TaskWriter:
    def __init__(self, plan: Plan, text: Text, names: Mapping[Buffer, str], around: Axes) -> None:
        self.plan, self.text, self.names, self.around = plan, text, names, around
        self.threads = plan.specs.threads
        self.indices = {axis: "block" if axis is plan.blocks.block else "time" for axis in around}

    def write(self, task: Task) -> None:
        if isinstance(task, Move):
            self._write_move(task)
        elif isinstance(task, Kernel):
            self.kernel, self.mapping = task, self.plan.mappings[task]
            if task.stores[0].add:
                self._write_scatter()
            else:
                with self.text.block(
                    f"for (int job = member; job < {self.mapping.jobs}; job += team)"
                ):
                    self._write_job()

    def _index(self, axis: Axis) -> str:
        return self.indices.setdefault(axis, f"i{len(self.indices)}")

    def _element(self, access: Access) -> str:
        indices = dict(self.indices)
        if access.lookup:
            axis, index = access.lookup
            indices[axis] = f"inside({self._read(index)}, {axis.size})"
        return f"{self.names[access.buffer]}[{position(access.offset, indices)}]"

    def _read(self, access: Access) -> str:
        element = self._element(access)
        return f"widen({element})" if access.buffer in self.plan.in_bfloat16 else element

    def _store(self, access: Access, number: str) -> None:
        number = f"narrow({number})" if access.buffer in self.plan.in_bfloat16 else number
        self.text.add(f"{self._element(access)} = {number};")

    def _leaf(self, value: Value) -> str:
        if value in self.kernel.loads:
            return self._read(self.kernel.loads[value])
        if isinstance(value, Setting):
            return f"settings[{self.plan.settings.index(value.name)}]"
        return position(value.axes[0] * 1, self.indices) if isinstance(value, Arange) else "total"

    def _evaluate(self, values: list[Value], wanted: Sequence[Value]) -> list[str]:
        lines, names = formulas(self.kernel, values, self._leaf)
        self.text.add(*lines)
        return [names[value] for value in wanted]

    @contextmanager
    def _each_point(self, axes: Sequence[Axis]) -> Iterator[None]:
        """One point for each thread."""
        self.text.add("#pragma unroll 4")
        first = f"member * {self.threads} + thread"
        with self.text.block(
            f"for (int e = {first}; e < {count(axes)}; e += team * {self.threads})"
        ):
            self.text.unravel("e", {self._index(axis): axis.size for axis in axes})
            yield

    def _write_move(self, move: Move) -> None:
        blocks, text = self.plan.blocks, self.text
        if move.source and not move.axes:
            with self._each_point(()):
                text.add(f"result{move.number}[step] = {self._read(move.source.at())};")
            return
        features = blocks.features(move.axes)
        row, number = blocks.block * blocks.lane.size + blocks.lane, in_row_order(features)
        axes = without(move.axes, self.around)
        # In a large fetch each thread takes a few neighbours, and loads all before it stores any.
        last = axes[-1]
        is_large = count(axes) > 4 * self.threads
        run = VECTOR if features and last.size % VECTOR == 0 and is_large else 1
        piece = Axis("pieces", last.size // run)
        self.indices[last] = f"({self._index(piece)} * {run} + k)"
        with self._each_point([*axes[:-1], piece]):
            at, column = position(row, self.indices), position(number, self.indices)
            if move.target:  # a short batch is filled up with its last row
                text.add(f"float numbers[{run}];")
                with text.loop("k", run):
                    start = f"order[first + min({at}, rows - 1)] * {count(features)}"
                    text.add(f"numbers[k] = data{move.number}[{start} + {column}];")
                with text.loop("k", run):
                    self._store(move.target.at(), "numbers[k]")
            elif move.source:
                target = f"result{move.number}[(first + {at}) * {count(features)} + {column}]"
                with text.loop("k", run):
                    text.add(f"if ({at} < rows) {target} = {self._read(move.source.at())};")

    def _write_job(self) -> None:
        text, mapping = self.text, self.mapping
        tiles, split_k = mapping.tiles_in_job, mapping.split_k
        parts = {"slice": split_k, "place": tiles}
        text.unravel("thread", dict(reversed(parts.items())) if mapping.slices_adjoin else parts)
        text.add(f"const int tile = job * {tiles} + place;")
        with text.block(f"if (thread < {tiles * split_k} && tile < {mapping.tiles})"):
            self._find_tile()
            if self.kernel.total is not None:
                self._write_sums(self.kernel.total)
            if split_k == 1:
                self._write_epilogue()
                return
            with text.loop("cell", mapping.cells):
                text.add(f"{self._scratch('cell', 'thread')} = sums[cell];")
        text.add("__syncthreads();")
        self._join_slices()
        text.add("__syncthreads();")

    def _find_tile(self) -> None:
        counts = self.mapping.tile_counts
        self.text.unravel("tile", {f"tile_{self._index(axis)}": n for axis, n in counts.items()})

    def _set_point(self, cell: str) -> str:
        """Sets the indices of a cell of the tile. Gives the test of whether it is this tile's own.

        A last tile is moved back to fit, and so repeats some points of the one before.
        """
        tile, tests = self.mapping.tile, ["true"]
        self.text.unravel(cell, {f"cell_{self._index(axis)}": size for axis, size in tile.items()})
        for axis, size in tile.items():
            index = self._index(axis)
            corner = f"tile_{index} * {size}"
            if axis.size % size:
                tests.append(f"{index} >= {corner}")
                corner = f"min({corner}, {axis.size - size})"
            self.text.add(f"const int {index} = {corner} + cell_{index};")
        return " && ".join(tests)

    def _combined(self, a: str, b: str) -> str:
        return FUNCTIONS[self.kernel.function].format(a, b)

    def _write_sums(self, total: Value) -> None:
        text, mapping = self.text, self.mapping
        text.add(f"float sums[{mapping.cells}];")
        with text.loop("cell", mapping.cells):
            text.add(f"sums[cell] = {literal(self.kernel.neutral)};")
        if isinstance(total, Spread):
            self._set_point("0")
            for piece, index_map in zip(total.inputs, total.index_maps, strict=True):
                self._gather_piece(piece, index_map)
            return
        text.unravel("slice", {f"slice_{self._index(a)}": n for a, n in mapping.slices.items()})
        with ExitStack() as stack:
            inside = mapping.run * prod(map(mapping.iterations, mapping.slices))
            for axis, slices in mapping.slices.items():
                index, stride = self._index(axis), mapping.stride(axis)
                iterations = mapping.iterations(axis)
                inside //= iterations
                is_short = iterations * inside <= 2 * UNROLLED
                unroll = iterations if is_short else max(1, UNROLLED // inside)
                stack.enter_context(text.loop(f"turn_{index}", iterations, unroll))
                start = f"(turn_{index} * {slices} + slice_{index}) * {stride}"
                if iterations * slices * stride > axis.size:
                    stack.enter_context(text.block(f"if ({start} < {axis.size})"))
                stack.enter_context(text.loop(f"run_{index}", stride))
                text.add(f"const int {index} = {start} + run_{index};")
            with text.loop("cell", mapping.cells):
                self._set_point("cell")
                term = " * ".join(self._evaluate(self.kernel.term(), total.inputs))
                text.add(f"sums[cell] = {self._combined('sums[cell]', term)};")

    def _gather_piece(self, piece: Value, index_map: IndexMap) -> None:
        """Adds the elements of a piece that land on this point, by solving for their indices."""
        text, known = self.text, set[Axis]()
        wanted = {axis: position(axis * 1, self.indices) for axis in index_map}
        outside = dict(self.indices)
        with ExitStack() as stack:
            stack.enter_context(text.block())
            for axis, target in index_map.items():
                unknown = [a for a in target.steps if a.size > 1 and a not in known]
                solved = max(
                    (a for a in unknown if target.step(a)), key=lambda a: a.size, default=None
                )
                known.update(unknown)
                self.indices |= {a: f"piece_{len(known)}_{k}" for k, a in enumerate(unknown)}
                for other in without(unknown, [solved] if solved else []):
                    stack.enter_context(
                        text.loop(self.indices[other], other.size, min(8, other.size))
                    )
                tests = [f"{position(target, self.indices)} == {wanted[axis]}"]
                if solved:
                    rest = Position({**target.steps, solved: 0}, target.start)
                    index, gap = (
                        self.indices[solved],
                        f"{wanted[axis]} - ({position(rest, self.indices)})",
                    )
                    text.add(f"const int {index} = ({gap}) / {target.step(solved)};")
                    tests.append(f"(unsigned){index} < {solved.size}")
                stack.enter_context(text.block(f"if ({' && '.join(tests)})"))
            text.add(f"sums[0] += {self._read(self.kernel.loads[piece])};")
        self.indices = outside

    def _write_epilogue(self) -> None:
        """All cells are computed before any is stored, so that their loads overlap."""
        text, stores, cells = self.text, self.kernel.stores, self.mapping.cells
        text.add(f"float out[{len(stores)}][{cells}];")
        with text.loop("cell", cells):
            self._set_point("cell")
            text.add("const float total = sums[cell];" if self.kernel.total is not None else "")
            results = self._evaluate(self.kernel.finish(), [store.value for store in stores])
            text.add(*(f"out[{k}][cell] = {result};" for k, result in enumerate(results)))
        for k, store in enumerate(stores):
            with text.loop("cell", cells), text.block(f"if ({self._set_point('cell')})"):
                self._store(store.access, f"out[{k}][cell]")

    def _scratch(self, cell: str, thread: str) -> str:
        """The gaps keep neighbours in different banks of the shared memory."""
        row = self.threads + self.threads // WARP + 1
        return f"shared[{cell} * {row} + {thread} + (unsigned){thread} / {WARP}]"

    def _join_slices(self) -> None:
        """One thread for each point joins the slices, always in the same order."""
        text, mapping, stores = self.text, self.mapping, self.kernel.stores
        tiles, points = mapping.tiles_in_job, mapping.tiles_in_job * mapping.cells
        last = next(reversed(mapping.tile.values()), 1)
        with text.block(f"for (int e = thread; e < {points}; e += {self.threads})"):
            text.unravel("e", {"line": mapping.cells // last, "place": tiles, "column": last})
            text.add(f"const int tile = job * {tiles} + place, cell = line * {last} + column;")
            self._find_tile()
            with text.block(f"if ({self._set_point('cell')} && tile < {mapping.tiles})"):
                text.add(f"float total = {literal(self.kernel.neutral)};")
                with text.loop("slice", mapping.split_k, min(32, mapping.split_k)):
                    adjoin = mapping.slices_adjoin
                    thread = (
                        f"place * {mapping.split_k} + slice"
                        if adjoin
                        else f"slice * {tiles} + place"
                    )
                    text.add(f"const float part = {self._scratch('cell', f'({thread})')};")
                    text.add(f"total = {self._combined('total', 'part')};")
                results = self._evaluate(self.kernel.finish(), [store.value for store in stores])
                for store, result in zip(stores, results, strict=True):
                    self._store(store.access, result)

    def _write_scatter(self) -> None:
        """Each thread looks at every index and adds only its own, so the order never varies."""
        text, (store,) = self.text, self.kernel.stores
        assert store.access.lookup
        axis, index = store.access.lookup
        own = [a for a in self.kernel.axes if a in store.access.index_map]
        others, buckets = without(self.kernel.axes, own), Axis("buckets", min(axis.size, 256))
        with self._each_point([buckets, *own]), text.loop("entry", count(others), 4):
            text.unravel("entry", {self._index(a): a.size for a in others})
            bucket = f"inside({self._read(index)}, {axis.size}) % {buckets.size}"
            with text.block(f"if ({bucket} == {self._index(buckets)})"):
                (entry,) = self._evaluate(self.kernel.finish(), [store.value])
                self._store(store.access, f"{self._read(store.access)} + {entry}")
