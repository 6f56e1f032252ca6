"""A table that is one series. A row's sample is the window that ends there, and a later value."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tanul.checks import whole
from tanul.errors import TanulError
from tanul.export.bundle import Bundle
from tanul.io.limits import check_size
from tanul.io.sources import read_table
from tanul.io.table import Reading, Table
from tanul.messages import Count, Message, Option, counted
from tanul.model.preparing import Answers, Choices, Prepared
from tanul.model.schemas.columns import Columns, ColumnSchema, order_fact
from tanul.network import Network
from tanul.preprocessing import series
from tanul.preprocessing.columns import Column, DateColumn, read_column, recognise
from tanul.preprocessing.columns.date import cycles_in
from tanul.preprocessing.encoders import cyclical
from tanul.preprocessing.encoding import ABSURD, converted
from tanul.preprocessing.formulas import Tensor, apply, concatenate, forward_fill, take
from tanul.preprocessing.inputs import conversions
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.scaling import to_scale
from tanul.preprocessing.split import split_in_time
from tanul.preprocessing.structure import Structure
from tanul.preprocessing.targets import Quantities
from tanul.recipes.forecast import forecast_recipe
from tanul.recipes.table import Recipe
from tanul.runtime.examples import Rows
from tanul.storage.records import record
from tanul.typing import Floats, Indices

USUAL_WINDOW, MAX_WINDOW = 48, 2000
MIN_WINDOWS = 10


@record("target columns inputs clock periods window ahead")
@dataclass(frozen=True)
class ForecastSchema(ColumnSchema):
    target: Quantities
    clock: series.Clock | None
    periods: list[float]  # of the calendar, in days
    window: int
    ahead: int

    sample: ClassVar[str] = "row"
    guess: ClassVar[str | None] = "repeating the last value"
    unanswered: ClassVar[str] = "with no full window before them or no value after"
    most_to_refit: ClassVar[float] = np.inf  # the latest rows say most about the future

    def __post_init__(self) -> None:
        super().__post_init__()
        if min([self.window, self.ahead, *self.periods]) <= 0 or self.target.width != 1:
            raise ValueError("the window or the target is not that of a forecast")

    @property
    def data_kind(self) -> str:
        return "forecast"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.window, 1 + self.width + 2 * len(self.periods)

    @property
    def needed_names(self) -> list[str]:
        return [*([self.clock.name] if self.clock else []), *self.input_names, *self.target_names]

    def read(
        self, source: object, reading: Reading, lengths: ArrayLike | None = None
    ) -> tuple[Samples, Table]:
        table = self.rows(_as_rows(source), reading, lengths)
        if table.cells.height < self.window:
            raise TanulError(
                f"A forecast needs the last {self.window:,} rows, "
                f"but there are {table.cells.height:,}."
            )
        order, times, values = _in_order(table, self.clock, self.target.columns[0])
        ends = order.argsort()  # so that the answers come in the table's order
        later = _later(values, self.window, self.ahead)[ends]
        samples = replace(self.cut(table, order, times, values, ends), order=order)
        is_odd = np.zeros(len(order))
        is_odd[np.concatenate([np.zeros(0, np.int64), *table.odd_rows])] = 1
        # A mistake spoils every window that holds it.
        spoiled = np.convolve(is_odd[order], np.ones(self.window))[: len(order)] > 0
        spoiled |= (np.abs(samples.x[order, :, 0]) > ABSURD).any(axis=1)
        return samples, replace(table, cells=later.to_frame(), odd_rows=[order[spoiled]])

    def cut(
        self, table: Table, order: Indices, times: Floats, values: pl.Series, ends: Indices
    ) -> Samples:
        """The windows that end at some steps. Before the first step, that step is repeated."""
        check_size("The windows", (len(ends), *self.shape))
        encoded = [self.encode(table)[order]]
        steps = self._steps(values.to_numpy()[:, None], encoded, times[:, None]).astype(np.float32)
        last = values.forward_fill().fill_null(self.target.mean[0]).to_numpy()[:, None]
        windows = np.maximum(ends[:, None] + np.arange(1 - self.window, 1), 0)
        return Samples(steps[windows], guess=last[ends])

    def _steps(self, values: Tensor, encoded: list[Tensor], times: Tensor) -> Tensor:
        """The formula for each step: the series' last value, other columns, and the calendar."""
        scaled = apply(to_scale, values, self.target.scaler.shift, self.target.scaler.scale)
        calendar = [wave.formula(times, *wave.parameters) for wave in cyclical("", self.periods)]
        return concatenate([forward_fill(scaled), *encoded, *calendar])

    def bundle(self, network: Network) -> Bundle:
        """A row ends with the time, if the calendar needs it, and the series itself."""

        def encode(rows: Tensor) -> Tensor:
            count = len(self.inputs)
            own = [conversions(column) for column in [*times, self.target.columns[0]]]
            rows = converted(rows, [[]] * count + own)
            encoded = [self.encoding.program(take(rows, slice(count)))] if count else []
            return self._steps(take(rows, [-1]), encoded, take(rows, [count]))

        bundle, clock = super().bundle(network), self.clock.field() if self.clock else None
        times: list[Column] = [self.clock] if self.clock and self.periods else []
        fields = [*bundle.fields, *(one.field() for one in [*times, self.target.columns[0]])]
        remark = f"From the last {self.window} rows, the earliest first, it forecasts {self.ahead}"
        return replace(
            bundle, sample="window", fields=fields, encode=encode, clock=clock,
            remarks=[f"{remark} ahead."],
        )  # fmt: skip

    def recipe(self, count: int, rows: Rows, chosen: Indices) -> Recipe:
        return forecast_recipe(rows.x[chosen], rows.y[chosen])

    def facts(self) -> list[tuple[str, str]]:
        about = f"{counted(self.ahead, 'row')} ahead, from the last {self.window:,}"
        days = ", ".join(f"{period:.0f}" for period in self.periods)
        calendar = [("Calendar", f"the place in cycles of {days} days")] if days else []
        return [("Forecast", about), order_fact(self.clock), *calendar, *super().facts()]


