"""Signals, images and volumes: from an array, a list, a file or a folder to raw samples."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io import array_files, folders, pictures, sounds
from tanul.io.formats.unread import UNREAD
from tanul.io.frames import to_frame
from tanul.io.limits import check_size
from tanul.io.sources import has_names
from tanul.io.table import Table
from tanul.io.text import as_path
from tanul.messages import Message, Option
from tanul.preprocessing.samples import Samples, padded
from tanul.typing import Indices

Kind = Literal["signals", "images", "volumes"]
AXES: dict[Kind, tuple[str, ...]] = {
    "signals": ("time", "channels"),
    "images": ("height", "width", "channels"),
    "volumes": ("depth", "height", "width", "channels"),
}
NOT_ARRAYS = "Expected arrays, a file of arrays or pictures, but this is a table."


def are_arrays(source: Any) -> bool:
    """Whether a sample is more than one row of a table."""
    if array_files.is_array_file(source):
        return not array_files.holds_table(Path(source).expanduser())
    if has_names(source):
        return pictures.are_pictures(source) or sounds.are_sounds(source)
    if not _is_list(source):
        return np.ndim(source) > 2
    first = np.asarray(source[0], dtype=object)
    return first.ndim > 1 or _is_ragged(source)


def has_test_part(source: object) -> bool:
    """Whether a file or folder comes with test samples of its own."""
    if not (path := as_path(source)):
        return False
    if array_files.is_array_file(path):
        return array_files.has_test_arrays(path)
    return folders.has_test_folder(path)


def read_samples(
    source: Any,
    lengths: Any,
    part: str,
    shape: tuple[int, ...] | None = None,
    deep: bool | None = None,
    framing: pictures.Framing | None = None,
) -> tuple[Samples, Table]:
    """The samples as given, and a table whose first column names them and whose rest is y.

    `shape`, `deep` and `framing` are for pictures, as in `read_pictures`.
    """
    if pictures.are_pictures(source):
        path = Path(source).expanduser()
        pixels, table = pictures.read_pictures(path, part, shape, deep, framing)
        return with_lengths(Samples(pixels), lengths), table
    y, notes = None, []
    if array_files.is_array_file(source):
        arrays, found = array_files.read_arrays(Path(source).expanduser(), part)
        source, y = arrays["x"], arrays.get("y")
        lengths = arrays.get("len") if lengths is None else lengths
        if found == "train" != part:
            notes.append(Message("The file has no x_test, so x_train is used."))
    elif has_names(source):
        if (file := as_path(source)) and (kind := UNREAD.get(file.suffix.lower())):
            raise TanulError(f"{file} is not read, for its format is {kind}.")
        raise TanulError(NOT_ARRAYS)
    samples = with_lengths(_ragged(source) or Samples(_numbers(source)), lengths)
    cells = pl.DataFrame({"sample": np.arange(1, len(samples) + 1)})
    if y is not None:
        array_files.check_answers(samples.x, y)
    return samples, Table(cells if y is None else cells.hstack(to_frame(y, "y")), notes=notes)


def named_kind(given: str | None) -> Kind | None:
    if given is not None and given not in AXES:
        raise TanulError(f"The kind is signals, images or volumes, not {given!r}.")
    return next((kind for kind in AXES if kind == given), None)


def guess_kind(samples: Samples, notes: list[Message]) -> Kind:
    """Four axes are images and five are volumes. Three are grey images if they look like them."""
    x = samples.x
    if samples.lengths is not None:
        return "signals"
    if x.ndim == 2:
        raise TanulError(
            f"x has shape {x.shape}. If each row is a signal, give ", Option("kind", "signals"),
            ". If it is a table, save it with no arrays but x and y.",
        )  # fmt: skip
    if x.ndim > 3:
        return "images" if x.ndim == 4 else "volumes"
    short, long = sorted(x.shape[1:])
    grey = short >= 8 and (x.dtype == np.uint8 or long <= 1.5 * short) and np.isfinite(x).all()
    taken, other = ("grey images", "signals") if grey else ("signals", "images")
    if short >= 8:
        guess = f"x has three axes, taken to be {taken}; "
        notes.append(Message(guess, Option("kind", other), " overrides this."))
    return "images" if grey else "signals"


def as_kind(samples: Samples, kind: Kind, rows: Indices | None = None) -> Samples:
    """With an axis for the channels, and with no empty or infinite number but in padding.

    `rows` number the samples, if they are a part of the data.
    """
    x, lengths, axes = samples.x, samples.lengths, AXES[kind]
    x = x[..., None] if x.ndim == len(axes) else x
    if x.ndim != 1 + len(axes):
        raise TanulError(
            f"{kind.capitalize()} have shape (samples, {', '.join(axes)}), but x has "
            f"{samples.x.shape}. One channel needs no axis, but one sample does: give [sample]."
        )
    if lengths is not None and kind != "signals":
        raise TanulError(f"Only signals can have unequal lengths, not {kind}.")
    if x.dtype.kind != "f":
        return Samples(x, lengths)
    if kind == "signals" and lengths is None and np.isnan(x[:, -1]).any():
        lengths = x.shape[1] - np.isnan(x).all(axis=2)[:, ::-1].argmin(axis=1)
    broken = ~np.isfinite(x).reshape(*x.shape[:2], -1).all(axis=2) & Samples(x, lengths).mask
    if broken.any():
        first = broken.any(axis=1).argmax()
        raise TanulError(
            f"Sample {(first if rows is None else rows[first]) + 1} (counted from 1) holds "
            "NaN, infinity or a masked value. "
            "NaN may only pad the end of a signal, in all its channels."
        )
    return Samples(x, lengths)


def _is_list(source: Any) -> bool:
    of_objects = isinstance(source, np.ndarray) and source.dtype == object and source.ndim == 1
    return (isinstance(source, list | tuple) or of_objects) and len(source) > 0


def _is_ragged(source: Any) -> bool:
    shapes = {(len(one),) if isinstance(one, list | tuple) else np.shape(one)[:1] for one in source}
    return () not in shapes and len(shapes) > 1


def _ragged(source: Any) -> Samples | None:
    if not (_is_list(source) and _is_ragged(source)):
        return None
    each = [_numbers([one])[0] for one in source]
    if len({one.shape[1:] for one in each}) > 1 or each[0].ndim > 2:
        raise TanulError(
            "Samples of unequal size must be sequences of shape (time,) or (time, channels), "
            "all with the same channels. Pictures of mixed sizes can be given as a folder."
        )
    steps = np.concatenate(each)
    return padded(steps.reshape(len(steps), -1), np.array([len(one) for one in each]))


def _numbers(source: Any) -> NDArray[Any]:
    try:
        x = np.asarray(list(map(_unmasked, source)) if _is_list(source) else _unmasked(source))
        x = x if x.dtype.kind in "biufc" else x.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TanulError(f"x must hold numbers, in samples of one shape: {error}") from None
    if x.ndim < 2 or not x.size or x.dtype.kind == "c":
        raise TanulError(f"x needs samples of real numbers, but is {x.dtype} of shape {x.shape}.")
    check_size("x", x.shape)
    return x.view(np.uint8) if x.dtype == np.bool_ else x


def _unmasked(values: Any) -> Any:
    """With NaN for what a NumPy mask hides."""
    if not np.ma.is_masked(values):
        return values
    return values.astype(np.result_type(values.dtype, np.float32)).filled(np.nan)


def with_lengths(samples: Samples, given: Any) -> Samples:
    if given is None:
        return samples
    lengths, (count, longest) = np.asarray(given), samples.x.shape[:2]
    if lengths.shape != (count,) or not np.isin(lengths, np.arange(1, longest + 1)).all():
        raise TanulError(f"lengths must be {count:,} whole numbers from 1 to {longest:,}.")
    whole: Indices = lengths.astype(np.int64)
    return Samples(samples.x, whole)
