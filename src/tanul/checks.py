"""Checks of arguments, with messages that name the argument."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from tanul.errors import TanulError
from tanul.messages import Option


def whole(name: str | Option, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or int(value) < least:
        raise TanulError(name, f" must be a whole number, {least} or more, but is {value!r}.")
    return int(value)


def number(name: str, value: Any, low: float = 0, below: float = math.inf) -> float:
    if not isinstance(value, Real) or not low <= float(value) < below:
        limits = f"{low} or more" if below == math.inf else f"from {low} to below {below}"
        raise TanulError(f"{name} must be a number, {limits}, but is {value!r}.")
    return float(value)


def positive(name: str | Option, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise TanulError(name, f" must be a number above 0, but is {value!r}.")
    return float(value)


def one_of[Choice](what: str, name: Any, choices: Mapping[str, Choice]) -> Choice:
    if not isinstance(name, str) or name.lower() not in choices:
        raise TanulError(f"There is no {what} {name!r}. Choose from: {', '.join(choices)}.")
    return choices[name.lower()]
