"""The default forecaster, as three layers: describe a window, blend four forecasts, pick a step.

A window has the shape (time, channels). The channels are the series, whether it was seen there, the
columns known ahead (now, then one horizon later), the other columns, and the calendar.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.layers import Layer, Scope
from tanul.layers.initializers import glorot
from tanul.program import math
from tanul.program.axes import SAMPLES, Axis
from tanul.program.values import Value, expand
from tanul.recipes.smoothing import TINY, filled, last, ratio, seasons, smoothed
from tanul.typing import Floats

FORECASTS = "exponential smoothing", "Theta", "autoregression", "network"
LAGS_OF_OTHERS, SMOOTHED_STEPS, FARTHEST, DEPTH = 12, 300, 12.0, 2


@dataclass(frozen=True)
class Layout:
    """The sizes of a forecaster, and so where each part lies in the description of a window."""

    window: int
    horizon: int
    period: int  # of the seasons, or 1
    known: int  # channels
    others: int
    calendar: int

    @property
    def lookback(self) -> int:
        """How many of the latest steps the network and the autoregression see."""
        return min(self.window, max(3 * self.horizon, 2 * self.period + 1, 24), 1000)

    @cached_property
    def parts(self) -> dict[str, slice]:
        h, lags = self.horizon, min(LAGS_OF_OTHERS, self.window)
        sizes = {"centre": 1, "scale": 1, "size": 1, "noise": 1, "count": 1}
        sizes |= {"variances": h, "effect": h, "theta": h}
        sizes |= {"classic": h, "past": self.lookback, "facts": 4, "calendar": self.calendar}
        sizes |= {"others": lags * self.others}
        ends = zip(sizes.items(), accumulate(sizes.values()), strict=True)
        return {name: slice(end - size, end) for (name, size), end in ends}

    @property
    def features(self) -> slice:
        """What the network and the autoregression learn from."""
        return slice(self.parts["classic"].start, self.parts["others"].stop)


def _part(x: Value, where: slice | int, axis: Axis | None = None) -> Value:
    """Along the last axis."""
    if isinstance(where, int):
        return math.view(x, {x.axes[-1]: where})
    axis = axis or Axis("features", where.stop - where.start)
    return math.view(x, {x.axes[-1]: axis + where.start})


@dataclass(eq=False)
class Describe(Layer):
    """Scales a window by itself, so that all series look alike, and gives its classic forecasts."""

    layout: Layout
    effects: Floats  # of the columns known ahead, as shares of the series' size

    def forward(self, x: Value, scope: Scope) -> Value:
        layout, time, ahead = self.layout, x.axes[1], Axis("ahead", self.layout.horizon)
        y, seen = _part(x, 0), _part(x, 1)
        recent = seen * math.exp(
            (math.arange(time) - time.size) * min(2 / layout.lookback, 20 / time.size)
        )

        def mean(values: Value) -> Value:
            return ratio(math.dot(recent, values, time), math.sum(recent, time))

        size = mean(abs(y)) + TINY
        past_effect, effect = self._effects(x, size, ahead, scope)
        y = y - past_effect
        centre = mean(y)
        scale = mean(abs(y - centre)) + 1e-5 * size
        z = seen * (y - centre) / scale
        is_amount = math.max(seen * (0.05 * size - y), time) <= 0
        growth = math.where(is_amount, scale / size, 0)

        past, coming = 0 * z, expand(0 * scale, (SAMPLES, ahead))
        if layout.period > 1:
            past, coming = seasons(z, seen, growth, layout.period, ahead)
        u = ((z - past) / math.maximum(1 + growth * past, 0.05)).named("deseasonalised")
        latest = Axis("time", min(time.size, SMOOTHED_STEPS))
        count = math.sum(last(seen, time, latest), latest)
        fit = smoothed(last(u, time, latest), last(seen, time, latest), ahead, scope)
        smoothing, theta = (f + coming * (1 + growth * f) for f in (fit.smoothing, fit.theta))
        u = filled(u, seen, time)
        noise = math.sqrt(ratio(fit.squares, count - 1))
        facts = growth, noise, 0.5 * math.log(count / latest.size + 0.01), ratio(scale, size)
        z = last(u + past * (1 + growth * u), time, Axis("lags", layout.lookback))
        parts = [centre, scale, size, noise, count, fit.variances, effect, theta]
        parts += [0.5 * (smoothing + theta)]
        parts += [math.clip(v, -FARTHEST, FARTHEST) for v in (z, *facts)]
        return self._joined([*parts, *self._columns(x)])

    def _effects(self, x: Value, size: Value, ahead: Axis, scope: Scope) -> tuple[Value, Value]:
        """Of the known columns, past and ahead. Each series shows how strongly it responds."""
        known, time = self.layout.known, x.axes[1]
        if not known:
            return 0 * size, expand(0 * size, (SAMPLES, ahead))
        columns, steps = Axis("known", known), Axis("time", time.size - 1)
        effects = scope.weight("effects", [columns], self.effects, rate=0)
        now, later = (
            size * math.dot(_part(x, slice(k, k), columns), effects, columns)
            for k in (2, 2 + known)
        )
        both = last(_part(x, 1), time, steps) * last(_part(x, 1), time, steps, 1)
        dy, de = (
            both * (last(v, time, steps) - last(v, time, steps, 1)) / size
            for v in (_part(x, 0), now)
        )
        doubt = 4 * math.mean((dy - de) ** 2, steps) + TINY
        products, squares = math.dot(dy, de, steps), math.sum(de**2, steps)
        gain, own = (products + doubt) / (squares + doubt), ratio(products, squares)
        # A cheap product's price moves little, and yet its effect may be far beyond chance.
        chance = 12 * math.mean((dy - own * de) ** 2, steps) + TINY
        gain = gain + (own - gain) * math.relu(1 - chance / ((own - gain) ** 2 * squares + TINY))
        return gain * now, gain * last(later, time, ahead)

    def _columns(self, x: Value) -> list[Value]:
        """The calendar at the window's end, and the other columns' latest values."""
        layout, time, start = self.layout, x.axes[1], 2 + 2 * self.layout.known
        end, lags = start + layout.others, Axis("lags", min(LAGS_OF_OTHERS, time.size))
        parts = []
        if layout.calendar:
            now = math.view(x, {time: time.size - 1})
            parts.append(_part(now, slice(end, end + layout.calendar)))
        if layout.others:
            others = last(_part(x, slice(start, end)), time, lags)
            parts.append(math.flatten(others, others.axes[1:]))
        return parts

    def _joined(self, parts: list[Value]) -> Value:
        columns, pieces, start = Axis("features", self.layout.features.stop), [], 0
        for part in (p if p.shape else expand(p, (SAMPLES, Axis("one", 1))) for p in parts):
            pieces.append((part, {columns: part.axes[-1] + start}))
            start += part.shape[-1]
        return math.spread((SAMPLES, columns), *pieces)

    def describe(self) -> str:
        return f"Describe(period={self.layout.period})"


@dataclass(eq=False)
class Perceptrons(Layer):
    """The mean of some residual networks, side by side. They start by answering 0."""

    members: int
    width: int
    horizon: int

    def forward(self, x: Value, scope: Scope) -> Value:
        members, units = Axis("members", self.members), Axis("units", self.width)

        def dense(x: Value, to: Axis, name: str, gain: float = 1) -> Value:
            def start(random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
                return np.multiply(gain, np.asarray(glorot(random, shape[1:]), np.float64))

            z = math.dot(x, scope.weight(f"W{name}", [members, x.axes[-1], to], start), x.axes[-1])
            return z + scope.weight(f"b{name}", [members, to], start=0, decay=0)

        h = dense(x, units, "1")
        for k in range(DEPTH):
            inner = math.relu(dense(math.relu(h), Axis("units", self.width), str(2 * k + 2)))
            h = h + dense(inner, units, str(2 * k + 3), gain=0.5)
        return math.mean(dense(math.relu(h), Axis("ahead", self.horizon), "", gain=0), members)


@dataclass(eq=False)
class Learned:
    """What corrects the classic forecast, and how much each of the `FORECASTS` counts."""

    autoregression: Floats  # (features + 1, horizon), the constants last
    network: list[NDArray[Any]] = field(default_factory=list)  # the weights of `Perceptrons`
    shares: Floats = field(default_factory=lambda: np.array([0.5, 0.5, 0, 0]))


@dataclass(eq=False)
class Blend(Layer):
    """From a window's description to each step's usual error, and then each step's forecast."""

    layout: Layout
    learned: Learned
    usual_noise: float  # over the size: it stands in where a series is too short to show its own

    def forward(self, x: Value, scope: Scope) -> Value:
        parts, learned, ahead = self.layout.parts, self.learned, Axis("ahead", self.layout.horizon)
        centre, scale, size, noise, count = (_part(x, k) for k in range(5))
        effect, theta, classic = (_part(x, parts[k], ahead) for k in ("effect", "theta", "classic"))
        features = _part(x, self.layout.features)
        inputs, kinds = features.axes[-1], Axis("forecasts", len(FORECASTS))
        lags = scope.weight("lags", [inputs, ahead], learned.autoregression[:-1])
        constant = scope.weight("constant", [ahead], learned.autoregression[-1])
        linear = (classic + math.dot(features, lags, inputs) + constant).named("autoregression")
        forecasts = [2 * classic - theta, theta, linear, classic]
        if learned.network:
            members, _, width = learned.network[0].shape
            with scope.sharing(None) as made:
                correction = scope.apply(Perceptrons(members, width, ahead.size), features)
            scope.weights |= zip(made, learned.network, strict=True)
            forecasts[-1] = (classic + _part(correction, slice(0, 0), ahead)).named("network")
        shares = scope.weight("shares", [kinds], learned.shares)
        z = sum(_part(shares, k) * forecast for k, forecast in enumerate(forecasts))
        usual = scope.weight("noise", [], self.usual_noise, rate=0) * size
        variance = (math.relu(count - 1) * (noise * scale) ** 2 + 3 * usual**2) / (count + 2)
        spread = math.sqrt(variance * _part(x, parts["variances"], ahead))
        forecast, both = (
            (centre + scale * z + effect).named("forecast"),
            Axis("both", 2 * ahead.size),
        )
        return math.spread(
            (SAMPLES, both), (spread, {both: ahead}), (forecast, {both: ahead + ahead.size})
        )

    def describe(self) -> str:
        return f"Blend(horizon={self.layout.horizon})"


@dataclass
class FarthestStep(Layer):
    """Of the whole horizon, the step that `predict` gives."""

    def forward(self, x: Value, scope: Scope) -> Value:
        return _part(x, slice(x.shape[-1] - 1, x.shape[-1]))
