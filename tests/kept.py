"""The data and the calls behind the files in tests/fixtures."""

from pathlib import Path

import numpy as np
import polars as pl

import tanul

FOLDER = Path(__file__).parent / "fixtures"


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


def small_layers():
    return [tanul.Dense(4, "tanh"), tanul.Dense(1)]


def fit_with(checkpoint, callback=None):
    net = tanul.Network(small_layers(), (2,))
    options = {"batch_size": 16, "validation": (X[:8], Y[:8]), "callback": callback}
    net.fit(X, Y, "mse", tanul.Adam(0.01), 6, checkpoint=checkpoint, **options)
    return net


def train_with(checkpoint, progress=None):
    return tanul.train(X, Y, network=small_layers(), checkpoint=checkpoint, progress=progress)
