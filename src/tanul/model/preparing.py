"""The steps before training that are the same for all kinds of input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tanul.errors import TanulError
from tanul.io.cells import name_key
from tanul.io.table import Table
from tanul.messages import Message, Option, counted, quoted
from tanul.model.rows import answered
from tanul.model.schemas.base import Schema
from tanul.preprocessing import series, targets
from tanul.preprocessing.columns import Column
from tanul.preprocessing.columns.band import Edges
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.sampling import learned
from tanul.preprocessing.split import Split, split_at_a_time, split_rows
from tanul.preprocessing.structure import Structure, of_groups
from tanul.preprocessing.weights import checked_weights
from tanul.recipes.pretrained import Pretrained
from tanul.runtime.examples import Rows
from tanul.typing import Indices

if TYPE_CHECKING:
    from tanul.model.schemas.forecast import Series

# Counts the releases that changed the default choices. A checkpoint holds only weights, so it needs
# the encoders, the split and the members of its own time.
RECIPE = 2


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user said about the data. `train` explains each."""

    target: Sequence[str] = ()
    task: str | None = None
    bands: Edges | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    keep_case: bool = False
    kind: str | None = None
    lengths: ArrayLike | None = None
    sequence: str | None = None
    time: str | None = None
    forecast: int | None = None
    window: int | None = None
    series: Sequence[str] = ()
    known: Sequence[str] = ()
    pretrained: object = None
    max_size: int | None = None
    sample_weight: ArrayLike | None = None
    group: str | None = None
    groups: pl.Series | None = None  # given beside the data, in place of a column
    times: pl.Series | None = None  # likewise
    independent: bool = False
    seed: int = 0
    total_rows: int = 0  # of the file, if the data are only a sample of them
    test: bool = True  # whether samples are set aside to measure the error
    ensemble: bool = False  # whether a table gets its default, and not the user's own network
    straight: bool = False  # whether a regression's numbers are only scaled, and not bent
    validate: bool = False  # whether samples that choose the epoch are still to be found
    exact: bool = False  # for a lesson: the true median and range, which are some rows' values
    recipe: int = RECIPE  # an earlier one, if a checkpoint of that is resumed
    whole_network: bool = False  # whether a Network was given, to which no layer can be added

    def check_roles(self) -> None:
        targets = set(map(name_key, self.target))
        for option, names in (
            ("drop", self.drop),
            ("series", self.series),
            ("known", self.known),
            ("group", [self.group or ""]),
            ("time", [self.time or ""]),
        ):
            if both := [name for name in names if name_key(name) in targets]:
                raise TanulError(
                    f"{both[0]!r} is the target, so ", Option(option), " cannot name it."
                )

    def with_task(self, task: str) -> Choices:
        return replace(self, task=task)


