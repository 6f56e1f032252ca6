"""Tables, signals and images that are larger than memory.

A first pass draws a sample from all of the data, and the schema is fitted to that. A second pass
encodes every row: a few stay in memory to validate and to test, and the rest go to disk.
"""

from collections import defaultdict
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tanul.errors import TanulError
from tanul.io.spill import Spill
from tanul.io.table import Table
from tanul.messages import Count, Message, Notebook, counted
from tanul.model.preparing import Answers, Choices, Prepared, Share, check_enough
from tanul.model.schemas.base import Schema
from tanul.model.schemas.passes import Block, Passes
from tanul.model.weights import checked_weights
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.sampling import PLACE, TEST, TRAINING, UNUSED, VALIDATION, Draw, Sides
from tanul.preprocessing.split import MAX_HELD_OUT_ROWS, Split
from tanul.preprocessing.targets import Classes, read_targets
from tanul.typing import Indices

SAMPLE_CELLS, MOST_DRAWN, FEWEST_DRAWN = 2**21, 100_000, 200
HELD_OUT_BYTES, FEWEST_HELD_OUT = 2**25, 200  # for the test, and as many for the validation


def prepare(data: Passes, choices: Choices, rank: int = 0, ranks: int = 1) -> Prepared:
    """Of the training rows, this process keeps every `ranks`-th."""
    sample, places, count = _draw(data, choices)
    given = choices.sample_weight
    weights = None if given is None else checked_weights(given, count)
    own = replace(choices, sample_weight=None if weights is None else weights[places])
    answers = Answers.read(sample.cells, sample.table, own)
    table = replace(sample.table, cells=sample.table.cells[answers.places])
    places = places[answers.places]

    hashes, size = data.study(table, places, count)
    wanted = min(MAX_HELD_OUT_ROWS, max(FEWEST_HELD_OUT, HELD_OUT_BYTES // size))
    parts = (1 + (choices.validate and data.validates)) * choices.test
    grouped = choices.group is not None
    sides = Sides.fit(hashes, places, answers.strata(), count, wanted, parts, choices.seed, grouped)
    training = np.flatnonzero(sides.of(hashes, places) == TRAINING)
    schema = data.fit(answers.fit(training, table.notes), table, answers, training)

    # What was counted in the sample is counted again in the whole.
    notes = [n for n in table.notes if not any(isinstance(p, Count) for p in n.parts)]
    sorter = _Sorter(data, schema, sides, weights, rank, ranks)
    sorter.notebook.add(notes)
    for block in data.blocks():
        sorter.add(block)
    if sorter.seen != count:
        raise TanulError("The data changed while they were being read.")
    return sorter.prepared()


def refusal(option: str) -> TanulError:
    return TanulError(
        f"{option} needs all rows in memory, and these data are too large for that. Leave it out, "
        "use fewer rows, or set TANUL_MEMORY_MB to the megabytes that they may take."
    )


def _draw(data: Passes, choices: Choices) -> tuple[Block, Indices, int]:
    """The sample, the numbers of its rows, and how many rows there are in all."""
    draw = None
    for block in data.blocks():
        rows = block.table.cells.hstack(block.cells.hstack(data.classes_of(block)))
        if draw is None:
            size = min(MOST_DRAWN, max(FEWEST_DRAWN, SAMPLE_CELLS // rows.width))
            draw = Draw(size, rows.columns, rows.columns[block.table.cells.width :], choices.seed)
        draw.add(rows)
    assert draw is not None
    rows, last = draw.rows(), block.table
    table = Table(rows[last.cells.columns], last.reading, last.separator)
    table.decimal_mark = last.decimal_mark
    places = rows[PLACE].to_numpy()
    return Block(table, rows[block.cells.columns], 0), places, draw.count


class _Sorter:
    """The second pass: sends each block's rows to their sides."""

    def __init__(
        self,
        data: Passes,
        schema: Schema,
        sides: Sides,
        weights: NDArray[Any] | None,
        rank: int,
        ranks: int,
    ) -> None:
        self.data, self.schema, self.sides, self.rank, self.ranks = data, schema, sides, rank, ranks
        self.weights = None if weights is None else weights / weights.mean()
        self.notebook, self.spills = Notebook(), defaultdict[str, Spill](Spill)
        self.seen = self.training = 0
        self.in_classes = np.zeros(schema.target.width, np.int64)
        self.held: list[tuple[Samples, pl.DataFrame, Indices, Indices]] = []

    def add(self, block: Block) -> None:
        target, table = self.schema.target, block.table
        places = np.arange(block.first, block.first + block.cells.height)
        self.seen += len(places)
        values = read_targets(target.columns, block.cells, table)
        samples, hashes = self.data.encode(self.schema, block)
        sides = self.sides.of(hashes, places)
        usable = values.select(pl.all_horizontal(pl.all().is_not_null())).to_series().to_numpy()
        self._left_out(~usable, " with no target")
        if self.weights is not None:
            self._left_out(usable & (self.weights[places] == 0), " of weight 0")
            usable = usable & (self.weights[places] > 0)
        self._left_out(usable & (sides == UNUSED), ", as the held-out groups are large enough")
        self.notebook.add(table.notes)

        held = np.flatnonzero(usable & np.isin(sides, (TEST, VALIDATION)))
        kept = samples[held]
        self.held.append((replace(kept, x=kept.x.copy()), values[held], places[held], sides[held]))
        training = np.flatnonzero(usable & (sides == TRAINING))
        if len(training):
            self._store(samples, values[training], training, places)

    def _left_out(self, rows: NDArray[Any], why: str) -> None:
        if rows.any():
            self.notebook.add([Message("Left out ", Count(int(rows.sum()), "row"), f"{why}.")])

    def _store(
        self, samples: Samples, values: pl.DataFrame, rows: Indices, places: Indices
    ) -> None:
        target = self.schema.target
        truth: NDArray[Any] = target.truth(values)
        if isinstance(target, Classes):
            if truth.min() < 0:
                raise TanulError(
                    f"{values.columns[0]!r} has too many different values for classes."
                )
            self.in_classes += np.bincount(truth, minlength=target.width)
        turn = slice((self.rank - self.training) % self.ranks, None, self.ranks)
        self.training += len(rows)
        own = rows[turn]
        self.spills["x"].add(samples.x[own])
        self.spills["y"].add(
            target.encode(truth)[turn].astype(np.float32 if truth.ndim > 1 else np.int32)
        )
        if self.weights is not None:
            self.spills["weights"].add(self.weights[places[own]].astype(np.float32))
        if samples.lengths is not None:
            self.spills["lengths"].add(samples.lengths[own].astype(np.int32))

    def prepared(self) -> Prepared:
        schema, count = self.schema, self.training
        check_enough(count, self.ranks)
        if isinstance(schema.target, Classes):
            shares = (self.in_classes / count).tolist()
            schema = replace(schema, target=replace(schema.target, shares=shares))
        disk = {name: spill.array() for name, spill in self.spills.items()}
        like_all = np.broadcast_to(np.float32(0), (count, *schema.shape))
        recipe = schema.recipe(like_all, like_all)
        x, y, weights, lengths = disk["x"], disk["y"], disk.get("weights"), disk.get("lengths")
        share = Share(x, y, weights, lengths, count, recipe, self.rank, self.ranks)

        parts, each_values, each_places, each_sides = zip(*self.held, strict=True)
        values, places = pl.concat(each_values), np.concatenate(each_places)
        sides = np.concatenate(each_sides)
        samples = Samples(
            np.concatenate([part.x for part in parts]),
            None if lengths is None else np.concatenate([part.lengths for part in parts]),
        )
        own = np.ones(len(places)) if self.weights is None else self.weights[places]
        answers = Answers(schema.target.columns, values, values, own, places)
        split = Split(
            places[:0], np.flatnonzero(sides == VALIDATION), np.flatnonzero(sides == TEST)
        )
        megabytes = count * prod(schema.shape) * x.itemsize / 2**20
        how = (
            f"The data are too large to hold in memory, so {counted(count, schema.sample)} were "
            f"learned from a temporary file of {megabytes:,.0f} MB. They are scaled and encoded "
            "by a random sample of them."
        )
        notes = [Message(how), *self.notebook.take()]
        return Prepared(schema, samples, answers, split, self.data.left_out, notes, share=share)
