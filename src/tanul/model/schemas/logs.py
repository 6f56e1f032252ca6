"""A sensor's log, with an answer on each row. A row's sample is the window that ends there."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tanul.checks import whole
from tanul.errors import TanulError
from tanul.export.bundle import Bundle
from tanul.io.table import Reading, Table
from tanul.messages import Option, counted, quoted
from tanul.model.preparing import Answers, Choices, Prepared
from tanul.model.rows import read_with_targets
from tanul.model.schemas.columns import Columns, ColumnSchema, naming_field, order_fact
from tanul.network import Network
from tanul.preprocessing import series
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.structure import Structure, copies, order, subjects
from tanul.preprocessing.timeline import keys
from tanul.preprocessing.timeline.clock import Times
from tanul.preprocessing.timeline.panel import Panel, Windows
from tanul.preprocessing.timeline.step import Step
from tanul.recipes.convolutional import signal_recipe
from tanul.recipes.table import Recipe
from tanul.runtime.examples import Rows
from tanul.storage.records import record
from tanul.typing import Indices

MAX_WINDOW, MOST_NUMBERS, FEWEST_WINDOWS = 10_000, 2**26, 20


@record("target columns inputs recordings clock window")
@dataclass(frozen=True)
class LogSchema(ColumnSchema):
    recordings: list[str]  # the columns that tell them apart
    clock: series.Clock | None
    window: int

    sample: ClassVar[str] = "window"

    @property
    def data_kind(self) -> str:
        return "sequences"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.window, self.width

    @property
    def needed_names(self) -> list[str]:
        return [*self.recordings, *([self.clock.name] if self.clock else []), *self.input_names]

    def read(
        self, source: object, reading: Reading, lengths: ArrayLike | None = None
    ) -> tuple[Samples, Table]:
        table = self.rows(source, reading, lengths)
        panel = _in_order(table, self.recordings, self.clock)
        return replace(self.cut(table, panel, panel.steps), order=panel.rows), table

    def cut(self, table: Table, panel: Panel, ends: Indices) -> Samples:
        """Before a recording's first row, that row is repeated."""
        steps = self.encode(table)[panel.rows]
        windows: Any = Windows(steps, ends, panel.ages[ends], self.window, blank=0)
        return Samples(windows)

    def recipe(self, count: int, rows: Rows, chosen: Indices) -> Recipe:
        return signal_recipe(count, self.shape, self.target.width, self.has_classes)

    def facts(self) -> list[tuple[str, str]]:
        within = f", within each {quoted(self.recordings)}" * bool(self.recordings)
        about = f"the last {counted(self.window, 'row')}{within}"
        return [("Window", about), order_fact(self.clock), *super().facts()]

    def bundle(self, network: Network) -> Bundle:
        remark = f"It answers for the last of {self.window} rows, the earliest first."
        clock = self.clock.field() if self.clock else None
        bundle = replace(super().bundle(network), sequence=naming_field(self.recordings))
        return replace(bundle, sample="log", clock=clock, remarks=[remark])


def _in_order(table: Table, recordings: list[str], clock: series.Clock | None) -> Panel:
    times = series.read_times(clock, table)
    numbers = keys.numbered(keys.spelled(table, recordings, keep_case=False), len(times))
    return Panel.of(numbers, Times(times, times), times, Step(), table.notes)


def prepare(data: object, y: object, choices: Choices, reading: Reading) -> Prepared:
    if (window := whole(Option("window"), choices.window)) > MAX_WINDOW:
        raise TanulError(f"A window has at most {MAX_WINDOW:,} rows, not {window:,}.")
    table, cells = read_with_targets(data, y, list(choices.target), reading)
    answers, named = (
        Answers.read(cells, table, choices),
        table.find([choices.group] if choices.group else []),
    )
    others = [c for c in table.cells.columns if c not in (*named, *table.find(choices.drop))]
    clock = series.find_clock(table, choices.time, others)
    apart = [*named, *([clock.name] if clock else [])]
    recordings = named or _recordings(table, [n for n in others if n not in apart], clock, choices)
    columns = Columns.read(table, choices, [*apart, *recordings])
    panel = _in_order(table, recordings, clock)

    # Whole recordings or stretches are held out, and no window reaches into the next.
    parts, new = _parts(panel, answers)
    at, first = panel.steps[answers.rows], np.flatnonzero(np.diff(parts, prepend=-1))
    depth = at - first[first.searchsorted(at, "right") - 1] + 1 - window
    stride = max(
        min(window // 4, len(at) // 2000), len(at) * window * len(others) // MOST_NUMBERS, 1
    )
    kept = np.flatnonzero((depth >= 0) & (depth % stride == 0))
    if len(np.unique(parts[at[kept]])) < 2 or len(kept) < FEWEST_WINDOWS:
        raise TanulError(f"{counted(len(at), 'row')} are too few for windows of {window:,}.")
    answers = replace(
        answers, cells=answers.cells[kept], values=answers.values[kept],
        weights=answers.weights[kept], rows=answers.rows[kept],
    )  # fmt: skip
    found = Structure(copies.leaders(parts[at[kept]]), new)
    split = replace(answers, given=len(kept)).split(
        found, replace(choices, recipe=1), False, choices.test
    )
    inputs = columns.fit(answers.rows[split.training], table.notes)
    target = answers.fit(split.training, table)
    schema = LogSchema(target, table.cells.columns, inputs, recordings, clock, window)
    samples = Samples(np.asarray(schema.cut(replace(table, notes=[]), panel, at[kept]).x))
    return Prepared(schema, samples, answers, split, columns.left_out, table.notes, found)


def _recordings(
    table: Table, names: list[str], clock: series.Clock | None, choices: Choices
) -> list[str]:
    """Columns within which the clock does not repeat, or one with a name like "subject"."""
    if choices.independent:
        return []
    found = keys.keys_by_time(table, names, series.read_times(clock, table), keep_case=False)
    return found or [name for name in names if subjects.names_subjects(name)][:1]


def _parts(panel: Panel, answers: Answers) -> tuple[Indices, str]:
    """For each step, its recording if there are several, and else its stretch of the log."""
    if len(panel.ends) >= 4:
        return panel.series, "for a new recording"
    strata = np.zeros(len(panel.rows), np.int64)
    strata[panel.steps[answers.rows]] = answers.strata()
    stretches = order.stretches(np.arange(float(len(strata))), strata, order.STRETCHES)
    return stretches * len(panel.ends) + panel.series, "for a new stretch of the log"
