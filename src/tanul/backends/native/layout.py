"""Where a buffer's elements lie in memory."""

from tanul.backends.integers import round_up
from tanul.backends.native.processor import Processor
from tanul.backends.schedule.blocks import Blocks
from tanul.backends.schedule.kernels import Buffer
from tanul.program.axes import Axis, Position, without
from tanul.program.values import Input

CACHE_LINE = 16  # float32 numbers in a cache line


def inner_axis(buffer: Buffer, blocks: Blocks | None, lanes_are_samples: bool) -> Axis | None:
    """The axis whose elements lie side by side, and so can fill a vector."""
    if blocks and lanes_are_samples and blocks.lane in buffer.axes:
        return blocks.lane
    axes = without(buffer.axes, [blocks.block]) if blocks else buffer.axes
    long = [axis for axis in axes if axis.size > 1]
    # The weights of a layer with few outputs would leave most of each vector empty.
    is_narrow = len(long) > 1 and long[-1].size <= min(CACHE_LINE // 2, long[-2].size // 4)
    if is_narrow and not (blocks and blocks.lane in axes):
        return long[-2]
    return long[-1] if long else None


def lay_out(buffer: Buffer, inner: Axis | None, processor: Processor) -> None:
    """Rows are padded to whole vectors, so that every vector is aligned and can be read whole."""
    steps: dict[Axis, int] = {}
    start, size = 0, 1
    outer = reversed(without(buffer.axes, [inner] if inner else []))
    for axis in [inner, *outer] if inner else outer:
        if axis in buffer.reused:
            continue
        # Steps that are multiples of 512 bytes crowd into a few of the cache's sets.
        if size % 128 == 0 and (len(steps) == 1 or not isinstance(buffer.value, Input)):
            size += CACHE_LINE
        length = axis.size + 2 * (axis in buffer.margins)
        steps[axis], start = size, start + size * (axis in buffer.margins)
        size *= round_up(length, processor.width_for(length)) if axis is inner else length
    buffer.layout = Position(steps, start)
    # A vector that starts at the last element ends within one more line.
    buffer.size = round_up(size, CACHE_LINE) + CACHE_LINE
