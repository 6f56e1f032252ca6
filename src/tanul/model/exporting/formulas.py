"""A model's scaling and encoding as formulas, which the C and the ONNX are both printed from.

They say what `tanul.data.encoders` does. Columns that are treated alike share one formula, so a
wide table makes longer tables of numbers, not more code.
"""

from collections.abc import Iterator, Sequence
from math import pi
from typing import Any

import numpy as np

from tanul.export.bundle import Tables
from tanul.io.numbers import LARGEST
from tanul.layers.activations import softmax
from tanul.model.schemas.columns import ColumnSchema
from tanul.model.schemas.forecast import ForecastSchema
from tanul.preprocessing.encoders import OneHot, Scaled
from tanul.preprocessing.scaling import Scaler
from tanul.program import math
from tanul.program.axes import Axis
from tanul.program.operations import Delay, Gather
from tanul.program.values import Value

# Some of the network's inputs, and the place of each among them all.
Group = tuple[Value, Sequence[float]]


class Pick(Gather):
    """Columns of each row, by a fixed list. Only exports can look up in a table that has rows."""

    def is_sound(self) -> bool:
        return len(self.inputs) == 2 and self.axis is self.inputs[0].axes[-1]


def scaled(mean: Sequence[float], deviation: Sequence[float], x: Value, tables: Tables) -> Value:
    return (x - tables.add(x.axes[-1], mean)) / tables.add(x.axes[-1], deviation)


def unscaled(scaler: Scaler, y: Value, tables: Tables) -> Value:
    return y * tables.add(y.axes[-1], scaler.scale) + tables.add(y.axes[-1], scaler.shift)


def probabilities(already: bool, y: Value, tables: Tables) -> Value:
    if y.shape == (1,):  # one unit speaks for the second of two classes
        second = math.view(y, {y.axes[-1]: 0})
        y = math.where(math.arange(Axis("classes", 2)), second, 1 - second if already else 0)
    return y / math.sum(y, y.axes[-1]) if already else softmax(y)


def encoded_row(schema: ColumnSchema, raw: Value, tables: Tables) -> Value:
    """From a number for each column to the network's inputs."""
    return _in_order(list(_groups(schema, raw, tables)), tables)


def encoded_window(schema: ForecastSchema, raw: Value, tables: Tables) -> Value:
    """The raw columns end with the date, if the calendar is used, and the series itself."""
    _, time, columns = raw.axes
    series = math.view(raw, {columns: Axis("series", 1) + (columns.size - 1)})
    before = Delay(series.axes, time=time)  # 0 at first, which is the mean
    known = scaled(schema.target.mean, schema.target.deviation, series, tables)
    last = math.where(abs(series) < LARGEST, known, before)
    before.follow(last)
    groups: list[Group] = [(last, [-1]), *_groups(schema, raw, tables)]
    periods = enumerate(schema.periods)
    waves = [(schema.width + 2 * k, columns.size - 2, np.nan, period) for k, period in periods]
    return _in_order([*groups, *_waves(waves, raw, tables)], tables)


def _groups(schema: ColumnSchema, raw: Value, tables: Tables) -> Iterator[Group]:
    """Each list gets a row for an input: its place, its column, and what its formula needs."""
    bent, hot, flags, waves, ranks = (list[Sequence[float]]() for _ in range(5))
    knots = list[float]()
    for column, encoder in enumerate(one.encoder for one in schema.inputs):
        own = schema.feature_indices(column)
        place = own[0]
        if isinstance(encoder, OneHot):
            hot += [(place + code, column, code) for code in range(len(encoder.levels))]
        if isinstance(encoder, Scaled):
            scale = encoder.origin, encoder.spread, encoder.reach
            bent.append((place, column, encoder.centre, *scale))
            periods = enumerate(encoder.periods)
            waves += [(place + 1 + 2 * k, column, encoder.centre, period) for k, period in periods]
            if encoder.knots:
                ranks.append((own[-1], column, encoder.centre, len(knots), len(encoder.knots)))
                knots += encoder.knots
        flags += [(place + encoder.width - 1, column)] if encoder.flag else []
    if bent:
        places, x, centre, origin, spread, reach = _spelled_out(bent, raw, tables)
        z = (_filled(x, centre) - origin) / spread
        z = math.clip(z, -LARGEST, LARGEST)  # so that its square is finite
        yield z / math.sqrt(1 + (z / reach) ** 2), places
    if hot:
        places, x, code = _spelled_out(hot, raw, tables)
        yield math.equal(x, code), places
    if flags:
        places, x = _spelled_out(flags, raw, tables)
        yield 1 - (abs(x) < LARGEST), places
    if ranks:
        places, x, centre, first, number = _spelled_out(ranks, raw, tables)
        most = int(max(row[-1] for row in ranks))
        table = tables.add(Axis("knots", len(knots)), knots)
        yield _rank(_filled(x, centre), table, first, number, most), places
    yield from _waves(waves, raw, tables)


def _waves(rows: Sequence[Sequence[float]], raw: Value, tables: Tables) -> Iterator[Group]:
    if rows:
        places, days, centre, period = _spelled_out(rows, raw, tables)
        angle = 2 * pi * _filled(days, centre) / period
        yield math.cos(angle), places
        yield math.sin(angle), places + 1


def _rank(x: Value, knots: Value, first: Value, number: Value, most: int) -> Value:
    """A binary search for the last knot below x, then a straight line to the next."""

    def knot(place: Value) -> Value:
        return math.gather(knots, knots.axes[0], first + place)

    place = 0 * first
    for power in reversed(range((most - 2).bit_length())):
        trial = math.minimum(place + 2**power, number - 2)
        place = math.where(knot(trial) <= x, trial, place)
    low = knot(place)
    return (place + math.clip((x - low) / (knot(place + 1) - low), 0, 1)) / (number - 1)


def _filled(x: Value, centre: Value) -> Value:
    return math.where(abs(x) < LARGEST, x, centre)  # NaN fails every comparison


def _spelled_out(rows: Sequence[Sequence[float]], raw: Value, tables: Tables) -> list[Any]:
    """The places, the raw values of the columns, and a value for each further entry of the rows."""
    axis = Axis("inputs", len(rows))
    places, columns, *rest = np.array(rows, np.float64).T
    return [places, _picked(raw, tables.add(axis, columns)), *(tables.add(axis, r) for r in rest)]


def _picked(x: Value, index: Value) -> Value:
    return Pick((*x.axes[:-1], *index.axes), (x, index), axis=x.axes[-1])


def _in_order(groups: list[Group], tables: Tables) -> Value:
    places = np.concatenate([places for _, places in groups])
    inputs, pieces, start = Axis("inputs", len(places)), [], 0
    for value, own in groups:
        pieces.append((value, {inputs: value.axes[-1] + start}))
        start += len(own)
    side_by_side = math.spread((*groups[0][0].axes[:-1], inputs), *pieces)
    return _picked(side_by_side, tables.add(Axis("inputs", len(places)), np.argsort(places)))
