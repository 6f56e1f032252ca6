"""Arrays as small pictures: a PNG for the page, and characters for the terminal."""

import io

import numpy as np

from tanul.report.blocks import Tiles
from tanul.typing import Floats

_PLUS, _MINUS = np.array([29, 95, 191]), np.array([217, 84, 30])  # the page's blue and orange
_MARKS = np.array(list("≡≡−− ░▒▓█"))  # from −1 to 1


def png(tile: Floats, item: Tiles) -> bytes:
    from PIL import Image

    shares = _shares(tile, item)
    if item.photo or tile.ndim == 3:
        pixels = 255 * (shares if item.limits[0] >= 0 or item.photo else (shares + 1) / 2)
    else:
        colours = np.where(shares[..., None] < 0, _MINUS, _PLUS)
        pixels = 255 - abs(shares[..., None]) * (255 - colours)
    file = io.BytesIO()
    Image.fromarray(pixels.round().astype(np.uint8)).save(file, "PNG")
    return file.getvalue()


def sketches(item: Tiles, width: int) -> list[list[str]]:
    """The lines of each tile, shrunk to fit. Two characters make a square."""
    most = (8, width - 2) if item.wide else (28, 28) if len(item.tiles) == 1 else (8, 8)
    boxes = []
    for tile in item.tiles:
        shares = _shares(tile if tile.ndim == 2 else tile.mean(axis=2), item)
        down, across = (
            np.linspace(0, size - 1, min(size, limit)).round().astype(int)
            for size, limit in zip(shares.shape, most, strict=True)
        )
        marks = _MARKS[np.rint(4 * shares[np.ix_(down, across)]).astype(int) + 4]
        each = 2 if 2 * len(across) + 2 <= width else 1
        boxes.append([f"│{''.join(row.repeat(each))}│" for row in marks])
    return boxes


def _shares(tile: Floats, item: Tiles) -> Floats:
    """From 0 to 1, or from −1 to 1 on a scale of two colours."""
    low, high = item.limits
    low = low if item.photo else 0
    return np.clip(np.nan_to_num((tile - low) / (high - low or 1)), -1, 1)
