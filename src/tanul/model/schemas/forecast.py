"""A table of series. A row's sample is the window that ends there, and its answer a later value."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tanul.errors import TanulError
from tanul.export.bundle import Bundle
from tanul.io.frames import index_as_columns
from tanul.io.table import Reading, Table
from tanul.messages import Count, Message, Quotes, counted, quoted
from tanul.model.schemas.columns import ColumnSchema, naming_field
from tanul.network import Network
from tanul.preprocessing.columns import Column, read_column
from tanul.preprocessing.encoders import cyclical
from tanul.preprocessing.encoding import ABSURD, converted
from tanul.preprocessing.formulas import (
    Tensor,
    apply,
    concatenate,
    forward_fill,
    is_empty,
    take,
    where,
)
from tanul.preprocessing.inputs import conversions
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.scaling import to_scale
from tanul.preprocessing.targets import Quantities
from tanul.preprocessing.timeline import keys
from tanul.preprocessing.timeline.clock import Clock, Times
from tanul.preprocessing.timeline.panel import Panel, Windows
from tanul.preprocessing.timeline.step import Step
from tanul.recipes.forecast import Layout
from tanul.recipes.one_distance import one_distance_recipe
from tanul.recipes.table import Recipe
from tanul.runtime.examples import Rows
from tanul.storage.records import record
from tanul.typing import Floats, Indices

USUAL_WINDOW = 48
_KEYS = "target columns inputs clock step series keep_case wide periods window ahead"


@dataclass(frozen=True)
class Series:
    """A table's rows, read as series."""

    table: Table
    panel: Panel
    steps: Any  # the network's channels, at each step of the panel


