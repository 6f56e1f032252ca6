"""The spread of a class, and the distances and densities that follow from it."""

import numpy as np

from tanul.classic.rule import check_limit
from tanul.typing import Floats

MOST_FEATURES, MOST_COVARIANCES = 2000, 2**25
FLAT = 1e-9  # a direction with less than this share of the usual variance has none


def usual_variances(groups: list[Floats]) -> Floats:
    """Each feature's variance within the classes, kept above 0 so that it can divide."""
    every = np.concatenate(groups)
    within = sum(len(rows) * rows.var(axis=0) for rows in groups) / len(every)
    total = np.where(np.ptp(every, axis=0) > 0, every.var(axis=0), 1)
    return np.where(within > FLAT * total, within, total / 100)


def check_room(matrices: int, features: int) -> None:
    check_limit("features", features, MOST_FEATURES)
    check_limit("numbers in its covariances", matrices * features**2, MOST_COVARIANCES)


def covariance(deviations: Floats, freedom: int, usual: Floats) -> Floats:
    """The sample covariance, regularised only if it has no inverse.

    Too few rows lie in a flat slice of the space, and would give all other points a likelihood
    of 0. Then we add as many imagined rows as there are features, with the `usual` variances.
    """
    scatter, features = deviations.T @ deviations, len(usual)
    if freedom >= features:
        narrowest = np.linalg.eigvalsh(scatter / np.sqrt(np.outer(usual, usual)))[0]
        if narrowest > FLAT * freedom:
            return np.asarray(scatter / freedom)
    return np.asarray((scatter + features * np.diag(usual)) / (freedom + features))


def whitener(covariances: Floats) -> Floats:
    """The triangular W with W Wᵀ = Σ⁻¹, so that ‖(x − μ) W‖ is the Mahalanobis distance."""
    return np.asarray(np.linalg.inv(np.linalg.cholesky(covariances)).swapaxes(-1, -2), np.float64)


def check_whiteners(whiteners: Floats) -> None:
    if (np.diagonal(whiteners, axis1=-2, axis2=-1) <= 0).any():
        raise ValueError("a covariance is not positive")


def log_densities(x: Floats, means: Floats, whiteners: Floats) -> Floats:
    """−½ ((x − μ)ᵀ Σ⁻¹ (x − μ) + log det Σ + d log 2π), with a last axis for the Gaussians."""
    pairs = zip(means, whiteners, strict=True)
    squares = np.stack([(((x - mean) @ w) ** 2).sum(axis=-1) for mean, w in pairs], axis=-1)
    log_dets = -2 * np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
    return np.asarray(-(squares + log_dets + x.shape[-1] * np.log(2 * np.pi)) / 2)
