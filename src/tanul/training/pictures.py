"""A fit's learning curves, and a network's graph, as Matplotlib figures."""

from collections.abc import Callable
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tanul.errors import TanulError
from tanul.layers.architecture import Architecture
from tanul.storage import replacing
from tanul.training.fit import History

Where = str | PathLike[str] | None
MOST_LAYERS = 300
_BOX = {"boxstyle": "round,pad=0.4", "edgecolor": "#5b6675"}
_ARROW = {"arrowstyle": "-|>", "color": "#5b6675", "shrinkA": 3, "shrinkB": 3}


def _drawn(path: Where, size: tuple[float, float], draw: Callable[[Figure], None]) -> Figure:
    """Into a file, or else shown as pyplot shows figures."""
    if path is None:
        from matplotlib import pyplot

        draw(figure := pyplot.figure(figsize=size, layout="constrained"))
        pyplot.show()
        return figure
    kind = Path(path).suffix[1:].lower()
    if kind not in ("png", "svg", "pdf"):
        raise TanulError(f"This is a picture, so end {path} in .png, .svg or .pdf.")
    draw(figure := Figure(size, layout="constrained"))
    with replacing(Path(path).expanduser()) as file:
        figure.savefig(file, format=kind)
    return figure


def curves(history: History, path: Where) -> Figure:
    names = ["loss", *(name for name in history.metrics if not name.startswith("validation_"))]
    each = {"loss": history.loss, "validation_loss": history.validation_loss, **history.metrics}

    def draw(figure: Figure) -> None:
        for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
            for label, key in (("training", name), ("validation", f"validation_{name}")):
                if own := each.get(key):
                    epochs = np.linspace(0, len(history.loss), len(own) + 1)[1:]
                    is_watched = len(own) == len(history.watched)
                    marker = "." if len(own) < 30 else ""
                    axes.plot(
                        history.watched if is_watched else epochs, own, marker=marker, label=label
                    )
            axes.set(xlabel="epoch", ylabel=name)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.legend()

    if not history.loss:
        raise TanulError("There is no epoch to draw yet.")
    return _drawn(path, (4.5 * len(names), 3.3), draw)


def diagram(network: Architecture, path: Where) -> Figure:
    """Each layer stands below its lowest source."""
    stages = network.stages[: -1 if network.outputs else None]
    if len(stages) > MOST_LAYERS:
        raise TanulError(f"A diagram has at most {MOST_LAYERS} layers. See summary().")
    texts = {~k: f"{end.name}\n{end.value.shape}" for k, end in enumerate(network.tails)}
    depths = dict.fromkeys(texts, 0)
    for k, stage in enumerate(stages):
        depths[k] = 1 + max(depths[source] for source in stage.sources)
        texts[k] = f"{stage.label:.30}: {stage.name.partition('(')[0]:.20}\n{stage.output.shape}"
    edges = [(source, k) for k, stage in enumerate(stages) for source in stage.sources]
    at, ways = _placed(depths, edges)
    width, height = 2 * max(abs(x) for x, _ in at.values()) + 1.2, max(depths.values()) + 1

    def draw(figure: Figure) -> None:
        axes = figure.add_subplot()
        axes.set(xlim=(-width / 2, width / 2), ylim=(0.5 - height, 0.5))
        axes.set_axis_off()
        for k, text in texts.items():
            own = [network.weights[j] for j in stages[k].weights] if k >= 0 else []
            colour = (
                "#ffffff"
                if k < 0
                else "#e3e5e8"
                if own and network.frozen.keys() >= {*own}
                else "#dce8fa"
            )
            box = _BOX | {"facecolor": colour}
            style = {"ha": "center", "va": "center", "parse_math": False, "size": 9}
            axes.text(*at[k], text, bbox=box, **style)  # type: ignore[arg-type]
        for first, *between, last in ways:
            # It passes each row straight down, beside the boxes there.
            points = [(x, y + dy) for x, y in map(at.__getitem__, between) for dy in (0.3, -0.3)]
            points = [(at[first][0], at[first][1] - 0.2), *points]
            axes.plot(*zip(*points, strict=True), color=_ARROW["color"], linewidth=1)
            ends = {"shrinkA": 0, "shrinkB": 0}
            axes.annotate(
                "", (at[last][0], at[last][1] + 0.27), points[-1], arrowprops=_ARROW | ends
            )

    return _drawn(path, (2.6 * width, 0.9 * height + 0.2), draw)


def _placed(
    depths: dict[int, int], edges: list[tuple[int, int]]
) -> tuple[dict[Any, tuple[float, float]], list[list[Any]]]:
    """Each box's place, and each arrow's stops. It has a narrow place in each row that it skips."""
    ways: list[list[Any]] = [
        [a, *((a, b, row) for row in range(depths[a] + 1, depths[b])), b] for a, b in edges
    ]
    rows: dict[int, dict[Any, list[Any]]] = {0: {k: [] for k in depths if not depths[k]}}
    for way in ways:
        for row, (above, stop) in enumerate(pairwise(way), depths[way[0]] + 1):
            rows.setdefault(row, {}).setdefault(stop, []).append(above)
    at: dict[Any, tuple[float, float]] = {}
    for row, stops in sorted(rows.items()):
        middles = {k: sum(at[a][0] for a in own) / max(len(own), 1) for k, own in stops.items()}
        order = sorted(stops, key=lambda k: (middles[k], k not in depths))
        widths = np.array([1 if k in depths else 0.12 for k in order])
        places = widths.cumsum() - widths / 2 - widths.sum() / 2
        at |= {k: (float(x), -row) for k, x in zip(order, places, strict=True)}
    return at, ways
