"""Photographs, for a pretrained network. They are large, so they are read only when used."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tanul.errors import TanulError, warn
from tanul.io import hub
from tanul.io.pictures import Photos, are_pictures, read_pictures
from tanul.io.table import Reading, Table
from tanul.messages import Message, Option
from tanul.model.preparing import Choices, Prepared
from tanul.model.schemas.arrays import KEYS, ArraySchema, fields_of
from tanul.preprocessing.arrays import as_kind, read_samples
from tanul.preprocessing.samples import Samples
from tanul.recipes.pretrained import BACKBONES, DEVIATION, MEAN, SIDE, Pretrained
from tanul.storage.records import record


@record(f"{KEYS} pretrained")
@dataclass(frozen=True, kw_only=True)
class PhotoSchema(ArraySchema):
    pretrained: str  # its name and licence

    def read(
        self, source: object, reading: Reading, lengths: ArrayLike | None = None
    ) -> tuple[Samples, Table]:
        pictures: Any
        if are_pictures(source):
            # A tiny copy of each shows which are damaged.
            pictures, table = read_pictures(
                Path(str(source)).expanduser(), "test", (1, 1, 3), False
            )
        else:
            given, table = read_samples(source, lengths, "test")
            if given.x.ndim == 3 and given.x.shape[-1] in (3, 4):
                raise TanulError(f"x has the shape of one picture, {given.x.shape}. Give [x].")
            pictures = _checked(as_kind(given, "images").x)
        photos: Any = Photos(table.files or pictures, np.arange(len(pictures)), self.shape)
        return Samples(photos), self.with_target_names(table)

    def facts(self) -> list[tuple[str, str]]:
        size = f"{self.sizes[0]} × {self.sizes[1]} in colour, cut from the middle"
        return [("Images", size), ("Pretrained", self.pretrained)]


def _checked(x: Any) -> Any:
    if x.shape[-1] not in (1, 3):
        raise TanulError(f"A pretrained network takes 1 or 3 channels, not {x.shape[-1]:,}.")
    if x.dtype != np.uint8 and not (x.min() >= 0 and 1 < x.max() <= 255):
        raise TanulError("A pretrained network takes pixels from 0 to 255. Scale them to that.")
    return x


def find_pretrained(choices: Choices, are_photos: bool) -> Pretrained | None:
    """By default for photographs, if the weights can be had and there is room for them."""
    asked, default = choices.pretrained, BACKBONES["mobilenetv3"]
    if asked is None or str(asked).lower() == "none":
        return None
    if asked == "auto":
        has_room = choices.max_size is None or choices.max_size > 1.2 * default.size
        if not (are_photos and has_room and choices.ensemble and choices.recipe > 1):
            return None
    elif not choices.ensemble:
        raise TanulError(Option("pretrained"), " cannot go with layers of your own.")
    named = {"auto": default, **BACKBONES, **{one.source.name: one for one in BACKBONES.values()}}
    if backbone := named.get(str(asked)):
        try:
            path = hub.download(backbone.source)
        except hub.UnreachableError as error:
            if asked != "auto":
                raise
            scratch = " So a network learns from scratch, and will be less accurate."
            warn([Message(error.message, scratch)], stacklevel=8)
            return None
    elif not (path := Path(str(asked)).expanduser()).exists():
        told = f" is auto, none, {', '.join(BACKBONES)} or a folder, not {str(asked)!r}."
        raise TanulError(Option("pretrained"), told)
    known = {one.source: one for one in ([backbone] if backbone else BACKBONES.values())}
    source, arrays = hub.read_weights(path, [*known])
    return Pretrained.of(known[source], arrays)


def _shape(typical: tuple[int, ...]) -> tuple[int, ...]:
    """Near the pictures' usual proportions, so that little is cut off. It is shrunk 32 times."""
    sides = np.array(typical[:2]) * SIDE / max(typical[:2])
    return *(32 * max(4, round(side / 32)) for side in sides.tolist()), 3


def with_pretrained(ready: Prepared, pretrained: Pretrained, pictures: Any) -> Prepared:
    """`pictures` are the files, or else the array, of all the samples that were given."""
    if isinstance(pictures, np.ndarray):
        _checked(pictures)
    backbone, shape = pretrained.backbone, _shape(ready.schema.shape)
    own: dict[str, Any] = {
        "sizes": [*shape],
        "mean": MEAN,
        "deviation": DEVIATION,
        "extent": [],
        "framing": "crop",
    }
    own |= {"pixels": True, "scaled_inside": True}
    about = f"{backbone.source.name}, from ImageNet; its weights are under {backbone.licence}"
    schema = PhotoSchema(**fields_of(ready.schema) | own, pretrained=about)
    photos: Any = Photos(pictures, ready.answers.rows, shape)
    return replace(ready, schema=schema, samples=Samples(photos), pretrained=pretrained)
