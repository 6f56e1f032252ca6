"""Times of day and durations, read as seconds: 14:35, 2:35 PM, 1:02:03, 2 days 03:00:00, 1h 30m."""

import polars as pl

from tanul.io.cells import evaluate

_CLOCK = (
    r"^(-)?(?:([0-9]+) days?,? \+?)?([0-9]{1,5}):([0-5][0-9])(?::([0-5][0-9]))?(?:[.,]([0-9]+))?"
    r" ?(?:([ap])\.?m\.?)?$"
)
_UNITS = {"d|days?": 86_400, "h|hrs?|hours?": 3600, "m|mins?|minutes?": 60, "s|secs?|seconds?": 1}
# ISO 8601's P1DT2H is such words too.
_WORDS = "^(-)?p?" + "".join(rf"(?:t?([0-9]+(?:\.[0-9]+)?) ?(?:{u}),? ?)?" for u in _UNITS) + "$"


def parse(cells: pl.Series, minutes_first: bool) -> pl.Series:
    """Tidy text as seconds, or null. `minutes_first` settles 14:35."""
    text = _lower(cells)
    return _on_a_clock(text, minutes_first).fill_null(_in_words(text)).alias(cells.name)


def has_minutes_first(cells: pl.Series) -> bool:
    """Whether 59:30 is short for 0:59:30: beside 1:02:03, or where some have tenths of a second."""
    _, _, first, _, third, fraction, _ = _lower(cells).str.extract_groups(_CLOCK).struct.unnest()
    is_short, first = third.is_null() & first.is_not_null(), first.cast(pl.Int64)
    longest = first.filter(third.is_not_null()).to_numpy().max(initial=-1)
    short = first.filter(is_short).to_numpy()
    passes_the_hours = 0 <= longest < 4 and 24 < short.max(initial=0) < 60
    return bool(passes_the_hours or fraction.filter(is_short).count())


def are_clear(cells: pl.Series) -> bool:
    """A lone 6M may be months, and 20D a seat."""
    return not cells.str.contains(r"^(?i)[0-9]+ ?[dhms]$").all()


def from_typed(cells: pl.Series) -> pl.Series:
    """Seconds for a frame's own times and durations."""
    unit = cells.dtype.time_unit if isinstance(cells.dtype, pl.Duration) else "ns"
    return cells.to_physical() / {"ms": 1e3, "us": 1e6, "ns": 1e9}[unit]


def _lower(cells: pl.Series) -> pl.Series:
    dotted = r"^([0-9]{1,2})\.([0-5][0-9])\.([0-5][0-9])$"  # 18.00.00
    return evaluate(cells, pl.first().str.to_lowercase().str.replace(dotted, "${1}:${2}:${3}"))


def _on_a_clock(text: pl.Series, minutes_first: bool) -> pl.Series:
    minus, *parts, fraction, half = text.str.extract_groups(_CLOCK).struct.unnest()
    days, hours, minutes, seconds = (part.cast(pl.Float64) for part in parts)
    hours = (hours % 12 + 12 * (half == "p").cast(pl.Float64)).fill_null(hours)
    whole = 3600 * hours + 60 * minutes
    time = (whole + seconds).fill_null(whole / 60 if minutes_first else whole)
    time += ("0." + fraction).cast(pl.Float64).fill_null(0)
    sign = 1 - 2 * minus.is_not_null().cast(pl.Float64)
    # pandas and Python put the sign on the days alone: -1 days +23:00:00.
    return (sign * 86_400 * days + time).fill_null(sign * time)


def _in_words(text: pl.Series) -> pl.Series:
    minus, *parts = text.str.extract_groups(_WORDS).struct.unnest()
    each = [part.cast(pl.Float64) * size for part, size in zip(parts, _UNITS.values(), strict=True)]
    total = pl.DataFrame(each).select(
        pl.when(pl.any_horizontal(pl.all().is_not_null())).then(pl.sum_horizontal(pl.all()))
    )
    return total.to_series() * (1 - 2 * minus.is_not_null().cast(pl.Float64))
