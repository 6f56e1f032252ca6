"""`cluster`: read a table, choose the number of groups, and find them."""

from typing import Unpack

import numpy as np

from tanul.checks import one_of, whole
from tanul.clustering.centres import weighted
from tanul.clustering.clusters import Clusters
from tanul.clustering.findings import Findings
from tanul.clustering.methods import METHODS, Method, silhouette
from tanul.clustering.page import Drawn
from tanul.clustering.profiles import Profile
from tanul.errors import TanulError, warn
from tanul.io.forks import check_tables_work
from tanul.io.sources import read_table
from tanul.io.table import ReadingOptions, distinct_names
from tanul.messages import Message, Option
from tanul.model.arguments import Names, check_progress, listed, reading_of
from tanul.model.preparing import Choices
from tanul.model.schemas.columns import Columns
from tanul.model.schemas.table import TableSchema
from tanul.preprocessing.columns import CategoryColumn
from tanul.preprocessing.encoding import Encoding
from tanul.preprocessing.targets import Classes
from tanul.typing import Floats, Indices, StepProgress

MOST_TRIED, MOST_GROUPS = 10, 100
ROWS_TO_CHOOSE, ROWS_TO_FIT = 2000, 50_000  # more would cost time and change little


def cluster(
    data: object,
    *,
    groups: int | None = None,
    method: str = "k-means",
    drop: Names = (),
    keep: Names = (),
    keep_case: bool = False,
    seed: int = 0,
    progress: StepProgress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Clusters:
    """Find groups of like rows in a table that has no labels.

    Args:
        data: A path to a table, a data frame, a list of dicts or a 2D array.
        groups: How many to find. By default 2 to 10 are tried, and the best is kept.
        method: "k-means", "mixture" (of Gaussians) or "map" (self-organising).
        drop: Columns to leave out. `keep`, `keep_case` and `reading` are as for `train`.
        progress: Called with what is being done, the steps done, and the steps planned.
    """
    way = one_of("method", method, METHODS)
    random = np.random.default_rng(whole(Option("seed"), seed, 0))
    if groups is not None and whole(Option("groups"), groups, 2) > MOST_GROUPS:
        raise TanulError(f"There can be at most {MOST_GROUPS} groups, not {groups:,}.")
    check_progress(progress)
    check_tables_work()
    table = read_table(data, (), reading_of(reading))
    count = table.cells.height
    if count < 3:
        raise TanulError(f"Finding groups takes 3 rows or more, but the table has {count}.")
    choices = Choices(drop=listed(drop), keep=listed(keep), keep_case=keep_case)
    columns = Columns.read(table, choices)
    # A date counts once. Its phases in the day, week and year would outweigh other columns.
    inputs = [one.rescaled(periods=[]) for one in columns.fit(np.arange(count), table.notes)]
    encoding = Encoding(inputs)
    x = weighted(encoding, encoding.of_columns(columns.values.values(), count, [], []))

    shuffled, seed = random.permutation(count), int(random.integers(2**31))
    few, many = np.sort(shuffled[:ROWS_TO_CHOOSE]), x[np.sort(shuffled[:ROWS_TO_FIT])]
    tried = {} if groups else _try_counts(way, x[few], seed, progress)
    groups = groups or (min if way.best == "lowest" else max)(tried, key=tried.__getitem__)
    if groups > (different := _different(many)):
        raise TanulError(f"{groups} groups need as many different rows, but there are {different}.")
    centres = way.fit(many, groups, seed)
    centres, found = centres.largest_first(centres.assign(x))
    sizes = np.bincount(found).tolist()
    if len(sizes) < 2:
        raise TanulError(
            "All rows fell into one group. Try another ", Option("method"), ", or other columns."
        )
    if len(sizes) < groups:
        table.notes.append(Message(f"Only {len(sizes)} of the {groups} groups won any row."))

    schema = TableSchema(_as_classes(sizes, table.cells.columns), table.cells.columns, inputs)
    findings = Findings(
        method.lower(),
        sizes,
        silhouette(x[few], centres),
        {str(number): score for number, score in tried.items()},
        _profiles(schema, columns, x, found),
        columns.left_out,
        list(dict.fromkeys(table.notes)),
    )
    warn(findings.notes, stacklevel=3)
    numbers = {c.name: v[few].to_numpy() for c, v in columns.values.items() if c.is_quantity}
    return Clusters(schema, centres, findings, found + 1, Drawn(x[few], found[few], numbers))


def _try_counts(
    way: Method, x: Floats, seed: int, progress: StepProgress | None
) -> dict[int, float]:
    """The method's measure for each number of groups that the rows allow."""
    counts = range(2, max(2, min(MOST_TRIED, _different(x), len(x) // 3)) + 1)
    scores: dict[int, float] = {}
    for count in counts:
        if progress:
            progress(f"{count} groups", len(scores), len(counts))
        scores[count] = way.score(x, way.fit(x, count, seed))
    return scores


def _different(x: Floats) -> int:
    return len({row.tobytes() for row in x})


def _as_classes(sizes: list[int], taken: list[str]) -> Classes:
    numbers = range(1, len(sizes) + 1)
    column = CategoryColumn(distinct_names([*taken, "group"])[-1])
    return Classes([column], [*numbers], [*map(str, numbers)], [n / sum(sizes) for n in sizes])


def _profiles(schema: TableSchema, columns: Columns, x: Floats, found: Indices) -> list[Profile]:
    profiles = [
        Profile.of(column, values, x[:, schema.feature_indices(k)], found)
        for k, (column, values) in enumerate(columns.values.items())
    ]
    return sorted(profiles, key=lambda profile: -profile.explained)
