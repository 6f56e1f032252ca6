"""The first lines of a text table, rewritten so that its header is an ordinary one."""

import csv
import re
from collections.abc import Sequence
from itertools import takewhile
from statistics import median_high

from tanul.io.cells import name_key

COMMENT = re.compile(r"\s*#(\s|#|$)")
NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d([eE][-+]?\d+)?\s*")
_MARK = re.compile(r"^\s*#+ +(?!of )")  # "# of rooms" is a name
_TAB_OR_QUOTED = re.compile(r'("[^"]*")|\t')


def opening(
    lines: Sequence[str], separator: str, expected: Sequence[str], header: int | None
) -> list[str]:
    """What stands in for the first lines. Comments become empty, so lines keep their numbers."""
    if header:
        return ["\n"] * (header - 1) + _named_rows(lines[header - 1 :], separator, expected)
    count = len(list(takewhile(lambda line: line.strip()[:1] in ("", "#"), lines)))
    if not (body := _rows(lines[count:], separator)):
        return []
    width = median_high(map(len, body))
    # A row may start with a # too, as a colour does.
    first = [
        "\n" if COMMENT.match(line) or len(_cells(line, separator)) != width else line
        for line in lines[:count]
    ]
    if header == 0:
        return first
    # Programs like np.savetxt write the header as the last comment.
    last = max((i for i in range(count) if lines[i].strip().strip("#")), default=None)
    if last is not None and (names := _unmarked(lines[last], separator, expected, width)):
        cells = _cells(names, separator)
        if _is_header(cells, body[0], expected):
            first[last] = names
    return first if any(map(str.strip, first)) else first + _labelled(lines[count:], separator)


def between_spaces(line: str) -> str:
    """For columns of spaces, among which a tab is one more space."""
    if "\t" in line:
        line = _TAB_OR_QUOTED.sub(lambda match: match[1] or " ", line)
    return line.strip() + "\n"


def _named_rows(lines: Sequence[str], separator: str, expected: Sequence[str]) -> list[str]:
    """The first line, which is known to be the header."""
    body = _rows(lines[1:], separator)
    if body and COMMENT.match(lines[0]):
        return [_unmarked(lines[0], separator, expected, len(body[0])) or lines[0]]
    return _labelled(lines, separator)


def _unmarked(line: str, separator: str, expected: Sequence[str], width: int) -> str | None:
    """A comment as a line of so many names, if it can be one."""
    keeps_mark = _holds_expected(_cells(line, separator)[:1], expected)
    forms = [line] if keeps_mark else [_MARK.sub("", line), line]
    return next((form for form in forms if len(_cells(form, separator)) == width), None)


def _is_header(comment: list[str], below: list[str], expected: Sequence[str]) -> bool:
    if _holds_expected(below, expected):
        return False
    if expected:
        return _holds_expected(comment, expected)
    return any(map(NUMBER.fullmatch, below)) and not any(map(NUMBER.fullmatch, comment))


def _holds_expected(cells: list[str], expected: Sequence[str]) -> bool:
    return not set(map(name_key, expected)).isdisjoint(map(name_key, cells))


def _labelled(lines: Sequence[str], separator: str) -> list[str]:
    """R's write.table starts each row with a label, for which its header has no cell."""
    if len(lines) < 2 or not (names := _cells(lines[0], separator)):
        return []
    if len(_cells(lines[1], separator)) != len(names) + 1:
        return []
    rows = _rows(lines[1:], separator)
    labels = [row[0] for row in rows]
    are_quoted = all(line.startswith('"') for line in lines[:2])
    are_counted = labels == [str(number + 1) for number in range(len(rows))]
    is_labelled = are_quoted or (are_counted and separator.isspace() and len(names) > 1)
    fits = all(len(row) == len(names) + 1 for row in rows) and any(row[-1] for row in rows)
    if is_labelled and fits and len(set(labels)) == len(labels):
        return [f'""{separator}{lines[0]}']
    return []


def _rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    """Enough of them to show how wide the table is."""
    return [_cells(line, separator) for line in lines[:20] if line.strip()]


def _cells(line: str, separator: str) -> list[str]:
    line = between_spaces(line) if separator == " " else line
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=separator == " "))
    except csv.Error:  # with the wrong separator, a wide row is one cell that is too long
        return [line]
