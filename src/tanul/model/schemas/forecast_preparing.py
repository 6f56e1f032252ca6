"""From a table to a forecast's schema: its series, their clock and step, and the other columns."""

from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl

from tanul.checks import whole
from tanul.errors import TanulError
from tanul.io.numbers import LARGEST
from tanul.io.sources import read_table
from tanul.io.table import Reading, Table, distinct_names
from tanul.messages import Count, Message, Option, counted, quoted
from tanul.model.preparing import Answers, Choices, Prepared
from tanul.model.schemas.columns import Columns
from tanul.model.schemas.forecast import (
    USUAL_WINDOW,
    ForecastSchema,
    HorizonSchema,
    as_rows,
    read_times,
    stacked,
)
from tanul.preprocessing.columns import Column, DateColumn, NumberColumn, read_column, recognise
from tanul.preprocessing.columns.date import cycles_in
from tanul.preprocessing.split import Split, backtest_starts, split_in_time
from tanul.preprocessing.structure import Structure
from tanul.preprocessing.targets import Quantities
from tanul.preprocessing.timeline import keys
from tanul.preprocessing.timeline.clock import Clock, Times, find_clocks
from tanul.preprocessing.timeline.panel import Panel, in_order
from tanul.preprocessing.timeline.periods import find_period
from tanul.preprocessing.timeline.step import Step, find_step
from tanul.typing import Floats, Indices

MAX_WINDOW, MAX_HORIZON = 2000, 2000
MIN_WINDOWS, MIN_VALUES = 10, 6


@dataclass(frozen=True)
class Found:
    """What a table turned out to hold."""

    table: Table
    column: Column
    wide: list[Column]
    clock: Clock | None
    series: list[str]
    step: Step
    panel: Panel

    @property
    def taken(self) -> list[str]:
        return [self.column.name, *self.series, *(self.clock.names if self.clock else [])]


def prepare(data: object, y: object, choices: Choices, reading: Reading) -> Prepared:
    ahead = whole(Option("forecast"), choices.forecast)
    if y is not None or choices.sample_weight is not None or choices.task == "classification":
        raise TanulError(
            "A forecast is of ", Option("target"), " columns of numbers, with no y or weights."
        )
    given = read_table(as_rows(data), choices.target, reading)
    found = _find(given, choices)
    columns = Columns.read(found.table, choices, found.taken, needed=False)
    if choices.ensemble and choices.recipe > 1 and ahead <= MAX_HORIZON:
        return _for_the_horizon(found, given.cells.columns, columns, choices, ahead)
    if choices.known:
        raise TanulError(Option("known"), " is for the default forecaster.")
    return _for_one_distance(found, given.cells.columns, columns, choices, ahead)


def _find(table: Table, choices: Choices) -> Found:
    named, targets = table.find(choices.series), table.find(choices.target)
    apart = {*named, *targets, *table.find(choices.drop), *table.find(choices.known)}
    others = [name for name in table.cells.columns if name not in apart]
    is_alone = table.cells.width == 1
    clocks = find_clocks(table, choices.time, [] if is_alone else others)
    wide = _quantities(table, targets or [*others] * (is_alone or bool(clocks)), clocks, choices)
    column, wide = wide[0], wide * (len(wide) > 1)
    if wide:
        if named:
            raise TanulError("With ", Option("series"), ", give one ", Option("target"), ".")
        *_, key, name = distinct_names([*table.cells.columns, "series", "value"])
        table, column, named = stacked(table, wide, key, name), NumberColumn(name), [key]
    others = [name for name in others if name in table.cells.columns and name != column.name]
    values = read_column(column, table.cells[column.name], table).to_numpy()
    clock, times, series = _clock_and_series(table, clocks, named, others, choices)

    def arranged(series: list[str]) -> tuple[Indices, Indices, Step]:
        numbers = keys.numbered(keys.spelled(table, series, choices.keep_case), len(values))
        order, is_next = in_order(numbers, times)
        if not clock or choices.recipe == 1:
            return numbers, order, Step()
        return (
            numbers,
            order,
            find_step(Times(*(t[order] for t in times)), is_next, clock.has_dates),
        )

    numbers, order, step = arranged(series)
    if not series and step.unit == "row" and choices.recipe > 1:
        series = keys.keys_by_level(table, others, values, order, choices.keep_case)
        numbers, order, step = arranged(series)
    _tell(table, clock, step, series if series != named else [], len(values) - len(order))
    return Found(
        table,
        column,
        wide,
        clock,
        series,
        step,
        Panel.of(numbers, times, values, step, table.notes),
    )


