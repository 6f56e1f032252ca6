"""The playground's tables: made up, drawn by hand, or read from a file. The target comes last."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from tanul.checks import one_of
from tanul.io.examples import HOURS, SCORES
from tanul.typing import Floats, Indices

ROWS, SPIRAL_ROWS = 400, 600  # long arms need more points to leave no gaps
Shape = Callable[[np.random.Generator], tuple[Floats, Indices]]


def _polar(radius: Floats, angle: Floats) -> Floats:
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def _circles(random: np.random.Generator) -> tuple[Floats, Indices]:
    ring = np.arange(ROWS) % 2
    radius = np.where(ring, random.uniform(3.2, 4.5, ROWS), 2 * np.sqrt(random.random(ROWS)))
    return _polar(radius, random.uniform(0, 2 * np.pi, ROWS)), ring


def _xor(random: np.random.Generator) -> tuple[Floats, Indices]:
    signs = random.choice([-1, 1], (ROWS, 2))
    return signs * random.uniform(0.3, 4.5, (ROWS, 2)), 1 * (signs[:, 0] != signs[:, 1])


def _spirals(_: np.random.Generator) -> tuple[Floats, Indices]:
    arm, along = np.arange(SPIRAL_ROWS) % 2, np.linspace(0.01, 1, SPIRAL_ROWS) ** 0.6
    return _polar(4.6 * along, np.pi * (3.5 * along + arm)), arm


def _blobs(random: np.random.Generator) -> tuple[Floats, Indices]:
    blob = np.arange(ROWS) % 4
    centres = np.array([[-2.6, 2.2], [2.4, 2.6], [2.0, -2.2], [-1.8, -2.0]])
    return centres[blob] + random.normal(0, 0.6, (ROWS, 2)), blob


_SHAPES: dict[str, Shape] = {"circles": _circles, "xor": _xor, "spirals": _spirals, "blobs": _blobs}


def toy_table(name: str, noise: float = 0, seed: int = 0) -> pl.DataFrame:
    """One of course, curve, circles, xor, spirals and blobs. `noise` is a standard deviation."""
    random = np.random.default_rng(seed)
    if name == "course":
        rows = np.hstack([HOURS, SCORES])
        return pl.DataFrame(rows, ["hours studied", "hours slept", "score"], orient="row")
    if name == "curve":
        x = random.uniform(-5, 5, ROWS)
        return pl.DataFrame(
            {"x": x, "y": 2 * np.sin(1.3 * x) + x / 2 + random.normal(0, noise, ROWS)}
        )
    points, labels = one_of("table", name, _SHAPES)(random)
    points += random.normal(0, noise, points.shape)
    return pl.DataFrame(drawn_columns(list(zip(*points.T, labels, strict=True))))


def drawn_columns(points: Sequence[tuple[float, float, int]]) -> dict[str, list[float | str]]:
    return {
        "x1": [point[0] for point in points],
        "x2": [point[1] for point in points],
        "class": ["ABCD"[point[2]] for point in points],
    }
