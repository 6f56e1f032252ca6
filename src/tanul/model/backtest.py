"""A rolling backtest: forecasts from many origins, beside the values that then came."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from tanul.inspection.held_out import HeldOut
from tanul.inspection.intervals import LEVEL, sorted_residuals
from tanul.inspection.predictors import Predictor
from tanul.model import outputs
from tanul.model.schemas.forecast import HorizonSchema, Series
from tanul.network import Network
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.split import backtest_starts
from tanul.typing import Floats, Indices

_NORMAL = np.array([NormalDist().inv_cdf(0.5 + k / 42) for k in range(1, 21)])


def horizon(network: Network, schema: HorizonSchema, windows: Samples) -> tuple[Floats, Floats]:
    """For each window and step, the forecast, and the size of the error that its past suggests."""
    return decoded(schema, outputs.in_blocks(network, windows, layer=-2))


def decoded(schema: HorizonSchema, answers: Floats) -> tuple[Floats, Floats]:
    spreads, forecasts = np.hsplit(answers.astype(float), 2)
    return schema.target.decode(forecasts), spreads * schema.target.deviation[0]


@dataclass(frozen=True)
class Backtest:
    """It holds the user's series, so it is neither saved nor pickled."""

    schema: HorizonSchema
    series: Series
    origins: Indices
    forecasts: Floats  # (origins, horizon), like the others
    spreads: Floats

    @classmethod
    def of_given(cls, schema: HorizonSchema, series: Series, network: Network) -> Backtest:
        """On the latest steps of other rows, as in training."""
        panel, every = series.panel, np.arange(len(series.panel.values))
        cuts = (panel.starts[:-1] + backtest_starts(panel.lengths, schema.ahead))[panel.series]
        origins = every[~np.isnan(panel.values) & (cuts - 1 <= every)]
        return cls(schema, series, origins, *horizon(network, schema, schema.cut(series, origins)))

    @cached_property
    def truth(self) -> Floats:
        return self.series.panel.later(self.origins, np.arange(1, self.schema.ahead + 1))

    @cached_property
    def errors(self) -> tuple[Floats, Floats]:
        """The model's, and those of the seasonal naive forecast."""
        ahead = np.arange(1, self.schema.ahead + 1)
        naive = self.series.panel.naive(self.origins, ahead, self.schema.period)
        return np.abs(self.forecasts - self.truth), np.abs(naive - self.truth)

    def scores(self) -> dict[str, list[float]]:
        """For each step, up to the last that the series reach."""
        counts = np.count_nonzero(~np.isnan(self.truth), axis=0)
        counts = counts[: np.argmin(np.append(counts, 0) > 0)]
        scores = {"rows": counts}
        for prefix, errors in zip(("", "baseline_"), self.errors, strict=True):
            own = errors[:, : len(counts)]
            scores[f"{prefix}rmse"] = np.sqrt(np.nansum(own**2, axis=0) / counts)
            scores[f"{prefix}mae"] = np.nansum(own, axis=0) / counts
        return {name: own.tolist() for name, own in scores.items()} if len(counts) else {}

    def by_series(self) -> tuple[Floats, Floats, Floats]:
        """The mean error, that of the naive forecast, and the mean size. NaN if not tested."""
        panel = self.series.panel

        def total(x: Floats) -> Floats:
            sums = np.bincount(panel.series[self.origins], np.nansum(x, axis=1), len(panel.ends))
            return sums.astype(float)

        with np.errstate(invalid="ignore"):
            own, naive, size = (
                total(x) / total(0 * x + 1) for x in (*self.errors, abs(self.truth))
            )
        return own, naive, size

    def farthest(self, network: Network) -> HeldOut | None:
        """The part that tests `predict`."""
        kept = np.flatnonzero(~np.isnan(self.truth[:, -1]))
        if not len(kept):
            return None
        members: list[tuple[Predictor, Indices]] = [(network, np.arange(len(kept)))]
        answers = self.forecasts[kept, -1:]  # not the network's own, which has seen these
        samples = self.schema.cut(self.series, self.origins[kept])
        rows, truth = self.series.panel.rows[self.origins[kept]], self.truth[kept, -1:]
        return HeldOut(self.schema.target, rows, samples, truth, members, lambda *_: answers)

    def calibration(self) -> tuple[list[float], list[list[float]]]:
        """Conformal intervals: a factor for each step's spread, and the errors over both."""
        ratios = self.errors[0] / (self.spreads + 1e-300)
        known = np.minimum(ratios[~np.isnan(ratios)], 1e3)
        counts = np.count_nonzero(~np.isnan(ratios), axis=0)
        series = len(np.unique(self.series.panel.series[self.origins]))
        steps = np.arange(1, self.schema.ahead + 1)
        apart, at_once = counts / (steps + 1), np.minimum(counts, series)
        independent = np.maximum(apart, at_once)
        usual = float(np.quantile(np.append(known, _NORMAL), LEVEL))
        own = np.full(len(steps), usual)
        if counts.any():
            tested = ratios[:, (is_tested := counts > 0)]
            quantiles = np.nanquantile(tested, LEVEL, axis=0)
            own[is_tested] = quantiles
        # A step with few errors takes after the straight line through all, in logarithms.
        logs, t = np.log(np.clip(own, 1e-9, 1e3) / usual), np.log(steps) - np.log(steps).mean()
        weights = np.minimum(independent, independent[len(steps) // 2])
        line = t * (weights @ (t * logs)) / (weights @ t**2 + len(steps))
        widths = np.exp(line + (logs - line) * independent / (independent + 100))
        scores = np.minimum(ratios / widths, 1e3)[~np.isnan(ratios)]
        scores = np.append(scores, _NORMAL * (usual if len(known) >= 20 else 1.2 * usual) / 1.645)
        doubt = 1 + 0.5 / (1 + independent.mean())
        return (widths * doubt).tolist(), sorted_residuals(scores[:, None])