def _quantities(
    table: Table, names: list[str], clocks: list[Clock], choices: Choices
) -> list[Column]:
    """Those to forecast. If none is named, all that there are beside a clock."""
    names = [name for name in names if choices.target or not clocks or name not in clocks[0].names]
    columns = [recognise(table.cells[name], table, False, is_target=True) for name in names]
    if not columns or not (choices.target or all(one.is_quantity for one in columns)):
        raise TanulError("Say which column to forecast, with ", Option("target"), ".")
    if odd := [one.name for one in columns if not one.is_quantity]:
        raise TanulError(f"A forecast needs numbers, but {quoted(odd)} holds text or dates.")
    return columns


def _clock_and_series(
    table: Table, clocks: list[Clock], named: list[str], others: list[str], choices: Choices
) -> tuple[Clock | None, Times, list[str]]:
    """A column like "hour" is the clock only if each series has each of its times once."""
    for clock in clocks:
        is_sure = choices.time or clock.has_dates or choices.recipe == 1
        times = clock.read(table)
        rest = [name for name in others if name not in clock.names]
        found = named or keys.keys_by_time(table, rest, times.instants, choices.keep_case)
        numbers = keys.numbered(
            keys.spelled(table, found or [], choices.keep_case), len(times.local)
        )
        if is_sure or keys.repeats(numbers, times.instants) <= keys.FEW_REPEATS:
            return clock, times, (found or []) * (choices.recipe > 1)
    return None, read_times(None, table), named


def _tell(table: Table, clock: Clock | None, step: Step, guessed: list[str], timeless: int) -> None:
    if guessed:
        told = f"The series are told apart by {quoted(guessed)}; "
        table.notes.append(Message(told, Option("series"), " overrides this."))
    if timeless:
        table.notes.append(Message("Left out ", Count(timeless, "row"), " with no time."))
    if clock and step.unit == "row":
        told = f"{quoted(clock.names)} has no regular step, so each row counts as one."
        table.notes.append(Message(told))


