"""Puts tasks into loops over blocks and over time."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from tanul.backends.schedule.kernels import Barrier, Buffer, Task
from tanul.program.axes import Axes, Axis
from tanul.program.values import Variable


@dataclass(eq=False)
class Loop:
    axis: Axis
    backwards: bool
    body: list[Task | Loop]


def nest(tasks: Sequence[Task], block: Axis, by_block: bool) -> list[Task | Loop]:
    """Neighbours that can go block by block share a loop, so that a block stays in the cache."""
    in_time: list[Task | Loop] = []
    for recurrence, group in groupby(tasks, key=lambda task: task.recurrence):
        body: list[Task | Loop] = [*group]
        in_time += [Loop(recurrence.time, recurrence.backwards, body)] if recurrence else body

    def is_blockwise(item: Task | Loop) -> bool:
        return by_block and all(
            block in task.axes and all(block in b.axes for b in task.writes())
            for task, _ in tasks_in([item])
        )

    nested: list[Task | Loop] = []
    for blockwise, items in groupby(in_time, key=is_blockwise):
        body = [*items]
        nested += [Loop(block, False, body)] if blockwise else body
    return nested


def tasks_in(
    items: Sequence[Task | Loop], around: tuple[Loop, ...] = ()
) -> Iterator[tuple[Task, tuple[Loop, ...]]]:
    """Each task, with the loops around it."""
    for item in items:
        if isinstance(item, Loop):
            yield from tasks_in(item.body, (*around, item))
        else:
            yield item, around


def loop_axes(items: Sequence[Task | Loop]) -> dict[Task, Axes]:
    """Each task, with the axes of the loops around it."""
    return {task: tuple(loop.axis for loop in around) for task, around in tasks_in(items)}


def reuse_memory(items: Sequence[Task | Loop]) -> list[Buffer]:
    """Gives all buffers. One that lives within an iteration of a loop gets room for one only."""
    loops: dict[Buffer, list[set[Loop]]] = defaultdict(list)
    for task, around in tasks_in(items):
        for buffer in task.buffers():
            loops[buffer].append(set(around))
    for buffer, uses in loops.items():
        if not isinstance(buffer.value, Variable):
            within = {loop.axis for loop in set.intersection(*uses)}
            buffer.reused = within & set(buffer.axes) - buffer.margins
    return list(loops)


def with_barriers(
    items: Sequence[Task | Loop], block: Axis | None, shared: Collection[Task]
) -> list[Task | Loop]:
    """Adds a barrier wherever a worker could otherwise meet a buffer that another is using.

    In a loop over blocks each worker has its own blocks. Outside it, workers split the `shared`
    tasks between them, and one worker does the rest.
    """
    result: list[Task | Loop] = []
    since_barrier: list[tuple[object, set[Buffer], set[Buffer]]] = []
    for item in items:
        tasks = [task for task, _ in tasks_in([item])]
        reads = {buffer for task in tasks for buffer in task.reads()}
        writes = {buffer for task in tasks for buffer in task.writes()}
        is_blocks = isinstance(item, Loop) and item.axis is block
        is_shared = not is_blocks and any(task in shared for task in tasks)
        who = "each its blocks" if is_blocks else item if is_shared else "one worker"
        if any(
            who != other and (writes & (read | written) or reads & written)
            for other, read, written in since_barrier
        ):
            result.append(Barrier((), None))
            since_barrier.clear()
        if isinstance(item, Loop) and is_shared:
            result.append(replace(item, body=with_barriers(item.body, block, shared)))
            since_barrier.clear()
        else:
            result.append(item)
            since_barrier.append((who, reads, writes))
    return [*result, Barrier((), None)] if since_barrier else result
