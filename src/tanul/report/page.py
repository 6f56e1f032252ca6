"""A document as HTML that needs nothing else: no script, no font and no picture to fetch."""

import os
import re
from base64 import b64encode
from pathlib import Path

from tanul.report import diagrams, tiles
from tanul.report.blocks import Document, Table
from tanul.report.figures import printable
from tanul.report.notation import as_mathml
from tanul.report.spelling import spelled
from tanul.storage import replacing

_POLICY = b"default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_START = re.compile(b'<!doctype html>.*"' + _POLICY + b'">\n<title>', re.DOTALL)


def save_page(document: Document, path: str | os.PathLike[str]) -> None:
    page = write_page(document).encode(errors="backslashreplace")
    with replacing(path) as file:
        file.write(page)


def is_page(path: Path) -> bool:
    """Whether tanul wrote this file. Each of its pages starts with the same lines."""
    with path.open("rb") as file:
        return _START.match(file.read(1000)) is not None


def write_page(document: Document, whole: bool = True) -> str:
    """A whole page, or with `whole=False` a part for a notebook, whose style stays within it."""
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    from tanul.report import charts  # Matplotlib takes long to import

    decimal = document.decimal
    environment = Environment(
        loader=PackageLoader("tanul.report", "templates"),
        autoescape=True,
        finalize=spelled,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        kind=lambda block: type(block).__name__,
        mathml=lambda term: Markup(as_mathml(term, decimal)),
        layout=lambda diagram: diagrams.lay_out(diagram, decimal),
        picture=lambda chart: _data_url("svg+xml", charts.draw(chart, decimal).encode()),
        png=lambda tile, item: _data_url("png", tiles.png(tile, item)),
        colour=charts.colour,
        letters=_letters,
        short=printable,
    )
    return environment.get_template("page.html").render(document=document, whole=whole)


def _letters(table: Table) -> int:
    """How wide it is at the least, so that print can make it fit. Words may wrap."""
    columns = zip(*table.rows, strict=False)
    return sum(2 + min(max(map(len, column)), 12) for column in columns) or 1


def _data_url(kind: str, picture: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(picture).decode()}"
