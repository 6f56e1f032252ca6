"""Rows that people put into a table but that are not data."""

import re
from collections.abc import Sequence

import polars as pl

from tanul.data import numbers
from tanul.data.cells import counted, quoted, tidy

_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|average|mean|(mind)?összesen|átlag|summe|gesamt|totale?):?",
    re.IGNORECASE,
)
MAX_FOOTER_ROWS = 5


def data_rows(cells: pl.DataFrame, headings: Sequence[str] | None, notes: list[str]) -> pl.Series:
    """Mark the rows that are data. What else is found, except empty rows, goes to `notes`."""
    blank = _all_equal(cells, [""] * cells.width)
    repeated = _all_equal(cells, headings or [""] * cells.width) & ~blank
    if repeated.any():
        notes.append(f"Skipped {counted(int(repeated.sum()), 'repeated header')}.")
    is_data = ~(blank | repeated)

    def skip(place: int, what: str) -> None:
        is_data[place] = False
        notes.append(f"Skipped {what}: {quoted(filter(None, _text(cells[place]).row(0)), most=3)}.")

    places = is_data.arg_true()
    if len(places) > 1 and _starts_with_units(_text(cells[places.head(20)])):
        skip(places[0], "a row of units below the header")
    for place in places.tail(min(MAX_FOOTER_ROWS, max(len(places) - 2, 0))).reverse():
        last = [cell.strip() for cell in _text(cells[place]).row(0)]
        if not (_is_remark(last, cells, is_data) or _is_sums(last, cells, is_data)):
            break
        skip(place, "a total or a remark below the data")
    return is_data


def _text(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.cast(pl.String).fill_null("")


def _all_equal(cells: pl.DataFrame, row: Sequence[str]) -> pl.Series:
    """Mark the rows that equal `row`. Few are left to look at after the first column."""
    places = pl.int_range(cells.height, eager=True)
    for column, cell in zip(cells, row, strict=True):
        text = column[places].cast(pl.String).fill_null("")
        places = places.filter(text.str.strip_chars() == cell.strip())
        if places.is_empty():
            break
    return pl.repeat(False, cells.height, eager=True).scatter(places, True)


def _starts_with_units(top: pl.DataFrame) -> bool:
    """The first row has no number, and has words on top of several columns of numbers."""
    first = tidy(pl.Series(top.row(0)))
    if numbers.parse(first, ".").count():
        return False
    below = (tidy(top.to_series(place)[1:]) for place in first.is_not_null().arg_true())
    return sum(0 < numbers.parse(cells, ".").count() == cells.count() for cells in below) >= 2


def _is_remark(last: list[str], cells: pl.DataFrame, is_data: pl.Series) -> bool:
    """The last row starts with a word like Total, or is one lone remark, unlike any above it."""
    place = next(i for i, cell in enumerate(last) if cell)
    lone = len(last) > 2 and not any(last[1:]) and not numbers.parse(pl.Series(last), ".").count()
    if not (lone or _TOTAL.fullmatch(last[place])):
        return False
    column = cells.to_series(place).filter(is_data).cast(pl.String)
    return bool((column.str.strip_chars() == last[place]).sum() == 1)


def _is_sums(last: list[str], cells: pl.DataFrame, is_data: pl.Series) -> bool:
    """Each number in the last row, and there are several, is the sum of its column."""
    totals = _numbers(pl.Series(last))
    if is_data.sum() < 6 or (totals.abs() > 0).sum() < 2:
        return False
    places = totals.is_not_null().arg_true()
    columns = (_numbers(cells.to_series(place).filter(is_data)) for place in places)
    return all(abs(column[:-1].sum() - column[-1]) <= 1e-4 * abs(column[-1]) for column in columns)


def _numbers(cells: pl.Series) -> pl.Series:
    values = numbers.finite(cells.cast(pl.Float64, strict=False))
    others = values.is_null().arg_true()  # only these need the slow way
    return values.scatter(others, numbers.parse(tidy(cells[others]), "."))
