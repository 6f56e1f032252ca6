"""The page that `Clusters.report` writes."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from tanul.clustering.centres import Centres
from tanul.clustering.findings import Findings
from tanul.clustering.methods import METHODS, main_directions
from tanul.report.blocks import Chart, Document, Item, Line, Section, Text, dots_by_class
from tanul.typing import Floats, Indices


@dataclass(frozen=True, eq=False)
class Drawn:
    """The rows that the pictures show."""

    x: Floats
    groups: Indices
    numbers: dict[str, Floats]  # the columns of numbers, in their own units


def document(findings: Findings, centres: Centres, drawn: Drawn | None) -> Document:
    sections = [Section("The groups", [findings.table(), *map(Text, findings.notes[:20])])]
    if drawn:
        names = [f"group {number + 1}" for number in range(len(findings.sizes))]
        sections.append(_rows(findings, drawn, names))
        if findings.method == "map" and isqrt(len(centres.points)) ** 2 == len(centres.points):
            sections.append(_map(centres, drawn, names))
    if len(findings.tried) > 1:
        sections.append(_how_many(findings))
    return Document("Groups in the table", findings.verdict().text, sections)


def _rows(findings: Findings, drawn: Drawn, names: list[str]) -> Section:
    flat = (drawn.x - drawn.x.mean(axis=0)) @ main_directions(drawn.x).T
    kept = flat.var(axis=0).sum() / drawn.x.var(axis=0).sum()
    lines = dots_by_class(flat, drawn.groups, names)
    charts: list[Item] = [Chart("All columns at once", "first direction", "second", lines)]
    best = [column.name for column in findings.columns if column.name in drawn.numbers][:2]
    if len(best) == 2:
        points = np.column_stack([drawn.numbers[name] for name in best])
        lines = dots_by_class(points, drawn.groups, names)
        charts.insert(0, Chart("The two most telling numbers", best[0], best[1], lines))
    about = (
        f"A dot for each of {len(drawn.x):,} rows. All columns are seen at once along the two "
        f"directions in which the rows vary most, which hold {kept:.0%} of the variation."
    )
    return Section("The rows", [Text(about), charts])


def _map(centres: Centres, drawn: Drawn, names: list[str]) -> Section:
    side = isqrt(len(centres.points))
    winners = np.column_stack(np.divmod(centres.costs(drawn.x).argmin(axis=1), side))
    scattered = 1 + winners + np.random.default_rng(0).uniform(-0.35, 0.35, winners.shape)
    units = np.arange(1.0, side + 1)
    chart = Chart(
        f"{side} × {side} units",
        "unit across",
        "unit up",
        dots_by_class(scattered, drawn.groups, names),
        regions=(units, units, centres.groups.reshape(side, side)),
    )
    about = (
        "Each row lies in the square of its nearest unit. Neighbouring units stand for like rows, "
        "and empty ones for the gaps between groups."
    )
    return Section("The map", [Text(about), chart])


def _how_many(findings: Findings) -> Section:
    method = METHODS[findings.method]
    scores = np.array(list(findings.tried.values()))
    counts = np.arange(2.0, len(scores) + 2)
    best = [scores.argmin() if method.best == "lowest" else scores.argmax()]
    lines = [Line(counts, scores), Line(counts[best], scores[best], "chosen", "point")]
    about = f"The {method.best} is the best. Where others come close, they are as good a choice."
    chart = Chart("Each number that was tried", "groups", method.measure, lines)
    return Section("How many groups", [Text(about), chart])
