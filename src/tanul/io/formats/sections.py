"""Section headings and subtotals: the rows among the data that divide a report."""

import re
from collections.abc import Callable

import polars as pl

from tanul.io import numbers
from tanul.io.cells import each_distinct, tidy

SUM = r"(?:grand |sub-?)?totals?|sum|(?:mind|rész)?összesen|(?:zwischen)?summe|gesamt|totale"
MEAN = r"average|mean|átlag"
RECENT_ROWS = 10_000  # above a row, with which it is compared
MOST_LABELS = 50  # that only sound like totals; after so many, the column is one of names
_LABEL = rf"(?i)^\s*(?:(?:{SUM})\b.*|.*\s(?:{SUM}):?|(?:{MEAN}):?)\s*$"
_SURE = re.compile(r"(grand |sub-?)totals?:?")


class Sections:
    """Finds them block by block. Looking at the same rows again changes nothing."""

    def __init__(self) -> None:
        self._starts = {0}  # of sections, in rows of data
        self._is_total: dict[str, bool] = {}  # each label is judged where it first stands

    def mark(
        self, cells: pl.DataFrame, is_data: pl.Series, recent: pl.DataFrame, rows_above: int
    ) -> dict[int, str]:
        """What each such row is. They are cleared in `is_data`. `recent` are the data above."""
        found = dict.fromkeys(_headings(cells, is_data, recent), "section heading")
        if found:
            is_data.scatter(list(found), False)
        labels = _labels(cells, is_data)
        # Not a row at a time for a category that is called Average.
        firsts = labels.filter(pl.col("label").is_first_distinct())
        for row, label in firsts.iter_rows():
            if label in self._is_total or list(self._is_total.values()).count(False) > MOST_LABELS:
                continue
            self._skip_totals(labels.filter(pl.col("row") < row), is_data, found)
            self._note_starts(is_data[:row], found, rows_above)
            above = pl.concat([recent, cells[is_data[:row].arg_true().tail(RECENT_ROWS)]])
            count = rows_above + int(is_data[:row].sum())
            self._is_total[label] = self._sums_up(label, cells[row], above, count)
        self._skip_totals(labels, is_data, found)
        self._note_starts(is_data, found, rows_above)
        return found

    def _skip_totals(self, labels: pl.DataFrame, is_data: pl.Series, found: dict[int, str]) -> None:
        totals = [label for label, is_total in self._is_total.items() if is_total]
        if totals and len(rows := labels.filter(pl.col("label").is_in(totals))["row"]):
            is_data.scatter(rows, False)
            found |= dict.fromkeys(rows, "subtotal")

    def _note_starts(self, is_data: pl.Series, found: dict[int, str], rows_above: int) -> None:
        if rows := [row for row in found if row < len(is_data)]:
            self._starts.update(is_data.cum_sum()[rows] + rows_above)

    def _sums_up(self, label: str, row: pl.DataFrame, above: pl.DataFrame, count: int) -> bool:
        """Whether the row sums up the rows since the start of one of the latest sections."""
        is_mean = re.fullmatch(f"({MEAN}):?", label)
        if _SURE.fullmatch(label):
            return True
        if is_mean and as_numbers(pl.Series(as_text(row).row(0))).count() < 2:
            return False  # one number may be a mean by chance
        starts = {0, *sorted(start for start in self._starts if start < count)[-10:]}
        sizes = [count - start for start in starts]
        fewest = 3 if is_mean else 1 if any(self._is_total.values()) else 2
        return any(
            _agrees(row, above.tail(size), bool(is_mean))
            for size in sizes
            if fewest <= size <= min(above.height, RECENT_ROWS)
        )


def _agrees(row: pl.DataFrame, section: pl.DataFrame, is_mean: bool) -> bool:
    def summary(index: int) -> float:
        column = as_numbers(section.to_series(index))
        return float(column.sum()) / (max(column.count(), 1) if is_mean else 1)

    return holds_summaries(as_numbers(pl.Series(as_text(row).row(0))), summary, is_mean)


def holds_summaries(values: pl.Series, summary: Callable[[int], float], is_mean: bool) -> bool:
    """Whether half of a row's numbers are their columns' sums, or most are their means."""
    filled = (values != 0).arg_true()
    hits = sum(_rounds_to(summary(index), values[index]) for index in filled)
    return hits > 0 and 2 * hits >= len(filled) + is_mean


def _rounds_to(exact: float, shown: float) -> bool:
    # A small whole number is too easily hit by chance.
    digits = range(0 if abs(shown) >= 20 else 1, 5)
    return abs(exact - shown) <= 1e-4 * abs(shown) or shown in (round(exact, d) for d in digits)


def _labels(cells: pl.DataFrame, is_data: pl.Series) -> pl.DataFrame:
    """The rows whose first filled cell sounds like a total, with that cell."""
    rows = is_data.arg_true()
    found = [pl.DataFrame(schema={"row": rows.dtype, "label": pl.String})]
    for column in cells:
        if rows.is_empty():
            break
        first = column[rows]
        if first.dtype == pl.String:
            is_label = first.str.contains(_LABEL)
            labels = first.filter(is_label).str.strip_chars().str.to_lowercase()
            found.append(pl.DataFrame({"row": rows.filter(is_label), "label": labels}))
        rows = rows.filter(_is_blank(first))
    return pl.concat(found).sort("row")


def _headings(cells: pl.DataFrame, is_data: pl.Series, recent: pl.DataFrame) -> list[int]:
    """Rows of words alone in the first column, which are no value of that column."""
    if cells.width < 3 or cells.dtypes[0] != pl.String:
        return []
    rows = is_data.arg_true()
    for column in cells.get_columns()[1:]:
        if (rows := rows.filter(_is_blank(column[rows]))).is_empty():
            return []
    words, others = tidy(cells.to_series()[rows]), is_data.clone().scatter(rows, False).arg_true()
    top = pl.concat([recent.head(20), cells[others.head(20)]])
    if not any(as_numbers(column).count() for column in top):
        return []
    is_heading = words.str.contains(r"^\D.*\p{L}{2}")
    if as_numbers(top.to_series()).count() < top.height / 2:
        # Among names, a code, a date or a known name is a row whose other cells are empty.
        names = pl.concat([recent.to_series(), cells.to_series()[others]])
        is_heading &= ~words.str.contains(r"\d") & ~words.is_in(tidy(names.unique()).implode())
    return rows.filter(is_heading).to_list()


def _is_blank(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars() == "" if cells.dtype == pl.String else cells.is_null()


def as_text(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.cast(pl.String).fill_null("")


def as_numbers(cells: pl.Series) -> pl.Series:
    values = numbers.finite(cells.cast(pl.Float64, strict=False))
    others = values.is_null().arg_true()  # only these need the slow way
    if others.is_empty():
        return values
    spelled = each_distinct(cells[others], lambda distinct: numbers.parse(tidy(distinct), "."))
    return values.scatter(others, spelled)
