"""Whole-number arithmetic for cutting work into pieces."""


def ceil_div(number: int, divisor: int) -> int:
    return -(-number // divisor)


def round_up(number: int, step: int) -> int:
    return ceil_div(number, step) * step


def even_size(total: int, most: int) -> int:
    """The size of the pieces, if the total is cut evenly into the fewest of at most `most`."""
    return ceil_div(total, ceil_div(total, most))
