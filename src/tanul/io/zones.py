"""Time zones. A zone is a name like "Europe/Budapest", or a fixed offset like "+01:00".

Moments and offsets are in days, the moments since 1970.
"""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from tanul.typing import Floats

# Hours east of Greenwich. IST, which three countries use, is not here.
ABBREVIATIONS = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2,
    "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
    "HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6,
    "CDT": -5, "EST": -5, "EDT": -4,
}  # fmt: skip
PATTERN = rf" ?({'|'.join(ABBREVIATIONS)})? ?(?:([-+])(\d\d?)(?::?(\d\d))?)?"
# One for each common way to change the clocks.
_WITH_SUMMER_TIME = (
    "Europe/London Europe/Berlin Europe/Helsinki America/New_York America/Chicago America/Denver "
    "America/Los_Angeles America/Anchorage America/Halifax America/St_Johns America/Santiago "
    "America/Sao_Paulo America/Mexico_City Australia/Sydney Australia/Adelaide Pacific/Auckland "
    "Asia/Jerusalem Africa/Cairo"
)
_FIXED = re.compile(r"([-+])(\d\d):(\d\d)")
_DAYS, _HALF_HOURS = np.arange(-25_567.0, 47_482), np.arange(49) / 48  # from 1900 to 2100


class Clock(NamedTuple):
    """A zone's offsets from UTC, and the moments at which each but the first begins."""

    changes: Floats
    offsets: Floats

    def local(self, utc: Floats | float) -> Floats:
        return np.asarray(utc + self.offsets[self.changes.searchsorted(utc + 1e-9, "right")])


@cache
def clock_of(zone: str) -> Clock:
    if fixed := _FIXED.fullmatch(zone):
        minutes = int(fixed[1] + "1") * (60 * int(fixed[2]) + int(fixed[3]))
        return Clock(np.zeros(0), np.array([minutes / 1440]))
    daily = _offsets(_DAYS, zone)
    moments = (_DAYS[:-1][np.diff(daily) != 0, None] + _HALF_HOURS).ravel()
    offsets = np.append(daily[0], _offsets(moments, zone))
    is_new = np.diff(offsets) != 0
    return Clock(moments[is_new], np.append(offsets[0], offsets[1:][is_new]))


def _offsets(utc: Floats, zone: str) -> Floats:
    milliseconds = pl.Series((utc * 86_400_000).round().astype(np.int64))
    try:
        there = milliseconds.cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)
    except pl.exceptions.PolarsError:
        raise ValueError(f"there is no time zone {zone!r}") from None
    ahead = there.dt.replace_time_zone(None).dt.epoch("ms") - milliseconds
    return (ahead / 86_400_000).to_numpy()


def offsets_of(name: pl.Series, sign: pl.Series, hours: pl.Series, minutes: pl.Series) -> pl.Series:
    """From the groups of `PATTERN`. They are null where no zone is written."""
    named = name.str.to_uppercase().replace_strict(
        ABBREVIATIONS, default=None, return_dtype=pl.Float64
    )
    size = (
        hours.cast(pl.Float64, strict=False) + minutes.cast(float, strict=False).fill_null(0) / 60
    )
    return (size * (sign + "1").cast(pl.Float64)).fill_null(named) / 24


def zone_of(local: pl.Series, offsets: pl.Series) -> str:
    """A zone in which clocks show these times, or else the commonest offset. "" if none has one."""
    known = pl.DataFrame({"utc": local - offsets, "offset": offsets}).drop_nulls()
    if known.is_empty():
        return ""
    utc, own = known["utc"].to_numpy(), known["offset"].to_numpy()
    for zone in _WITH_SUMMER_TIME.split() if np.ptp(own) else ():
        if np.abs(_offsets(utc, zone) - own).max() < 1e-6:
            return zone
    hours, minutes = divmod(abs(usual := round(1440 * known["offset"].mode().sort()[0])), 60)
    return f"{'-' if usual < 0 else '+'}{hours:02}:{minutes:02}"
