"""Read a folder of pictures, with a sub-folder for each class, as one array."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.folders import PICTURES, Listing
from tanul.io.formats.unread import UNREAD
from tanul.io.limits import check_size
from tanul.io.table import Table
from tanul.io.text import as_path
from tanul.messages import Count, Message

if TYPE_CHECKING:
    from PIL.Image import Image

Framing = Literal["stretch", "crop", "pad"]  # how a picture gets other proportions

SMALLEST_PHOTO, THREADS = 96, 4
MAX_PIXELS = 80_000_000
LONGEST_SIDE = 64  # pictures are shrunk to this, which a processor learns in seconds
_FORMATS = ["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]  # none starts another program
_ORIENTATION, _ON_ITS_SIDE = 274, (5, 6, 7, 8)  # in EXIF


class _Header(NamedTuple):
    shape: tuple[int, int, int]
    mode: str  # Pillow's: I is for 16 or 32 bits, and F for floats

    @property
    def is_deep(self) -> bool:
        return self.mode[0] in "IF"


def are_pictures(source: object) -> bool:
    path = as_path(source)
    return path is not None and (path.is_dir() or path.suffix.lower() in PICTURES)


def read_pictures(
    path: Path, part: str, shape: tuple[int, ...] | None, deep: bool | None = None,
    framing: Framing | None = None,
) -> tuple[NDArray[Any], Table]:  # fmt: skip
    """The pixels, in `shape` or a typical one, and a table of each picture's file and class.

    `deep` pixels keep their 16-bit or float values, as float32. Others are uint8. With no
    `framing`, photographs are cropped, and other pictures padded.
    """
    listing = Listing.of(path, part)
    headers = dict(_each(listing.files, _header))  # these alone, so that a refusal is quick
    if not headers:
        raise _no_pictures(path, listing.files)
    deep = _settle_depth(headers, deep, listing.notes)
    wanted = shape or _typical([header.shape for header in headers.values()])
    check_size("The pictures", (len(headers), *wanted))
    are_photos = not (framing or deep) and _are_photos(headers)
    read = partial(_pixels, shape=wanted, deep=deep, framing=framing or usual_framing(are_photos))
    x, kept = np.zeros((len(headers), *wanted), np.float32 if deep else np.uint8), list[Path]()
    for file, pixels in _each(list(headers), read):
        x[len(kept)] = pixels
        kept.append(file)
    if not kept:
        raise TanulError(f"Every picture in {path} is damaged.")
    return x[: len(kept)], replace(
        listing.table(kept, "no readable picture"), are_photos=are_photos
    )


def usual_framing(are_photos: bool) -> Framing:
    return "crop" if are_photos else "pad"


def _are_photos(headers: dict[Path, _Header]) -> bool:
    """They are large, and unlike a drawing or a scan, they are not nearly all of one shade."""
    if np.median([min(header.shape[:2]) for header in headers.values()]) < SMALLEST_PHOTO:
        return False
    some = [*headers][:: len(headers) // 16 + 1]
    greys = _each(some, partial(_pixels, shape=(32, 32, 1), deep=False, framing="crop"))
    shares = [np.bincount(grey.ravel()).max() / grey.size for _, grey in greys]
    return bool(shares and np.median(shares) < 0.7)


@dataclass(frozen=True)
class Photos:
    """An array of pictures that are read, and cropped to the shape, only when they are used."""

    pictures: Sequence[Path] | NDArray[Any]
    chosen: NDArray[np.int64]
    size: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.size

    def __len__(self) -> int:
        return len(self.chosen)

    def __getitem__(self, chosen: Any) -> Photos:
        return replace(self, chosen=self.chosen[chosen])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        from PIL import Image

        check_size("The pictures", self.shape)
        read = partial(_pixels, shape=self.size, deep=False, framing="crop")
        if isinstance(self.pictures, np.ndarray):
            each = self.pictures[self.chosen].astype(np.uint8)
            each = each[..., 0] if each.shape[-1] == 1 else each
            return np.array([read(Image.fromarray(one)) for one in each], dtype)
        files = [self.pictures[k] for k in self.chosen]
        found = dict(_each(files, read))
        if lost := [file for file in files if file not in found]:
            raise TanulError(f"{lost[0]} can no longer be read.")
        return np.array([found[file] for file in files], dtype)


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


def _each[Result](
    files: list[Path], read: Callable[[Image], Result]
) -> Iterator[tuple[Path, Result]]:
    """What `read` gives for each file that is a sound picture. They are decoded side by side."""
    from PIL import Image

    def attempt(file: Path) -> Result | None:
        try:
            with Image.open(file, "r", _FORMATS) as one:
                if one.width * one.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                return read(one)
        except Image.DecompressionBombError:
            raise TanulError(f"{file} is too large: the limit is {MAX_PIXELS:,} pixels.") from None
        except OSError, ValueError, SyntaxError:
            return None

    with ThreadPoolExecutor(1 if read is _header else THREADS) as pool:
        for some in (files[k : k + 64] for k in range(0, len(files), 64)):
            with warnings.catch_warnings(action="ignore"):
                results = [*pool.map(attempt, some)]
            yield from ((f, one) for f, one in zip(some, results, strict=True) if one is not None)


def _header(picture: Image) -> _Header:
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


def _pixels(picture: Image, shape: tuple[int, ...], deep: bool, framing: Framing) -> NDArray[Any]:
    """Upright, on white where it is transparent, and brought to the shape."""
    from PIL import Image, ImageOps

    height, width, channels = shape
    spare = 1 if framing == "crop" else 2
    picture.draft(None, (spare * max(height, width),) * 2)  # a JPEG decodes faster to a small size
    picture.load()
    with suppress(Exception):  # in place, it is upright even if its EXIF cannot be written back
        ImageOps.exif_transpose(picture, in_place=True)
    if deep:
        values = Image.fromarray(np.asarray(picture, np.float32))
        return _padded(np.asarray(_resized(values, width, height, framing))[..., None], shape)
    if picture.mode.startswith("I"):  # 16 bits, which `convert` would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    is_plain = picture.mode == "RGB" and not picture.has_transparency_data
    small = _resized(picture if is_plain else picture.convert("RGBA"), width, height, framing)
    if not is_plain:
        small = Image.alpha_composite(Image.new("RGBA", small.size, "white"), small)
    pixels = np.asarray(small.convert("L" if channels == 1 else "RGB"))
    return _padded(pixels.reshape(*pixels.shape[:2], channels), shape)


def _resized(picture: Image, width: int, height: int, framing: Framing) -> Image:
    from PIL import Image, ImageOps

    if framing == "crop":
        return ImageOps.fit(picture, (width, height), Image.Resampling.BICUBIC)
    if framing == "pad":
        factor = min(width / picture.width, height / picture.height)
        width, height = (max(1, round(side * factor)) for side in picture.size)
    return picture.resize((width, height), Image.Resampling.BILINEAR)


def _padded(pixels: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """In the middle of its usual colour, which is that of a drawing's background."""
    if pixels.shape == tuple(shape):
        return pixels
    whole = np.full(shape, np.median(pixels, axis=(0, 1)), pixels.dtype)
    top, left = ((a - b) // 2 for a, b in zip(shape[:2], pixels.shape[:2], strict=True))
    whole[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return whole
