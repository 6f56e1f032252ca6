"""Write a file's rows again, with new columns beside them."""

from itertools import chain, count

import polars as pl

from tanul.data import numbers
from tanul.data.cells import name_key, tidy
from tanul.data.delimited import Sheet

_FORMULA = r"^[\s\x00]*[=+\-@＝＋－＠]\s*\S|^[\t\r]"


def sheet_text(sheet: Sheet, added: pl.DataFrame, separator: str) -> str:
    """`added` has a row for each row of data; other rows get empty cells."""
    last = sheet.cells.select(pl.any_horizontal(pl.all() != "")).to_series().arg_true()[-1]
    places = (sheet.is_data.cast(pl.Int64).cum_sum() - 1).set(~sheet.is_data, None)
    new = [_as_text(column, sheet.table.decimal_mark).gather(places) for column in added]
    headings = sheet.headings or sheet.cells.columns
    headings = [*headings, *(_unused(name, headings) for name in added.columns)]
    columns = (
        _keep_as_text(pl.concat([pl.Series([heading]), cells[: last + 1]])).alias(str(place))
        for place, (heading, cells) in enumerate(zip(headings, [*sheet.cells, *new], strict=True))
    )
    return pl.DataFrame(list(columns)).write_csv(include_header=False, separator=separator)


def _as_text(values: pl.Series, decimal: numbers.Mark | None) -> pl.Series:
    text = values.cast(pl.String)
    return text.str.replace(".", decimal or ".", literal=True) if values.dtype.is_float() else text


def _unused(name: str, headings: list[str]) -> str:
    """prediction, or else prediction_2, prediction_3 and so on."""
    taken = set(map(name_key, headings))
    choices = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(choice for choice in choices if name_key(choice) not in taken)


def _keep_as_text(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before what a spreadsheet would run. A negative number is no formula."""
    places = cells.str.contains(_FORMULA).arg_true()
    if len(places):
        places = places.filter(numbers.parse(tidy(cells[places]), ".").is_null())
        cells = cells.scatter(places, "'" + cells[places])
    return cells.replace("", None)  # Polars would write empty text as ""
