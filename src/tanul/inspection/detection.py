"""How well one class is found among the others, which accuracy hides if that class is rare."""

import numpy as np
from numpy.typing import NDArray

from tanul.typing import Floats

Flags = NDArray[np.bool_]


def curve(chances: Floats, hits: Floats | Flags) -> tuple[Floats, Floats, Floats]:
    """Each threshold from the highest down, with the true and the false positives that it gives."""
    order = np.argsort(-chances, kind="stable")
    ends = np.append(np.flatnonzero(np.diff(chances[order])), len(order) - 1)
    found = np.cumsum(hits[order], dtype=np.float64)[ends]
    return chances[order][ends], found, ends + 1 - found


def ranking_scores(chances: Floats, hits: Flags) -> dict[str, float]:
    """The area under the ROC curve, and the average precision. Both need rows of each kind."""
    _, found, false = curve(chances, hits)
    if not (found[-1] and false[-1]):
        return {}
    recall, precision = np.append(0, found / found[-1]), found / (found + false)
    return {
        "auc": float(np.trapezoid(recall, np.append(0, false / false[-1]))),
        "average_precision": float(np.diff(recall) @ precision),
    }


def decision_scores(flagged: Flags, hits: Flags) -> dict[str, float]:
    found, said, there = (int(flags.sum()) for flags in (flagged & hits, flagged, hits))
    return {
        "precision": found / max(said, 1),
        "recall": found / max(there, 1),
        "f1": 2 * found / max(said + there, 1),
    }


def best_f1_threshold(chances: Floats, hits: Floats | Flags) -> float:
    """With the chances themselves as `hits`, it is the best to expect, and fits no label's luck."""
    thresholds, found, false = curve(chances, hits)
    best = int(np.argmax(found / (found + false + found[-1])))
    between = thresholds[best : best + 2].mean()
    return float(np.clip(float(f"{between:.3g}"), 1e-6, 1 - 1e-6))
