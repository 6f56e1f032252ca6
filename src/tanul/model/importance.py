"""What a model makes of each column, found by altering that column and asking again."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.model import outputs
from tanul.model.held_out import HeldOut
from tanul.model.schemas.base import Schema
from tanul.model.schemas.table import TableSchema
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.targets import Classes
from tanul.typing import Floats

WORK = 1e11  # multiplications to spend on importance: a few seconds
FEWEST_ROWS, MOST_ROWS, MOST_SHUFFLES = 100, 5000, 5
ROWS_FOR_EFFECT, POINTS, MOST_LEVELS = 200, 24, 12


def at_most(rows: HeldOut, count: int) -> HeldOut:
    """So many of the rows, drawn at random but the same each time."""
    if len(rows.truth) <= count:
        return rows
    kept = np.sort(np.random.default_rng(0).choice(len(rows.truth), count, replace=False))
    judges = [(judge, np.flatnonzero(np.isin(kept, own))) for judge, own in rows.judges]
    return HeldOut(rows.target, rows.places[kept], rows.samples[kept], rows.truth[kept], judges)


def importance(schema: Schema, rows: HeldOut) -> dict[str, float]:
    """How much the error rises when each column is shuffled among the rows, largest first."""
    if not isinstance(schema, TableSchema):
        raise TanulError("Importance is for tables in which each row is a sample.")
    if len(rows.truth) < 2:
        raise TanulError("Importance shuffles values among rows, so it needs two rows or more.")
    affordable = int(WORK / len(schema.inputs) / _work_for_one(rows))
    affordable = min(max(affordable, FEWEST_ROWS), MOST_ROWS)
    rows, random = at_most(rows, affordable), np.random.default_rng(0)
    count = len(rows.truth)
    # Every column is shuffled alike, so that luck does not decide their order.
    orders = [random.permutation(count) for _ in range(min(affordable // count, MOST_SHUFFLES))]
    usual, rises = _error(rows, rows.predicted), {}
    for k, name in enumerate(schema.input_names):
        places = schema.feature_indices(k)
        column = rows.samples.x[:, places]
        errors = [_error(rows, _answer_with(rows, places, column[order])) for order in orders]
        rises[name] = float(np.mean(errors)) - usual
    return dict(sorted(rises.items(), key=lambda pair: -pair[1]))


def _work_for_one(rows: HeldOut) -> float:
    """Multiplications to answer a row. An output costs about as much as 500 of them."""
    outputs_cost = 500 * rows.target.width
    total = sum((judge.parameter_count + outputs_cost) * len(own) for judge, own in rows.judges)
    return total / len(rows.truth)


def _answer_with(rows: HeldOut, places: list[int], inputs: NDArray[np.float32]) -> Floats:
    x = rows.samples.x.copy()
    x[:, places] = inputs
    return rows.answer(Samples(x))


def _error(rows: HeldOut, predicted: Floats) -> float:
    """Log loss, the share of mistakes, or RMSE. Each of several targets counts in deviations."""
    target = rows.target
    scores = outputs.score(target, predicted, rows.truth, predictor=rows.judge).values()
    if isinstance(target, Classes):
        return float(sum(one.get("log_loss", 1 - one["accuracy"]) for one in scores))
    errors = np.array([one["rmse"] for one in scores])
    return float(errors[0] if target.width == 1 else np.mean(errors / target.deviation))


@dataclass(frozen=True)
class Effect:
    """The mean answer, had every row each of these values in one column (partial dependence)."""

    values: pl.Series
    answers: Floats  # (values, targets or classes)
    usual: Floats  # the mean answer with the rows as they are


def effect(schema: TableSchema, rows: HeldOut, k: int) -> Effect:
    values = _values_to_try(schema.encoding.decode_column(k, rows.samples.x))
    encoded = schema.encoding.encode_column(k, values)
    rows, places = at_most(rows, ROWS_FOR_EFFECT), schema.feature_indices(k)
    answers = [_answer_with(rows, places, inputs).mean(axis=0) for inputs in encoded]
    return Effect(values, np.array(answers), rows.predicted.mean(axis=0))


def _values_to_try(seen: pl.Series) -> pl.Series:
    """The commonest categories, or numbers from all but the rare ends of the range."""
    seen = seen.drop_nulls().rename("value")
    if seen.dtype == pl.String:
        counts = seen.value_counts().sort("count", "value", descending=[True, False])
        return counts["value"].head(MOST_LEVELS)
    if seen.n_unique() <= POINTS:
        return seen.unique().sort()
    shares = np.linspace(0.02, 0.98, POINTS)
    values = np.unique(np.quantile(seen.to_numpy(), shares, method="nearest"))
    return pl.Series(values) if len(values) > 1 else pl.Series([seen.min(), seen.max()])
