"""Data that come out the same on every machine and with every version of a library."""

import os
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl


def numbers(*shape):
    """Sixteenths from −2 to 2, by whole-number arithmetic, which no library will ever change."""
    counts = np.arange(np.prod(shape), dtype=np.int64).reshape(shape)
    return ((counts**2 * 31 + counts * 17) % 1009 % 65 - 32) / 16


SIGNALS = numbers(40, 8, 2)
CLASSES = (SIGNALS[:, -1, 0] > 0).astype(int)
X = numbers(64, 2)
Y = X[:, 0] * X[:, 1]
_SIZE, _AGE, _PICK = numbers(120, 3).T
TABLE = pl.DataFrame(
    {
        "size": [None if k % 11 == 0 else size for k, size in enumerate(_SIZE.tolist())],
        "age": _AGE,
        "town": np.where(_PICK > 0.5, "Győr", np.where(_PICK > -0.5, "Pécs", "Eger")),
        "sold": [f"2024-{1 + k % 12:02}-{1 + k % 27:02}" for k in range(120)],
        "price": 10 + 2 * _SIZE - _AGE + 3 * (_PICK > 0.5),
    }
)
FLATS = TABLE.drop("sold")
TOWNS = TABLE["town"].to_numpy()
LENGTHS = 4 + np.arange(40) % 5
IMAGES = (numbers(24, 8, 8, 3) * 48 + 128).astype(np.uint8)
VOLUMES = numbers(24, 4, 4, 4, 1)

# All text, as in a Hungarian spreadsheet.
SHEET = pl.DataFrame(
    {
        "id": [str(1000 + k) for k in range(120)],
        "weight": [f"{5 + size} kg".replace(".", ",") for size in _SIZE.tolist()],
        "age": [
            "" if k % 7 == 2 else str(a).replace(".", ",") for k, a in enumerate(_AGE.tolist())
        ],
        "sold": [f"{1 + k * 5 % 28:02}/{1 + k % 12:02}/{2022 + k % 3}" for k in range(120)],
        "town": ["" if k % 9 == 4 else town for k, town in enumerate(TOWNS.tolist())],
        "country": ["Hungary"] * 120,
        "price": [f"{price} Ft".replace(".", ",") for price in TABLE["price"]],
    }
)
# Only the decimal mark and the order of dates that the model has kept can read these.
DOUBTFUL = [
    {"weight": "4,125 kg", "age": "1,250", "sold": "03/04/2023", "town": "PÉCS", "price": "9 Ft"},
    {"weight": "6,500 kg", "age": "", "sold": "11/02/2024", "town": "Vác", "price": "12 Ft"},
]
TYPED = FLATS.with_columns(
    gene=pl.Series(["aa", "Aa", "AA"] * 40),
    lift=pl.Series(_AGE > _PICK),
    seen=pl.Series([datetime(2024, 1, 1) + timedelta(hours=101 * k) for k in range(120)]),
    rent=pl.Series(_AGE + _PICK),
)
STEPS = pl.DataFrame(
    [
        {
            "run": f"run {run}",
            "step": step,
            "force": SIGNALS[run, step, 0] + 2 * (run % 2),
            "grip": "firm" if SIGNALS[run, step, 1] > 0 else "loose",
            "activity": ["walk", "jump"][run % 2],
        }
        for run in range(30)
        for step in reversed(range(LENGTHS[run]))
    ]
)
SERIES = pl.DataFrame(
    {
        "day": [date(2024, 1, 1) + timedelta(days=k) for k in range(120)],
        "rain": _AGE,
        "sales": 10 + np.arange(120) % 7 + _SIZE / 2,
    }
)


@contextmanager
def as_file(table, separator=","):
    with TemporaryDirectory() as folder:
        table.write_csv(path := Path(folder, "rows.csv"), separator=separator)
        yield path


@contextmanager
def beyond_memory():
    """A file of 3,600 rows, and too little memory for them."""
    a, b, pick = numbers(3600, 3).T
    age = b + np.arange(3600) % 8 / 128
    town = np.where(pick > 0, "Győr", "Pécs")
    table = pl.DataFrame({"size": a, "age": age, "town": town, "price": 10 + 2 * a - b})
    with as_file(table) as path, patch.dict(os.environ, TANUL_MEMORY_MB="1"):
        yield path
