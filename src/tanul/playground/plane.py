"""The slice of the inputs that is drawn: two of them vary, and the rest keep a typical value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.table import Table
from tanul.model.sandbox.problem import Problem
from tanul.preprocessing.columns import read_column
from tanul.preprocessing.feature_ranking import feature_importances
from tanul.typing import Floats

SIDE, SMALL_SIDE = 96, 28  # cells across the large map, and across a neuron's
MOST_DOTS = 600
_GRID_NUMBERS = 1_000_000  # a wide table gets a coarser map


class Plane:
    """`wanted` names the inputs across and up. With only one input, the target runs up."""

    def __init__(self, problem: Problem, wanted: tuple[str, str], reach: float = 0) -> None:
        self.problem, names = problem, problem.schema.input_names
        self.typical = np.array([_typical(problem, k) for k in range(len(names))])
        chosen = [names.index(name) if name in names else None for name in wanted]
        spare = (k for k in _by_importance(problem) if k not in chosen)
        self.axes = [next(spare, None) if k is None else k for k in chosen]
        self.axes[1] = next(spare, None) if self.axes[1] == self.axes[0] else self.axes[1]
        if self.axes[0] is None:
            self.axes.reverse()
        self.drawn = [k for k in self.axes if k is not None]
        self.ranges = [(-reach, reach) if reach else self._range(k) for k in self.drawn]
        side = int(np.clip((_GRID_NUMBERS / problem.schema.width) ** 0.5, 12, SIDE))
        self.side, self.small_side = side, min(side, SMALL_SIDE)
        self.grid, self.small_grid = self._grid(self.side), self._grid(self.small_side)

    def _range(self, k: int) -> tuple[float, float]:
        if levels := self._levels(k):
            return -0.5, len(levels) - 0.5
        return span(self.problem.values[:, k])

    def _grid(self, side: int) -> NDArray[np.float32]:
        """The middle of each cell, in the order of a picture's pixels."""
        steps = (np.arange(side) + 0.5) / side
        shares = [np.tile(steps, side), np.repeat(steps[::-1], side)][: len(self.drawn)]
        count = side ** len(self.drawn)
        values = np.tile(self.typical, (count, 1))
        for k, share, (low, high) in zip(self.drawn, shares, self.ranges, strict=True):
            line = low + share[:count] * (high - low)
            values[:, k] = line.round() if self._levels(k) else line
        return self.problem.scaled(values)

    def _levels(self, k: int) -> Sequence[str]:
        return self.problem.schema.inputs[k].encoder.levels

    def points(self, rows: NDArray[Any]) -> Floats:
        """Where rows are drawn, (rows, axes). Those of one category are shaken apart."""
        values = self.problem.values[rows][:, self.drawn]
        values = np.where(np.isnan(values), self.typical[self.drawn], values)
        shake = np.sin(np.outer(rows, [12.9898, 78.233][: len(self.drawn)]) ** 2)
        return np.asarray(values + 0.3 * shake * [bool(self._levels(k)) for k in self.drawn])

    def row(self, typed: object) -> Floats:
        """The typical row (1, inputs), with the `typed` values by their inputs' indices."""
        row = self.typical.copy()
        try:
            for k, value in typed.items():  # type: ignore[attr-defined]
                row[int(k)] = self._value(int(k), value)
        except TanulError:
            raise
        except AttributeError, TypeError, ValueError, IndexError, OverflowError:
            raise TanulError(
                "Recall takes numbers below 1e18, and the table's categories."
            ) from None
        return row[None]

    def _value(self, k: int, typed: Any) -> float:
        """Text is read as the file's cells were."""
        if typed is None:
            return np.nan
        if levels := self._levels(k):
            return range(len(levels)).index(typed)
        if isinstance(typed, str):
            column = self.problem.schema.inputs[k].column
            text = typed.strip().rstrip("%") + "%" if self.problem.in_percent[k] else typed
            (typed,) = read_column(column, pl.Series(column.name, [text]), Table(pl.DataFrame()))
        if typed is not None and abs(typed) > max(1e18, np.nanmax(abs(self.problem.values[:, k]))):
            raise OverflowError
        return np.nan if typed is None else float(typed)


def span(values: Floats) -> tuple[float, float]:
    """The range to draw: all but far outliers, with a margin."""
    least, low, high, most = np.nanquantile(values, [0, 0.01, 0.99, 1]).tolist()
    if high > low:
        least, most = max(least, 2 * low - high), min(most, 2 * high - low)
    margin = 0.06 * (most - least or 1)
    return least - margin, most + margin


def _typical(problem: Problem, k: int) -> float:
    """The median of a number, or the commonest category."""
    one, values = problem.schema.inputs[k], problem.values[problem.training, k]
    if one.encoder.levels:
        return float(np.bincount(values[values >= 0].astype(int)).argmax())
    if one.column.kind == "date":
        return float(round(one.encoder.fill))
    # Rounded to a thousandth of the range or finer, so that it reads well in a field.
    width = np.nanmax(values) - np.nanmin(values)
    return round(one.encoder.fill, 3 - int(np.floor(np.log10(width))))


def _by_importance(problem: Problem) -> list[int]:
    """The inputs by how much a forest leans on them. Those with many values make better maps."""
    count = problem.values.shape[1]
    if count <= 2:
        return list(range(count))
    rows = np.random.default_rng(0).permutation(len(problem.training))[:1000]
    values = problem.values[problem.training[rows]]
    ordinals = np.column_stack([np.unique(column, return_inverse=True)[1] for column in values.T])
    weights = feature_importances(ordinals, problem.y[rows].ravel(), problem.schema.has_classes)
    is_number = [not one.encoder.levels for one in problem.schema.inputs]
    is_smooth = (ordinals.max(axis=0) >= 5) & is_number
    return [int(k) for k in np.argsort(-weights * np.where(is_smooth, 1, 0.2), kind="stable")]
