"""Read a .ts file of the UCR and UEA archives: a line for each signal, with its label last."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.decoding import decoded
from tanul.io.limits import check_size
from tanul.io.streams import chunks_of
from tanul.io.text import open_bytes


def read_ucr(path: Path) -> dict[str, NDArray[Any]]:
    """The arrays x, of shape (samples, time, channels), len, and y if there are labels."""
    with open_bytes(path) as file:
        text = "".join(decoded(path, chunks_of(file), "utf_8_sig", []))
    lines = [line.strip() for line in text.splitlines()]
    tags = {tuple(line.lower().split()[:2]) for line in lines if line.startswith("@")}
    rows = {number: line for number, line in enumerate(lines, 1) if line[:1] not in "@#%"}
    if ("@data",) not in tags or not rows:
        raise TanulError(f"{path} is not a UCR .ts file: it has no signals below a line @data.")
    if ("@timestamps", "true") in tags:
        raise TanulError(f"{path} is a UCR .ts file with time stamps, which is not read.")
    has_numbers = ("@targetlabel", "true") in tags
    has_labels = has_numbers or ("@classlabel", "true") in tags
    signals: list[NDArray[np.float64]] = []
    labels: list[float | str] = []
    for number, line in rows.items():
        channels = line.split(":")
        try:
            if has_labels:
                label = channels.pop().strip()
                labels.append(float(label) if has_numbers else label)
            signals.append(_signal(channels, signals[0].shape[1] if signals else len(channels)))
        except ValueError as error:
            raise TanulError(f"Cannot read {path} as UCR .ts: line {number}: {error}.") from error
    return _padded(signals) | ({"y": np.array(labels)} if has_labels else {})


def _signal(channels: list[str], count: int) -> NDArray[np.float64]:
    values = [channel.replace("?", "nan").split(",") for channel in channels]
    if len(values) != count or len(set(map(len, values))) != 1:
        raise ValueError(f"it needs {max(count, 1)} channels of one length")
    return np.array(values, np.float64).T


def _padded(signals: list[NDArray[np.float64]]) -> dict[str, NDArray[Any]]:
    shape = len(signals), max(map(len, signals)), signals[0].shape[1]
    check_size("The signals", shape)
    x = np.full(shape, np.nan)
    for row, signal in zip(x, signals, strict=True):
        row[: len(signal)] = signal
    # Some files are padded with NaN already.
    return {"x": x, "len": shape[1] - np.isnan(x).all(axis=2)[:, ::-1].argmin(axis=1)}
