"""Convolutions with fewer multiplications, after Winograd (Lavin and Gray, 2016).

To slide r taps over m positions is to multiply two polynomials, which their values at m + r − 1
points do with one product each. So 4 positions of 3 taps take 6 products and not 12, and in two
directions 36 and not 144. To go to the points and back is cheap, for it is done once for each
channel, and not for each pair. These are formulas like any other, so backpropagation does the rest.
"""

from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from tanul.backends.integers import ceil_div
from tanul.program import math
from tanul.program.axes import SAMPLES, Axis, count, without
from tanul.program.graph import Program, remade
from tanul.program.operations import Contract, View
from tanul.program.values import Value, as_value
from tanul.typing import Floats

# Beside infinity. With more points, or with whole numbers, float32 would lose too many digits.
POINTS = 0, 0.625, -0.625, 1.5, -1.5
FEWEST_CHANNELS, FEWEST_TILES = 16, 2
_MOVING = 10  # what a number costs to go to the points or back, in multiplications
_FETCHING = 4  # likewise for a weight, of which the points need more
_WORTH, _WORTH_COMPILING = 0.8, 200_000  # of the plain convolution's cost; its products for a row


@dataclass
class Direction:
    """`input` is read at `start` + position + tap. Each tile holds `size` positions."""

    input: Axis
    start: int
    positions: Axis
    taps: Axis
    size: int

    def __post_init__(self) -> None:
        self.tiles = Axis("tiles", ceil_div(self.positions.size, self.size))
        self.points = Axis("points", self.size + self.taps.size - 1)

    def powers(self, terms: int) -> Floats:
        """A polynomial's values at the points, from its terms. At infinity only the last counts."""
        finite = np.vander(POINTS[: self.points.size - 1], terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    def of_input(self, x: Value) -> Value:
        seen = Axis("seen", self.points.size)
        along, end = self.input, self.start + self.tiles.size * self.size + self.taps.size - 1
        if end > along.size:
            along = Axis("padded", end)
            axes = tuple(along if axis is self.input else axis for axis in x.axes)
            x = math.spread(axes, (x, {along: self.input}))
        x = math.view(x, {along: self.tiles * self.size + seen + self.start})
        return _times(np.linalg.inv(self.powers(seen.size)).T, x, seen, self.points)

    def of_weights(self, weights: Value) -> Value:
        return _times(self.powers(self.taps.size), weights, self.taps, self.points)

    def back(self, z: Value) -> Value:
        within, whole = Axis("within", self.size), Axis("padded", self.tiles.size * self.size)
        z = _times(self.powers(self.size).T, z, self.points, within)
        whole = self.positions if whole.size == self.positions.size else whole
        axes = tuple(whole if a is self.tiles else a for a in without(z.axes, [within]))
        z = math.spread(axes, (z, {whole: self.tiles * self.size + within}))
        return z if whole is self.positions else math.view(z, {whole: self.positions})


def _times(matrix: Floats, x: Value, old: Axis, new: Axis) -> Value:
    """The matrix times x along one axis. The new one comes first, so each point's lie together."""
    entries, table = Axis("entries", matrix.size), as_value(0)
    for k, number in enumerate(matrix.ravel().tolist()):
        table = math.where(math.equal(math.arange(entries), k), number, table)
    table = math.view(table, {entries: new * old.size + old})
    rest = without(x.axes, [SAMPLES, old])
    return Contract((SAMPLES, new, *rest) if SAMPLES in x.axes else (new, *rest), (table, x))


def with_fewer_products(program: Program) -> Program:
    def change(value: Value, inputs: tuple[Value, ...]) -> Value:
        value = remade(value, inputs)
        directions = _best_directions(value) if isinstance(value, Contract) else []
        return _at_points(value, directions) if directions else value

    return program.rewritten(change)


def _best_directions(z: Value) -> list[Direction]:
    """None unless this is a convolution with enough channels. The batch has no say in it."""
    seen, weights = z.inputs
    if not isinstance(seen, View) or SAMPLES not in seen.axes or SAMPLES in weights.axes:
        return []
    summed = without(z.input_axes, z.axes)
    channels = count(without(summed, [a for at in seen.index_map.values() for a in at.steps]))
    filters = count(without(z.axes, seen.axes))
    if min(channels, filters) < FEWEST_CHANNELS or set(summed) != {*seen.axes} & {*weights.axes}:
        return []
    if (plain := count(without(z.input_axes, [SAMPLES]))) < _WORTH_COMPILING:
        return []

    def cost(directions: list[Direction]) -> float:
        """Of the products, the moves in each direction, and the weights."""
        grown = prod(d.tiles.size * d.points.size / d.positions.size for d in directions)
        moved = count(without(z.axes, [SAMPLES])) / filters * (channels + filters) * grown
        products = plain * grown / prod(d.taps.size for d in directions)
        fetched = count(weights.axes) * prod(d.points.size / d.taps.size for d in directions)
        total = products + _MOVING * len(directions) * moved + _FETCHING * fetched
        return float(total if directions else _WORTH * total)

    ways = [[None, *_ways(seen, axis, summed)] for axis in seen.index_map]
    return min(([*filter(None, chosen)] for chosen in product(*ways)), key=cost)


def _ways(seen: View, axis: Axis, summed: tuple[Axis, ...]) -> list[Direction]:
    at = seen.index_map[axis]
    if [*at.steps.values()] != [1, 1]:
        return []
    positions, taps = sorted(at.steps, key=lambda one: one in summed)
    uses = sum(one in other.steps for other in seen.index_map.values() for one in at.steps)
    if uses > 2 or positions in summed or taps not in summed or taps.size < 3:
        return []
    sizes = range(2, min(len(POINTS) + 2 - taps.size, positions.size // FEWEST_TILES) + 1)
    return [Direction(axis, at.start, positions, taps, size) for size in sizes]


def _at_points(z: Value, directions: list[Direction]) -> Value:
    seen, weights = z.inputs
    assert isinstance(seen, View)
    x, others = seen.inputs[0], dict(seen.index_map)
    for one in directions:
        x, weights = one.of_input(x), one.of_weights(weights)
        del others[one.input]
    tiles = {one.positions: one.tiles for one in directions}
    points = [one.points for one in reversed(directions)]
    axes = SAMPLES, *points, *(tiles.get(axis, axis) for axis in without(z.axes, [SAMPLES]))
    found: Value = Contract(axes, (math.view(x, others) if others else x, weights))
    for one in reversed(directions):
        found = one.back(found)
    return found if found.axes == z.axes else View(z.axes, (found,), index_map={})
