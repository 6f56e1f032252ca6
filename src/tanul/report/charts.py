"""A chart as SVG, drawn by Matplotlib without touching the settings of the user's own plots."""

import io
import warnings
from colorsys import hsv_to_rgb

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from tanul.report.blocks import Chart, Line
from tanul.report.figures import figure, printable
from tanul.typing import Floats, Indices

_COLOURS = (
    "#1d5fbf", "#d9541e", "#17835a", "#7a4bb3", "#c99700", "#d13c8f",
    "#11a3b8", "#7a4a24", "#7da314", "#5b6675", "#8f1027", "#12265e",
)  # fmt: skip
_STYLE = {
    "font.size": 10,
    "text.parse_math": False,  # a $ in a user's column name is a $
    "svg.fonttype": "none",
    "svg.hashsalt": "tanul",  # the same chart gives the same bytes
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#98a2b0",
    "axes.labelcolor": "#394452",
    "xtick.color": "#5b6675",
    "ytick.color": "#5b6675",
    "grid.color": "#e8ebf0",
}


def colour(line: Line, index: int) -> str:
    index -= line.style == "band"  # it lies around the line before it
    index = index if line.colour is None else line.colour
    if line.style == "point" or index < len(_COLOURS):
        return "#1c2430" if line.style == "point" else _COLOURS[index]
    return to_hex(hsv_to_rgb(index * 0.618 % 1, 0.9 - index % 2 * 0.35, 0.9 - index % 3 * 0.2))


def draw(chart: Chart, decimal: str) -> str:
    """The picture alone. The page sets its title and legend, where they can wrap."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser has the letters, not we
        picture = Figure(figsize=(2.7, 1.8) if chart.small else (4.6, 3.3))
        # Fixed margins, because measuring the labels would take longer than the drawing.
        axes = picture.add_axes((0.16, 0.15, 0.8, 0.81))
        ticks = FuncFormatter(lambda number, _: figure(number, decimal, ",.12g"))
        if chart.logarithmic:
            axes.set(xscale="log", yscale="log")
            axes.yaxis.set_minor_formatter(_minor_ticks(chart, ticks))
        dots = sum(len(line.x) for line in chart.lines if line.style == "dots")
        for index, line in enumerate(chart.lines):
            _draw_line(axes, line, colour(line, index), dots)
        if chart.span:
            axes.update_datalim([(0, end) for end in chart.span], updatex=False)
        if chart.regions:
            _draw_regions(axes, *chart.regions)
        elif chart.heights is None:
            axes.grid()
        else:
            _draw_heights(axes, *chart.heights, ticks)
        plain = FuncFormatter(lambda number, _: figure(number, decimal, ".12g"))
        for axis in axes.xaxis, axes.yaxis:  # what may be years gets no comma
            axis.set_major_formatter(
                ticks if max(map(abs, axis.get_view_interval())) > 9999 else plain
            )
        if chart.dates:
            _mark_dates(axes)
        _make_room(axes, ticks)
        if not chart.small:
            axes.set(xlabel=printable(chart.x_label, 44), ylabel=printable(chart.y_label, 34))
        svg = io.StringIO()
        picture.savefig(svg, format="svg", metadata={"Date": None}, transparent=True)
    return svg.getvalue()


def _mark_dates(axes: Axes) -> None:
    locator = AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _make_room(axes: Axes, ticks: FuncFormatter) -> None:
    """Long numbers, such as prices, need a wider margin and fewer ticks."""
    across, down = (max(len(ticks(x)) for x in at) for at in (axes.get_xticks(), axes.get_yticks()))
    if down > 5 and axes.get_yscale() == "linear":
        extra = 0.018 * (down - 5)
        axes.set_position((0.16 + extra, 0.15, 0.78 - extra, 0.81))
    if (
        across > 5
        and axes.get_xscale() == "linear"
        and isinstance(axes.xaxis.get_major_formatter(), FuncFormatter)
    ):
        axes.locator_params("x", nbins=max(2, 32 // across))


def _minor_ticks(chart: Chart, ticks: FuncFormatter) -> FuncFormatter | NullFormatter:
    """A logarithmic axis that spans few powers of ten needs numbers at 2 and 5 as well."""
    heights = np.concatenate([line.y for line in chart.lines])
    if heights.max() > 300 * heights.min():
        return NullFormatter()
    return FuncFormatter(lambda number, _: ticks(number) if f"{number:e}"[0] in "25" else "")


def _draw_line(axes: Axes, line: Line, colour: str, dots: int) -> None:
    """The more `dots` the chart has, the smaller and fainter is each."""
    if line.style == "point":
        axes.plot(line.x, line.y, "*", color=colour, markersize=13, mec="white", clip_on=False)
    elif line.style == "dots":
        size, fade = np.clip(np.array([70, 12]) / np.sqrt(dots or 1), [1.8, 0.25], [3.5, 0.9])
        axes.plot(line.x, line.y, "o", color=colour, markersize=size, mew=0, alpha=fade)
    elif line.style == "band":
        axes.fill_between(line.x, line.y[0], line.y[1], color=colour, alpha=0.2, linewidth=0)
    elif line.style == "path":
        axes.plot(line.x, line.y, ".-", color=colour, linewidth=1.3, markersize=5)
        axes.plot(line.x[0], line.y[0], "o", color=colour, markerfacecolor="white", markersize=8)
    else:
        axes.plot(line.x, line.y, linestyle=line.style, color=colour, linewidth=1.8)


def _draw_regions(axes: Axes, x: Floats, y: Floats, classes: Indices) -> None:
    colours = to_rgba_array(_COLOURS, alpha=0.22)[classes.T % len(_COLOURS)]
    across, up = (x[1] - x[0]) / 2, (y[1] - y[0]) / 2
    edges = x[0] - across, x[-1] + across, y[0] - up, y[-1] + up
    axes.imshow(colours, origin="lower", extent=edges, aspect="auto", interpolation="nearest")
    axes.set(xlim=edges[:2], ylim=edges[2:])


def _draw_heights(axes: Axes, values: Floats, heights: Floats, ticks: FuncFormatter) -> None:
    """Darker where it is higher, with the levels crowded where the valleys are."""
    levels = np.unique(np.quantile(heights, np.linspace(0, 1, 11) ** 2))
    axes.set(xlim=(values[0], values[-1]), ylim=(values[0], values[-1]))
    if len(levels) < 3:
        return
    greys = [str(grey) for grey in np.linspace(1, 0.68, len(levels) - 1)]
    axes.contourf(values, values, heights.T, levels, colors=greys)
    lines = axes.contour(values, values, heights.T, levels[1:-1], colors="#7b8694", linewidths=0.4)
    rounded = FuncFormatter(lambda level, _: ticks(float(f"{level:.2g}")))
    axes.clabel(lines, levels[1:-1:3].tolist(), fmt=rounded, fontsize=7, colors="#394452")
