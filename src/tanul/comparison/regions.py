"""Which class each method gives to each point of a plane. A plane has room for two columns."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from tanul.comparison.contenders import learn
from tanul.comparison.folds import Dataset
from tanul.errors import TanulError
from tanul.inspection.confusion import MOST_CLASSES
from tanul.io.table import Reading, Table
from tanul.model import outputs
from tanul.model.methods import CONTENDERS
from tanul.model.preparing import Prepared
from tanul.model.schemas.table import TableSchema
from tanul.preprocessing.feature_ranking import feature_importances
from tanul.preprocessing.inputs import read_values
from tanul.report.blocks import Chart, Item, Section, Text, dots_by_class
from tanul.typing import Floats, Indices

MOST_ROWS, POINTS = 600, 120


def decision_regions(data: Dataset, methods: list[str], labels: list[str]) -> list[Section]:
    """One section, or none for data that are no table."""
    whole, schema, table = data.whole, data.whole.schema, data.x
    if not (isinstance(schema, TableSchema) and isinstance(table, Table)):
        return []
    rows = _some_rows(whole.truth)
    pair = [schema.inputs[k] for k in _best_numbers(schema, whole, rows)]
    if len(pair) < 2 or len(labels) > MOST_CLASSES:
        why = f"These take two columns of numbers, and at most {MOST_CLASSES} classes."
        return [Section("Decision regions", [Text(why)])]
    names = [one.column.name for one in pair]
    values = pl.DataFrame([*read_values(pair, table)]).to_numpy()[whole.answers.rows]
    across, up = (_axis(column) for column in values.T)
    grid = {names[0]: np.repeat(across, POINTS), names[1]: np.tile(up, POINTS)}
    dots = dots_by_class(values[rows], whole.truth[rows], labels)
    others = [name for name in schema.columns if name not in names]
    flat = replace(data, choices=replace(data.choices, drop=others, keep=names, group=None))
    prepared, charts = cache(lambda ensemble: flat.prepare(rows, ensemble)), list[Item]()
    for name in methods:
        with suppress(TanulError):  # so few rows may be too few; the ranking stands all the same
            ready = prepared(not CONTENDERS[name].fit)
            predictor, _ = learn(CONTENDERS[name], ready, data.choices.seed)
            samples, _ = ready.schema.read(grid, Reading())
            predicted = outputs.answers(predictor, ready.schema.target, samples).argmax(axis=1)
            regions = across, up, predicted.reshape(POINTS, POINTS)
            charts.append(Chart(name, names[0], names[1], dots, regions=regions))
    about = (
        f"Each method learned again from the {len(rows):,} rows drawn here, and from {names[0]!r} "
        f"and {names[1]!r} alone. The background is the class that it gives to each point. This "
        "shows the shapes that a method can draw, and has no part in the ranking."
    )
    return [Section("Decision regions", [Text(about), charts])]


def _some_rows(truth: Indices) -> Indices:
    """At random, but with each class among them."""
    drawn = np.random.default_rng(0).permutation(len(truth))[:MOST_ROWS]
    return np.union1d(drawn, np.unique(truth, return_index=True)[1])


def _best_numbers(schema: TableSchema, whole: Prepared, rows: Indices) -> list[int]:
    numbers = [k for k, one in enumerate(schema.inputs) if one.column.kind == "number"]
    if len(numbers) <= 2:
        return numbers
    x = whole.samples.x[rows][:, [schema.feature_indices(k)[0] for k in numbers]]
    weights = feature_importances(x, whole.truth[rows], has_classes=True)
    return [numbers[k] for k in np.argsort(-weights)[:2]]


def _axis(values: Floats) -> Floats:
    """Over all but the outliers, with a margin."""
    low, high = np.nanquantile(values, [0.005, 0.995])
    margin = 0.06 * (high - low or 1)
    return np.linspace(low - margin, high + margin, POINTS)
