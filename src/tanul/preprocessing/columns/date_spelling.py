"""What a date's spelling leaves open: the order of its parts, and the century."""

import re
from datetime import date

import numpy as np
import polars as pl

from tanul.errors import TanulError
from tanul.io import dates
from tanul.io.cells import name_words
from tanul.io.other_blocks import Votes
from tanul.io.table import Table
from tanul.messages import Message, Option, Quotes

YEAR = 365.2425
OTHER_ORDER: dict[str, dates.Order] = {"dmy": "mdy", "mdy": "dmy"}
_NO_DATE = re.compile(r"\b(version|firmware|build|code|ratio|score)$")
_FUTURE = re.compile(r"\b(maturity|expir\w*|due|deadline)\b")
BIRTH = re.compile(r"birth|\b(dob|born|szül\w*|geb\w*)\b")


def only_look_like_dates(text: pl.Series) -> bool:
    """Versions like 1.4.11, codes like 30-12-11, and seasons like 2011-12."""
    years = text.str.extract_groups(r"^\d\d(\d\d)[-/](\d\d)$").struct.unnest().cast(pl.Int32)
    are_seasons = ((years[:, 0] + 1) % 100 == years[:, 1]).fill_null(False).all()
    return bool(are_seasons or _NO_DATE.search(name_words(text.name)))


def first_order(text: pl.Series, table: Table) -> dates.Order | None:
    """In training, for distinct cells in the table's order."""
    if table.reading.date_order or not dates.need_order(text):
        return table.reading.date_order
    if _has_year_first(text):
        told = f"Column {text.name!r} was read as year, month and day; "
        table.notes.append(Message(told, Option("date_order"), " overrides this."))
        return "ymd"
    return order_of(text, table, None)


def _has_year_first(text: pl.Series) -> bool:
    """21.01.31 may be either. Then the reading wins that is sorted, or not in the future."""

    def merits(order: dates.Order) -> tuple[int, bool, bool]:
        days = dates.parse(text, order, 1950).drop_nulls().to_numpy()
        steps, today = np.diff(days), (date.today() - date(1970, 1, 1)).days
        is_sorted = len(days) >= 20 and bool((steps >= 0).all() or (steps <= 0).all())
        return len(days), is_sorted, len(days) >= 20 and bool((days < today + YEAR).all())

    return merits("ymd") > max(merits("dmy"), merits("mdy"))


def order_of(text: pl.Series, table: Table, known: dates.Order | None) -> dates.Order | None:
    """Ask the option, and then the `known` order, unless the whole column speaks against that."""
    if table.reading.date_order or known == "ymd" or not dates.need_order(text):
        return table.reading.date_order or known
    here = votes = dates.votes(text)
    if others := table.other_blocks:
        votes = others.all_votes(text.name, here, dates.votes, lambda v: _is_settled(v, known))
    order = _elected(votes, known, dates.are_dotted(text))
    if others:
        others.keep_to(text.name, order, bool(here["either"]), Option("date_order"))
    if order is None and here["either"]:
        doubtful = text.filter(dates.parse(text, "dmy", 1970) != dates.parse(text, "mdy", 1970))
        raise TanulError(
            f"Column {text.name!r} holds ", Quotes([doubtful[0]]),
            ", where either the day or the month comes first. Say which: ",
            Option("date_order", "dmy"), " or ", Option("date_order", "mdy"),
        )  # fmt: skip
    if known and order != known:
        told = f"Column {text.name!r} was read as {order}, though training had {known}; "
        table.notes.append(Message(told, Option("date_order"), " overrides this."))
    return order


def _is_settled(votes: Votes, known: dates.Order | None) -> bool:
    return bool(votes[known] if known else votes["dmy"] != votes["mdy"])


def _elected(votes: Votes, known: dates.Order | None, are_dotted: bool) -> dates.Order | None:
    if _is_settled(votes, known):
        return known or ("dmy" if votes["dmy"] > votes["mdy"] else "mdy")
    if are_dotted and not votes["mdy"]:
        return "dmy"
    # In any long stretch of days, over half can be read in one way only. One odd row is no proof.
    against = votes[OTHER_ORDER[known]] if known else 0
    return OTHER_ORDER[str(known)] if against >= max(2, votes["either"] / 3) else known


def first_year(text: pl.Series, order: dates.Order) -> int:
    """Where the hundred years start in which a year of two digits falls."""
    early, late = (dates.parse(text, order, year).drop_nulls().to_numpy() for year in (1900, 2000))
    now = date.today().year
    if BIRTH.search(name_words(text.name)):
        return now - 99
    if _FUTURE.search(name_words(text.name)):
        return now - 50
    if (early == late).all():  # then it is for new rows, which will be near these
        return round(1970 + float(np.median(early)) / YEAR) - 50
    years = np.unique(early[early != late].astype("datetime64[D]").astype("datetime64[Y]"))
    short = years.astype(int) + 70
    # The years run on from the widest gap among them, and lie mostly in the past.
    gaps = np.diff(short, prepend=short[-1] - 100)
    middle = int(short[gaps.argmax()] + (100 - gaps.max()) // 2)
    return now - 99 if gaps.max() < 3 else now + 10 - (now + 10 - middle) % 100 - 49
