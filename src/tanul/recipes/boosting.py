"""Gradient-boosted oblivious trees, which find the sharp thresholds that networks smooth over.

An oblivious tree asks the same question at every fork of a level, as in CatBoost (Prokhorenkova and
others, 2018), so its answers are the binary digits of a leaf's number. That makes it a formula.
Each is grown for one output and serves all, as in SketchBoost (Iosipoi and Vakhrushev, 2022).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.layers import Layer, Scope
from tanul.program import math
from tanul.program.axes import Axis
from tanul.program.values import Value
from tanul.typing import Floats, Indices

BINS, DEPTH, RATE = 64, 6, 0.14
SHARE_OF_COLUMNS, FEWEST_COLUMNS, MOST_COLUMNS = 0.2, 6, 16  # that one tree chooses from
LOOK_EVERY, PATIENCE = 5, 25  # trees
# From the sums and the targets to each row's pull (the negative gradient) and its curvature.
Derivatives = Callable[[Floats, Floats], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Forest:
    inputs: Indices  # (trees, depth): which input each level asks about
    thresholds: NDArray[np.float32]  # likewise
    leaves: Floats  # (trees, 2 ** depth, outputs)

    def __call__(self, x: NDArray[Any]) -> Floats:
        columns, total = np.ascontiguousarray(x.T), np.zeros((len(x), self.leaves.shape[2]))
        for inputs, thresholds, leaves in zip(
            self.inputs, self.thresholds, self.leaves, strict=True
        ):
            total += leaves.take(_leaf_numbers(columns[inputs] > thresholds[:, None]), axis=0)
        return total

    @classmethod
    def mean(cls, forests: Sequence[Forest], factor: float) -> Forest:
        return cls(
            np.concatenate([forest.inputs for forest in forests]),
            np.concatenate([forest.thresholds for forest in forests]),
            np.concatenate([forest.leaves for forest in forests]) * factor / len(forests),
        )


def _leaf_numbers(answers: NDArray[np.bool_]) -> Indices:
    return np.asarray(np.packbits(answers, axis=0, bitorder="little")[0], np.intp)


@dataclass(eq=False)
class Blend(Layer):
    """The `inner` layer's outputs, moved by a `share` towards the forest's."""

    inner: Layer
    forest: Forest
    share: float

    def forward(self, x: Value, scope: Scope) -> Value:
        y, (count, depth) = scope.apply(self.inner, x), self.forest.inputs.shape
        inputs, trees, levels = x.axes[-1], Axis("trees", count), Axis("levels", depth)
        used, asked = np.unique(self.forest.inputs, return_inverse=True)
        # Products with ones among zeros pick the inputs that are used, and then each question's.
        kept, is_used = Axis("asked", len(used)), np.arange(inputs.size)[:, None] == used
        picks = np.arange(len(used))[:, None, None] == asked.reshape(count, depth).T
        x = math.dot(x, scope.weight("used", [inputs, kept], is_used, rate=0), inputs)
        x = math.dot(x, scope.weight("picks", [kept, levels, trees], picks, rate=0), kept)
        is_above = x > scope.weight("thresholds", [levels, trees], self.forest.thresholds.T, rate=0)
        digits = scope.weight("digits", [levels], 2.0 ** np.arange(depth), rate=0)
        leaf = math.sum(is_above * digits, levels) + 2**depth * math.arange(trees)
        leaves = Axis("leaves", count * 2**depth)
        values = self.forest.leaves.reshape(leaves.size, -1)
        table = scope.weight("leaves", [leaves, y.axes[-1]], values, rate=0)
        forest = math.sum(math.gather(table, leaves, leaf), trees).named("forest")
        # When the model adapts, the networks get the whole gradient, and make up for the trees.
        return y + scope.weight("share", [], self.share, rate=0) * (forest - math.stop_gradient(y))

    def describe(self) -> str:
        return self.inner.describe()


class Binned:
    """Each input as the number of its bin. Edges lie between the rows' values, never on one."""

    def __init__(self, x: NDArray[Any], first: int) -> None:
        """The inputs before the `first` are not asked about."""
        some = x[:: len(x) // 5000 + 1, first:]
        self.first, self.edges = first, np.array([_edges(column) for column in some.T])
        each = zip(self.edges, x[:, first:].T, strict=True)
        self.bins = np.array([edges.searchsorted(column) for edges, column in each], np.uint8)


def _edges(column: NDArray[Any]) -> NDArray[np.float32]:
    """Each bin's upper end. Those that are not needed end beyond all rows."""
    distinct, counts = np.unique(column, return_counts=True)
    edges, shares = np.full(BINS, 1e30, np.float32), np.sqrt(counts).cumsum()[:-1]
    count = min(BINS - 1, len(column) // 4) * bool(len(shares))
    after = np.unique(shares.searchsorted(np.linspace(0, shares.max(initial=0), count)))
    edges[: len(after)] = distinct[after] / 2 + distinct[after + 1] / 2
    return edges


def squared_error_derivatives(z: Floats, y: Floats) -> tuple[Floats, Floats]:
    return y - z, np.ones_like(z)


@dataclass(frozen=True)
class Grower:
    """Newton boosting, for rows whose targets `y` are scaled numbers, or one-hot booleans."""

    binned: Binned
    y: NDArray[Any]
    weights: Floats
    derivatives: Derivatives

    def boost(
        self,
        learns: Indices,
        held_out: Indices,
        loss: Callable[[Floats], float],
        most: int,
        seed: int,
    ) -> Forest:
        """Up to so many trees, of which those stay that lower the `loss` of the held-out sums."""
        random, bins = np.random.default_rng(seed), self.binned.bins[:, np.append(learns, held_out)]
        y, weights, count = self.y[learns], self.weights[learns, None], len(learns)
        mean, classes = (y * weights).sum(axis=0) / weights.sum(), y.dtype == np.bool_
        # A ridge shrinks a leaf of few rows. Classes have less curvature than numbers.
        start, ridge = (np.log(mean + 1e-6), 0.3) if classes else (mean, 1.5)
        z, liking = np.tile(start, (bins.shape[1], 1)), np.ones(len(bins))
        tried = int(np.clip(SHARE_OF_COLUMNS * len(bins), FEWEST_COLUMNS, MOST_COLUMNS))
        trees, best = list[tuple[Indices, Indices, Floats]](), (np.inf, 1)
        while len(trees) < min(most, best[1] + PATIENCE):
            pulls, curvatures = (weights * part for part in self.derivatives(z[:count], y))
            # Columns that have served are tried more often, which helps among many useless ones.
            chosen = np.argsort(random.exponential(size=len(bins)) / liking)[:tried]
            k = np.argmin(random.exponential(size=y.shape[1]) / ((pulls**2).sum(axis=0) + 1e-30))
            asked, cuts = _grow(bins[chosen, :count], pulls[:, k], curvatures[:, k], random)
            np.add.at(liking, asked := chosen[asked], 0.1)
            leaf = _leaf_numbers(bins[asked] > cuts[:, None])
            leaves = RATE * _sums(leaf[:count], pulls) / (_sums(leaf[:count], curvatures) + ridge)
            z += leaves.take(leaf, axis=0)
            trees.append((asked, cuts, leaves))
            if len(trees) % LOOK_EVERY == 0:
                best = min(best, (loss(z[count:]), len(trees)))
        asked, cuts, leaves = map(np.array, zip(*trees[: best[1]], strict=True))
        leaves[0] += start
        return Forest(self.binned.first + asked, self.binned.edges[asked, cuts], leaves)


def _sums(leaf: Indices, values: Floats) -> Floats:
    return np.column_stack([np.bincount(leaf, own, 2**DEPTH) for own in values.T])


def _grow(
    bins: NDArray[np.uint8], pulls: Floats, curvatures: Floats, random: np.random.Generator
) -> tuple[Indices, Indices]:
    """Level by level, the question that gains most in all leaves together, from histograms."""
    # Rows that pull little are mostly left out, and those that stay count for the others.
    chances = np.minimum(1, 0.15 + 0.4 * np.abs(pulls) / (np.abs(pulls).mean() + 1e-30))
    rows = np.flatnonzero(random.random(len(pulls)) < chances)
    bins, both = bins[:, rows], np.array([pulls[rows], curvatures[rows]]) / chances[rows]
    cells, leaf = bins.T + BINS * np.arange(len(bins)), np.zeros(len(rows), np.intp)
    sums, questions = _running_sums(cells, both, leaf, 1), []
    for level in range(DEPTH):
        (g, h), (rest_g, rest_h) = sums, sums[..., -1:] - sums
        gains = (g * g / (h + 1) + rest_g * rest_g / (rest_h + 1)).sum(axis=0)
        column, cut = divmod(int(gains.argmax()), BINS)
        questions.append((column, cut))
        if level == DEPTH - 1:
            break
        # Only the smaller side is counted, for the other is what is left.
        is_above = bins[column] > cut
        are_few = 2 * np.count_nonzero(is_above) < len(rows)
        few = np.flatnonzero(is_above == are_few)
        side = _running_sums(cells[few], both[:, few], leaf[few], 1 << level)
        sums = np.concatenate([sums - side, side] if are_few else [side, sums - side], axis=1)
        leaf += is_above << level
    asked, cuts = np.array(questions).T
    return asked, cuts


def _running_sums(cells: Indices, both: Floats, leaf: Indices, leaves: int) -> NDArray[np.float32]:
    """Of pulls and curvatures, up to each bin: (2, leaves, columns, bins)."""
    columns = cells.shape[1]
    places, size = (cells + columns * BINS * leaf[:, None]).ravel(), leaves * columns * BINS
    counted = np.array([np.bincount(places, own.repeat(columns), size) for own in both], np.float32)
    return (counted.reshape(-1, BINS) @ _UP_TO).reshape(2, leaves, columns, BINS)


_UP_TO = np.triu(np.ones((BINS, BINS), np.float32))  # a running sum, as one quick product
