"""Gradient-boosted trees. scikit-learn grows them, and their prediction is written here."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tanul.classic.rule import Examples, Rule, softmax
from tanul.classic.threads import threads_for
from tanul.preprocessing.samples import Samples
from tanul.storage.records import record
from tanul.typing import Floats, Indices


@record("roots asks values children bias", {"kind": "Trees"})
@dataclass(frozen=True, eq=False)
class Trees(Rule):
    """An output is its bias plus one leaf of each of its trees.

    All nodes stand in one list, each before its children. Node 0 is a leaf of value 0, which
    stands in for the trees that an output lacks.
    """

    roots: Floats  # (rounds, outputs)
    asks: Floats  # the feature that each node looks at
    values: Floats  # a leaf's answer, or the threshold up to which a row goes left
    children: Floats  # left and right, or 0 for a leaf
    bias: Floats

    axes: ClassVar = {"roots": "rk", "asks": "n", "values": "n", "children": "nc", "bias": "k"}

    def check(self, features: int, outputs: int) -> None:
        super().check(features, outputs)
        nodes, children = np.arange(len(self.values)), self.children
        goes_on = (children > nodes[:, None]).all(axis=1) | ~children.any(axis=1)
        are_nodes = all(np.isin(indices, nodes).all() for indices in (self.roots, children))
        are_features = np.isin(self.asks, np.arange(features)).all()
        if not (children.shape[1] == 2 and goes_on.all() and are_nodes and are_features):
            raise ValueError("the nodes do not form trees")

    @cached_property
    def _indices(self) -> list[Indices]:
        return [array.astype(np.intp) for array in (self.roots, self.asks, self.children)]

    def _room_for_one(self) -> int:
        return 32 * self.roots.size  # few enough rows at once for the walk to stay in the cache

    def _answer(self, samples: Samples) -> Floats:
        """All rows walk down all trees together."""
        x, (roots, asks, children) = samples.x, self._indices
        at, forks = np.tile(roots.ravel(), len(x)), children[:, 0] > 0
        walking = np.flatnonzero(forks[at])
        while len(walking):
            nodes = at[walking]
            goes_right = (
                x.take(walking // roots.size * x.shape[1] + asks[nodes]) > self.values[nodes]
            )
            at[walking] = nodes = children.take(2 * nodes + goes_right)
            walking = walking[forks[nodes]]
        return np.asarray(self.values[at].reshape(len(x), *roots.shape).sum(axis=1) + self.bias)

    def about(self) -> str:
        return f"{np.count_nonzero(self.roots):,} gradient-boosted trees"


@record("roots asks values children bias", {"kind": "VotingTrees"})
@dataclass(frozen=True, eq=False)
class VotingTrees(Trees):
    """For classes, whose logits the sums are."""

    def _answer(self, samples: Samples) -> Floats:
        return softmax(super()._answer(samples))


def fit_trees(data: Examples) -> Trees:
    """Histogram boosting with scikit-learn's defaults."""
    booster, columns = _booster(data), data.y.reshape(len(data.x), -1).T
    with threads_for(data.x.size):
        boosters = [copy(booster).fit(data.x, y, data.weights) for y in columns]
    # scikit-learn has no public name for its trees: a list of rounds, with one for each output.
    forests = [forest for one in boosters for forest in zip(*one._predictors, strict=True)]
    bias = np.concatenate([one._baseline_prediction.ravel() for one in boosters])
    if len(data.labels) == 2:  # the first class has a logit of 0
        forests, bias = [(), *forests], np.append(0, bias)
    roots, parts, count = np.zeros((max(map(len, forests)), len(forests))), [np.zeros((4, 1))], 1
    for output, forest in enumerate(forests):
        for number, tree in enumerate(forest):
            parts.append(_nodes(tree.nodes, count))
            roots[number, output], count = count, count + len(tree.nodes)
    asks, values, *children = np.hstack(parts)
    kind = VotingTrees if data.labels else Trees
    return kind(roots, asks, values, np.column_stack(children), bias)


def _booster(data: Examples) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if data.labels else HistGradientBoostingRegressor
    # Stopping early must hold out some rows of each class.
    has_lone_row = data.labels and np.bincount(data.y).min() < 2
    return kind(
        # Its leaves of 20 rows would leave a small table no room to split.
        min_samples_leaf=int(np.clip(len(data.x) // 20, 1, 20)),
        early_stopping=False if has_lone_row else "auto",
        random_state=data.seed % 2**32,
    )


def _nodes(tree: NDArray[Any], first: int) -> Floats:
    """Feature, value, left and right child of each node, if the root gets the number `first`."""
    forks = tree["is_leaf"] == 0
    values = np.where(forks, tree["num_threshold"], tree["value"])
    children = (forks * (first + tree[side]) for side in ("left", "right"))
    return np.array([forks * tree["feature_idx"], values, *children], np.float64)
