"""Conformal intervals with a learned scale (Lei and others, 2018).

Each held-out error is divided by the size that errors have for such a row. A new row's interval is
a quantile of those ratios, times its own size.
"""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.messages import Option
from tanul.storage.records import record
from tanul.typing import Floats

MOST_RESIDUALS = 999  # that a model keeps for each target
MOST_ROWS, MOST_INPUTS, ROWS_FOR_A_KNOT = 5000, 6, 40
LEVEL = 0.85  # the quantile of the errors' sizes that the scale follows


@record("knots heights inputs weights bounds doubts earlier")
@dataclass(frozen=True)
class Scale:
    """How large one target's errors are: exp(a curve of the prediction + a sum of some inputs)."""

    knots: list[float]
    heights: list[float]
    inputs: list[int] = field(default_factory=list)  # −1 − k stands for the size of input k
    weights: list[float] = field(default_factory=list)
    bounds: list[float | None] = field(default_factory=lambda: [None, None])  # of the target
    doubts: list[float] = field(default_factory=list)  # of the slope beyond each input's range
    earlier: float = 1  # a factor for rows from the time of training, and not after it

    def __post_init__(self) -> None:
        sizes = len(self.heights) - len(self.knots), len(self.weights) - len(self.inputs)
        if any(sizes) or not self.knots or len(self.bounds) != 2 or max(self.heights) > 300:
            raise ValueError("the intervals' scale is not whole")

    def __call__(self, predicted: Floats, x: NDArray[Any]) -> Floats:
        by_inputs = _picked(x, self.inputs) @ self.weights if self.inputs else 0
        return np.asarray(
            np.exp(np.interp(predicted, self.knots, self.heights) + np.clip(by_inputs, -3, 3))
        )


def fit_scale(predicted: Floats, truth: Floats, x: NDArray[Any]) -> Scale:
    """Quantile regression of the errors' logarithms. Inputs join while they clearly tell more."""
    step = len(truth) // MOST_ROWS + 1
    bounds, predicted, errors = _bounds(truth), predicted[::step], np.abs(predicted - truth)[::step]
    sizes = np.log(errors + 1e-4 * errors.mean() + 1e-100)
    count = min(7, len(sizes) // ROWS_FOR_A_KNOT)
    knots = np.unique(
        np.quantile(predicted, np.linspace(0.02, 0.98, count) if count > 1 else [0.5])
    )
    hats = np.column_stack([np.interp(predicted, knots, one) for one in np.eye(len(knots))])
    x, inputs = x[::step] if x.ndim == 2 else np.zeros((len(sizes), 0)), list[int]()
    every = [*range(x.shape[1]), *range(-1, -1 - x.shape[1], -1)]
    candidates = _picked(x, every)
    while True:
        design = np.hstack([hats, _picked(x, inputs)])
        fitted, pulls = _quantile_regression(design, sizes, len(knots))
        best = _most_telling(candidates, design, pulls) if len(inputs) < MOST_INPUTS else None
        if best is None:
            break
        inputs.append(every[best])
    heights, weights = fitted[: len(knots)].tolist(), fitted[len(knots) :].tolist()
    return Scale(knots.tolist(), heights, inputs, weights, bounds)


def _picked(x: NDArray[Any], inputs: list[int]) -> NDArray[Any]:
    """A scaled number is 0 at its median, so its size says how unusual it is."""
    indices = np.array(inputs, np.intp)
    picked = x[:, np.where(indices < 0, -1 - indices, indices)].clip(-3, 3)
    return np.where(indices < 0, np.abs(picked), picked)


def _quantile_regression(design: Floats, sizes: Floats, knots: int) -> tuple[Floats, Floats]:
    """With the pinball loss smoothed. Gives the weights, and each row's pull on its own fit."""
    steps = np.diff(np.eye(knots, design.shape[1]), axis=0)
    penalty = 2 * steps.T @ steps + 1e-3 * np.diag(np.arange(design.shape[1]) >= knots)
    inverse = np.linalg.pinv(0.4 * design.T @ design + penalty, hermitian=True)
    weights = np.quantile(sizes, LEVEL) * (np.arange(design.shape[1]) < knots)
    for _ in range(40):
        pulls = np.tanh((sizes - design @ weights) / 0.4) / 2 + LEVEL - 0.5
        weights += inverse @ (design.T @ pulls - penalty @ weights)
    return weights, pulls


def _most_telling(candidates: NDArray[Any], design: Floats, pulls: Floats) -> int | None:
    """The score test, at a level that chance seldom reaches among so many."""
    if not candidates.shape[1] or len(pulls) < 3 * ROWS_FOR_A_KNOT:
        return None
    basis = np.linalg.qr(design)[0].astype(np.float32)
    fresh = candidates - basis @ (basis.T @ candidates)
    scores = np.abs(pulls.astype(np.float32) @ fresh) / (np.linalg.norm(fresh, axis=0) + 3)
    needed = math.sqrt(2 * math.log(300 * len(scores))) * pulls.std()
    return int(scores.argmax()) if scores.max() > needed else None


def _bounds(truth: Floats) -> list[float | None]:
    """What has never been negative is taken for an amount, and perhaps for a share."""
    if truth.min() < 0:
        return [None, None]
    fills = [top for top in (1.0, 100.0) if 0.95 * top < truth.max() <= top and len(truth) >= 100]
    return [0.0, fills[0] if fills else None]


def sorted_residuals(residuals: Floats) -> list[list[float]]:
    """For each target, their sizes in rising order, evenly thinned if many."""
    sizes, count = np.sort(np.abs(residuals), axis=0), len(residuals)
    kept = min(count, MOST_RESIDUALS)
    positions = -(-np.arange(1, kept + 1) * (count + 1) // (kept + 1))  # from 1, rounded up
    return list(sizes[np.minimum(positions, count) - 1].T.tolist())


def conformal_margins(residuals: list[list[float]], targets: int, coverage: float) -> Floats:
    """For each target, the residual that this share of new samples stays within."""
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise TanulError(
            Option("coverage"), f" takes a share between 0 and 1, such as 0.9, not {coverage!r}."
        )
    # A new error is equally likely to fall into each of the n + 1 gaps among n known ones.
    known = min(map(len, residuals), default=0)
    position = math.ceil(round((known + 1) * coverage, 9))
    if position > known or len(residuals) != targets:
        raise TanulError(
            f"The model knows {known} errors on held-out rows, which vouch for a coverage of "
            f"at most {known / (known + 1):.3g}."
        )
    return np.array([sizes[position - 1] for sizes in residuals])
