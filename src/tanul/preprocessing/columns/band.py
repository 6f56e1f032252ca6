"""A column of numbers cut into bands, such as scores into grades."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import isfinite
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tanul.errors import TanulError
from tanul.io.table import Table
from tanul.messages import Option
from tanul.preprocessing.columns.base import Row
from tanul.preprocessing.columns.number import NumberColumn
from tanul.storage.records import record

Edges = str | Iterable[float]


@record("name missing decimal unit currency bounds edges", {"kind": "number"})
@dataclass(frozen=True, kw_only=True)
class BandColumn(NumberColumn):
    """Its cells are numbers, and its values are the classes "1", "2" and so on."""

    edges: list[float]

    encoders = ()  # it is never an input
    is_quantity = False

    def __post_init__(self) -> None:
        checked_edges(self.edges)

    def read(self, cells: pl.Series, table: Table) -> pl.Series:
        numbers = self._numbers.blanked(super().read(cells, table))
        bands = pl.Series(cells.name, band_of(numbers.to_numpy(), self.edges))
        return bands.cast(pl.String).set(numbers.is_null(), None)

    def blanked(self, values: pl.Series) -> pl.Series:
        return values  # `read` has done that, while they were numbers

    @cached_property
    def _numbers(self) -> NumberColumn:
        return NumberColumn(self.name, missing=self.missing)

    def read_cell(self, cell: Any, rows: list[Row]) -> None:
        return None  # a number's short cut would give the number, and not its band


def band_of(numbers: ArrayLike, edges: list[float]) -> NDArray[np.int64]:
    """Bands count from 1, and a number on an edge belongs to the higher one."""
    return np.asarray(np.digitize(np.asarray(numbers), edges) + 1)


def checked_edges(given: Edges) -> list[float]:
    """The edges, from numbers or from text like "30,50,70,90"."""
    try:
        edges = [float(edge) for edge in (given.split(",") if isinstance(given, str) else given)]
    except TypeError, ValueError:
        edges = []
    if not edges or not all(map(isfinite, edges)) or any(a >= b for a, b in pairwise(edges)):
        raise TanulError(
            Option("bands"), f" takes rising numbers, like 30,50,70,90, not {given!r:.60}."
        )
    return edges
