import warnings

import numpy as np
import polars as pl
import pytest

import tanul
from tanul.errors import DataWarning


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


@pytest.fixture(scope="session")
def waves():
    """Forty sequences of 12 to 20 steps that swing slowly or fast, far from 0, and their labels."""
    random = np.random.default_rng(0)
    y = np.array(["slow", "fast"] * 20)
    steps = (np.arange(random.integers(12, 21)) + random.uniform(0, 9) for _ in y)
    pairs = zip(steps, y, strict=True)
    return [1e9 + np.sin(t * (0.4 if label == "slow" else 1.6)) for t, label in pairs], y
