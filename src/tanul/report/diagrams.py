"""Where the circles, boxes and lines of a network's diagram go. `page.html` draws them."""

from dataclasses import dataclass

import numpy as np

from tanul.report.blocks import Column, Diagram
from tanul.report.figures import figure, printable, width_of

_TOP, _LETTER = 62, 8.6
_MOST_LABELLED = 12  # weights between two layers that still have room for their numbers


@dataclass(frozen=True)
class Wire:
    ends: tuple[float, float, float, float]
    thickness: float
    negative: bool
    about: str
    label: tuple[float, float, str] | None


@dataclass(frozen=True)
class Placed:
    column: Column
    x: float
    heights: list[float]


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    middle: float
    columns: list[Placed]
    wires: list[Wire]


def lay_out(diagram: Diagram, decimal: str) -> Layout:
    columns = diagram.columns
    tallest = max(len(column.units) for column in columns)
    apart, across = (92, 180) if tallest <= 4 else (42, 150)
    middle = _TOP + max(tallest, 1) * apart / 2
    left, right = (_margin(column) for column in (columns[0], columns[-1]))
    placed, wires = list[Placed](), []
    for index, column in enumerate(columns):
        steps = np.arange(len(column.units)) - (len(column.units) - 1) / 2
        placed.append(Placed(column, left + index * across, (middle + apart * steps).tolist()))
        if column.weights is not None:
            wires += _wires(placed[-2], placed[-1], decimal)
    height = 2 * middle - _TOP + 24 * any(column.more for column in columns)
    return Layout(placed[-1].x + right, height, middle, placed, wires)


def _margin(column: Column) -> float:
    longest = max((width_of(printable(name, 20)) for name in column.units), default=0)
    return max(70, 30 + _LETTER * longest)


def _wires(before: Placed, here: Placed, decimal: str) -> list[Wire]:
    weights = np.asarray(here.column.weights)
    largest, wires = abs(weights).max() or 1, []
    # A number stands nearer to the side with more units, where the lines are furthest apart.
    along = 0.72 if weights.shape[1] >= weights.shape[0] else 0.26
    for (i, j), weight in np.ndenumerate(weights):
        (x1, y1), (x2, y2) = (before.x, before.heights[i]), (here.x, here.heights[j])
        label = x1 + along * (x2 - x1), y1 + along * (y2 - y1), figure(weight, decimal, "+.2g")
        about = f"{before.column.units[i]} → {here.column.units[j]}: {figure(weight, decimal)}"
        roomy = weights.size <= _MOST_LABELLED
        thickness = round(0.5 + (5 if roomy else 2.5) * abs(weight) / largest, 2)
        wires.append(Wire((x1, y1, x2, y2), thickness, weight < 0, about, label if roomy else None))
    return wires
