"""Where the values of an exported C function lie."""

from collections.abc import Collection, Sequence

from tanul.backends.schedule.kernels import Buffer, Kernel, Task
from tanul.backends.schedule.loops import Loop, tasks_in
from tanul.program.axes import Axes, Axis, Position, without


def lay_out(buffer: Buffer, axes: Axes) -> None:
    """Element after element, with the last of `axes` counting fastest."""
    steps: dict[Axis, int] = {}
    start, size = 0, 1
    for axis in reversed(without(axes, buffer.reused)):
        margin = axis in buffer.margins
        steps[axis], start = size, start + size * margin
        size *= axis.size + 2 * margin
    buffer.layout, buffer.size = Position(dict(reversed(steps.items())), start), size


def in_reading_order(buffer: Buffer, kernels: Sequence[Kernel]) -> Axes:
    """The axes of weights with the summed ones last, so that a sum reads them in one run."""
    summed = {
        axis
        for kernel in kernels
        for access in kernel.loads.values()
        if access.buffer is buffer
        for axis, position in access.index_map.items()
        if set(position.steps) & set(kernel.summed)
    }
    return tuple(sorted(buffer.axes, key=summed.__contains__))


def lifetimes(items: Sequence[Task | Loop], buffers: Collection[Buffer]) -> dict[Buffer, range]:
    """From the first item that uses each buffer to the last."""
    lives: dict[Buffer, range] = {}
    for now, item in enumerate(items):
        for task, _ in tasks_in([item]):
            for buffer in (*task.reads(), *task.writes()):
                if buffer in buffers:
                    lives[buffer] = range(lives[buffer].start if buffer in lives else now, now + 1)
    return lives


def share_memory(lives: dict[Buffer, range]) -> dict[Buffer, int]:
    """Each buffer's offset. The largest go first, each into the lowest gap that stays free."""
    offsets: dict[Buffer, int] = {}
    for buffer in sorted(lives, key=lambda one: -one.size):
        life, start = lives[buffer], 0
        rivals = [b for b in offsets if lives[b].start < life.stop and life.start < lives[b].stop]
        for rival in sorted(rivals, key=offsets.__getitem__):
            if start + buffer.size > offsets[rival]:
                start = max(start, offsets[rival] + rival.size)
        offsets[buffer] = start
    return offsets
