"""Real tables to try things on. They come with scikit-learn, so nothing is downloaded."""

import polars as pl

from tanul.errors import TanulError

# The course's worked example.
HOURS = [[5, 8], [3, 5], [5, 1], [10, 2], [4, 4], [6, 6], [1, 7]]  # studied, slept
SCORES = [[80], [78], [82], [93], [75], [67], [90]]

TARGETS = {"diabetes": "progression", "wine": "cultivar"}
CREDITS = {
    "diabetes": "442 patients, and how their diabetes progressed in a year. From Efron, Hastie, "
    'Johnstone and Tibshirani, "Least Angle Regression" (2004), through scikit-learn.',
    "wine": "178 Italian wines of three cultivars, and their chemistry. From Forina and others, "
    "PARVUS, through the UCI Machine Learning Repository and scikit-learn.",
}


def example_table(name: str) -> pl.DataFrame:
    """Return the table, with its target as the last column."""
    if name not in TARGETS:
        raise TanulError(f"There is no example {name!r}: choose {' or '.join(TARGETS)}.")
    from sklearn import datasets  # slow to import

    if name == "diabetes":
        data = datasets.load_diabetes(scaled=False)
        target = pl.Series(data.target).cast(pl.Int64)
    else:
        data = datasets.load_wine()
        target = pl.Series(data.target_names[data.target])
    table = pl.DataFrame(data.data, schema=list(data.feature_names), orient="row")
    return table.with_columns(target.alias(TARGETS[name]))
