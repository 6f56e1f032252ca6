"""Signals, images and volumes."""

from dataclasses import dataclass, field, fields, replace
from math import prod
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tanul.errors import TanulError
from tanul.export.bundle import Bundle
from tanul.io.pictures import Framing, are_pictures, usual_framing
from tanul.io.table import Reading, Table
from tanul.layers import Layer
from tanul.messages import Count, Message, Option
from tanul.model.preparing import Answers, Choices, Prepared
from tanul.model.rows import separate_targets
from tanul.model.schemas.base import Schema
from tanul.network import Network
from tanul.preprocessing import arrays, structure
from tanul.preprocessing.encoding import ABSURD
from tanul.preprocessing.formulas import Tensor, apply
from tanul.preprocessing.samples import Samples, padded
from tanul.preprocessing.sampling import row_hashes
from tanul.preprocessing.scaling import Scaler, to_scale
from tanul.preprocessing.structure import Structure, copies, order, windows
from tanul.preprocessing.targets import MAX_GUESSED_CLASSES
from tanul.recipes.augmentation import VaryPicture
from tanul.recipes.convolutional import Rescale, image_recipe, signal_recipe
from tanul.recipes.table import Recipe
from tanul.report import figures
from tanul.runtime.examples import Rows
from tanul.storage.records import record
from tanul.typing import Floats, Indices

NUMBERS_AT_ONCE = 2**22  # in float64; also how many are measured for the scaling
FEW_PICTURES = 5000
KEYS = "target kind sizes mean deviation pixels scaled_inside extent framing"


