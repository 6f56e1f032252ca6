"""Permutation importance: how much the error rises when a column is shuffled among the rows."""

import numpy as np

from tanul.errors import TanulError
from tanul.inspection.held_out import HeldOut
from tanul.inspection.metrics import score
from tanul.preprocessing.targets import Classes
from tanul.typing import Floats

WORK = 1e11  # multiplications to spend on importance: a few seconds
FEWEST_ROWS, MOST_ROWS, MOST_SHUFFLES = 100, 5000, 5


def permutation_importance(rows: HeldOut, columns: dict[str, list[int]]) -> dict[str, float]:
    """The largest first. `columns` has the features that each column is encoded as."""
    if len(rows.truth) < 2:
        raise TanulError("Importance shuffles values among rows, so it needs two rows or more.")
    affordable = int(WORK / len(columns) / _work_for_one(rows))
    affordable = min(max(affordable, FEWEST_ROWS), MOST_ROWS)
    rows, random = rows.at_most(affordable), np.random.default_rng(0)
    count = len(rows.truth)
    # Every column is shuffled alike, so that luck does not decide their order.
    orders = [random.permutation(count) for _ in range(min(affordable // count, MOST_SHUFFLES))]
    usual, rises = _error(rows, rows.predicted), {}
    for name, features in columns.items():
        column = rows.samples.x[:, features]
        errors = [_error(rows, rows.predicted_with(features, column[order])) for order in orders]
        rises[name] = float(np.mean(errors)) - usual
    return dict(sorted(rises.items(), key=lambda pair: -pair[1]))


def _work_for_one(rows: HeldOut) -> float:
    """Multiplications to answer a row. An output costs about as much as 500 of them."""
    outputs_cost = 500 * rows.target.width
    total = sum((member.parameter_count + outputs_cost) * len(own) for member, own in rows.members)
    return total / len(rows.truth)


def _error(rows: HeldOut, predicted: Floats) -> float:
    """Log loss, the share of mistakes, or RMSE. Each of several targets counts in deviations."""
    target = rows.target
    scores = score(target, predicted, rows.truth, predictor=rows.predictor).values()
    if isinstance(target, Classes):
        return float(sum(one.get("log_loss", 1 - one["accuracy"]) for one in scores))
    errors = np.array([one["rmse"] for one in scores])
    return float(errors[0] if target.width == 1 else np.mean(errors / target.deviation))
