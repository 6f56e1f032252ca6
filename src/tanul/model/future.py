"""The forecast of each series, with its dates and its interval."""

import numpy as np
import polars as pl

from tanul.errors import TanulError
from tanul.inspection.intervals import conformal_margins
from tanul.io.table import distinct_names
from tanul.messages import Count, Message, quoted
from tanul.model.backtest import horizon
from tanul.model.run import Run
from tanul.model.schemas.forecast import HorizonSchema, Series
from tanul.network import Network
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.timeline.clock import Times
from tanul.typing import Floats, Indices

ADDED = "prediction", "lower", "upper"


def with_limits(
    network: Network, schema: HorizonSchema, run: Run, windows: Samples, coverage: float
) -> Floats:
    """The forecast, the lower limit and the upper one, each (windows, horizon)."""
    (margin,) = conformal_margins(run.residuals, 1, coverage)
    forecasts, spreads = horizon(network, schema, windows)
    widths = np.maximum.accumulate(margin * spreads * run.widths, axis=1)
    lowest = schema.target.bounds[0][0] if schema.target.bounds else -np.inf
    return np.array([forecasts, np.maximum(forecasts - widths, lowest), forecasts + widths])


def origins_of(series: Series) -> Indices:
    """Each series goes on from its last value."""
    panel, notes = series.panel, series.table.notes
    if not panel.lengths.any():
        raise TanulError("No row has a value to forecast from.")
    if empty := int(np.count_nonzero(panel.lengths == 0)):
        notes.append(Message(f"Left out {empty:,} of the series, for having no value."))
    return panel.ends[panel.lengths > 0]


def times_after(schema: HorizonSchema, series: Series, origins: Indices) -> Times:
    """Without a clock, these count the rows of each series from 1."""
    panel, step = series.panel, schema.step
    if schema.clock is None:
        numbers = (panel.ages[origins, None] + np.arange(2.0, schema.ahead + 2)).ravel()
        return Times(numbers, numbers)
    last = Times(*(times[panel.rows[origins]] for times in panel.times))
    return step.after(last, schema.ahead, schema.clock, panel.times.local[panel.rows])


def future(
    network: Network, schema: HorizonSchema, run: Run, series: Series, coverage: float
) -> pl.DataFrame:
    origins, table = origins_of(series), series.table
    check_known(schema, series, origins)
    numbers = with_limits(network, schema, run, schema.cut(series, origins), coverage)
    rows = np.repeat(series.panel.rows[origins], schema.ahead)
    times = times_after(schema, series, origins)
    columns = [table.column(name).gather(rows).alias(name) for name in schema.series]
    if schema.clock:
        columns += schema.clock.columns(times)
    else:
        columns.append(pl.Series("step", times.local, pl.Int64))
    columns += [pl.Series(name, own.ravel()) for name, own in zip(ADDED, numbers, strict=True)]
    names = distinct_names([one.name for one in columns[::-1]])[::-1]
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def check_known(schema: HorizonSchema, series: Series, origins: Indices) -> None:
    if not schema.known:
        return
    panel, names = series.panel, quoted(schema.input_names[: schema.known])
    steps = origins[:, None] + np.arange(1, schema.ahead + 1)
    missing = int(
        np.count_nonzero(
            ~np.isin(steps, panel.steps) | (steps >= panel.starts[panel.series[origins] + 1, None])
        )
    )
    if missing == steps.size:
        raise TanulError(
            f"The forecast needs {names} for the next {schema.ahead:,} steps. Add those rows, "
            f"with {schema.target_names[0]!r} empty."
        )
    if missing:
        told = f" to come, so {names} stays as it was before."
        series.table.notes.append(Message("There is no row for ", Count(missing, "step"), told))


def check_fits(network: Network, schema: HorizonSchema, run: Run) -> None:
    """For a model from a file."""
    shapes = [stage.output.shape for stage in network.architecture.stages]
    if shapes[-2:-1] != [(2 * schema.ahead,)] or len(run.widths) != schema.ahead:
        raise TanulError("The file does not describe a valid model: its horizon does not fit.")