@record(KEYS)
@dataclass(frozen=True)
class ArraySchema(Schema):
    kind: arrays.Kind
    sizes: list[int]  # of one sample, with its channels
    mean: list[float]  # for each channel
    deviation: list[float]
    pixels: bool  # whether it learned from uint8
    scaled_inside: bool  # by the network's first layer
    extent: list[float] = field(default_factory=list)  # of training, as `extent_of` gives it
    framing: Framing = "pad"  # of pictures. Photographs are cropped

    def __post_init__(self) -> None:
        fits = len(self.sizes) == len(arrays.AXES[self.kind]) and min(self.sizes) > 0
        if not (fits and self.sizes[-1] == len(self.mean) == len(self.deviation)):
            raise ValueError("the shape and the scales do not agree")
        if min(self.deviation) <= 0 or len(self.extent) not in (0, 2):
            raise ValueError("a scale is not positive")

    @property
    def data_kind(self) -> str:
        return self.kind

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes)

    def read(
        self, source: object, reading: Reading, lengths: ArrayLike | None = None
    ) -> tuple[Samples, Table]:
        takes_pictures = self.kind == "images" and self.sizes[-1] in (
            (1, 3) if self.pixels else (1,)
        )
        if are_pictures(source) and not takes_pictures:
            raise TanulError("This model did not learn from uint8 pictures, so give it arrays.")
        given, table = arrays.read_samples(
            source, lengths, "test", self.shape, not self.pixels, self.framing
        )
        raw = arrays.as_kind(given, self.kind)
        free = self.kind == "signals"  # in their length
        if raw.x.shape[1 + free :] != self.shape[free:]:
            raise TanulError(
                f"The model learned from {self.kind} of shape {self.shape}, "
                f"but these have {raw.x.shape[1:]}."
            )
        if self.pixels and raw.x.dtype.kind == "f" and raw.x.max() <= 1 < max(self.mean):
            table.notes.append(
                Message("The model learned from pixels of 0 to 255, but none here passes 1.")
            )
        table = self.with_target_names(table)
        samples = self.encode(raw)
        if raw.x.dtype != np.uint8:  # which holds nothing absurd
            each = samples.x.reshape(len(samples), prod(samples.x.shape[1:]))
            reach = ABSURD * (max(self.deviation) if self.scaled_inside else 1)
            table.odd_rows.append(np.flatnonzero((each.max(1) > reach) | (each.min(1) < -reach)))
        if self.extent and len(samples):
            sizes, (least, most) = self._sizes(samples), self.extent
            if count := np.count_nonzero((sizes[0] < least / 4) | (sizes[1] > 1.5 * most)):
                told = " far stronger or fainter than any in training. Are the units the same?"
                table.notes.append(Message(Count(int(count), "sample"), told, topic="far out"))
        return samples, table

    def with_target_names(self, table: Table) -> Table:
        """For y, whatever its name was in training."""
        if table.cells.width == 1 + len(self.target_names):
            table.cells.columns = [table.cells.columns[0], *self.target_names]
        return table

    def extent_of(self, samples: Samples) -> list[float]:
        """The smallest swing within a sample, and the greatest distance from the mean, roughly."""
        swings, reaches = self._sizes(samples)
        return [float(f"{swings.min():.1g}"), float(f"{reaches.max():.2g}")]

    def _sizes(self, samples: Samples) -> tuple[Floats, Floats]:
        each = samples.x.reshape(len(samples), -1)
        low, high = each.min(axis=1).astype(float), each.max(axis=1).astype(float)
        mean = np.mean(self.mean) if self.scaled_inside else 0
        return high - low, np.maximum(high - mean, mean - low)

    def encode(self, raw: Samples) -> Samples:
        if self.scaled_inside:
            return raw
        x, count = raw.x, max(1, NUMBERS_AT_ONCE // raw.x[0].size)
        scaled = np.empty(x.shape, np.float32)
        for first in range(0, len(x), count):
            scaled[first : first + count] = self._scaled(x[first : first + count].astype(float))
        if self.kind != "signals":
            return Samples(scaled)
        return padded(scaled[raw.mask], raw.mask.sum(axis=1), least=self.sizes[0])

    def _scaled(self, x: Tensor) -> Tensor:
        return apply(to_scale, x, np.array(self.mean), np.array(self.deviation))

    def bundle(self, network: Network) -> Bundle:
        return replace(super().bundle(network), encode=None if self.scaled_inside else self._scaled)

    def first_layers(self) -> list[Layer]:
        return [Rescale(self.mean, self.deviation)] if self.scaled_inside else []

    def recipe(self, count: int, rows: Rows, chosen: Indices) -> Recipe:
        sizes = count, self.shape, self.target.width, self.has_classes
        return signal_recipe(*sizes) if self.kind == "signals" else image_recipe(*sizes)

    def augmentation(self, count: int) -> list[Layer]:
        is_scarce = self.kind == "images" and self.pixels and count < FEW_PICTURES
        return [VaryPicture(is_photo=self.framing == "crop")] if is_scarce else []

    def facts(self) -> list[tuple[str, str]]:
        axes = figures.shape(self.sizes), " × ".join(arrays.AXES[self.kind])
        return [
            (self.kind.capitalize(), "{} ({})".format(*axes)),
            ("Scaling", "each channel to a mean of 0 and a deviation of 1"),
        ]


def fields_of(schema: Schema) -> dict[str, Any]:
    return {one.name: getattr(schema, one.name) for one in fields(schema)}


def read(data: object, choices: Choices) -> tuple[Samples, Table, arrays.Kind]:
    framing: Framing | None = "stretch" if choices.recipe == 1 else None
    given, table = arrays.read_samples(data, choices.lengths, "train", framing=framing)
    kind = arrays.named_kind(choices.kind) or arrays.guess_kind(given, table.notes)
    raw = arrays.as_kind(given, kind)
    if raw.x.shape[1] <= 3 and raw.x.shape[-1] > 4:
        table.notes.append(
            Message(f"Channels come last, so these {kind} have {raw.x.shape[-1]:,} of them.")
        )
    return raw, table, kind


def prepare_samples(
    data: object, y: object, choices: Choices, raw: Samples, table: Table, kind: arrays.Kind,
    is_sound: bool = False,
) -> Prepared:  # fmt: skip
    cells = table.cells[:, 1:] if y is None else separate_targets(table, y)
    if not cells.width:
        raise no_answers()
    if table.files and y is None and not choices.task:
        choices = choices.with_task("classification")  # even if the folders' names are numbers
    if not choices.task and choices.recipe > 1 and _are_class_numbers(cells):
        told = "The target counts up with no gap, and is taken to be classes; "
        table.notes.append(Message(told, Option("task", "regression"), " overrides this."))
        choices = choices.with_task("classification")
    answers = Answers.read(cells, table, choices)
    raw = raw[answers.rows]

    own_test = choices.test and arrays.has_test_part(data)
    found = _structure(raw, kind, answers, choices, table.notes)
    split = answers.split(found, choices, validate=False, test=choices.test and not own_test)
    target, scaler = answers.fit(split.training, table), _measure(raw, split.training)
    mean, deviation = scaler.shift.tolist(), scaler.scale.tolist()
    pixels = raw.x.dtype == np.uint8 and kind != "signals"
    scaled_inside = (pixels or is_sound) and not choices.whole_network
    framing = "stretch" if choices.recipe == 1 else usual_framing(table.are_photos)
    sizes = [*raw.x.shape[1:]]
    schema = ArraySchema(target, kind, sizes, mean, deviation, pixels, scaled_inside, [], framing)
    samples = schema.encode(raw)
    schema = replace(schema, extent=schema.extent_of(samples))
    ready = Prepared(
        schema, samples, answers, split, {}, table.notes, found, own_test, choices.test
    )
    return replace(ready, names=table.cells["file"].to_list() if table.files else [])


def _are_class_numbers(cells: pl.DataFrame) -> bool:
    """Signals and pictures often have more numbered classes than a table's target is given."""
    if cells.width > 1 or not (y := cells.to_series().drop_nulls()).dtype.is_integer():
        return False
    numbers, counts = np.unique(y.to_numpy(), return_counts=True)
    is_many = MAX_GUESSED_CLASSES < len(numbers) <= len(y) / 3 and counts.min() > 1
    return bool(is_many and numbers[0] in (0, 1) and np.ptp(numbers) == len(numbers) - 1)


def _structure(
    raw: Samples, kind: str, answers: Answers, choices: Choices, notes: list[Message]
) -> Structure:
    found = Structure(copies.leaders(row_hashes(raw.x)))
    is_sought = kind == "signals" and choices.recipe > 1 and not choices.independent
    if is_sought and choices.groups is None and (cut := windows.find_recordings(raw)) is not None:
        structure.tell(notes, "The signals are overlapping windows, so whole recordings are tested")
        found, strata = Structure(cut, "for a new recording"), answers.strata()
        if np.bincount(strata[np.unique(cut)], minlength=strata.max() + 1)[strata].min() < 2:
            positions, alone = np.arange(len(cut), dtype=float), Structure(np.arange(len(cut)))
            found = alone.in_stretches(positions, strata, order.STRETCHES, "for a new stretch")
    return answers.with_given(found, choices)


def no_answers() -> TanulError:
    return TanulError("There are no answers to learn: give ", Option("y"), ", such as a .npy file.")


def _measure(raw: Samples, training: Indices) -> Scaler:
    """Each channel's mean and deviation, from training samples at even steps."""
    some = raw[training[:: len(training) * prod(raw.x.shape[1:]) // NUMBERS_AT_ONCE + 1]]
    return Scaler.fit(some.x[some.mask].reshape(-1, raw.x.shape[-1]))
