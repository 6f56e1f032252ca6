"""How the default forecaster's parts are learned: two by least squares, one by descent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.layers import Loss
from tanul.network import Network
from tanul.preprocessing.timeline.panel import Panel
from tanul.program import math
from tanul.program.values import Value
from tanul.recipes.forecast import FARTHEST, FORECASTS, Layout, Learned, Perceptrons
from tanul.recipes.table import Recipe
from tanul.training import Adam, CosineDecay
from tanul.training.fit import FitSettings
from tanul.typing import Floats, Indices

MEMBERS = 2, 4  # for the backtest, and to keep
BATCH_SIZE, UNKNOWN = 128, 1e4  # which marks a step whose value a network may not learn
PENALTIES = 1e-6, 1e-3, 0.03, 1, 30, 1e6  # of the autoregression, for each of its features
SMOOTH = 0.1  # errors below this count by their square, and larger ones by their size
# In doubt: of the `FORECASTS`, without a network and with one.
USUAL_SHARES = (0.45, 0.45, 0.1, 0), (0.15, 0.15, 0.1, 0.6)


@dataclass(frozen=True)
class Cases:
    """Described windows, each with the values that came after it."""

    layout: Layout
    origins: Indices
    described: NDArray[np.float32]
    later: Floats  # (cases, horizon), NaN where there is none
    is_early: NDArray[np.bool_]  # which of those lie before the backtest
    series: Indices

    def __len__(self) -> int:
        return len(self.origins)

    def _arrays(self) -> list[NDArray[Any]]:
        return [self.origins, self.described, self.later, self.is_early, self.series]

    def __getitem__(self, chosen: Any) -> Cases:
        return Cases(self.layout, *(array[chosen] for array in self._arrays()))

    @classmethod
    def joined(cls, a: Cases, b: Cases) -> Cases:
        return cls(a.layout, *map(np.concatenate, zip(a._arrays(), b._arrays(), strict=True)))

    def early(self) -> Cases:
        return replace(self, later=np.where(self.is_early, self.later, np.nan))[self.is_early[:, 0]]

    def part(self, name: str) -> NDArray[np.float32]:
        return self.described[:, self.layout.parts[name]]

    @cached_property
    def features(self) -> NDArray[np.float32]:
        return np.ascontiguousarray(self.described[:, self.layout.features])

    @cached_property
    def misses(self) -> Floats:
        """Of the classic forecast, in the window's own scale."""
        z = (self.later - self.part("effect") - self.part("centre")) / self.part("scale")
        return np.clip(z - self.part("classic"), -3 * FARTHEST, 3 * FARTHEST)

    @cached_property
    def weights(self) -> Floats:
        """So that an error counts as a share of its series' size."""
        shares = (self.part("scale") / self.part("size"))[:, 0].astype(np.float64)
        return np.minimum(shares, 1) + 1e-9

    @cached_property
    def are_sparse(self) -> bool:
        """Demand that is often 0 has a median far below its mean, so it needs squared errors."""
        known = self.later[~np.isnan(self.later)]
        return bool(len(known) and known.min() == 0 and np.mean(known == 0) > 0.05)

    @property
    def independent(self) -> float:
        """Roughly how many cases there would be if their horizons did not overlap."""
        return len(self) / self.layout.horizon


def effects_of_known(
    steps: NDArray[np.float32], panel: Panel, is_past: NDArray[np.bool_], layout: Layout
) -> Floats:
    """A regression on differences, which neither a series' level nor its seasons disturb."""
    if not layout.known:
        return np.zeros(0)
    is_seen, series = (steps[:, 1] > 0) & is_past, panel.series
    sizes = np.bincount(series, is_seen * abs(steps[:, 0])) / (np.bincount(series, is_seen) + 1e-9)
    y = np.where(is_seen, steps[:, 0] / (sizes[series] + 1e-30), np.nan)
    both = np.column_stack([y, steps[:, 2 : 2 + layout.known]])
    is_seasonal = 1 < layout.period < int(panel.ages[is_past].max()) / 2
    for lag in [1, layout.period][: 1 + is_seasonal]:
        both = np.where(panel.ages[:, None] >= lag, both - np.roll(both, lag, axis=0), np.nan)
    both = both[~np.isnan(both[:, 0])]
    y, x = both[:, 0], both[:, 1:]
    squares = x.T @ x + 0.1 * np.eye(layout.known)
    effects = np.linalg.solve(squares, x.T @ y)
    # An effect that chance could give is shrunk away.
    doubts = 3 * np.sum((y - x @ effects) ** 2) / (len(y) + 1) / np.diag(squares)
    return np.asarray(effects**3 / (effects**2 + doubts + 1e-30))


def _ridges(cases: Cases, penalties: Sequence[float]) -> list[Floats]:
    """For the misses of the classic forecast, which therefore stands in doubt."""
    is_known = ~np.isnan(cases.misses)
    is_whole = is_known.mean(axis=1) > 0.9
    weights = np.sqrt(cases.weights / cases.weights.mean())[is_whole, None] if len(cases) else 1
    x = np.column_stack([cases.features[is_whole], np.ones(is_whole.sum())]) * weights
    y = np.nan_to_num(cases.misses[is_whole]) * weights
    squares, products, count = x.T @ x, x.T @ y, x.shape[1]
    return [np.linalg.solve(squares + p * count * np.eye(count), products) for p in penalties]


def autoregression(cases: Cases, penalty: float) -> Floats:
    return _ridges(cases, [penalty])[0]


