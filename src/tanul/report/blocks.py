"""What a document is made of. The writers escape every string, so users' text stays text."""

from dataclasses import dataclass, field
from typing import Literal

from tanul.report.notation import Term
from tanul.typing import Floats, Indices


@dataclass(frozen=True)
class Text:
    text: str
    heading: bool = False
    is_code: bool = False  # to be copied


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]
    caption: str = ""
    words: int = 0  # how many of the first columns hold words, and so line up on the left
    wraps: bool = False  # whether those words may run over several lines
    bars: list[float] = field(default_factory=list)  # on a page, a bar ends each row
    span: tuple[float, float] = (0, 0)  # that the bars' scale covers at least
    shades: list[list[float]] = field(default_factory=list)  # from 0 to 1, for the other cells


@dataclass(frozen=True)
class Equation:
    """A formula, perhaps with the matrix that it gives."""

    formula: Term
    caption: str = ""
    shape: str = ""
    cells: list[list[str]] = field(default_factory=list)


@dataclass(frozen=True)
class Line:
    x: Floats
    y: Floats  # for a band, its lower edge and its upper one
    label: str = ""
    style: Literal["solid", "dashed", "path", "point", "dots", "band"] = "solid"
    colour: int | None = None  # a class's number, if not the line's own place


@dataclass(frozen=True)
class Chart:
    """Lines, perhaps over a map of heights whose axes both run through `values`."""

    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    logarithmic: bool = False
    heights: tuple[Floats, Floats] | None = None  # values, and the height at each (x, y)
    small: bool = False
    span: tuple[float, float] | None = None  # that the y axis covers at least
    dates: bool = False  # whether x counts days from 1970
    formulas: list[Term] = field(default_factory=list)
    # On a page: the values of x and of y, and the line whose colour fills each (x, y).
    regions: tuple[Floats, Floats, Indices] | None = None


def dots_by_class(points: Floats, classes: Indices, names: list[str]) -> list[Line]:
    """Points of shape (rows, 2), with a colour for each class."""
    own = (points[classes == k] for k in range(len(names)))
    return [Line(p[:, 0], p[:, 1], name, "dots") for p, name in zip(own, names, strict=True)]


@dataclass(frozen=True)
class Column:
    """One layer of a diagram: circles for its first units, or a box if it has no `units`."""

    title: str
    detail: str
    units: list[str]
    more: int = 0  # units that are not drawn
    link: str = ""  # the name of the weights that lead here
    weights: Floats | None = None  # (drawn units before, drawn units here)


@dataclass(frozen=True)
class Diagram:
    columns: list[Column]
    caption: str


@dataclass(frozen=True)
class Tiles:
    """Small pictures of numbers, each (height, width) or in colour (height, width, 3)."""

    title: str
    tiles: list[Floats]
    limits: tuple[float, float]  # the ends of the scale. Below 0 it has two colours.
    about: str = ""
    wide: bool = False  # stretched across the page, with time from left to right
    photo: bool = False  # black for the lowest number and white for the highest


Item = Text | Table | Equation | Chart | Diagram | Tiles
Block = Item | list[Item]  # the items of a list stand side by side where there is room


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]


def what_next(about: str, code: str) -> Section:
    return Section("What next", [Text(about), Text(code, is_code=True)])


@dataclass(frozen=True)
class Document:
    title: str
    lead: str
    sections: list[Section]
    language: str = "en"
    decimal: str = "."
