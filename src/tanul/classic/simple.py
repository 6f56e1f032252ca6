"""The simple classifiers: the nearest mean, and a box around each class."""

from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

import numpy as np

from tanul.checks import one_of, positive
from tanul.classic.covariance import check_room, covariance, usual_variances, whitener
from tanul.classic.rule import UNCLASSIFIED, Examples, Rule, one_hot
from tanul.preprocessing.samples import Samples
from tanul.storage.records import record
from tanul.typing import Floats

Metric = Literal["euclidean", "manhattan", "mahalanobis"]
Doubt = Literal["nearest", "unclassified"]
METRICS: dict[str, Metric] = {name: name for name in get_args(Metric)}
DOUBTS: dict[str, Doubt] = {name: name for name in get_args(Doubt)}


def distances(x: Floats, means: Floats, power: int = 2) -> Floats:
    """From each row to each mean."""
    return np.column_stack([np.linalg.norm(x - mean, power, axis=1) for mean in means])


@record("means metric", {"kind": "NearestMean"})
@dataclass(frozen=True, eq=False)
class NearestMean(Rule):
    means: Floats
    metric: Metric

    axes: ClassVar = {"means": "kd"}
    gives_probabilities: ClassVar = False

    def distances(self, x: Floats) -> Floats:
        return distances(x, self.means, 1 if self.metric == "manhattan" else 2)

    def _answer(self, samples: Samples) -> Floats:
        return one_hot(self.distances(samples.x).argmin(axis=1), len(self.means))

    def about(self) -> str:
        return f"the nearest mean of a class, by {self.metric.capitalize()} distance"


@record("means metric whitener", {"kind": "NearestWhitenedMean"})
@dataclass(frozen=True, eq=False)
class NearestWhitenedMean(NearestMean):
    """Mahalanobis distance, by the one covariance that all classes share."""

    whitener: Floats

    axes: ClassVar = {"means": "kd", "whitener": "dd"}

    def distances(self, x: Floats) -> Floats:
        return distances(x @ self.whitener, self.means @ self.whitener)


def fit_minimum_distance(data: Examples, metric: str = "euclidean") -> NearestMean:
    chosen, groups = one_of("metric", metric, METRICS), data.by_class()
    means = np.array([rows.mean(axis=0) for rows in groups])
    if chosen != "mahalanobis":
        return NearestMean(means, chosen)
    check_room(1, data.x.shape[1])
    pooled = covariance(data.x - means[data.y], len(data.x) - len(means), usual_variances(groups))
    return NearestWhitenedMean(means, chosen, whitener(pooled))


@record("low high means overlap outside", {"kind": "Boxes"})
@dataclass(frozen=True, eq=False)
class Boxes(Rule):
    low: Floats
    high: Floats
    means: Floats
    overlap: Doubt  # for a point in several boxes: the nearest mean of those, or no class
    outside: Doubt  # for a point in none: the nearest mean of all, or no class

    holds: ClassVar = "each class's smallest and largest values"
    axes: ClassVar = {"low": "kd", "high": "kd", "means": "kd"}
    gives_probabilities: ClassVar = False

    def _answer(self, samples: Samples) -> Floats:
        x, walls = samples.x, zip(self.low, self.high, strict=True)
        inside = np.column_stack([((low <= x) & (x <= high)).all(axis=1) for low, high in walls])
        boxes = inside.sum(axis=1)
        candidates = inside | (boxes == 0)[:, None]
        indices = np.where(candidates, distances(x, self.means), np.inf).argmin(axis=1)
        if self.overlap == "unclassified":
            indices[boxes > 1] = UNCLASSIFIED
        if self.outside == "unclassified":
            indices[boxes == 0] = UNCLASSIFIED
        return one_hot(indices, len(self.means))

    def about(self) -> str:
        said = {"nearest": "the nearest mean", "unclassified": "no class"}
        return f"a box a class; in several, {said[self.overlap]}; in none, {said[self.outside]}"


def fit_boxes(
    data: Examples,
    deviations: float | None = None,
    overlap: str = "nearest",
    outside: str = "nearest",
) -> Boxes:
    """Each box spans its class's range, or its mean ± so many sample standard `deviations`."""
    doubts = one_of("overlap rule", overlap, DOUBTS), one_of("outside rule", outside, DOUBTS)
    groups = data.by_class()
    means = np.array([rows.mean(axis=0) for rows in groups])
    low = np.array([rows.min(axis=0) for rows in groups])
    high = np.array([rows.max(axis=0) for rows in groups])
    if deviations is not None:
        spreads = np.array([rows.std(axis=0, ddof=min(1, len(rows) - 1)) for rows in groups])
        reach = positive("deviations", deviations) * spreads
        varies = low < high  # a constant's mean can round to just beside it
        low, high = np.where(varies, means - reach, low), np.where(varies, means + reach, high)
    return Boxes(low, high, means, *doubts)
