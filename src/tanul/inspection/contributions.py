"""What each column did to an answer: sampled Shapley values (Štrumbelj and Kononenko, 2014).

From a typical row, the columns take this row's values one after another, and each gets the change
that it makes. That is averaged over several typical rows, each with another order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.preprocessing.encoders import OneHot
from tanul.preprocessing.encoding import Encoding
from tanul.typing import Floats

WORK, MOST_TYPICAL, FEWEST_IN_PART = 4e7, 16, 4  # multiplications for one row's reasons
NUMBERS_AT_ONCE, MOST_ROWS = 2**21, 2000


def typical_rows(encoding: Encoding, x: NDArray[Any], work: int) -> list[list[float]]:
    """Made-up rows that are spread like `x` in each column. `work` is that of one answer."""
    x, random = x[:: len(x) // MOST_ROWS + 1], np.random.default_rng(0)
    count = int(np.clip(WORK / work / len(encoding.inputs), 2, MOST_TYPICAL))
    rows = np.zeros((max(1, min(count, len(x) // FEWEST_IN_PART)), x.shape[1]))
    for one, indices in zip(encoding.inputs, encoding.indices, strict=True):
        own, is_category = x[:, indices], isinstance(one.encoder, OneHot)
        order = np.argsort(own.argmax(axis=1) if is_category else own[:, 0], kind="stable")
        # The mean of a part is no row's own number.
        means = [own[part].mean(axis=0) for part in np.array_split(order, len(rows))]
        rows[:, indices] = random.permutation(means)
    return list(rows.round(3).tolist())


def shapley_values(
    answer: Callable[[NDArray[Any], NDArray[Any]], Floats], x: NDArray[Any], typical: NDArray[Any],
    columns: list[list[int]],
) -> tuple[Floats, Floats]:  # fmt: skip
    """(rows, columns), and the base to which they add. `answer` gets inputs, and whose they are."""
    random, count = np.random.default_rng(0), len(columns)
    values, base = np.zeros((len(x), count)), np.zeros(len(x))
    step = max(1, NUMBERS_AT_ONCE // ((count + 1) * x.shape[1]))
    order, turns = np.arange(count), np.zeros(x.shape[1], int)
    for k, start in enumerate(typical):
        order = order[::-1] if k % 2 else random.permutation(count)  # so that pairs even out
        for turn, column in enumerate(order):
            turns[columns[column]] = turn
        is_own = turns < np.arange(count + 1)[:, None]
        for first in range(0, len(x), step):
            rows = np.arange(first, min(first + step, len(x)))
            way = np.where(is_own, x[rows, None], start).reshape(-1, x.shape[1])
            answers = answer(way, rows.repeat(count + 1)).reshape(len(rows), -1)
            values[rows[:, None], order] += np.diff(answers)
            base[rows] += answers[:, 0]
    return values / len(typical), base / len(typical)