@record(_KEYS)
@dataclass(frozen=True)
class ForecastSchema(ColumnSchema):
    """For a network that gives one distance. A gap is filled with the value before it."""

    target: Quantities
    clock: Clock | None
    step: Step
    series: list[str]  # the columns that tell them apart
    keep_case: bool
    wide: list[Column]  # if each series has a column of its own
    periods: list[float]  # of the calendar, in days
    window: int
    ahead: int

    sample: ClassVar[str] = "row"
    unanswered: ClassVar[str] = "with no full window before them or no value after"
    most_to_refit: ClassVar[float] = np.inf  # the latest rows say most about the future
    blank: ClassVar[int] = 0  # channels that are 0 before a series begins

    def __post_init__(self) -> None:
        super().__post_init__()
        if min([self.window, self.ahead, *self.periods]) <= 0 or self.target.width != 1:
            raise ValueError("the window or the target is not that of a forecast")
        if self.wide and len(self.series) != 1:
            raise ValueError("the series have no name")

    @property
    def data_kind(self) -> str:
        return "forecast"

    @property
    def guess(self) -> str:
        return f"repeating the last {'season' if self.season > 1 else 'value'}"

    @property
    def season(self) -> int:
        """How far back the easy guess looks."""
        return 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.window, 1 + self.width + 2 * len(self.periods)

    @property
    def needed_names(self) -> list[str]:
        own = [one.name for one in self.wide] or [*self.series, *self.target_names]
        return [*(self.clock.names if self.clock else []), *self.input_names, *own]

    def read(
        self, source: object, reading: Reading, lengths: ArrayLike | None = None
    ) -> tuple[Samples, Table]:
        series = self.read_series(source, reading, lengths)
        table, panel, at = series.table, series.panel, series.panel.steps
        if self.clock and (at < 0).any():
            cells = table.column(self.clock.names[0]).filter(at < 0).fill_null("")
            raise TanulError(
                f"Row {np.argmax(at < 0) + 1:,} of the data has no time in "
                f"{quoted(self.clock.names)}, but ", Quotes.of(cells.cast(pl.String), 1), ".",
            )  # fmt: skip
        is_ready = panel.ages[at] >= self._history_needed(panel, at) - 1
        later = np.where(is_ready, panel.later(at, np.array([self.ahead]))[:, 0], np.nan)
        samples = replace(self.cut(series, at), order=np.argsort(at, kind="stable"))
        answers = pl.Series(self.target_names[0], later, nan_to_null=True).to_frame()
        return samples, replace(table, cells=answers, odd_rows=[self._spoiled(series)])

    def check_answers_rows(self) -> None:
        if self.wide:
            raise TanulError("This model has a series in each column. Ask for its forecast.")

    def _history_needed(self, panel: Panel, steps: Indices) -> Indices | int:
        if (longest := np.diff(panel.starts).max()) < self.window:
            raise TanulError(
                f"A forecast needs the last {self.window:,} rows, but there are {longest:,}."
            )
        return self.window

    def _spoiled(self, series: Series) -> Indices:
        """A mistake spoils every window that holds it."""
        panel, is_odd = series.panel, np.abs(series.steps[:, 0]) > ABSURD
        is_odd[panel.steps[np.concatenate([panel.steps[:0], *series.table.odd_rows])]] = True
        latest = np.maximum.accumulate(np.where(is_odd, np.arange(len(is_odd)), -1))[panel.steps]
        reach = np.minimum(panel.ages[panel.steps], self.window - 1)
        return np.flatnonzero(panel.steps - latest <= reach)

    def read_series(
        self, source: object, reading: Reading, lengths: ArrayLike | None = None
    ) -> Series:
        table = self.rows(as_rows(source), reading, lengths)
        if self.wide:
            table = stacked(table, self.wide, *self.series, *self.target_names)
        numbers = keys.numbered(keys.spelled(table, self.series, self.keep_case), len(table.cells))
        values = read_column(self.target.columns[0], table.column(*self.target_names), table)
        times = read_times(self.clock, table)
        panel = Panel.of(numbers, times, values.to_numpy(), self.step, table.notes)
        self.note_gaps(panel, table.notes)
        return self.encoded(table, panel)

    def note_gaps(self, panel: Panel, notes: list[Message]) -> None:
        is_inside = np.arange(len(panel.values)) < panel.ends[panel.series]
        if count := int(np.count_nonzero(np.isnan(panel.values) & is_inside)):
            how = "are gaps" if self.blank else "are read as the value before"
            has = f"Column {self.target_names[0]!r} has no value at ", Count(count, "step")
            notes.append(Message(*has, f". Such steps {how}."))

    def encoded(self, table: Table, panel: Panel) -> Series:
        values = panel.values.copy()
        if not self.blank:  # a series takes nothing over from the one before
            values[panel.starts[:-1]] = np.nan_to_num(
                values[panel.starts[:-1]], nan=self.target.mean[0]
            )
        times = panel.times.local[panel.rows, None]
        steps = self._steps(values[:, None], self._columns(table, panel), times)
        return Series(table, panel, steps.astype(np.float32))

    def _columns(self, table: Table, panel: Panel) -> list[Tensor]:
        return [self.encode(table)[panel.rows]]

    def cut(self, series: Series, origins: Indices) -> Samples:
        """The windows that end at some steps."""
        panel, ahead = series.panel, np.array([self.ahead])
        windows: Any = Windows(series.steps, origins, panel.ages[origins], self.window, self.blank)
        guess = panel.naive(origins, ahead, self.season)
        return Samples(windows, guess=np.nan_to_num(guess, nan=self.target.mean[0]))

    def _steps(self, values: Tensor, encoded: list[Tensor], times: Tensor) -> Tensor:
        """The formula for each step: the series, other columns, and the calendar."""
        scaled = apply(to_scale, values, self.target.scaler.shift, self.target.scaler.scale)
        calendar = [wave.formula(times, *wave.parameters) for wave in cyclical("", self.periods)]
        return concatenate([*self._own_channels(scaled), *encoded, *calendar])

    def _own_channels(self, scaled: Tensor) -> list[Tensor]:
        return [forward_fill(scaled)]

    def bundle(self, network: Network) -> Bundle:
        """A row ends with the time, if the calendar needs it, and the series itself."""

        def encode(rows: Tensor) -> Tensor:
            count = len(self.inputs)
            own = [conversions(column) for column in [*times, self.target.columns[0]]]
            rows = converted(rows, [[]] * count + own)
            encoded = [self.encoding.program(take(rows, slice(count)))] if count else []
            return self._steps(take(rows, [-1]), encoded, take(rows, [count]))

        clock = (
            self.clock.column
            if self.clock and not (self.clock.parts or self.clock.spelling)
            else None
        )
        bundle, times = super().bundle(network), [clock] if clock and self.periods else []
        fields = [*bundle.fields, *(one.field() for one in [*times, self.target.columns[0]])]
        remark = f"From the last {self.window} rows, the earliest first, it forecasts {self.ahead}"
        return replace(
            bundle, sample="window", fields=fields, encode=encode, has_gaps=bool(self.blank),
            clock=clock.field() if clock else None, remarks=[f"{remark} ahead."],
            sequence=None if self.wide else naming_field(self.series),
        )  # fmt: skip

    def recipe(self, count: int, rows: Rows, chosen: Indices) -> Recipe:
        return one_distance_recipe(rows.x[chosen], rows.y[chosen])

    def facts(self) -> list[tuple[str, str]]:
        order = "as in the table, with the earliest row first"
        facts = [
            ("Forecast", self._about),
            ("Order", f"by {quoted(self.clock.names)}" if self.clock else order),
        ]
        if self.step.unit != "row":
            facts.append(("Step", str(self.step)))
        if self.series:
            told = f"one for each of {quoted([one.name for one in self.wide])}"
            facts.append(("Series", told if self.wide else f"told apart by {quoted(self.series)}"))
        if days := ", ".join(f"{period:.0f}" for period in self.periods):
            facts.append(("Calendar", f"the place in cycles of {days} days"))
        return facts + super().facts()

    @property
    def _about(self) -> str:
        return f"{counted(self.ahead, 'row')} ahead, from the last {self.window:,}"


