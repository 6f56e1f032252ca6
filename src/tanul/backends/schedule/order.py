"""The order in which values are computed."""

from collections.abc import Sequence

from tanul.program.axes import Axis
from tanul.program.graph import Recurrence, in_running_order, needs, users_of, walk
from tanul.program.operations import Contract, View
from tanul.program.values import Map, Reduce, Value

Item = Value | Recurrence


def members(item: Item) -> list[Value]:
    return item.values if isinstance(item, Recurrence) else [item]


def in_stages(roots: Sequence[Value], block: Axis, tight_loops: bool) -> list[Item]:
    """A running order in which work on blocks and work on the whole batch rarely alternate.

    Even stages are the whole batch's, such as a sum over it; odd ones can go block by block.
    """
    order = in_running_order(roots)
    if tight_loops:
        order = _pulled_into_recurrences(order, roots)
    stage: dict[Value, int] = {}
    for item in order:
        values = members(item)
        earliest = max((stage.get(other, 0) for v in values for other in needs(v)), default=0)
        by_block = all(block in value.axes for value in values)
        stage |= dict.fromkeys(values, earliest + (earliest % 2 != by_block))
    return sorted(order, key=lambda item: stage[members(item)[0]])


def _pulled_into_recurrences(order: list[Item], roots: Sequence[Value]) -> list[Item]:
    """What only a recurrence uses is computed at each of its steps, and so stays in the cache."""
    users, ends = users_of(walk(roots)), set(roots)
    inside = {v: item for item in order if isinstance(item, Recurrence) for v in item.values}
    for value in reversed(order):
        if isinstance(value, Recurrence) or value in ends:
            continue
        homes = {inside.get(user) for user in users[value]}
        home = homes.pop()
        if home and not homes and all(_is_stepwise(v, home.time) for v in [value, *users[value]]):
            home.values.insert(0, value)
            inside[value] = home
    return [item for item in order if item not in inside]


def _is_stepwise(value: Value, time: Axis) -> bool:
    if isinstance(value, View):
        return time in value.axes and time in value.inputs[0].axes and time not in value.index_map
    return isinstance(value, Map | Reduce | Contract) and time in value.axes
