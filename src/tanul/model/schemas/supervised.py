"""Encoders that learn from the target: those of free text, and of very many categories."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.preprocessing.encoders import OneHot
from tanul.preprocessing.encoding import encode
from tanul.preprocessing.inputs import Input
from tanul.preprocessing.target_statistics import MOST_MEANS, learn_statistics, scale_of
from tanul.preprocessing.targets import Classes, Target
from tanul.preprocessing.text_scores import TextScores, learn_text
from tanul.recipes.boosting import Binned, Grower, squared_error_derivatives
from tanul.typing import Floats, Indices

MOST_ROWS, TREES = 20_000, 30  # for what the other columns explain
UNSEEN = -2  # the fold of a row that is set aside. One of fold −1 is never held out
Learned = tuple[Input, Floats]  # with each row's first features, from the other folds


def is_needed(one: Input, values: pl.Series) -> bool:
    return isinstance(one.encoder, TextScores) or _loses_categories(one, values)


def learn(
    inputs: list[Input], values: list[pl.Series], target: Target, truth: NDArray[Any],
    folds: Indices, seed: int,
) -> dict[str, Learned | None]:  # fmt: skip
    """By the name of each column that needs it. None if it says nothing."""
    pairs = list(zip(inputs, values, strict=True))
    texts = [(one, own) for one, own in pairs if isinstance(one.encoder, TextScores)]
    many = [(one, own) for one, own in pairs if _loses_categories(one, own)]
    classes, found = isinstance(target, Classes), dict[str, Learned | None]()
    y: Any = truth[:, None] == np.arange(target.width) if classes else target.encode(truth)
    seen = folds != UNSEEN
    for one, own in texts:
        found[one.column.name] = None
        if learned := learn_text(own, y, classes, folds, seed):
            encoder, scores = learned
            if len(inputs) == 1 or _tells(scores[seen], y[seen]):
                found[one.column.name] = replace(one, encoder=encoder), scores
    if many:
        others = [(one, own) for one, own in pairs if not is_needed(one, own)]
        found |= _statistics(many, others, _commonest(y) if classes else y.astype(float), folds)
    return found


def _loses_categories(one: Input, values: pl.Series) -> bool:
    """Whether one input for each leaves out a hundredth of the rows, of categories that repeat."""
    if not isinstance(one.encoder, OneHot) or len(one.encoder.levels) < 50:
        return False
    lost = values.filter(~values.is_in(one.encoder.levels))
    return bool(lost.is_duplicated().sum() > len(values) / 100)


def _tells(scores: Floats, y: NDArray[Any]) -> bool:
    """Whether the scores go with the target, by three standard errors."""
    scores, y = scores - scores.mean(axis=0), y[:, -scores.shape[1] :]
    products = (scores * (y - y.mean(axis=0))).sum(axis=1)
    return bool(products.sum() > 3 * np.sqrt((products**2).sum()))


def _commonest(one_hot: NDArray[Any]) -> Floats:
    """Some classes' columns. Of two, one says all."""
    order = np.argsort(-one_hot.sum(axis=0), kind="stable")
    y = one_hot[:, order[: min(MOST_MEANS, len(order) - 1)]].astype(float)
    return np.asarray(y / np.maximum(y.std(axis=0), 1e-9))


def _statistics(
    many: list[tuple[Input, pl.Series]], others: list[tuple[Input, pl.Series]], y: Floats,
    folds: Indices,
) -> dict[str, Learned]:  # fmt: skip
    """Backfitting: each column's means are of what all the others leave unexplained."""
    y, means, found = y[:, :MOST_MEANS], dict[str, Floats](), dict[str, Learned]()
    for turn in range(2):
        left = y - _explained(others, y - sum(means.values()), folds) if turn and others else y
        for one, own in many:
            means.pop(name := one.column.name, None)
            encoder, means[name] = learn_statistics(own, left - sum(means.values()), folds)
            found[name] = replace(one, encoder=encoder), means[name] / scale_of(means[name])
    return found


def _explained(others: list[tuple[Input, pl.Series]], y: Floats, folds: Indices) -> Floats:
    """By a few boosted trees."""
    x = encode([one for one, _ in others], [own for _, own in others], len(y))
    some = np.flatnonzero(folds != UNSEEN)[:: len(y) // MOST_ROWS + 1]
    judges, own = np.arange(0, len(some), 5), y[some]
    grower = Grower(Binned(x[some], 0), own, np.ones(len(some)), squared_error_derivatives)
    learns = np.delete(np.arange(len(some)), judges)
    return grower.boost(learns, judges, lambda z: float(np.var(z - own[judges])), TREES, 0)(x)
