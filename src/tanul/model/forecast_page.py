"""The page of a forecaster: its error at each step, and each series with its forecast."""

import numpy as np

from tanul.messages import quoted
from tanul.model import future
from tanul.model.backtest import Backtest
from tanul.model.run import Run
from tanul.model.summary import Summary
from tanul.network import Network
from tanul.report.blocks import Chart, Document, Item, Line, Section, Table, Text
from tanul.report.figures import printable, rounded
from tanul.typing import Floats, Indices

MOST_DRAWN, MOST_LISTED, COVERAGE = 24, 200, 0.9


def document(
    network: Network, run: Run, summary: Summary, backtest: Backtest, is_given: bool
) -> Document:
    errors, naive, sizes = backtest.by_series()
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = errors / sizes
    order = np.argsort(-np.nan_to_num(shares, nan=-1), kind="stable")
    order = order[backtest.series.panel.lengths[order] > 0]
    sections = [_forecasts(network, run, backtest, order), summary.section(run.notes, [])]
    sections += _by_step(backtest)
    if len(order) > 1:
        sections.append(_by_series(backtest, order, np.array([errors, naive, shares])))
    source = "the data given" if is_given else "its latest steps, which a first model had not seen"
    names = [one.name for one in backtest.schema.wide] or backtest.schema.target_names
    return Document(f"Forecasting {quoted(names, most=3)}", f"Tested on {source}.", sections)


def _names(backtest: Backtest, chosen: Indices) -> list[str]:
    schema, series = backtest.schema, backtest.series
    if not schema.series:
        return schema.target_names
    keys = series.table.cells[series.table.find(schema.series)]
    rows = keys[series.panel.rows[series.panel.starts[chosen]]].rows()
    named = [""] if schema.wide else [f"{name} " for name in schema.series]
    return [", ".join(f"{a}{b}" for a, b in zip(named, row, strict=True)) for row in rows]


def _forecasts(network: Network, run: Run, backtest: Backtest, order: Indices) -> Section:
    schema, series, drawn = backtest.schema, backtest.series, order[:MOST_DRAWN]
    panel, clock, charts = series.panel, schema.clock, list[Item]()
    origins = panel.ends[drawn]
    numbers = future.with_limits(network, schema, run, schema.cut(series, origins), COVERAGE)
    times = future.times_after(schema, series, origins).local.reshape(len(drawn), -1)
    longest = max(6 * schema.ahead, 3 * schema.period, 60)
    for k, (name, end) in enumerate(zip(_names(backtest, drawn), origins, strict=True)):
        past = np.arange(end - min(panel.ages[end], longest), end + 1)
        x = panel.times.local[panel.rows[past]] if clock else panel.ages[past] + 1.0
        ahead = np.append(x[-1], times[k])
        own = np.column_stack([np.full(3, panel.values[end]), numbers[:, k]])
        lines = [
            Line(x.astype(float), panel.values[past], "history"),
            Line(ahead, own[0], "forecast"),
        ]
        lines.append(Line(ahead, own[1:], f"{COVERAGE:.0%} interval", "band"))
        axes = clock.column.name if clock else "step", schema.target_names[0]
        charts.append(Chart(name, *axes, lines, dates=bool(clock and clock.has_dates)))
    about = "The band should hold nine values in ten."
    if len(order) > 1:
        about += " The series with the largest error for its size comes first."
        about += f" These are {len(drawn)} of {len(order):,}." * (len(order) > len(drawn))
    return Section("Forecasts", [Text(about), charts])


def _by_step(backtest: Backtest) -> list[Section]:
    scores = backtest.scores()
    if len(scores.get("mae", ())) < 2:
        return []
    steps = np.arange(1.0, len(scores["mae"]) + 1)
    lines = [Line(steps, np.array(scores["mae"]), "this model")]
    lines.append(Line(steps, np.array(scores["baseline_mae"]), backtest.schema.guess, "dashed"))
    chart = Chart("The backtest", "steps ahead", "mean error", lines, span=(0, 0))
    return [Section("The error at each step", [chart])]


def _by_series(backtest: Backtest, order: Indices, figures: Floats) -> Section:
    listed = order[:MOST_LISTED]
    rows = [
        [
            printable(name, 60),
            *(["", "", ""] if np.isnan(own) else [rounded(own), rounded(naive), f"{share:.1%}"]),
        ]
        for name, own, naive, share in zip(
            _names(backtest, listed), *figures[:, listed], strict=True
        )
    ]
    headings = ["series", "mean error", backtest.schema.guess, "error over size"]
    caption = f"The worst {len(listed)} of {len(order):,}." * (len(order) > len(listed))
    return Section("Each series", [Table(headings, rows, caption, words=1)])