@record(f"{_KEYS} period known")
@dataclass(frozen=True)
class HorizonSchema(ForecastSchema):
    """For the default forecaster, which gives every step up to that distance, and minds gaps."""

    period: int  # of the seasons, in steps
    known: int  # so many of the first inputs are known ahead

    unanswered: ClassVar[str] = "with little history before them or no value after"
    blank: ClassVar[int] = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.period < 1 or not 0 <= self.known <= len(self.inputs):
            raise ValueError("the seasons or the known columns do not fit")

    @cached_property
    def layout(self) -> Layout:
        known = sum(len(one.features) for one in self.inputs[: self.known])
        sizes = self.period, known, self.width - known, 2 * len(self.periods)
        return Layout(self.window, self.ahead, *sizes)

    @property
    def season(self) -> int:
        return self.period

    @property
    def shape(self) -> tuple[int, ...]:
        return self.window, super().shape[1] + 1 + self.layout.known

    def _history_needed(self, panel: Panel, steps: Indices) -> Indices | int:
        return np.minimum(panel.lengths[panel.series[steps]] // 2, min(self.window, USUAL_WINDOW))

    def _columns(self, table: Table, panel: Panel) -> list[Tensor]:
        """Only the known columns are also given a horizon early. Past the rows, they stay."""
        (x,), known = super()._columns(table, panel), self.layout.known
        later = np.minimum(np.arange(len(x)) + self.ahead, panel.starts[panel.series + 1] - 1)
        return [x[:, :known], x[later, :known], x[:, known:]]

    def _own_channels(self, scaled: Tensor) -> list[Tensor]:
        return [where(is_empty(scaled), 0, scaled), 1 - is_empty(scaled)]

    def bundle(self, network: Network) -> Bundle:
        if self.known:
            raise TanulError(
                "An export sees only past rows, but this model needs the future of "
                f"{quoted(self.input_names[: self.known])}."
            )
        bundle = super().bundle(network)
        gaps = f"The rows are of one series, {self.step} apart. Its missing values are NaN."
        return replace(bundle, remarks=[*bundle.remarks, gaps])

    def facts(self) -> list[tuple[str, str]]:
        known = [("Known ahead", quoted(self.input_names[: self.known]))] * bool(self.known)
        return super().facts() + known

    @property
    def _about(self) -> str:
        seasons = f", with seasons of {self.period:,}" * (self.period > 1)
        return f"up to {counted(self.ahead, 'step')} ahead, from the last {self.window:,}{seasons}"


def as_rows(source: Any) -> object:
    """A plain series of numbers is a table with one column, and pandas' index may be the time."""
    source = index_as_columns(source)
    is_plain = isinstance(source, list | tuple) or getattr(source, "ndim", 0) == 1
    is_plain = is_plain or isinstance(source, pl.Series)
    return np.asarray(source)[:, None] if is_plain and np.ndim(source) == 1 else source


def read_times(clock: Clock | None, table: Table) -> Times:
    """With no clock, a row's time is its index."""
    if clock is None:
        indices: Floats = np.arange(table.cells.height, dtype=np.float64)
        return Times(indices, indices)
    return clock.read(table)


def stacked(table: Table, columns: list[Column], key: str, target: str) -> Table:
    """From a column for each series to one long table."""
    rest = table.cells.drop(key, target, *table.find([one.name for one in columns]), strict=False)
    each = (
        rest.hstack(
            read_column(one, table.column(one.name), table)
            .to_frame(target)
            .with_columns(pl.lit(one.name).alias(key))
        )
        for one in columns
    )
    return replace(table, cells=pl.concat(each))
