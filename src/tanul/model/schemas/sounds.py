"""Recordings. A sample is raw sound, and the network's first layers make its spectrogram."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tanul.errors import TanulError
from tanul.export.bundle import Bundle
from tanul.io.pictures import are_pictures
from tanul.io.sounds import are_sounds, loudest, read_sounds
from tanul.io.table import Reading, Table
from tanul.layers import Layer
from tanul.model.preparing import Choices, Prepared
from tanul.model.schemas import arrays
from tanul.model.schemas.arrays import KEYS, ArraySchema
from tanul.network import Network
from tanul.preprocessing.arrays import as_kind, read_samples
from tanul.preprocessing.samples import Samples, padded
from tanul.recipes.convolutional import sound_recipe
from tanul.recipes.spectrogram import BANDS, LogMel
from tanul.recipes.table import Recipe
from tanul.runtime.examples import Rows
from tanul.storage.records import record
from tanul.typing import Indices


@record(f"{KEYS} rate")
@dataclass(frozen=True, kw_only=True)
class SoundSchema(ArraySchema):
    rate: int  # samples a second

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate < 1 or self.sizes[1:] != [1]:
            raise ValueError("the rate or the shape is not that of sound")

    def read(
        self, source: object, reading: Reading, lengths: ArrayLike | None = None
    ) -> tuple[Samples, Table]:
        """Arrays are taken to be at the model's rate."""
        length = self.sizes[0]
        if are_sounds(source):
            x, found, _, table = read_sounds(
                Path(str(source)).expanduser(), "test", self.rate, length
            )
            return Samples(x[..., None], found), self.with_target_names(table)
        if are_pictures(source):
            raise TanulError(f"This model learned from sound, but {source} holds no recording.")
        given, table = read_samples(source, lengths, "test")
        raw = as_kind(given, "signals")
        if raw.x.dtype.kind != "f":
            raise TanulError("Sound in an array is floats from -1 to 1. Divide 16 bits by 32768.")
        each = [
            loudest(x[own].mean(axis=1), length) for x, own in zip(raw.x, raw.mask, strict=True)
        ]
        steps = np.concatenate(each, dtype=np.float32)[:, None]
        return padded(steps, np.array([*map(len, each)]), length), self.with_target_names(table)

    def first_layers(self) -> list[Layer]:
        return [*super().first_layers(), LogMel(self.rate)]

    def recipe(self, count: int, rows: Rows, chosen: Indices) -> Recipe:
        return sound_recipe(count, self.sizes[0], self.rate, self.target.width, self.has_classes)

    def bundle(self, network: Network) -> Bundle:
        remark = f"It takes mono sound from -1 to 1, at {self.rate} samples a second."
        return replace(super().bundle(network), remarks=[remark])

    def facts(self) -> list[tuple[str, str]]:
        about = f"up to {self.sizes[0] / self.rate:.3g} s, mono, at {self.rate:,} Hz"
        return [("Sound", f"{about}, as a spectrogram of {BANDS} mel bands")]


def prepare(data: object, y: object, choices: Choices) -> Prepared:
    if choices.whole_network:
        raise TanulError("For sound, give your own layers as a list. They get the spectrogram.")
    x, lengths, rate, table = read_sounds(Path(str(data)).expanduser(), "train")
    raw = Samples(x[..., None], lengths)
    ready = arrays.prepare_samples(
        data, y, replace(choices, independent=True), raw, table, "signals", True
    )
    plain: dict[str, Any] = arrays.fields_of(ready.schema) | {"mean": [0.0], "extent": []}
    return replace(ready, schema=SoundSchema(**plain, rate=rate))
