"""Where the table lies in a delimited file: its separator and its header."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from tanul.data.cells import name_key

SEPARATORS = "\t;|,"  # on a tie the first wins: commas turn up inside cells more often
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Layout:
    separator: str
    padded: bool  # a space stands between a separator and a quote
    above: int  # rows above the table, such as a title
    has_header: bool


def find_layout(lines: Sequence[str], expected: Sequence[str]) -> Layout:
    """Judge the first lines of a file. The header is where the `expected` names are."""
    keys = {name_key(name) for name in expected}
    return max((_judge(lines, mark, keys) for mark in SEPARATORS), key=lambda pair: pair[0])[1]


def _judge(lines: Sequence[str], separator: str, keys: set[str]) -> tuple[tuple[int, ...], Layout]:
    """Return a score for this separator, higher for better, and the layout that it gives."""
    padded = any(f'{separator} "' in line for line in lines)
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=padded))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    typical = median_high([count for count in filled if count] or [0])
    # A title or a line of export details fills fewer cells than the rows of a table do.
    full = [place for place, count in enumerate(filled) if count > typical / 2] or [0]
    words = {key for key in keys if not _NUMBER.fullmatch(key)}  # a number could be any cell
    hits = {place: len(words.intersection(map(name_key, rows[place]))) for place in full}
    start = max(full, key=hits.__getitem__)
    header = rows[start]
    named = bool(keys.intersection(map(name_key, header)))
    has_header = named or not any(_NUMBER.fullmatch(cell) for cell in header)
    regular = sum(len(row) == len(header) for row in rows[start:])
    return (hits[start], len(header) > 1, regular), Layout(separator, padded, start, has_header)
