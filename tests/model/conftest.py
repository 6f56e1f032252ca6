import warnings

import numpy as np
import polars as pl
import pytest

import tanul
from tanul.model import DataWarning


@pytest.fixture(scope="session")
def houses():
    """A price that depends on a number and a category, and a class that follows from it."""
    random = np.random.default_rng(0)
    size = random.uniform(30, 130, 120).round(1)
    city = random.choice(["Győr", "Pécs"], 120)
    price = 2 * size + 60 * (city == "Győr") + random.normal(0, 2, 120)
    return pl.DataFrame({"size": size, "city": city, "price": price.round(2)})


@pytest.fixture(scope="session")
def train():
    """`tanul.train` without its warnings. The same notes are in `model.run.notes`."""

    def quietly(*arguments, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)
            return tanul.train(*arguments, **options)

    return quietly


@pytest.fixture(scope="session")
def regression(houses, train):
    return train(houses, target="price")


@pytest.fixture(scope="session")
def sorted_classes(houses):
    return houses.sort("price").with_columns(
        price=pl.when(pl.col("price") > 190).then(pl.lit("dear")).otherwise(pl.lit("Cheap"))
    )


@pytest.fixture(scope="session")
def classifier(sorted_classes, train):
    return train(sorted_classes, target="price")
