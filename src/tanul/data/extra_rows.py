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
        notes.append(f"Skipped {what}: {quoted(filter(None, cells.row(place)), most=3)}.")

    places = is_data.arg_true()
    if len(places) > 1 and _starts_with_units(cells[places.head(20)]):
        skip(places[0], "a row of units below the header")
    for place in places.tail(min(MAX_FOOTER_ROWS, max(len(places) - 2, 0))).reverse():
        rows = cells.filter(is_data)
        if not (_ends_with_remark(rows) or _ends_with_sums(rows)):
            break
        skip(place, "a total or a remark below the data")
    return is_data


def _all_equal(cells: pl.DataFrame, row: Sequence[str]) -> pl.Series:
    same = (pl.nth(i).str.strip_chars() == cell.strip() for i, cell in enumerate(row))
    return cells.select(pl.all_horizontal(same)).to_series()


def _starts_with_units(top: pl.DataFrame) -> bool:
    """The first row has no number, and has words on top of several columns of numbers."""
    first = tidy(pl.Series(top.row(0)))
    if numbers.parse(first, ".").count():
        return False
    below = (tidy(top.to_series(place)[1:]) for place in first.is_not_null().arg_true())
    return sum(0 < numbers.parse(cells, ".").count() == cells.count() for cells in below) >= 2


def _ends_with_remark(rows: pl.DataFrame) -> bool:
    """The last row starts with a word like Total, or is one lone remark, unlike any above it."""
    last = [cell.strip() for cell in rows.row(-1)]
    place = next(i for i, cell in enumerate(last) if cell)
    lone = rows.width > 2 and not any(last[1:]) and not numbers.parse(pl.Series(last), ".").count()
    if not (lone or _TOTAL.fullmatch(last[place])):
        return False
    return bool((rows.to_series(place).str.strip_chars() == last[place]).sum() == 1)


def _ends_with_sums(rows: pl.DataFrame) -> bool:
    """Each number in the last row, and there are several, is the sum of its column."""
    last = numbers.parse(tidy(pl.Series(rows.row(-1))), ".")
    places = last.is_not_null().arg_true()
    if rows.height < 6 or (last.abs() > 0).sum() < 2:
        return False
    columns = (numbers.parse(tidy(rows.to_series(place)), ".") for place in places)
    return all(abs(column[:-1].sum() - column[-1]) <= 1e-4 * abs(column[-1]) for column in columns)