@dataclass(frozen=True)
class Answers:
    """The targets of the samples that can be used. Sample i here is sample `rows[i]` as given."""

    columns: Sequence[Column]
    cells: pl.DataFrame
    values: pl.DataFrame
    weights: NDArray[np.float64]
    rows: Indices
    given: int  # how many samples there were

    @classmethod
    def read(cls, cells: pl.DataFrame, table: Table, choices: Choices) -> Answers:
        columns: Sequence[Column]
        if choices.bands is None:
            columns = targets.choose_columns(cells, table, choices.task, choices.keep_case)
        else:
            columns = [targets.band_column(cells, table, choices.task, choices.bands)]
        weights = checked_weights(choices.sample_weight, cells.height)
        values, rows = answered(columns, cells, table, weights)
        _check_varies(values[rows], banded=choices.bands is not None)
        return cls(columns, cells[rows], values[rows], weights[rows], rows, cells.height)

    def split(self, structure: Structure, choices: Choices, validate: bool, test: bool) -> Split:
        """At a time, or else at random with each class in proportion. With no `test`, all train."""
        every, strata, split = np.arange(len(self.rows)), self.strata(), None
        if not test:
            return Split(every, every[:0], every[:0])
        if structure.times is not None:
            try:
                split = split_at_a_time(structure.times, strata, validate)
            except TanulError:
                if choices.time is not None or choices.times is not None:
                    raise
        split = split or split_rows(structure.groups, strata, choices.seed, validate)
        is_tested_twice = structure.is_found and choices.recipe > 1
        return split.with_alike(strata, choices.seed) if is_tested_twice else split

    def beside(self, values: pl.Series, option: str) -> pl.Series:
        """Those of the usable samples, of values that were given for all."""
        if len(values) != self.given:
            told = f" needs a value for each of the {self.given:,} samples, not {len(values):,}."
            raise TanulError(Option(option), told)
        return values[self.rows]

    def with_given(self, known: Structure, choices: Choices) -> Structure:
        """With the groups and the times that were given beside the data."""
        if choices.groups is not None:
            known = of_groups(self.beside(choices.groups, "group"), None, "group")
        if choices.times is not None:
            table = Table(self.beside(choices.times, "time").to_frame("time"))
            times = series.read_times(series.find_clock(table, "time", ()), table)
            known = known.in_time(times, self.strata(), None, "for later times")
        return known

    def strata(self) -> Indices:
        """A number for each sample's class, and 0 for a quantity."""
        first = self.values.to_series()
        if first.dtype == pl.String:
            return first.rank("dense").cast(pl.Int64).to_numpy()
        return np.zeros(len(first), np.int64)

    def fit(self, training: Indices, table: Table) -> targets.Target:
        return targets.fit_target(self.columns, self.cells, self.values, training, table)


@dataclass(frozen=True)
class OnDisk:
    """All the rows, encoded, of data from which the prepared samples were drawn."""

    rows: Rows  # this rank's shard
    leaders: NDArray[Any]  # for each, the sample that it stays with, or else the number of samples
    counts: Indices  # how many rows of all ranks have each leader


@dataclass(frozen=True)
class Prepared:
    """Data made ready for a network."""

    schema: Schema
    samples: Samples
    answers: Answers
    split: Split
    left_out: dict[str, str]
    notes: list[Message]
    structure: Structure
    own_test: bool = False  # whether the file or folder holds test samples besides these
    is_tested: bool = True  # whether an ensemble should measure its error in every way
    slices: Indices | None = None  # for an ensemble: the slice that each sample is held out with
    on_disk: OnDisk | None = None
    pretrained: Pretrained | None = None
    names: Sequence[str] = ()  # of the samples as given, if they are files
    series: Series | None = None  # for the default forecaster, which cuts its own windows

    @property
    def is_for_ensemble(self) -> bool:
        return self.slices is not None

    @cached_property
    def truth(self) -> NDArray[Any]:
        return self.schema.target.truth(self.answers.values)

    @cached_property
    def mean_weight(self) -> float:
        return float(self.answers.weights[self.split.training].mean())

    @cached_property
    def rows(self) -> Rows:
        """Only the ratios of weights matter, and float32 holds them best near 1."""
        y, weights = self.schema.target.encode(self.truth), self.answers.weights / self.mean_weight
        return Rows(self.samples.x, y, weights, self.samples.lengths)

    def count(self, chosen: Indices | None = None) -> int:
        """How many rows are learned with these samples, or with all."""
        every = len(self.samples)
        chosen = np.arange(every) if chosen is None else chosen
        return (
            int(self.on_disk.counts[learned(chosen, every)].sum()) if self.on_disk else len(chosen)
        )


def _check_varies(answers: pl.DataFrame, banded: bool) -> None:
    if constant := [column.name for column in answers if column.n_unique() < 2]:
        stays = "stays in one band" if banded else "never varies"
        raise TanulError(
            f"The target {quoted(constant)} {stays} in {counted(answers.height, 'usable row')}"
            ", so there is nothing to learn."
        )
