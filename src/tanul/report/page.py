"""A document as HTML that needs nothing else: no script, no font and no picture to fetch."""

import os
from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tanul.report import charts, diagrams, tiles
from tanul.report.blocks import Chart, Document
from tanul.report.figures import printable
from tanul.report.notation import as_mathml
from tanul.report.spelling import spelled
from tanul.storage import replacing


def save_page(document: Document, path: str | os.PathLike[str]) -> None:
    page = write_page(document).encode(errors="backslashreplace")
    with replacing(path) as file:
        file.write(page)


def write_page(document: Document, whole: bool = True) -> str:
    """A whole page, or with `whole=False` a part for a notebook, whose style stays within it."""
    decimal = document.decimal

    def picture(chart: Chart) -> str:
        return (
            "data:image/svg+xml;base64," + b64encode(charts.draw(chart, decimal).encode()).decode()
        )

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
        picture=picture,
        png=lambda tile, item: "data:image/png;base64," + b64encode(tiles.png(tile, item)).decode(),
        colour=charts.colour,
        short=printable,
    )
    return environment.get_template("page.html").render(document=document, whole=whole)
