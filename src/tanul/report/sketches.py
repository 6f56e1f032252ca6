"""Charts and diagrams drawn with characters, for the terminal."""

import numpy as np

from tanul.report.blocks import Chart, Column, Line
from tanul.report.figures import figure, printable
from tanul.typing import Floats

_MARKS = "●·×+"
_SHADES = " ░▒▓"
_MOST_UNITS = 4


def sketch(chart: Chart, decimal: str) -> list[str]:
    width, height = (21, 7) if chart.small else (56, 13)
    curves = [_points(line, chart.logarithmic) for line in chart.lines]
    limits = _limits(chart, curves)
    canvas = np.full((height, width), " ")
    if chart.heights is not None:
        canvas[:] = _shaded(chart.heights[1], width, height)
    marks = [_mark(line, index) for index, line in enumerate(chart.lines)]
    layers = zip(curves, marks, chart.lines, strict=True)
    for points, mark, _ in sorted(layers, key=lambda layer: layer[2].style != "dashed"):
        shares = (points - limits[0]) / (limits[1] - limits[0])
        shares = shares[((shares >= 0) & (shares <= 1)).all(axis=1)]
        columns, rows = np.rint(shares * [width - 1, height - 1]).astype(int).T
        canvas[height - 1 - rows, columns] = mark

    shown = 10**limits if chart.logarithmic else limits.round(9)
    left, bottom, right, top = (
        figure(end, decimal, ",.0f" if end > 99 else ".2g") for end in shown.flat
    )
    margin = max(len(top), len(bottom))
    sides = [top, *[""] * (height - 2), bottom]
    lines = [f"{side:>{margin}} │{''.join(row)}" for side, row in zip(sides, canvas, strict=True)]
    below = left + chart.x_label.center(width - len(left) - len(right)) + right
    legend = [
        f"{mark} {line.label}" for mark, line in zip(marks, chart.lines, strict=True) if line.label
    ]
    frame = [*lines, f"{'':{margin}} └{'─' * width}", f"{'':{margin}}  {below}"]
    return [
        chart.title,
        *filter(None, [chart.y_label]),
        *frame,
        *(["  ".join(legend)] if chart.small else legend),
    ]


def _mark(line: Line, index: int) -> str:
    return "★" if line.style == "point" else _MARKS[index % len(_MARKS)]


def _points(line: Line, logarithmic: bool) -> Floats:
    """The line's points on the chart's scale, with more between them so that it has no gaps."""
    points = np.column_stack([line.x, line.y])
    points = np.log10(np.maximum(points, 1e-12)) if logarithmic else points
    if line.style in ("path", "point", "dots"):
        return points
    across = np.linspace(points[0, 0], points[-1, 0], 120)
    return np.column_stack([across, np.interp(across, *points.T)])


def _limits(chart: Chart, curves: list[Floats]) -> Floats:
    """The lowest x and y, then the highest."""
    if chart.heights is not None:
        return np.repeat(chart.heights[0][[0, -1], None], 2, axis=1)
    points = np.concatenate(curves)
    low, high = points.min(axis=0), points.max(axis=0)
    return np.array([low, np.where(high > low, high, low + 1)])


def _shaded(heights: Floats, width: int, height: int) -> list[list[str]]:
    """Darker where it is higher."""
    across, down = (np.linspace(0, len(heights) - 1, n).astype(int) for n in (width, height))
    levels = np.searchsorted(np.quantile(heights, [0.1, 0.35, 0.7]), heights[np.ix_(across, down)])
    return [[_SHADES[level] for level in row] for row in levels.T[::-1]]


def connections(before: Column, column: Column, decimal: str) -> list[str]:
    """An arrow for each of the first weights into a layer: solid if positive, else dotted."""
    if column.weights is None:
        return []
    weights, lines = column.weights[:_MOST_UNITS, :_MOST_UNITS], [column.link]
    sources = [printable(name, 20) for name in before.units[:_MOST_UNITS]]
    margin, last = max(map(len, sources)), weights.shape[1] - 1
    for (i, j), weight in np.ndenumerate(weights):
        joint = "─" if not last else "┬" if not j else "└" if j == last else "├"
        start = f"{sources[i]:>{margin}} ─" if not j else " " * (margin + 2)
        wire = ("┄┅" if weight < 0 else "─━")[int(abs(weight) > abs(weights).max() / 2)] * 2
        size = figure(weight, decimal, "+.2f")
        lines.append(f"{start}{joint}{wire} {size} {wire}▶ {printable(column.units[j], 20)}")
    cut = max(column.weights.shape) > _MOST_UNITS
    return [*lines, "⋮".rjust(margin)] if cut else lines
