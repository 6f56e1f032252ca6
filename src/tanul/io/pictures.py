"""Read a folder of pictures, with a sub-folder for each class, as one array."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.cells import sound_text
from tanul.io.formats.unread import UNREAD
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
_PARTS = {"train": "train(ing)?", "test": "test(ing)?", "validation": "val(id(ation)?)?"}


class _Header(NamedTuple):
    shape: tuple[int, int, int]
    mode: str  # Pillow's: I is for 16 or 32 bits, and F for floats

    @property
    def is_deep(self) -> bool:
        return self.mode[0] in "IF"


def are_pictures(source: object) -> bool:
    path = as_path(source)
    return path is not None and (path.is_dir() or path.suffix.lower() in SUFFIXES)


def has_test_folder(path: Path) -> bool:
    parts = _parts(path)
    return any(_folders_in(folder) for part, folder in parts.items() if part != "train")


def _parts(path: Path) -> dict[str, Path]:
    """The folders of a data set that comes split: for training, for testing, for validation."""
    folders = _folders_in(path)
    parts = {
        part: folder
        for part, name in _PARTS.items()
        for folder in folders
        if re.fullmatch(f"{name}([ _-]?(set|data|images))?", folder.name.lower())
    }
    # Beside cars and boats, train is a class.
    is_split = "train" in parts and (
        len(parts) > 1 or len(folders) == 1 <= len(_folders_in(folders[0]))
    )
    return parts if is_split else {}


def _folders_in(path: Path) -> list[Path]:
    inside = sorted(path.iterdir()) if path.is_dir() else []
    return [one for one in inside if one.is_dir() and not one.name.startswith((".", "__"))]


def _root(path: Path, part: str, notes: list[Message]) -> Path:
    """The folder of the `part`. Validation stands in for a test part that has no classes."""
    if not (parts := _parts(path)):
        return path if path.is_dir() else path.parent
    training, *held_out = parts.values()
    held_out.sort(key=lambda folder: not _folders_in(folder))
    if part == "train" and len(held_out) > 1:
        notes.append(Message(f"The folder {held_out[1].name!r} is neither learned nor tested on."))
    return held_out[0] if held_out and part != "train" else training


def read_pictures(
    path: Path, part: str, shape: tuple[int, ...] | None, deep: bool | None = None
) -> tuple[NDArray[Any], Table]:
    """The pixels, in `shape` or a typical one, and a table of each picture's file and class.

    `deep` pixels keep their 16-bit or float values, as float32. Others are uint8.
    """
    if not path.exists():
        raise TanulError(f"There is no file {path}.")
    notes = list[Message]()
    root = _root(path, part, notes)
    files = _files_in(root) if path.is_dir() else [path]
    headers = dict(_each(files, _header))  # these alone, so that a refusal is quick
    if not headers:
        raise _no_pictures(path, files)
    deep = _settle_depth(headers, deep, notes)
    wanted = shape or _typical([header.shape for header in headers.values()])
    check_size("The pictures", (len(headers), *wanted))
    x, names = np.zeros((len(headers), *wanted), np.float32 if deep else np.uint8), list[Path]()
    for file, pixels in _each(list(headers), lambda picture: _pixels(picture, wanted, deep)):
        x[len(names)] = pixels
        names.append(file.relative_to(root))
    if not names:
        raise TanulError(f"Every picture in {path} is damaged.")
    classes = [sound_text(name.parts[0]) if len(name.parts) > 1 else None for name in names]
    cells = {"file": [sound_text(name.as_posix()) for name in names], "class": classes}
    table = Table(pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String)), is_typed=False)
    table.notes += notes
    if strays := sorted({file.relative_to(root) for file in files}.difference(names)):
        count, listed = Count(len(strays), "file"), Quotes.of(map(sound_text, map(str, strays)), 5)
        table.notes.append(Message("Skipped ", count, " with no readable picture: ", listed, "."))
    return x[: len(names)], table


def _no_pictures(path: Path, files: list[Path]) -> TanulError:
    known = sorted({UNREAD[end] for file in files if (end := file.suffix.lower()) in UNREAD})
    others = f" Its {' and '.join(known)} files are not read." if known else ""
    return TanulError(f"There is no picture in {path} ({', '.join(_FORMATS)}).{others}")


def _settle_depth(headers: dict[Path, _Header], deep: bool | None, notes: list[Message]) -> bool:
    """Whether values are kept. 16 bits can be scaled to 8, but floats have no known range."""
    shallow = [file for file, header in headers.items() if not header.is_deep]
    floats = [file for file, header in headers.items() if header.mode == "F"]
    if deep and shallow:
        raise TanulError(
            f"This model did not learn from uint8 pictures, such as {shallow[0]}, "
            "so give it arrays, or 16-bit or float pictures."
        )
    if deep is None and floats and shallow:
        raise TanulError(f"{floats[0]} holds floats, but {shallow[0]} has 8 bits. Save them alike.")
    deep = not shallow if deep is None else deep
    if not deep and (count := len(headers) - len(shallow)):
        notes.append(Message("Cut ", Count(count, "picture"), " down to the 8 bits of training."))
    return deep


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


def _header(picture: "Image") -> _Header:
    is_rotated = False
    with suppress(Exception):  # Pillow fails on odd EXIF data in many ways
        # It decodes a whole PNG to look for EXIF behind its pixels, unless it was found before.
        is_rotated = "exif" in picture.info and picture.getexif().get(_ORIENTATION) in _ON_ITS_SIDE
    height, width = picture.size if is_rotated else picture.size[::-1]
    return _Header((height, width, 1 if picture.getbands()[0] in "1LIF" else 3), picture.mode)


def _typical(shapes: list[tuple[int, int, int]]) -> tuple[int, ...]:
    """The median size, shrunk if it is large, and in colour if any picture is."""
    sides = np.median(np.array(shapes)[:, :2], axis=0)
    sides *= min(1, LONGEST_SIDE / sides.max())
    return *(max(1, round(side)) for side in sides.tolist()), max(shape[2] for shape in shapes)


def _pixels(picture: "Image", shape: tuple[int, ...], deep: bool) -> NDArray[Any]:
    """Upright, on white where it is transparent, and stretched to the shape."""
    from PIL import Image, ImageOps

    height, width, channels = shape
    picture.draft(None, (2 * max(height, width),) * 2)  # a JPEG decodes faster to a small size
    picture.load()
    with suppress(Exception):  # in place, it is upright even if its EXIF cannot be written back
        ImageOps.exif_transpose(picture, in_place=True)
    if deep:
        values = Image.fromarray(np.asarray(picture, np.float32))
        return np.asarray(values.resize((width, height), Image.Resampling.BILINEAR))[..., None]
    if picture.mode.startswith("I"):  # 16 bits, which `convert` would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    small = picture.convert("RGBA").resize((width, height), Image.Resampling.BILINEAR)
    flat = Image.alpha_composite(Image.new("RGBA", small.size, "white"), small)
    return np.asarray(flat.convert("L" if channels == 1 else "RGB")).reshape(shape)
