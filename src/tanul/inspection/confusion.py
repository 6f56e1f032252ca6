"""The confusion matrix: which classes are taken for which."""

from collections.abc import Sequence

import numpy as np

from tanul.report.blocks import Table
from tanul.report.figures import printable
from tanul.typing import Indices

MOST_CLASSES = 12


def confusion_matrix(truth: Indices, predicted: Indices, classes: int) -> tuple[Indices, Indices]:
    """The commonest classes, and the counts: a row for each actual class, and a column for each
    predicted one. The last row is for all other classes, and for −1, which is none. They have two
    columns: where such an answer is right, and where it is wrong."""
    sizes = np.bincount(truth[truth >= 0], minlength=classes)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES])
    index = np.full(classes + 1, len(shown))
    index[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1, len(shown) + 2), np.int64)
    is_wrong_other = (index[predicted] == len(shown)) & ((truth != predicted) | (predicted < 0))
    np.add.at(counts, (index[truth], index[predicted] + is_wrong_other), 1)
    return shown, counts


def confusion_table(
    truth: Indices, predicted: Indices, labels: Sequence[str], caption: str
) -> Table:
    shown, counts = confusion_matrix(truth, predicted, len(labels))
    names = [printable(labels[k], 24) for k in shown]
    names += ["all others"] if counts[-1].any() or counts[:, -1].any() else []
    headings = [*names, "others, wrongly"] if len(names) > len(shown) else names
    counts = counts[: len(names), : len(headings)]
    lines = [[name, *(f"{n:,}" for n in row)] for name, row in zip(names, counts, strict=True)]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return Table(["actual ↓", *headings], lines, caption, words=1, shades=shares.tolist())


def about_confusion(classes: int) -> str:
    about = (
        "A row for each actual class and a column for each predicted one: the diagonal is right."
    )
    only = f" These are the commonest {MOST_CLASSES} of {classes:,} classes."
    return about + only * (classes > MOST_CLASSES)
