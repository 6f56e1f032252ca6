"""The code that copies: a batch in, results out, and transposed copies of buffers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from tanul.backends.integers import ceil_div
from tanul.backends.native.code import Code, Index, Vector
from tanul.backends.native.frame import Call, Frame, Point, offset_at, thread_share
from tanul.backends.schedule.kernels import Buffer, Move
from tanul.program.axes import Axis, count, in_row_order, without

# For each type of data: LLVM's name for it, and the instruction that makes it a float.
_TYPES = {
    "float32": ("float", None),
    "float64": ("double", "fptrunc"),
    "uint8": ("i8", "uitofp"),
    "int32": ("i32", "sitofp"),
    "int64": ("i64", "sitofp"),
}


def write_move(move: Move, frame: Frame, types: Sequence[np.dtype[Any]]) -> None:
    if move.source and move.target:
        _write_transpose(move.source, move.target, frame)
    elif move.target:
        _write_fetch(
            move.target, frame, Call.ARRAYS + move.number, *_TYPES[types[move.number].name]
        )
    elif move.source:
        _write_result(move.source, frame, Call.ARRAYS + len(types) + move.number)


def transposed(rows: list[Vector]) -> list[Vector]:
    """The columns of a small matrix. Interleaving its two halves log₂(rows) times gives them."""
    height, widest = len(rows), max(len(rows), rows[0].width)
    for _ in range(height.bit_length() - 1):
        half, width = len(rows) // 2, rows[0].width
        lanes = [lane + side for lane in range(width) for side in (0, width)]
        parts = [lanes] if 2 * width <= widest else [lanes[:width], lanes[width:]]
        rows = [
            a.shuffle(p, b) for a, b in zip(rows[:half], rows[half:], strict=True) for p in parts
        ]
    if widest == height:
        return rows
    return [row.shuffle(range(k, k + height)) for row in rows for k in range(0, widest, height)]


def _piece(frame: Frame, size: int) -> int:
    """The widest vector that does not reach past `size` elements."""
    return min(frame.plan.processor.width, 1 << size.bit_length() - 1)


@contextmanager
def _pieces(frame: Frame, size: int, piece: int, shared: bool = False) -> Iterator[Index]:
    """Where each piece starts. The last is moved back, so nothing past the end is touched."""
    with ExitStack() as stack:
        pieces = ceil_div(size, piece)
        low, high = stack.enter_context(thread_share(frame.code, pieces)) if shared else (0, pieces)
        start = stack.enter_context(frame.code.loop(low, high)) * piece
        yield frame.code.minimum(start, size - piece) if size % piece else start


def _store_columns(rows: list[Vector], across: int, origin: str, code: Code) -> None:
    for k, column in enumerate(transposed(rows)):
        column.store(code.at(origin, k * across))


def _write_transpose(source: Buffer, target: Buffer, frame: Frame) -> None:
    code, inner = frame.code, frame.plan.inner
    across, down = inner[source], inner[target]
    assert across and down
    if across in frame.outer:  # a recurrence has one element of it at a time
        across = Axis("none", 1)
    width, height = _piece(frame, across.size), _piece(frame, down.size)
    with (
        frame.loops(without(source.axes, [*frame.outer, across, down]), frame.outer) as point,
        _pieces(frame, down.size, height, frame.is_shared) as point[down],
        _pieces(frame, across.size, width) as point[across],
    ):
        origin = frame.address(source, source.layout, point)
        rows = [
            code.load(code.at(origin, k * source.layout.step(down)), width) for k in range(height)
        ]
        origin = frame.address(target, target.layout, point)
        _store_columns(rows, target.layout.step(across), origin, code)


def _write_fetch(target: Buffer, frame: Frame, entry: int, kind: str, cast: str | None) -> None:
    code, blocks = frame.code, frame.plan.blocks
    features = blocks.features(target.axes)
    data, last = frame.from_call(entry), frame.for_this_step(Call.ROWS) - 1
    order = code.at(frame.from_call(Call.ORDER), frame.for_this_step(Call.FIRST), "i64")

    def row(point: Point, further: int = 0) -> str:
        """A short batch is filled up with its last row."""
        in_batch = point[blocks.block] * blocks.lane.size + point[blocks.lane] + further
        in_data = code.load_int(order, code.minimum(in_batch, last))
        return code.at(data, in_data * count(features), kind)

    def read(start: str, column: Index, width: int) -> Vector:
        name = code.make(f"load <{width} x {kind}>, ptr {code.at(start, column, kind)}, align 1")
        vector = Vector(code, name, width, kind)
        return vector.cast(cast, "float") if cast else vector

    with frame.loops(without([blocks.block], frame.outer), frame.outer) as point:
        if frame.plan.inner[target] is blocks.lane:
            _fetch_into_lanes(target, frame, point, row, read)
        else:
            _fetch_into_rows(target, frame, point, row, read)


Row = Callable[..., str]
Read = Callable[[str, Index, int], Vector]


def _fetch_into_lanes(
    target: Buffer, frame: Frame, point: dict[Axis, Index], row: Row, read: Read
) -> None:
    lane = frame.plan.blocks.lane
    features = frame.plan.blocks.features(target.axes)
    across = target.layout.step(features[-1]) if features else 0
    width, height = _piece(frame, count(features)), _piece(frame, lane.size)
    with _pieces(frame, lane.size, height) as point[lane]:
        starts = [row(point, k) for k in range(height)]
        with _pieces(frame, count(features), width, frame.is_shared) as column:
            origin = frame.code.at(frame.address(target, target.layout, point), column * across)
            rows = [read(start, column, width) for start in starts]
            _store_columns(rows, across, origin, frame.code)


def _fetch_into_rows(
    target: Buffer, frame: Frame, point: dict[Axis, Index], row: Row, read: Read
) -> None:
    lane, inner = frame.plan.blocks.lane, frame.plan.inner[target] or Axis("none", 1)
    features, width = frame.plan.blocks.features(target.axes), _piece(frame, inner.size)
    with _pieces(frame, lane.size, 1, frame.is_shared) as point[lane]:
        start = row(point)
        with (
            frame.loops(without(features, [inner]), point) as element,
            _pieces(frame, inner.size, width) as element[inner],
        ):
            vector = read(start, offset_at(in_row_order(features), element), width)
            vector.store(frame.address(target, target.layout, element))


def _write_result(source: Buffer, frame: Frame, entry: int) -> None:
    code, blocks, results = frame.code, frame.plan.blocks, frame.from_call(entry)
    if not source.axes:
        code.load(frame.starts[source], 1).store(code.at(results, frame.given("step")))
        return
    features = blocks.features(source.axes)
    first, rows = frame.for_this_step(Call.FIRST), frame.for_this_step(Call.ROWS)
    with frame.loops(without([blocks.block], frame.outer), frame.outer) as point:
        before = point[blocks.block] * blocks.lane.size
        with (
            code.loop(0, code.minimum(rows - before, blocks.lane.size)) as point[blocks.lane],
            frame.loops(features, point) as element,
        ):
            row = first + before + point[blocks.lane]
            target = code.at(
                results, row * count(features) + offset_at(in_row_order(features), element)
            )
            code.load(frame.address(source, source.layout, element), 1).store(target)