def _for_one_distance(
    found: Found, names: list[str], columns: Columns, choices: Choices, ahead: int
) -> Prepared:
    panel, table = found.panel, found.table
    longest = int(np.diff(panel.starts).max())
    usual = max(1, min(max(USUAL_WINDOW, 2 * ahead), longest // 6, MAX_WINDOW))
    window, every = _window(choices.window, usual), np.arange(len(panel.values))
    later = panel.later(every, np.array([ahead]))[:, 0]
    ends = np.flatnonzero(~np.isnan(later) & (panel.ages >= window - 1))
    ends = ends[np.argsort(panel.times.instants[panel.rows[ends]], kind="stable")]
    skipped = ahead * (len(panel.starts) - 1)  # samples, between the parts
    if len(ends) < MIN_WINDOWS + 2 * skipped:
        raise _too_few(found, f"{ahead:,} ahead from windows of {window:,}")
    cells = pl.Series(found.column.name, later[ends]).to_frame()
    answers = Answers.read(cells, table, choices.with_task("regression"))
    ends = ends[answers.rows]
    split = split_in_time(len(ends), skipped, validate=choices.validate)
    last = np.full(len(panel.starts) - 1, -1 - ahead)
    np.maximum.at(last, panel.series[ends[split.training]], ends[split.training])
    known = panel.values[every <= last[panel.series] + ahead]  # scaling sees nothing later
    target = Quantities.fit([found.column], known[~np.isnan(known), None])
    schema = _schema(found, names, columns, choices, target, every <= last[panel.series], window)
    samples = schema.cut(schema.encoded(replace(table, notes=[]), panel), ends)
    samples = replace(samples, x=np.asarray(samples.x))
    answers = replace(answers, rows=panel.rows[ends], given=len(panel.steps))
    schema.note_gaps(panel, table.notes)
    alone = Structure(np.arange(len(ends)))
    return Prepared(schema, samples, answers, split, columns.left_out, table.notes, alone)


def _schema(
    found: Found, names: list[str], columns: Columns, choices: Choices, target: Quantities,
    is_past: np.ndarray, window: int,
) -> ForecastSchema:  # fmt: skip
    clock, rows = found.clock, found.panel.rows[is_past]
    has_calendar = clock and isinstance(clock.column, DateColumn) and not clock.parts
    periods = cycles_in(found.panel.times.local[rows]) if has_calendar else []
    if choices.recipe > 1:  # the weekday that a month starts on says nothing
        days = found.step.size * (31 if found.step.unit == "month" else 1)
        periods = [period for period in periods if period >= 2 * days]
    return ForecastSchema(
        target, names, columns.fit(rows, found.table.notes), clock, found.step, found.series,
        choices.keep_case, found.wide, periods, window, choices.forecast or 1,
    )  # fmt: skip


def _for_the_horizon(
    found: Found, names: list[str], columns: Columns, choices: Choices, ahead: int
) -> Prepared:
    """Its samples are the windows at each series' end. The rest is cut when it is fitted."""
    panel, table = found.panel, found.table
    longest = int(panel.lengths.max())
    if np.count_nonzero(~np.isnan(panel.values)) < MIN_VALUES or longest < max(4, ahead / 2):
        raise _too_few(found, f"{ahead:,} ahead")
    starts = panel.starts[:-1] + backtest_starts(panel.lengths, ahead)
    is_past = np.arange(len(panel.values)) < starts[panel.series]
    period = find_period(panel, np.where(is_past, panel.values, np.nan), found.step)
    usual = min(max(USUAL_WINDOW, 4 * ahead, 3 * period, min(10 * period, 500)), longest)
    usual = min(-(-usual // period) * period, max(MAX_WINDOW, 2 * period))
    window = _window(choices.window, int(usual))
    known = _known(found, columns, choices, ahead)
    window = max(window, ahead, 2) if known else max(window, 2)
    plain = _schema(found, names, columns, choices, _scaled(found), is_past, window)
    inputs = [
        replace(one, order=0)
        for one in sorted(plain.inputs, key=lambda one: (one.column.name not in known, one.order))
    ]
    plain = replace(plain, inputs=inputs)
    schema = HorizonSchema(
        **{one.name: getattr(plain, one.name) for one in fields(plain)},
        period=period if window >= period + 2 else 1,
        known=sum(one.column.name in known for one in inputs),
    )
    schema.note_gaps(panel, table.notes)
    series, ends = schema.encoded(replace(table, notes=[]), panel), panel.ends[panel.lengths > 0]
    cells = pl.Series(found.column.name, panel.values[ends]).to_frame()
    answers = Answers(
        [found.column], cells, cells, np.ones(len(ends)), panel.rows[ends], len(panel.steps)
    )
    every = np.arange(len(ends))
    return Prepared(
        schema, schema.cut(series, ends), answers, Split(every, every[:0], every[:0]),
        columns.left_out, table.notes, Structure(every), series=series,
    )  # fmt: skip


def _known(found: Found, columns: Columns, choices: Choices, ahead: int) -> list[str]:
    """Those named, or else those that are filled for a whole horizon after the last values."""
    if choices.known:
        if odd := set(named := found.table.find(choices.known)) & set(found.taken):
            raise TanulError(
                Option("known"), f" cannot name {quoted(sorted(odd))}, which has another job."
            )
        return named
    panel = found.panel
    ends = panel.ends[(panel.starts[1:] - panel.ends > ahead) & (panel.lengths > 0)]
    if 2 * len(ends) <= len(panel.ends):
        return []
    rows = panel.rows[ends[:, None] + np.arange(1, ahead + 1)].ravel()
    return [
        column.name
        for column, values in columns.values.items()
        if values[rows].null_count() / len(rows) <= values.null_count() / len(values) + 0.1
        and values[rows].count()
    ]


def _scaled(found: Found) -> Quantities:
    """Each window is scaled by itself later on, so this only fits the values into float32.

    0 stays 0, since seasons and errors go by a series' size, unless it is too far off for that.
    """
    values: Floats = found.panel.values
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if low == high:
        raise TanulError(
            f"The target {found.column.name!r} never varies, so there is nothing to learn."
        )
    unit = 2.0 ** np.ceil(np.log2(high - low))
    shift = (np.floor(low / unit) - 10) * unit if abs(low) > 100 * unit else 0.0
    scale = 2.0 ** np.ceil(np.log2(max(abs(low - shift), abs(high - shift))))
    bounds = [[0.0], [LARGEST]] if low >= 0 else []
    return Quantities([found.column], [float(shift)], [float(scale)], bounds=bounds)


def _too_few(found: Found, what: str) -> TanulError:
    values = counted(int(np.count_nonzero(~np.isnan(found.panel.values))), "value")
    among = f", in {len(found.panel.ends):,} series," * bool(found.series)
    return TanulError(
        f"{values} of {found.column.name!r}{among} are too few to learn to forecast {what}."
    )


def _window(given: int | None, usual: int) -> int:
    if given is not None and whole(Option("window"), given) > MAX_WINDOW:
        raise TanulError(f"A window has at most {MAX_WINDOW:,} rows, not {given:,}.")
    return usual if given is None else int(given)
