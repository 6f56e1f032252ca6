"""Read a folder of recordings, with a sub-folder for each class, as one array."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io import folders
from tanul.io.limits import check_size
from tanul.io.table import Table
from tanul.io.text import as_path
from tanul.messages import Count, Message
from tanul.typing import Indices

SUFFIXES = {".wav", ".flac"}
HIGHEST_RATE, LONGEST_SECONDS, MOST_NUMBERS = 16_000, 10, 2**28  # the last in one file
Sound = NDArray[np.float32]


def are_sounds(source: object) -> bool:
    """A recording, or a folder in which most files are."""
    if (path := as_path(source)) is None:
        return False
    files = folders.files_in(path) if path.is_dir() else [path]
    count = sum(file.suffix.lower() in SUFFIXES for file in files)
    return count > sum(file.suffix.lower() in folders.PICTURES for file in files)


def read_sounds(
    path: Path, part: str, rate: int | None = None, length: int | None = None
) -> tuple[Sound, Indices, int, Table]:
    """The samples (files, length), their lengths and rate, and each one's file and class."""
    listing = folders.Listing.of(path, part)
    headers = dict(_headers(listing.files))
    if not headers:
        raise TanulError(f"There is no readable recording in {path} (WAV, FLAC).")
    rates, seconds = np.array([*headers.values()]).T
    rate = rate or int(min(np.quantile(rates, 0.5, method="lower"), HIGHEST_RATE))
    length = length or int(rate * min(np.quantile(seconds, 0.97), LONGEST_SECONDS)) + 1
    check_size("The recordings", (len(headers), length))
    x, lengths, kept, cut = np.zeros((len(headers), length), np.float32), [], list[Path](), 0
    for file in headers:
        if (sound := _mono(file, rate)) is not None:
            cut, sound = cut + (len(sound) > length), loudest(sound, length)
            x[len(kept), : len(sound)] = sound
            lengths.append(len(sound))
            kept.append(file)
    if not kept:
        raise TanulError(f"Every recording in {path} is damaged or silent.")
    table = listing.table(kept, "no readable sound, or only silence")
    if cut:
        told = f" longer than the model hears. Of each, it takes the loudest {length / rate:.3g} s."
        table.notes.append(Message("Found ", Count(cut, "recording"), told))
    return x[: len(kept)], np.array(lengths), rate, table


def loudest(sound: Sound, length: int) -> Sound:
    if len(sound) <= length:
        return sound
    energy = np.cumsum(np.append(0, sound.astype(np.float64) ** 2))
    return sound[int(np.argmax(energy[length:] - energy[:-length])) :][:length]


def _headers(files: list[Path]) -> Iterator[tuple[Path, tuple[int, float]]]:
    """Each readable file's rate and seconds."""
    import soundfile

    for file in (one for one in files if one.suffix.lower() in SUFFIXES):
        try:
            with file.open("rb") as stream, soundfile.SoundFile(stream) as sound:
                rate, frames, channels = sound.samplerate, sound.frames, sound.channels
        except OSError, soundfile.SoundFileError:
            continue
        if frames * max(channels, HIGHEST_RATE / rate) > MOST_NUMBERS:
            raise TanulError(f"{file} is too long: the limit is {MOST_NUMBERS:,} samples.")
        if frames:
            yield file, (rate, frames / rate)


def _mono(file: Path, rate: int) -> Sound | None:
    """None if it is damaged or silent."""
    import soundfile

    try:
        with file.open("rb") as stream:
            channels, own_rate = soundfile.read(stream, dtype="float32", always_2d=True)
    except OSError, soundfile.SoundFileError:
        return None
    sound: Sound = channels.mean(axis=1)
    if not (len(sound) and np.isfinite(sound).all() and np.ptp(sound)):
        return None
    if own_rate == rate:
        return sound
    from scipy.signal import resample_poly

    ratio = Fraction(rate, own_rate).limit_denominator(1000) or Fraction(1, 1000)
    return np.asarray(resample_poly(sound, ratio.numerator, ratio.denominator), np.float32)
