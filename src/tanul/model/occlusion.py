"""Where a network looked: the parts of a picture that its answer misses most if hidden."""

import numpy as np

from tanul.inspection.held_out import HeldOut
from tanul.preprocessing.samples import Samples
from tanul.typing import Floats

PATCHES = 6  # along each side. Each hides a third of that side


def occlusion_map(rows: HeldOut, index: int) -> tuple[Floats, Floats]:
    """The picture from 0 to 1, and each pixel's share in its answer (Zeiler and Fergus, 2014)."""
    (x,) = np.asarray(rows.samples[np.array([index])].x, np.float32)
    down, across = (_covered(side) for side in x.shape[:2])
    hidden = (down[:, None, :, None] & across[None, :, None, :]).reshape(-1, *x.shape[:2])
    copies = np.where(hidden[..., None], x.mean(axis=(0, 1)), x)
    own, answers = rows.predicted[index], rows.answers(rows.predictor, rows.target, Samples(copies))
    if rows.target.task == "classification":
        falls = np.log(own.max() + 1e-9) - np.log(answers[:, own.argmax()] + 1e-9)
    else:
        falls = np.abs(answers - own).sum(axis=1)
    heat = np.tensordot(np.maximum(falls, 0), hidden, 1) / np.maximum(hidden.sum(axis=0), 1)
    picture = (x - x.min()) / (np.ptp(x) + 1e-30)
    return picture if x.shape[-1] == 3 else picture.mean(axis=-1, keepdims=True), heat / (
        heat.max() + 1e-30
    )


def _covered(side: int) -> np.ndarray:
    middles = np.linspace(1 / 6, 5 / 6, PATCHES)[:, None]
    return np.asarray(abs((np.arange(side) + 0.5) / side - middles) <= 1 / 6)
