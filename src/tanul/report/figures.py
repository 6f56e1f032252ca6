"""Numbers as text, and long lists and large matrices cut down to their ends."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any
from unicodedata import east_asian_width

import numpy as np
from numpy.typing import NDArray

from tanul.report.spelling import spelled

MOST_ROWS, MOST_COLUMNS = 8, 5


def figure(number: float, decimal: str = ".", form: str = ".4g") -> str:
    """A number with the reader's decimal mark and a real minus sign."""
    text = format(number + 0, form)  # adding 0 turns −0.0 into 0.0
    thousands = "," if decimal == "." else "\N{NO-BREAK SPACE}"
    return text.translate(str.maketrans({".": decimal, ",": thousands, "-": "−"}))


def rounded(number: float, decimal: str = ".") -> str:
    """Four digits, but all of those before the decimal mark. What may be a year has no comma."""
    return figure(number, decimal, ",.0f" if 9999 < abs(number) < 1e15 else ".4g")


def ends(count: int, most: int) -> list[int | None]:
    """Which of `count` entries to show. None stands for the gap."""
    return [*range(count)] if count <= most else [*range(most - 2), None, count - 1]


def abridged[Entry](entries: Sequence[Entry], most: int, gap: Entry) -> list[Entry]:
    return [gap if index is None else entries[index] for index in ends(len(entries), most)]


def matrix(
    numbers: NDArray[Any], decimal: str = ".", most_columns: int = MOST_COLUMNS
) -> list[list[str]]:
    """An array's cells. One of three axes or more shows its last axis across, and the rest down."""
    if not numbers.ndim:
        return [[figure(float(numbers), decimal, ".6g")]]
    rows = numbers.reshape(-1, numbers.shape[-1])
    largest = np.abs(rows).max()
    form = ".4f" if largest == 0 or 1e-3 <= largest < 1e4 else ".2e"

    def cell(row: int | None, column: int | None) -> str:
        if row is None or column is None:
            return "⋱" if row == column else "⋮" if row is None else "⋯"
        return figure(rows[row, column], decimal, form)

    columns = ends(rows.shape[1], most_columns)
    return [[cell(row, column) for column in columns] for row in ends(len(rows), MOST_ROWS)]


def shape(sizes: Sequence[int]) -> str:
    return " × ".join(map(str, sizes))


def printable(text: str, most: int = 10_000) -> str:
    """Text that cannot steer a terminal or break a line, cut to a length."""
    text = "".join(c if c.isprintable() or c == "\xa0" else repr(c)[1:-1] for c in spelled(text))
    if width_of(text[: most + 1]) <= most:
        return text
    # Long names often share their beginning, so the end stays too.
    end = _fitting(text[::-1], min(most // 2, 20))[::-1]
    return f"{_fitting(text, most - 1 - width_of(end))}…{end}"


def width_of(text: str) -> int:
    """Chinese, Japanese and Korean signs take two places."""
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text)


def _fitting(text: str, room: int) -> str:
    return text[: bisect_right([*accumulate(map(width_of, text[:room]))], room)]
