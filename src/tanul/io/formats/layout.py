"""Where the table lies in a file: its header, and in text its separator."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse
from statistics import median_high

import polars as pl

from tanul.errors import TanulError
from tanul.io.cells import EMPTY, name_key
from tanul.io.formats.opening import NUMBER, between_spaces, opening
from tanul.io.table import Reading
from tanul.messages import Count, Message, Option

HEAD_ROWS = 200  # from which the layout is told
SEPARATORS = "\t;|,"  # on a tie the first wins: commas turn up inside cells more often
_SPELLED = {"tab": "\t", r"\t": "\t", "space": " ", r"\s+": " "}
_ALIGNED = re.compile(r"\d {2,}[-+]?\.?\d")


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
    opening: list[str]  # stands in for the first lines


def given_header(reading: Reading) -> int | None:
    header = reading.header
    if header is not None and (
        isinstance(header, bool) or not isinstance(header, int) or header < 0
    ):
        raise TanulError(Option("header"), f" is a line's number, or 0 for none, not {header!r}.")
    return header


def find_top(rows: Sequence[Sequence[str]], expected: Sequence[str], header: int | None) -> Top:
    """Among the first rows of a file, the header is where the `expected` names are."""
    keys = {name_key(name) for name in expected}
    words = {key for key in keys if not NUMBER.fullmatch(key)}  # a number could be any cell
    filled = [len(row) - list(map(str.strip, row)).count("") for row in rows]
    if header is not None:
        start = header - 1 if header else _first_of_usual_width(rows, filled)
        row = rows[start] if start < len(rows) else []
        return Top(start, header > 0, _hits(words, row) if header else 0, len(row))
    typical = median_high([count for count in filled if count] or [0])
    # A title or a line of export details fills fewer cells than the rows of a table do.
    full = [index for index, count in enumerate(filled) if count > typical / 2] or [0]
    with_gaps = [index for index in range(full[0]) if filled[index] and len(rows[index]) >= typical]
    hits = {index: _hits(words, rows[index]) for index in full + with_gaps}
    start = max(hits, key=hits.__getitem__)
    is_named = bool(keys.intersection(map(name_key, rows[start])))
    is_header = is_named or _are_names(rows[start], rows[start + 1 :], keys)
    if is_header and not is_named:  # the expected columns may all lie in the gaps of a header
        start = next((index for index in with_gaps if _lie_in_gaps(keys, rows[index])), start)
    while not is_header and start and _is_sparse_data(rows[start - 1], len(rows[start])):
        start -= 1
    return Top(start, is_header, hits.get(start, 0), len(rows[start]))


def _first_of_usual_width(rows: Sequence[Sequence[str]], filled: list[int]) -> int:
    widths = {index: len(row) for index, row in enumerate(rows) if filled[index]}
    usual = median_high(list(widths.values()) or [0])
    return next((index for index, width in widths.items() if width >= usual), 0)


def _are_names(row: Sequence[str], below: Sequence[Sequence[str]], keys: set[str]) -> bool:
    """Words are names, unless one stands where a column is expected by its number."""
    if any(map(NUMBER.fullmatch, row)):
        return False
    if not any(f"column{number}" in keys for number, cell in enumerate(row, 1) if cell.strip()):
        return True
    is_word = ~pl.Series(row).str.strip_chars().str.contains(EMPTY)
    return any(  # but words on top of numbers still are
        word and all(map(NUMBER.fullmatch, cells))
        for word, *cells in zip(is_word, *filter(any, below[:5]), strict=False)
        if cells
    )


def _lie_in_gaps(keys: set[str], row: Sequence[str]) -> bool:
    gaps = {f"column{number}" for number, cell in enumerate(row, 1) if not cell.strip()}
    return bool(keys) and keys <= gaps


def _is_sparse_data(row: Sequence[str], width: int) -> bool:
    cells = [cell for cell in row if cell.strip()]
    return len(row) == width and bool(cells) and all(map(NUMBER.fullmatch, cells))


def _hits(words: set[str], row: Sequence[str]) -> int:
    if not words:
        return 0
    # No name is a number, and passing numbers over saves most of the time in a wide table.
    return len(words.intersection(map(name_key, filterfalse(NUMBER.fullmatch, row))))


def find_layout(lines: Sequence[str], expected: Sequence[str], reading: Reading) -> Layout:
    """Choose the separator that shows the most expected names, and then the most even rows."""
    header = given_header(reading)
    if reading.separator is not None:
        return _layout(lines, _given_separator(reading.separator), expected, header)
    layouts = (_layout(lines, separator, expected, header) for separator in SEPARATORS)
    best = max(layouts, key=lambda one: (one.top.hits, one.top.width > 1, one.regular))
    body = [line for line in lines[len(best.opening) :] if line.strip()]
    # A tab may stand before the last cell of columns that are lined up with spaces.
    is_aligned = (
        best.separator == "\t" and sum(map(bool, map(_ALIGNED.search, body))) > len(body) / 2
    )
    if best.top.hits and best.top.width > 1 and not is_aligned:
        return best
    # Spaces are common inside cells, so they must do better than the others, and on most rows.
    spaced = _layout(lines, " ", expected, header)
    is_split = best.top.width > 1 and not is_aligned
    is_better = (spaced.top.hits, spaced.top.width > 1) > (best.top.hits, is_split)
    is_even = spaced.regular > max(1, 0.8 * len(body[5:]))
    return spaced if is_better and is_even else best


def _given_separator(given: str) -> str:
    mark = _SPELLED.get(given, given)
    if not (isinstance(mark, str) and len(mark) == 1 and mark.isascii()) or mark in '"\r\n':
        raise TanulError(
            Option("separator"), f" is one mark like ';', tab or space, not {given!r}."
        )
    return mark


def _layout(
    lines: Sequence[str], separator: str, expected: Sequence[str], header: int | None
) -> Layout:
    first = opening(lines, separator, expected, header)
    lines = [*first, *lines[len(first) :]]
    padded = separator == " " or any(f'{separator} "' in line for line in lines)
    source = map(between_spaces, lines) if separator == " " else lines
    try:
        rows = list(csv.reader(source, delimiter=separator, skipinitialspace=padded)) or [[]]
    except csv.Error:  # with the wrong separator, a wide row is one cell that is too long
        rows = [[]]
    top = find_top(rows, expected, header)
    regular = sum(len(row) == top.width for row in rows[top.above :])
    return Layout(separator, padded, top, regular, first)