def prepare(data: object, y: object, choices: Choices, reading: Reading) -> Prepared:
    ahead = whole(Option("forecast"), choices.forecast)
    table = _series_table(data, y, choices, reading)
    (name,) = table.find(choices.target) or table.cells.columns
    column = recognise(table.cells[name], table, keep_case=False, is_target=True)
    if not column.is_quantity:
        raise TanulError(f"A forecast needs numbers, but {name!r} holds text or dates.")
    others = [c for c in table.cells.columns if c not in (name, *table.find(choices.drop))]
    clock = series.find_clock(table, choices.time, others)
    order, times, values = _in_order(table, clock, column)
    window = _window(choices.window, ahead, len(values))

    later = _later(values, window, ahead).to_frame()
    ends = np.flatnonzero(later.to_series().is_not_null())
    if len(ends) < MIN_WINDOWS + 2 * ahead:
        raise TanulError(
            f"{counted(values.count(), 'value')} of {name!r} are too few to learn to forecast "
            f"{ahead:,} ahead from windows of {window:,}."
        )
    answers = Answers.read(later[ends], table, choices.with_task("regression"))
    ends = ends[answers.rows]
    split = split_in_time(len(ends), ahead, validate=choices.validate)
    past = ends[split.training[-1]] + 1  # scaling sees only the rows before this one
    columns = Columns.read(table, choices, [name, *([clock.name] if clock else [])], needed=False)
    schema = ForecastSchema(
        Quantities.fit([column], values[: past + ahead].drop_nulls().to_frame().to_numpy()),
        table.cells.columns,
        columns.fit(order[:past], table.notes),
        clock,
        cycles_in(times[:past]) if isinstance(clock, DateColumn) else [],
        window,
        ahead,
    )
    samples = schema.cut(replace(table, notes=[]), order, times, values, ends)
    answers = replace(answers, rows=order[ends], given=len(order))
    alone = Structure(np.arange(len(ends)))
    return Prepared(schema, samples, answers, split, columns.left_out, table.notes, alone)


def _series_table(data: object, y: object, choices: Choices, reading: Reading) -> Table:
    table = read_table(_as_rows(data), choices.target, reading)
    plain = y is None and choices.sample_weight is None and choices.task in (None, "regression")
    if not plain or (len(choices.target) or table.cells.width) != 1:
        raise TanulError(
            "A forecast is of one ", Option("target"), " column of numbers, with no y or weights."
        )
    return table


def _as_rows(source: Any) -> object:
    """A plain series of numbers is a table with one column."""
    is_plain = isinstance(source, list | tuple) or getattr(source, "ndim", 0) == 1
    is_plain = is_plain or isinstance(source, pl.Series)
    return np.asarray(source)[:, None] if is_plain and np.ndim(source) == 1 else source


def _in_order(
    table: Table, clock: series.Clock | None, column: Column
) -> tuple[Indices, Floats, pl.Series]:
    """The rows from the earliest on, their times, and the series' values."""
    times = series.read_times(clock, table)
    order = np.argsort(times, kind="stable")
    series.note_uneven_steps(times[order], table.notes)
    values = read_column(column, table.column(column.name), table)
    if values.has_nulls():
        has, empty = f"Column {column.name!r} has ", Count(values.null_count(), "empty cell")
        table.notes.append(Message(has, empty, ", read as the value before."))
    return order, times[order], values[order].alias(column.name)


def _later(values: pl.Series, window: int, ahead: int) -> pl.Series:
    """Each step's right answer. Steps with less than a window behind them have none."""
    return values.shift(-ahead).set(pl.Series(np.arange(len(values)) < window - 1), None)


def _window(given: int | None, ahead: int, rows: int) -> int:
    if given is None:
        return max(1, min(max(USUAL_WINDOW, 2 * ahead), rows // 6, MAX_WINDOW))
    if whole(Option("window"), given) > MAX_WINDOW:
        raise TanulError(f"A window has at most {MAX_WINDOW:,} rows, not {given:,}.")
    return int(given)
