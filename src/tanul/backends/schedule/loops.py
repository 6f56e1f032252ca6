"""Puts tasks into loops over blocks and over time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from tanul.backends.schedule.kernels import Buffer, Task
from tanul.program.axes import Axis
from tanul.program.values import Variable


@dataclass(eq=False)
class Loop:
    axis: Axis
    backwards: bool
    body: list[Task | Loop]


def nest(tasks: Sequence[Task], block: Axis, by_block: Callable[[Task], bool]) -> list[Task | Loop]:
    """Neighbours that can go block by block share a loop, so that a block stays in the cache."""
    in_time: list[Task | Loop] = []
    for recurrence, group in groupby(tasks, key=lambda task: task.recurrence):
        body: list[Task | Loop] = [*group]
        in_time += [Loop(recurrence.time, recurrence.backwards, body)] if recurrence else body

    def is_blockwise(item: Task | Loop) -> bool:
        return all(
            by_block(task) and block in task.axes and all(block in b.axes for b in task.writes())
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


def reuse_memory(items: Sequence[Task | Loop]) -> list[Buffer]:
    """Gives all buffers. One that lives within a turn of a loop gets room for one turn only."""
    loops: dict[Buffer, list[set[Loop]]] = defaultdict(list)
    for task, around in tasks_in(items):
        for buffer in [*task.reads(), *task.writes()]:
            loops[buffer].append(set(around))
    for buffer, uses in loops.items():
        if not isinstance(buffer.value, Variable):
            within = {loop.axis for loop in set.intersection(*uses)}
            buffer.reused = within & set(buffer.axes) - buffer.margins
    return list(loops)
