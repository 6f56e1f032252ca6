"""How large an array of samples may be."""

from math import prod

from tanul.errors import TanulError

MAX_NUMBERS = 2**30
MAX_NUMBERS_IN_SAMPLE = 2**22


def check_size(what: str, shape: tuple[int, ...]) -> None:
    """Refuse an array by its shape, before any memory is spent on it."""
    if prod(shape) > MAX_NUMBERS or prod(shape[1:]) > MAX_NUMBERS_IN_SAMPLE:
        raise TanulError(
            f"{what} would have shape {shape}. The limit is {MAX_NUMBERS:,} numbers, "
            f"and {MAX_NUMBERS_IN_SAMPLE:,} in one sample."
        )
