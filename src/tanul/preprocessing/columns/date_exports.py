"""How an export reads dates: as text in the C program, or as the numbers that training had."""

import zlib
from pathlib import Path

from tanul.io import dates, zones
from tanul.preprocessing.formulas import Tensor, where

_WRAPPER = """static int {name}(const char *text, char order, double *days) {{
  double zone = NAN;
  if (!parse_date(text, order, {first_year}, days, &zone)) return 0;
{conversion}  return 1;
}}
"""
_CONVERSION = """  if (!isnan(zone)) {{ /* to the clock of training's zone */
    static const double changes[] = {{{changes}INFINITY}}, offsets[] = {{{offsets}}};
    unsigned k = 0;
    for (*days -= zone / 24; changes[k] <= *days + 1e-9;) k++;
    *days += offsets[k];
  }}
"""


def c_parser(first_year: int, zone: str | None) -> tuple[str, list[str]]:
    """The function's name, and its sources."""
    name, conversion = f"parse_date_{zlib.crc32(f'{first_year}{zone}'.encode()):x}", ""
    if zone:
        changes, offsets = (
            "".join(f"{number!r}, " for number in each.tolist()) for each in zones.clock_of(zone)
        )
        conversion = _CONVERSION.format(changes=changes, offsets=offsets)
    months = ", ".join(f'"{month}"' for month in dates.MONTHS)
    known = ", ".join(f'{{"{word}", {hours}}}' for word, hours in zones.ABBREVIATIONS.items())
    return name, [
        f"static const char *const months[] = {{{months}}};",
        f"static const struct {{ const char *name; int hours; }} zones[] = {{{known}}};\n",
        Path(__file__).with_name("date.c").read_text("utf-8"),
        _WRAPPER.format(name=name, first_year=first_year, conversion=conversion),
    ]


def from_digits(x: Tensor) -> Tensor:
    """20240131 as days since 1970, for the years 1900 to 2099."""
    years = _quotient(x - 19_000_000, 10_000, bits=8)
    month = _quotient(month_and_day := x - 19_000_000 - 10_000 * years, 100, bits=4)
    # Counted from March, a year ends with its leap day, and every five months have 153 days.
    years, months = where(month < 3, years - 1, years), where(month < 3, month + 9, month - 3)
    days = 365 * years + _quotient(years, 4, bits=6) + _quotient(153 * months + 2, 5, bits=9)
    return days + (month_and_day - 100 * month) - 25_509


def _quotient(x: Tensor, divisor: int, bits: int) -> Tensor:
    """x // divisor by long division, since a program cannot round."""
    quotient = 0 * x
    for bit in reversed(range(bits)):
        quotient = where(x < (quotient + 2**bit) * divisor, quotient, quotient + 2**bit)
    return quotient
