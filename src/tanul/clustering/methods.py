"""Three ways to part scaled rows into a given number of groups, and how each result is scored."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tanul.classic.threads import threads_for
from tanul.clustering.centres import Centres
from tanul.typing import Floats, Indices

MOST_FOR_FULL_COVARIANCE = 30  # inputs; beyond it, a Gaussian has only a variance for each
MAP_PASSES, LARGEST_MAP = 20, 12


def k_means(x: Floats, count: int, seed: int) -> Centres:
    return Centres.nearest(_means(x, count, seed), np.arange(count))


def _means(x: Floats, count: int, seed: int, weights: Indices | None = None) -> Floats:
    from sklearn.cluster import KMeans

    with warnings.catch_warnings(), threads_for(x.size):
        warnings.filterwarnings("ignore", "Number of distinct")  # empty groups are dropped later
        fitted = KMeans(count, n_init=8, random_state=seed).fit(x, sample_weight=weights)
    return np.asarray(fitted.cluster_centers_)


def mixture(x: Floats, count: int, seed: int) -> Centres:
    from sklearn.mixture import GaussianMixture

    form = "full" if x.shape[1] <= MOST_FOR_FULL_COVARIANCE else "diag"
    # The floor on the variances keeps a Gaussian from shrinking onto one repeated value.
    gaussians = GaussianMixture(
        count, covariance_type=form, reg_covar=1e-3, n_init=2, max_iter=300, random_state=seed
    )
    with threads_for(x.size):
        gaussians.fit(x)
    stretches = gaussians.precisions_cholesky_
    diagonals = np.diagonal(stretches, axis1=1, axis2=2) if form == "full" else stretches
    penalties = -np.log(gaussians.weights_) - np.log(diagonals).sum(axis=1)
    return Centres(gaussians.means_, np.arange(count), stretches, penalties)


def self_organising_map(x: Floats, count: int, seed: int) -> Centres:
    """A square map learns the rows' shape, and k-means then joins its units into groups."""
    side = int(np.clip(np.sqrt(5 * np.sqrt(len(x))), 3, LARGEST_MAP))
    units = learn_map(x, max(side, int(np.sqrt(2 * count)) + 1))
    hits = np.bincount(_nearest(x, units), minlength=len(units))
    return Centres.nearest(units, _nearest(units, _means(units, count, seed, hits)))


def learn_map(x: Floats, side: int) -> Floats:
    """Kohonen's batch rule: a unit moves to the mean of the rows won by it and its neighbours.

    The neighbourhood shrinks, so the map first unfolds and then settles.
    """
    grid = np.indices((side, side)).reshape(2, -1).T
    apart = ((grid[:, None] - grid) ** 2).sum(axis=2)
    directions = main_directions(x)
    spreads = (x @ directions.T).std(axis=0)
    units: Floats = x.mean(axis=0) + (4 * grid / (side - 1) - 2) * spreads @ directions
    for reach in np.geomspace(side / 2, 0.6, MAP_PASSES):
        winners, totals = _nearest(x, units), np.zeros_like(units)
        np.add.at(totals, winners, x)
        pull = np.exp(-apart / (2 * reach**2)) + 1e-300
        units = pull @ totals / (pull @ np.bincount(winners, minlength=len(units)))[:, None]
    return units


def main_directions(x: Floats) -> Floats:
    """The two directions in which the rows vary most (principal components): (2, inputs)."""
    directions = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[2][:2]
    return np.pad(directions, ((0, 2 - len(directions)), (0, 0)))


def _nearest(x: Floats, points: Floats) -> Indices:
    # |x − p|² = |x|² − 2 x·p + |p|², and the first term is the same for every point.
    return np.asarray(((points**2).sum(axis=1) - 2 * x @ points.T).argmin(axis=1))


def silhouette(x: Floats, centres: Centres) -> float:
    """Near 1 if rows lie much nearer their own group than the next, and near 0 if no nearer."""
    from sklearn.metrics import silhouette_score

    groups = centres.assign(x)
    return float(silhouette_score(x, groups)) if 1 < len(np.unique(groups)) < len(x) else 0.0


def bic(x: Floats, centres: Centres) -> float:
    """The Bayesian information criterion: −2 log likelihood, plus a price for each parameter."""
    rows, inputs = x.shape
    densities = np.logaddexp.reduce(-centres.costs(x), axis=1) - inputs / 2 * np.log(2 * np.pi)
    variances = inputs * (inputs + 1) // 2 if centres.stretches.ndim == 3 else inputs
    parameters = len(centres.points) * (inputs + variances + 1) - 1
    return float(parameters * np.log(rows) - 2 * densities.sum())


@dataclass(frozen=True)
class Method:
    title: str
    fit: Callable[[Floats, int, int], Centres]
    score: Callable[[Floats, Centres], float] = silhouette
    measure: str = "silhouette"
    best: str = "highest"


METHODS = {
    "k-means": Method("k-means", k_means),
    "mixture": Method("a Gaussian mixture", mixture, bic, "BIC", "lowest"),
    "map": Method("a self-organising map", self_organising_map),
}
