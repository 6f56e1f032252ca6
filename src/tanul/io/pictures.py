"""Read a folder of pictures, with a sub-folder for each class, as one uint8 array."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.cells import sound_text
from tanul.io.limits import check_size
from tanul.io.table import Table
from tanul.io.text import as_path
from tanul.messages import Count, Message, Quotes

if TYPE_CHECKING:
    from PIL.Image import Image

Result = TypeVar("Result")

MAX_PIXELS = 80_000_000
LONGEST_SIDE = 64  # pictures are shrunk to this, which a processor learns in seconds
SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
_FORMATS = ["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]  # none starts another program
_ORIENTATION, _ON_ITS_SIDE = 274, (5, 6, 7, 8)  # in EXIF


def are_pictures(source: object) -> bool:
    path = as_path(source)
    return path is not None and (path.is_dir() or path.suffix.lower() in SUFFIXES)


def has_test_folder(path: Path) -> bool:
    return (path / "train").is_dir() and (path / "test").is_dir()


def read_pictures(
    path: Path, part: str, shape: tuple[int, ...] | None
) -> tuple[NDArray[np.uint8], Table]:
    """The pixels, in `shape` or a typical one, and a table of each picture's file and class."""
    if not path.exists():
        raise TanulError(f"There is no file {path}.")
    root = path / part if has_test_folder(path) else path if path.is_dir() else path.parent
    files = _files_in(root) if path.is_dir() else [path]
    shapes = dict(_each(files, _shape_of))  # headers alone, so that a refusal is quick
    if not shapes:
        raise TanulError(f"There is no picture in {path} ({', '.join(_FORMATS)}).")
    wanted = shape or _typical(list(shapes.values()))
    check_size("The pictures", (len(shapes), *wanted))
    x, names = np.zeros((len(shapes), *wanted), np.uint8), list[Path]()
    for file, pixels in _each(list(shapes), lambda picture: _pixels(picture, wanted)):
        x[len(names)] = pixels
        names.append(file.relative_to(root))
    if not names:
        raise TanulError(f"Every picture in {path} is damaged.")
    classes = [sound_text(name.parts[0]) if len(name.parts) > 1 else None for name in names]
    cells = {"file": [sound_text(name.as_posix()) for name in names], "class": classes}
    table = Table(pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String)))
    if strays := sorted({file.relative_to(root) for file in files}.difference(names)):
        count, listed = Count(len(strays), "file"), Quotes.of(map(sound_text, map(str, strays)), 5)
        table.notes.append(Message("Skipped ", count, " with no readable picture: ", listed, "."))
    return x[: len(names)], table


def _files_in(root: Path) -> list[Path]:
    """All but hidden files, which operating systems leave behind."""
    tops = sorted(root.iterdir())  # one by one, since a class's folder may be a link
    found = (file for top in tops for file in (sorted(top.rglob("*")) if top.is_dir() else [top]))
    return [
        file
        for file in found
        if file.is_file() and not any(p.startswith(".") for p in file.relative_to(root).parts)
    ]


def _each(files: list[Path], read: Callable[["Image"], Result]) -> Iterator[tuple[Path, Result]]:
    """What `read` gives for each file that is a sound picture."""
    from PIL import Image

    for file in files:
        try:
            with warnings.catch_warnings(action="ignore"), Image.open(file, "r", _FORMATS) as one:
                if one.width * one.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                result = read(one)
        except Image.DecompressionBombError:
            raise TanulError(f"{file} is too large: the limit is {MAX_PIXELS:,} pixels.") from None
        except (OSError, ValueError, SyntaxError):
            continue
        yield file, result


def _shape_of(picture: "Image") -> tuple[int, int, int]:
    # Pillow decodes a whole PNG to look for EXIF behind its pixels, unless it was found before.
    is_rotated = "exif" in picture.info and picture.getexif().get(_ORIENTATION) in _ON_ITS_SIDE
    height, width = picture.size if is_rotated else picture.size[::-1]
    return height, width, 1 if picture.getbands()[0] in "1LIF" else 3


def _typical(shapes: list[tuple[int, int, int]]) -> tuple[int, ...]:
    """The median size, shrunk if it is large, and in colour if any picture is."""
    sides = np.median(np.array(shapes)[:, :2], axis=0)
    sides *= min(1, LONGEST_SIDE / sides.max())
    return *(max(1, round(side)) for side in sides.tolist()), max(shape[2] for shape in shapes)


def _pixels(picture: "Image", shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Upright, on white where it is transparent, and stretched to the shape."""
    from PIL import Image, ImageOps

    height, width, channels = shape
    picture.draft(None, (2 * max(height, width),) * 2)  # a JPEG decodes faster to a small size
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):  # 16 bits, which `convert` would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    small = picture.convert("RGBA").resize((width, height), Image.Resampling.BILINEAR)
    flat = Image.alpha_composite(Image.new("RGBA", small.size, "white"), small)
    return np.asarray(flat.convert("L" if channels == 1 else "RGB")).reshape(shape)
