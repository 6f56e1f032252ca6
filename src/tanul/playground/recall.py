"""The answer for one typed row, with its interval and its reasons."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.inspection.contributions import shapley_values
from tanul.inspection.intervals import conformal_margins, sorted_residuals
from tanul.inspection.metrics import SMALLEST_PROBABILITY
from tanul.model.sandbox.problem import Problem
from tanul.network import Network
from tanul.playground.plane import Plane
from tanul.playground.views import Json, answers, plain
from tanul.typing import Floats

COVERAGE, MOST_REASONS = 0.9, 3


def recalled(network: Network, plane: Plane, typed: Any) -> Json:
    problem, row = plane.problem, plane.row(typed)
    (said,) = answers(network, problem, problem.scaled(row))
    likeliest = np.argsort(-said, kind="stable")[:2].tolist()
    found: Json = {
        "read": {k: row[0, int(k)] for k in typed if np.isfinite(row[0, int(k)])},
        "beyond": _beyond(plane, row),
        "reasons": _reasons(network, plane, row, likeliest[0]),
    }
    if problem.schema.has_classes:
        return found | {"class": likeliest[0], "odds": [[k, plain(said[k])] for k in likeliest]}
    interval = None if found["beyond"] else _interval(network, problem, said[0])
    return found | {"value": plain(said[0]), "interval": interval}


def _beyond(plane: Plane, row: Floats) -> list[int]:
    """The inputs that lie well outside the training rows, where no test vouches for the answer."""
    changed = np.flatnonzero(row[0] != plane.typical)
    seen = plane.problem.values[np.ix_(plane.problem.training, changed)]
    low, high = np.nanmin(seen, axis=0), np.nanmax(seen, axis=0)
    return list(changed[abs(row[0, changed] - (low + high) / 2) > 0.6 * (high - low)].tolist())


def _interval(network: Network, problem: Problem, value: float) -> Any:
    """From the errors on the test rows. None if those are too few."""
    if len(problem.test):
        errors = answers(network, problem, problem.test_x) - problem.truth[problem.test]
        with suppress(TanulError):
            (margin,) = conformal_margins(sorted_residuals(errors), 1, COVERAGE)
            return plain([value - margin, value + margin])
    return None


def _reasons(network: Network, plane: Plane, row: Floats, output: int) -> list[list[float]]:
    """The inputs that move the answer most from the typical row's, each with how far."""
    problem, changed = plane.problem, np.flatnonzero(row[0] != plane.typical).tolist()
    if not changed:
        return []

    def answer(x: NDArray[Any], _: object) -> Floats:
        said = answers(network, problem, x)[:, output]
        if not problem.schema.has_classes:
            return said
        said = said.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        return np.asarray(np.log(said / (1 - said)))

    x, typical = problem.scaled(row), problem.scaled(plane.typical[None])
    columns = [problem.schema.feature_indices(k) for k in changed]
    (moves,), _ = shapley_values(answer, x, np.repeat(typical, 4, axis=0), columns)
    return [[changed[k], plain(moves[k])] for k in np.argsort(-abs(moves))[:MOST_REASONS]]
