"""Where the table lies in a file: its header, and in text its separator."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse
from statistics import median_high

from tanul.io.cells import name_key
from tanul.messages import Count, Message

HEAD_ROWS = 200  # from which the layout is told
SEPARATORS = "\t;|,"  # on a tie the first wins: commas turn up inside cells more often
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Top:
    """The first row of a table."""

    above: int  # rows above it, such as a title
    is_header: bool
    hits: int  # how many of the expected names it holds
    width: int

    def notes(self) -> list[Message]:
        notes = []
        if self.above:
            notes.append(Message("Skipped ", Count(self.above, "row"), " above the table."))
        if not self.is_header:
            notes.append(
                Message("The file has no header, so its columns are column_1, column_2 and so on.")
            )
        return notes


@dataclass(frozen=True)
class Layout:
    separator: str
    padded: bool  # spaces follow a separator, and are no part of the cell
    top: Top
    regular: int  # rows as wide as the first


def find_top(rows: Sequence[Sequence[str]], expected: Sequence[str]) -> Top:
    """Among the first rows of a file, the header is where the `expected` names are."""
    keys = {name_key(name) for name in expected}
    filled = [len(row) - list(map(str.strip, row)).count("") for row in rows]
    typical = median_high([count for count in filled if count] or [0])
    # A title or a line of export details fills fewer cells than the rows of a table do.
    full = [index for index, count in enumerate(filled) if count > typical / 2] or [0]
    words = {key for key in keys if not _NUMBER.fullmatch(key)}  # a number could be any cell
    hits = {index: _hits(words, rows[index]) for index in full}
    start = max(full, key=hits.__getitem__)
    named = bool(keys.intersection(map(name_key, rows[start])))
    is_header = named or not any(_NUMBER.fullmatch(cell) for cell in rows[start])
    return Top(start, is_header, hits[start], len(rows[start]))


def _hits(words: set[str], row: Sequence[str]) -> int:
    if not words:
        return 0
    # No name is a number, and passing numbers over saves most of the time in a wide table.
    return len(words.intersection(map(name_key, filterfalse(_NUMBER.fullmatch, row))))


def find_layout(lines: Sequence[str], expected: Sequence[str]) -> Layout:
    """Choose the separator that shows the most expected names, and then the most even rows."""
    layouts = (_layout(lines, separator, expected) for separator in SEPARATORS)
    best = max(layouts, key=lambda one: (one.top.hits, one.top.width > 1, one.regular))
    if best.top.hits and best.top.width > 1:
        return best
    # Spaces are common inside cells, so they must do better than the others, and on most rows.
    spaced = _layout([line.strip() for line in lines if line.strip()], " ", expected)
    is_better = (spaced.top.hits, spaced.top.width > 1) > (best.top.hits, best.top.width > 1)
    is_even = spaced.regular > max(1, 0.8 * sum(bool(line.strip()) for line in lines[5:]))
    return _layout(lines, " ", expected) if is_better and is_even else best


def _layout(lines: Sequence[str], separator: str, expected: Sequence[str]) -> Layout:
    padded = separator == " " or any(f'{separator} "' in line for line in lines)
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=padded)) or [[]]
    except csv.Error:  # with the wrong separator, a wide row is one cell that is too long
        rows = [[]]
    top = find_top(rows, expected)
    return Layout(separator, padded, top, sum(len(row) == top.width for row in rows[top.above :]))
