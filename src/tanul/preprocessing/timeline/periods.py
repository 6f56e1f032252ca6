"""How many steps a season's cycle has: by the calendar, or else by the autocorrelation."""

import numpy as np

from tanul.preprocessing.timeline.panel import Panel
from tanul.preprocessing.timeline.step import Step
from tanul.typing import Floats

LONGEST, MOST_STEPS = 1440, 500_000


def find_period(panel: Panel, values: Floats, step: Step) -> int:
    """1 if there is none. `values` are those of the panel that may be looked at."""
    longest = int(panel.lengths.max())
    correlations, count = _autocorrelation(panel, values, min(LONGEST, longest) + 2)
    known = [p for p in _by_calendar(step) if 1 < p <= min(LONGEST, longest - 2)]
    doubt = 4 / np.sqrt(count + 1)
    if known:
        longer = (p for p in known if 1.5 * p < longest)
        gains = {p: correlations[p] - correlations[known[0]] for p in longer}
        return (
            max(gains, key=gains.__getitem__)
            if max(gains.values(), default=0) > 0.02 + doubt / 2
            else known[0]
        )
    if step.unit == "month":
        return 1
    lags = np.arange(2, min(LONGEST, longest // 2))
    is_peak = correlations[lags] > np.maximum(correlations[lags - 1], correlations[lags + 1])
    peaks = lags[is_peak & (correlations[lags] > max(0.1, doubt))]
    strong = peaks[correlations[peaks] > 0.8 * correlations[peaks].max(initial=0)]
    return int(strong[0]) if len(strong) else 1


def _by_calendar(step: Step) -> list[int]:
    """The likeliest first."""
    if step.unit == "month":
        return [] if 12 % step.size else [round(12 / step.size)]
    if step.unit != "day":
        return []
    week = len(step.slots) or 7 / step.size
    days = len({int(slot * step.size + 1e-6) for slot in step.slots}) or 7
    cycles = [week / days, week, 1 / 24 / step.size] if step.size < 1 else [week, 52 * week]
    return [round(cycle) for cycle in cycles if abs(cycle - round(cycle)) < 1e-3]


def _autocorrelation(panel: Panel, values: Floats, lags: int) -> tuple[Floats, int]:
    """Of the changes from step to step, in which no trend is left. All series count alike."""
    series = panel.series[-MOST_STEPS:]
    changes = np.diff(values[-MOST_STEPS:], prepend=np.nan)
    is_seen = ~np.isnan(changes) & (panel.ages[-MOST_STEPS:] > 0)

    def mean(x: Floats) -> Floats:
        return (np.bincount(series, x) / np.maximum(np.bincount(series, is_seen), 1))[series]

    changes = np.where(is_seen, changes, 0)
    changes = is_seen * (changes - mean(changes))
    changes = np.clip(changes / np.maximum(mean(np.abs(changes)), 1e-300), -5, 5)
    size = 1 << (len(changes) + lags).bit_length()
    sums, pairs = (np.fft.irfft(abs(np.fft.rfft(x, size)) ** 2)[:lags] for x in (changes, is_seen))
    covariances = sums / (pairs + 0.05 * pairs[0] + 1e-9)
    return covariances / max(covariances[0], 1e-300), int(is_seen.sum())
