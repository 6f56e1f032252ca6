"""A document as plain text for the terminal."""

import textwrap
from itertools import pairwise, zip_longest

from tanul.report import sketches, tiles
from tanul.report.blocks import Chart, Diagram, Document, Equation, Item, Table, Text, Tiles
from tanul.report.figures import printable
from tanul.report.notation import as_text

_GAP = "    "


def write_text(document: Document, width: int = 80) -> str:
    paragraphs = [_underlined(document.title, "═"), _wrapped(document.lead, width)]
    for number, section in enumerate(document.sections, 1):
        paragraphs.append(["", *_underlined(f"{number}. {section.title}", "═")])
        for block in section.blocks:
            items = block if isinstance(block, list) else [block]
            paragraphs += _side_by_side([_lines(i, document.decimal, width) for i in items], width)
    return _joined(paragraphs)


def write_items(items: list[Item], width: int) -> str:
    """A few items with no title above them."""
    return _joined([_lines(item, ".", width) for item in items])


def _joined(paragraphs: list[list[str]]) -> str:
    return "\n\n".join("\n".join(line.rstrip() for line in lines) for lines in paragraphs)


def _lines(item: Item, decimal: str, width: int) -> list[str]:
    match item:
        case Text():
            return _underlined(item.text, "─") if item.heading else _wrapped(item.text, width)
        case Table():
            headings, *rows = _aligned([item.headings, *item.rows], item.words)
            return [*_wrapped(item.caption, width), headings, "─" * len(headings), *rows]
        case Equation():
            about = ", ".join(filter(None, [item.caption, item.shape]))
            formula = _wrapped(as_text(item.formula, decimal), width)
            return [*formula, *_wrapped(about, width), *(f"  {r}" for r in _aligned(item.cells, 0))]
        case Chart():
            formulas = [as_text(formula, decimal) for formula in item.formulas]
            return [*map(printable, sketches.sketch(item, decimal)), *formulas]
        case Tiles():
            drawn = _side_by_side(tiles.sketches(item, width), width)
            lines = [line for group in drawn for line in (*group, "")]
            return [*_wrapped(item.title, width), *lines, *_wrapped(item.about, width)]
        case Diagram():
            return _diagram(item, decimal, width)


def _diagram(diagram: Diagram, decimal: str, width: int) -> list[str]:
    lines = _wrapped(" ──▶ ".join(f"{c.title} ({c.detail})" for c in diagram.columns), width)
    links = [sketches.connections(*pair, decimal) for pair in pairwise(diagram.columns)]
    for group in _side_by_side(list(filter(None, links)), width):
        lines += ["", *map(printable, group)]
    return lines


def _side_by_side(boxes: list[list[str]], width: int) -> list[list[str]]:
    """Joins boxes of lines from left to right, and starts anew below when there is no room."""
    groups: list[list[str]] = []
    for box in boxes:
        taken = max(map(len, groups[-1])) if groups else width
        if taken + len(_GAP) + max(map(len, box)) > width:
            groups.append(box)
        else:
            pairs = zip_longest(groups[-1], box, fillvalue="")
            groups[-1] = [left.ljust(taken) + _GAP + right for left, right in pairs]
    return groups


def _aligned(rows: list[list[str]], words: int) -> list[str]:
    rows = [[printable(cell, 60) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(f"{cell:{'<' if k < words else '>'}{widths[k]}}" for k, cell in enumerate(row))
        for row in rows
    ]


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(printable(text), width, break_on_hyphens=False)


def _underlined(text: str, rule: str) -> list[str]:
    return [printable(text), rule * len(printable(text))]
