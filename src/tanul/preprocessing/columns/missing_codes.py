"""Spot the numbers that loggers and surveys write where a value is missing, such as -999."""

import re

import numpy as np
import polars as pl

from tanul.typing import Floats

# Among numbers that are never negative, these need not lie far out.
_CLASSIC = re.compile(r"-9+(\.9+|\.25)?|-200")
_CODE_LIKE = re.compile(
    r"-?9+(\.9+|\.25)?|-?9+[78]|-?(77+|88+)|-[1-8]|-[125]00+|-?3276[78]|65535|-?214748364[78]"
    r"|-?[\d.]+e\+[2-9]\d"
)
FEWEST_TIMES, LEAST_REACH, MOST_REACH = 2, 3, 30


def spelled(number: float) -> str:
    """As it was typed, even if float32 has held it since."""
    short = float(f"{number:.6g}")
    is_single = abs(number) < 1e38 and number % 1 and np.float32(short) == number
    return repr(short if is_single else float(number)).removesuffix(".0")


def may_hold_codes(values: pl.Series) -> bool:
    """A quick look at the ends."""
    ends = values.min(), values.max()
    return any(isinstance(end, float) and _CODE_LIKE.fullmatch(spelled(end)) for end in ends)


def find_codes(values: pl.Series) -> list[float]:
    """Values that look like codes, come repeatedly, and lie far outside all the others."""
    if not may_hold_codes(values):
        return []
    distinct, counts = np.unique(values.drop_nulls().to_numpy(), return_counts=True)

    def suspects(indices: range) -> int:
        """How many at this end. A 9 or a 99 may well be the last of the ordinary values."""
        is_like = (
            counts[k] >= FEWEST_TIMES and _CODE_LIKE.fullmatch(spelled(distinct[k]))
            for k in indices
        )
        return next((k for k, is_one in enumerate(is_like) if not is_one), len(indices))

    first, end = suspects(range(len(distinct))), len(distinct)
    end -= suspects(range(end - 1, -1, -1))
    if len(rest := distinct[first:end]) < 2:
        return []
    low = [x for x in distinct[:first] if x < -8 and _is_far(-x, -rest[::-1])]
    # -8 and -1 beside -9 are codes too, unless the numbers simply run on below 0.
    if np.count_nonzero(distinct < 0) < 5 and any(_is_classic(x, rest) for x in distinct[:first]):
        low = [x for x in distinct[:first] if x < 0]
    return [*low, *(x for x in distinct[end:] if x > 9 and _is_far(x, rest))]


def _is_classic(code: float, rest: Floats) -> bool:
    return bool(rest[0] >= 0 and _CLASSIC.fullmatch(spelled(code)))


def _is_far(code: float, rest: Floats) -> bool:
    """Above the rising `rest`. The longer their tail, the likelier that it is only their cap."""
    span, middle = rest[-1] - rest[0], np.median(rest) - rest[0]
    reach = np.clip((span / middle) ** 1.5, LEAST_REACH, MOST_REACH)
    return bool(len(rest) > 2 and code - rest[0] > reach * span)
