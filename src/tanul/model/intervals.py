"""A model's intervals: from held-out rows to a scale for each target, and on to limits."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from tanul.inspection.held_out import HeldOut
from tanul.inspection.intervals import LEVEL, Scale, conformal_margins, fit_scale, sorted_residuals
from tanul.inspection.predictors import Predictor
from tanul.model import outputs
from tanul.model.run import Run
from tanul.model.schemas.base import Schema
from tanul.model.schemas.table import TableSchema
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.targets import Quantities
from tanul.typing import Floats

MOST_TARGETS = 12  # whose scales look at the inputs too


def learn_scales(
    schema: Schema, rows: HeldOut, doubts: Floats | None, earlier: HeldOut | None
) -> tuple[list[Scale], list[list[float]]]:
    """Each target's scale and scaled residuals. Later `rows` may come with `earlier` ones."""
    if not isinstance(target := schema.target, Quantities):
        return [], []
    x = rows.samples.x if schema.edges and target.width <= MOST_TARGETS else rows.truth[:, :0]
    scales = [fit_scale(*own, x) for own in zip(rows.predicted.T, rows.truth.T, strict=True)]
    residuals = _scaled_residuals(scales, rows)
    if doubts is not None:
        each = zip(scales, (doubts * target.deviation).T.tolist(), strict=True)
        scales = [replace(scale, doubts=own) for scale, own in each]
    if earlier is not None and len(earlier.truth) >= 30:
        usual = (
            np.quantile(r, LEVEL, axis=0) for r in (_scaled_residuals(scales, earlier), residuals)
        )
        factors = np.minimum(next(usual) / np.maximum(next(usual), 1e-100), 1).tolist()
        scales = [replace(scale, earlier=k) for scale, k in zip(scales, factors, strict=True)]
    # The scale was fitted to these very errors, so new ones will be a little larger.
    optimism = [1 + (len(s.knots) + len(s.inputs) - 1) / len(residuals) for s in scales]
    return scales, sorted_residuals(residuals * optimism)


def _scaled_residuals(scales: list[Scale], rows: HeldOut) -> Floats:
    return np.asarray(
        np.abs(rows.predicted - rows.truth) / _sizes(scales, rows.predicted, rows.samples)
    )


def _sizes(scales: list[Scale], predicted: Floats, samples: Samples) -> Floats:
    return np.column_stack([s(own, samples.x) for s, own in zip(scales, predicted.T, strict=True)])


def limits(
    schema: Schema,
    run: Run,
    predictor: Predictor,
    samples: Samples,
    answers: Floats,
    coverage: float,
) -> Floats:
    """(samples, targets, 2)."""
    margins = conformal_margins(run.residuals, schema.target.width, coverage)
    if not (scales := run.scales):  # a model of format version 1, or from the playground
        return np.stack([answers - margins, answers + margins], axis=-1)
    widths, is_inside = margins * _sizes(scales, answers, samples), np.ones((len(answers), 1), bool)
    if edges := schema.edges:
        beyond = edges.beyond(samples.x)
        distance = (beyond @ (1 / edges.ranges))[:, None]
        widths, is_inside = widths * (1 + distance), distance < 1e-3
        deviations = NormalDist().inv_cdf((1 + coverage) / 2)
        widths = np.hypot(
            widths, deviations * _gap_spread(schema, run, predictor, samples, answers)
        )
        if scales[0].doubts:
            widths = np.hypot(widths, deviations * beyond @ np.array([s.doubts for s in scales]).T)
        if run.clock is not None:
            is_earlier = samples.x[:, [run.clock]] <= edges.high[run.clock]
            widths = widths * np.where(is_earlier, [scale.earlier for scale in scales], 1)
    low, high = np.array([scale.bounds for scale in scales], float).T
    # A trend that leaves the training range may well cross a bound that was only guessed.
    holds = is_inside | ~((answers < low) | (answers > high))
    ends = np.stack([answers - widths, answers + widths], axis=-1)
    bounded = np.fmin(np.fmax(ends, low[:, None]), high[:, None])
    return np.where(holds[:, :, None], bounded, ends)


def _gap_spread(
    schema: Schema, run: Run, predictor: Predictor, samples: Samples, answers: Floats
) -> Floats:
    """How far the answers move if typical values fill the cells that are empty or unknown."""
    squares = np.zeros(answers.shape)
    if samples.gaps is None or not isinstance(schema, TableSchema):
        return squares
    rows = np.flatnonzero(samples.gaps.any(axis=1))
    is_open = np.zeros((len(rows), schema.width), bool)
    for k, indices in enumerate(schema.encoding.indices):
        is_open[:, indices] = samples.gaps[rows, k, None]
    for typical in np.array(run.typical, np.float32):
        filled = Samples(np.where(is_open, typical, samples.x[rows]))
        squares[rows] += (outputs.answers(predictor, schema.target, filled) - answers[rows]) ** 2
    return np.sqrt(squares / max(len(run.typical), 1))