def _linear(cases: Cases, weights: Floats) -> Floats:
    return np.asarray(cases.features @ weights[:-1].astype(np.float32) + weights[-1])


def choose_autoregression(cases: Cases) -> tuple[float, bool]:
    """The penalty, and whether the other columns' past helps, by each series' latest cases."""
    firsts, ends = (cases.series.searchsorted(cases.series + k) for k in (0, 1))
    lead = np.arange(len(cases)) - (0.3 * firsts + 0.7 * ends)
    learns, judges = cases[lead < 1 - cases.layout.horizon], cases[lead >= 0]
    if len(learns) < 10 or len(judges) < 5:
        return PENALTIES[-1], False
    found = {}
    for others in sorted({0, cases.layout.others}):
        own, later = (replace(c, layout=replace(c.layout, others=others)) for c in (learns, judges))
        losses = [
            _loss(later, _linear(later, w)[:, :, None]).item() for w in _ridges(own, PENALTIES)
        ]
        # Few cases must show a clear gain.
        doubts = 1 + (np.arange(len(PENALTIES))[::-1] / 5 + bool(others)) / (1 + judges.independent)
        scores = losses * doubts * (1.02 if others else 1)
        found[scores.min()] = PENALTIES[scores.argmin()], bool(others)
    return found[min(found)]


def _loss(cases: Cases, corrections: NDArray[Any]) -> Floats:
    """Summed, for each of some ways (cases, horizon, ways) to correct the classic forecast."""
    is_known = ~np.isnan(cases.misses)
    weights = np.broadcast_to(cases.weights[:, None], is_known.shape)[is_known]
    errors = corrections[is_known] - cases.misses[is_known, None]
    total = np.sqrt(weights @ errors**2) if cases.are_sparse else weights @ np.abs(errors)
    return np.asarray(total + 1e-12)


def _known_errors(y: Value, y_hat: Value) -> Value:
    return math.where(y < UNKNOWN, math.sqrt((y - y_hat) ** 2 + SMOOTH**2), 0)


def _known_squares(y: Value, y_hat: Value) -> Value:
    return math.where(y < UNKNOWN, (y - y_hat) ** 2, 0)


def is_worth_a_network(cases: Cases) -> bool:
    return len(cases) >= 600


def network_recipe(cases: Cases) -> Recipe:
    width = 64 if len(cases) < 5000 else 128
    steps = np.clip(8 * np.sqrt(len(cases)), 300, 4000)
    epochs = ceil(steps * BATCH_SIZE / max(len(cases), 1))
    optimizer = Adam(0.002, weight_decay=0.1, schedule=CosineDecay(warmup=0.05))
    loss = Loss(_known_squares if cases.are_sparse else _known_errors)
    settings = FitSettings(loss, optimizer, epochs, BATCH_SIZE)
    return Recipe([Perceptrons(1, width, cases.layout.horizon)], settings)


def stacked(networks: Sequence[Network]) -> list[NDArray[Any]]:
    return [*map(np.concatenate, zip(*(one.get_weights() for one in networks), strict=True))]


def usual_noise(cases: Cases) -> float:
    """Rounded, so that it is no figure of a single window."""
    shares = cases.part("noise") * cases.part("scale") / cases.part("size")
    return float(f"{np.median(shares):.2g}")


def each_forecast(cases: Cases, learned: Learned, networks: Sequence[Network]) -> Floats:
    """How each of the `FORECASTS` differs from the classic one: (cases, horizon, forecasts)."""
    theta = cases.part("theta") - cases.part("classic")
    network = sum(one.predict(cases.features) for one in networks) / max(len(networks), 1)
    each = -theta, theta, _linear(cases, learned.autoregression), network + 0 * theta
    return np.stack(each, axis=-1, dtype=np.float32)


def halves(cases: Cases) -> list[Indices]:
    """By series if there are many, and else by time."""
    numbers = np.unique(cases.series, return_inverse=True)[1]
    if numbers.max(initial=0) >= 7:
        is_second = numbers % 2 == 1
    else:
        middles = (np.bincount(numbers, cases.origins) / np.bincount(numbers))[numbers]
        is_second = cases.origins > middles
    return [np.flatnonzero(~is_second), np.flatnonzero(is_second)]


def choose_shares(judges: Sequence[tuple[Cases, Floats]], learned: Learned) -> Floats:
    """The mean of all blends in tenths, each weighted by its likelihood and by the usual shares."""
    tenths = [own for own in product(range(11), repeat=3) if sum(own) <= 10]
    blends = np.array([(*own, 10 - sum(own)) for own in tenths], np.float32) / 10
    blends = blends if learned.network else blends[blends[:, -1] == 0]
    misfit = np.sum((blends - USUAL_SHARES[bool(learned.network)]) ** 2, axis=1) / (2 * 0.2**2)
    for cases, forecasts in judges:
        some = slice(None, None, cases.later.size // 50_000 + 1)
        losses = _loss(cases[some], forecasts[some] @ blends.T)
        misfit = misfit + np.clip(2 * cases.independent, min(len(cases), 4), 300) * np.log(losses)
    weights = np.exp(misfit.min() - misfit)
    return np.asarray(weights @ blends / weights.sum(), np.float64)


def shares_in_words(network: Network) -> str:
    names = [weight.name for weight in network.architecture.weights]
    shares = network.get_weights()[names.index("shares")] if "shares" in names else ()
    each = sorted(zip(shares, FORECASTS, strict=False), reverse=True)
    return ", ".join(f"{name} {share:.0%}" for share, name in each if share >= 0.005)
