"""The classic forecasts of one window, as formulas: seasonal decomposition, smoothing and Theta.

They have no weights, for each window is fitted by itself. Values have the axes (samples, time),
and `seen` is 0 where the series has a gap or has not begun.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from tanul.layers import Scope
from tanul.program import math
from tanul.program.axes import SAMPLES, Axis
from tanul.program.operations import Delay
from tanul.program.values import Value

TINY = 1e-12
LEVEL_GAINS = 0.02, 0.07, 0.15, 0.28, 0.45, 0.65, 0.85, 1.0  # α
# β, φ, how much of the window's slope the trend starts with, and the cost of so many parameters.
TRENDS = (0, 1, 0, 0), (0, 1, 1, 1), (0.05, 0.98, 1, 1.5), (0.1, 0.9, 0, 1.5), (0.3, 0.9, 1, 2)
CYCLE_DISCOUNT = 0.85


def ratio(a: Value, b: Value) -> Value:
    """0 where nothing was counted."""
    return a / math.maximum(b, TINY)


def cumulative_sum(x: Value, time: Axis) -> Value:
    before = Delay(x.axes, time=time)
    before.follow(total := before + x)
    return total


def filled(x: Value, known: Value, time: Axis) -> Value:
    """Each unknown value is the last known one, or else the first."""
    after, before = Delay(x.axes, time=time, shift=-1), Delay(x.axes, time=time)
    after.follow(following := math.where(known, x, after))
    is_new = math.where(cumulative_sum(known, time) > 0, known, 1)
    before.follow(latest := math.where(is_new, following, before))
    return latest


def last(x: Value, time: Axis, steps: Axis, lag: int = 0) -> Value:
    """The latest steps, or those that end so much earlier."""
    return math.view(x, {time: steps + (time.size - steps.size - lag)})


def slope(x: Value, seen: Value, time: Axis) -> Value:
    """Of the least-squares line. That through a few points is mostly noise, and is shrunk."""
    t, count = math.arange(time), math.sum(seen, time)
    t, evidence = t - ratio(math.sum(seen * t, time), count), math.relu(count - 2) ** 2
    return (
        evidence / (evidence + 9) * ratio(math.sum(seen * t * x, time), math.sum(seen * t**2, time))
    )


def moving_average(x: Value, seen: Value, time: Axis, period: int) -> Value:
    """Centred, over one period, which the seasons therefore leave alone."""
    middle = Axis("time", time.size - period)

    def mean(values: Value) -> Value:
        totals = cumulative_sum(values, time)
        sums = last(totals, time, middle) - last(totals, time, middle, period)
        return math.spread((SAMPLES, time), (sums, {time: middle + (period + 1) // 2})) / period

    # With the trend taken out, the nearest mean that there is will do at the ends.
    pairs = last(seen, time, middle) * last(seen, time, middle, period)
    rises = last(x, time, middle) - last(x, time, middle, period)
    rise = ratio(math.dot(pairs, rises, middle), period * math.sum(pairs, middle))
    line = rise * (math.arange(time) - time.size)
    share = mean(seen)
    is_full = share > 0.9 * math.max(share, time)
    return line + filled(ratio(mean(seen * (x - line)), share), is_full, time)


def seasonal_indices(x: Value, seen: Value, time: Axis, phases: Axis) -> Value:
    """Each phase's mean, shrunk by how little the cycles agree (the best linear predictor)."""
    cycles = Axis("cycles", time.size // phases.size)
    start = time.size % phases.size
    x, seen = (math.view(v, {time: cycles * phases.size + phases + start}) for v in (x, seen))
    counts, squares = math.sum(seen, cycles), math.sum(seen * x**2, cycles, phases)
    pairs = math.sum(counts * (counts - 1), phases)
    variance = ratio(squares, math.sum(counts, phases))
    shared = ratio(math.sum(math.sum(seen * x, cycles) ** 2, phases) - squares, pairs)
    shared = math.clip(shared - (variance - shared) / math.sqrt(pairs + 1), 0, variance)
    weights = seen * CYCLE_DISCOUNT ** (cycles.size - 1 - math.arange(cycles))
    total = math.sum(weights, cycles)
    enough = ratio(total**2, math.sum(weights**2, cycles))  # the effective number of cycles
    trust = ratio(enough * shared, (enough - 1) * shared + variance)
    return trust * ratio(math.sum(weights * x, cycles), total)


def repeated(indices: Value, phases: Axis, steps: Axis, first: int) -> Value:
    """Cycle after cycle along `steps`, from the phase `first` on."""
    cycles = Axis("cycles", (first + steps.size) // phases.size + 1)
    flat = math.flatten(indices + 0 * math.arange(cycles), [cycles, phases])
    return math.view(flat, {flat.axes[-1]: steps + first})


def seasons(x: Value, seen: Value, growth: Value, period: int, ahead: Axis) -> tuple[Value, Value]:
    """The seasonal index s of each step, past and ahead: x = u + s (1 + growth · u).

    So the seasons add to u where `growth` is 0, and else swing in proportion to the level.
    """
    time, phases = x.axes[1], Axis("phases", period)
    trend = moving_average(x, seen, time, period)
    swings = (x - trend) / math.maximum(1 + growth * trend, 0.05)
    indices = seasonal_indices(swings, seen, time, phases)
    return repeated(indices, phases, time, -time.size % period), repeated(indices, phases, ahead, 0)


@dataclass
class Smoothed:
    smoothing: Value  # the forecasts, (samples, ahead)
    theta: Value
    squares: Value  # the sum of the squared one-step errors
    variances: Value  # of the error at each step ahead, over that at the first


def smoothed(x: Value, seen: Value, ahead: Axis, scope: Scope) -> Smoothed:
    """Holt's damped trend for a grid of settings, each weighted by its likelihood.

    Theta is smoothing with no trend, plus half the window's slope (Hyndman and Billah, 2003).
    """
    time, table = x.axes[1], np.array([(a, *t) for t, a in product(TRENDS, LEVEL_GAINS)])
    grid = Axis("settings", len(table))
    names = "α", "β", "φ", "start", "cost"
    alpha, beta, phi, start, cost = (
        scope.weight(name, [grid], own, rate=0) for name, own in zip(names, table.T, strict=True)
    )
    count, line = cumulative_sum(seen, time), slope(x, seen, time)
    level_before, trend_before = (Delay((SAMPLES, time, grid), time=time) for _ in range(2))
    trend = math.where(count > 1.5, phi * trend_before, start * line)
    error = seen * (x - level_before - trend)
    # The first values are simply averaged, so the level needs no start.
    level = level_before + trend + math.maximum(alpha, 1 / math.maximum(count, 1)) * error
    error = math.where(count > 1.5, error, 0)
    trend = trend + alpha * beta * error
    level_before.follow(level.named("level"))
    trend_before.follow(trend.named("trend"))

    squares, steps = math.sum(error**2, time), math.arange(ahead) + 1
    misfit = 0.25 * math.sum(seen, time) * math.log(squares + 1e-6) + cost
    level, trend = (math.view(state, {time: time.size - 1}) for state in (level, trend))
    damping = np.cumsum(table[:, [2]] ** np.arange(1, ahead.size + 1), axis=1)
    weights = _likelihoods(misfit, grid)
    rise = math.dot(weights * trend, scope.weight("Σφ", [grid, ahead], damping, rate=0), grid)
    gains = table[:, [0]] * (1 + table[:, [1]] * damping[:, :-1])
    variances = np.cumsum(np.column_stack([np.ones(grid.size), gains**2]), axis=1)
    plain = _likelihoods(misfit + 1e6 * cost, grid)
    lag = math.sum(plain * math.minimum(1 / alpha - 1, 0.5 * math.sum(seen, time)), grid)
    return Smoothed(
        (math.sum(weights * level, grid) + rise).named("smoothing"),
        (math.sum(plain * level, grid) + 0.5 * line * (steps + lag)).named("theta"),
        math.sum(weights * squares, grid),
        math.dot(weights, scope.weight("variances", [grid, ahead], variances, rate=0), grid),
    )


def _likelihoods(misfit: Value, grid: Axis) -> Value:
    weights = math.exp(-misfit - math.max(-misfit, grid))
    return weights / math.sum(weights, grid)
