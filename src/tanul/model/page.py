"""The page that `Model.report` writes. Each function gives one section, or a part of one."""

from collections.abc import Callable

import numpy as np
import polars as pl

from tanul.inspection.confusion import about_confusion, confusion_table
from tanul.inspection.dependence import Dependence, partial_dependence, value_grid
from tanul.inspection.detection import curve
from tanul.inspection.held_out import HeldOut
from tanul.inspection.importance import permutation_importance
from tanul.inspection.metrics import probability_of_truth
from tanul.inspection.predictors import decide, has_probabilities
from tanul.messages import counted, quoted
from tanul.model.occlusion import occlusion_map
from tanul.model.run import Run
from tanul.model.schemas.base import Schema
from tanul.model.schemas.forecast import ForecastSchema
from tanul.model.schemas.table import TableSchema
from tanul.model.summary import Summary, score_tables
from tanul.network import Network
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.scaling import Scaler
from tanul.preprocessing.targets import Classes
from tanul.report.blocks import Block, Chart, Document, Item, Line, Section, Table, Text, Tiles
from tanul.report.figures import figure, printable, rounded
from tanul.training import History
from tanul.typing import Floats, Indices

MOST_ANSWERS = 2_000_000  # samples × targets or classes
MOST_DOTS, MOST_TARGETS, MOST_COLUMNS = 1500, 48, 24
WORST_ROWS, COLUMNS_OF_WORST, LINES_OF_EFFECT = 10, 4, 3
REASONED_ROWS, REASONS, WORST_PICTURES = 4, 6, 6


def document(
    schema: Schema, run: Run, history: History, summary: Summary, all_rows: HeldOut,
    explain: Callable[[Samples], pl.DataFrame], is_given: bool,
) -> Document:  # fmt: skip
    """`is_given` tells whether the rows are the user's, and not those held out in training."""
    rows = all_rows.at_most(MOST_ANSWERS // schema.target.width)
    count = counted(len(rows.truth), schema.sample)
    count += "" if rows is all_rows else f", drawn at random from {len(all_rows.truth):,}"
    source = "the data given" if is_given else "data held out in training"
    new_scores = (
        score_tables(schema, rows.scores(), run, " of the data given", {}) if is_given else []
    )
    sections = [summary.section(run.notes, new_scores)]
    if history.loss:
        sections.append(_curves(history, schema, run))
    sections.append(
        _confusion(rows, run, is_given) if schema.has_classes else _against_actual(schema, rows)
    )
    sections += _finding(rows)
    leading: list[int] = []
    if isinstance(schema, TableSchema) and len(rows.truth) > 1:
        rises = permutation_importance(rows, column_features(schema))
        leading = [schema.input_names.index(name) for name in list(rises)[:MOST_COLUMNS]]
        sections += [_importance(schema, rows, rises), _effects(schema, rows, leading)]
        if has_probabilities(rows.predictor) or not schema.has_classes:
            sections.append(_reasons(schema, rows.at_most(REASONED_ROWS), explain))
    sections.append(_worst(schema, rows, leading[:COLUMNS_OF_WORST]))
    title = f"Predicting {quoted(schema.target_names, most=3)}"
    return Document(title, f"How the model does on {source}: {count}.", sections)


def column_features(schema: TableSchema) -> dict[str, list[int]]:
    return {name: schema.feature_indices(k) for k, name in enumerate(schema.input_names)}


def _curves(history: History, schema: Schema, run: Run) -> Section:
    lines = [Line(np.arange(1.0, len(history.loss) + 1), np.array(history.loss), "training")]
    if history.validation_loss:
        watched, losses = np.array(history.watched, float), np.array(history.validation_loss)
        best = watched == history.best_epoch
        lines += [Line(watched, losses, "validation", "dashed")]
        lines += [Line(watched[best], losses[best], "the epoch kept", "point")]
    loss = "cross-entropy" if schema.has_classes else "squared error, scaled"
    chart = Chart("One member" if run.members else "The network", "epoch", loss, lines)
    about = (
        "The loss after each pass through the data. Where it falls in training but rises in "
        "validation, the network is learning its data by heart."
    )
    return Section("Learning curves", [Text(about), chart])


def _against_actual(schema: Schema, rows: HeldOut) -> Section:
    shown, charts = rows.at_most(MOST_DOTS), list[Item]()
    for k, name in enumerate(schema.target_names[:MOST_TARGETS]):
        actual = shown.truth[:, k]
        ends = np.array([actual.min(), actual.max()])
        dots = Line(actual, shown.predicted[:, k], counted(len(actual), schema.sample), "dots")
        lines = [dots, Line(ends, ends, "no error", "dashed")]
        charts.append(Chart(name, "actual", "predicted", lines))
    about = "The nearer a dot is to the line, the better its prediction."
    about += _only(len(charts), schema.target.width, "first {} of {} targets")
    return Section("Predicted against actual", [Text(about), charts])


def _confusion(rows: HeldOut, run: Run, is_given: bool) -> Section:
    labels, guessed = _output_names(rows), decide(rows.predictor, rows.predicted, rows.target)
    table = confusion_table(rows.truth, guessed, labels, "Predicted →")
    about, here = about_confusion(len(labels)), f"{np.mean(guessed == rows.truth):.1%}"
    if any(f"{own.get('accuracy', 0):.1%}" != here for own in run.scores.values()):
        about += f" Of these rows {here} are right."
        if run.members and not is_given:
            about += (
                " Each was answered by only those members that had not seen it. The summary allows"
                " for what all of them gain together, and gives the most cautious of its tests."
            )
        else:
            about += " The model's own figure, in the summary, is from other rows."
    return Section("Confusion matrix", [Text(about), table])


def _finding(rows: HeldOut) -> list[Section]:
    """The ROC curve, and precision against recall, for the class that is sought."""
    target = rows.target
    if not isinstance(target, Classes) or target.sought is None:
        return []
    hits = rows.truth == target.sought
    if not (has_probabilities(rows.predictor) and 0 < hits.sum() < len(hits)):
        return []
    _, found, false = curve(rows.predicted[:, target.sought], hits)
    said = decide(rows.predictor, rows.predicted, target) == target.sought
    # The last point is that of the model's own threshold.
    some = np.unique(np.linspace(0, len(found) - 1, MOST_DOTS).astype(int))
    found, false = (
        np.append(found[some], (said & hits).sum()),
        np.append(false[some], (said & ~hits).sum()),
    )
    recall, alarms = found / hits.sum(), false / (~hits).sum()
    precision, ends = found / np.maximum(found + false, 1), np.array([0.0, 1.0])

    def chart(title: str, labels: tuple[str, str], x: Floats, y: Floats, guess: Floats) -> Chart:
        lines = [Line(x[:-1], y[:-1], "any threshold"), Line(ends, guess, "guessing", "dashed")]
        return Chart(title, *labels, [*lines, Line(x[-1:], y[-1:], "this model", "point")])

    about = (
        "A lower threshold finds more of them, which is the recall, but raises more false alarms. "
        "The precision is the share of alarms that are true."
    )
    charts: list[Item] = [
        chart("ROC curve", ("others taken for it", "recall"), alarms, recall, ends),
        chart("Precision", ("recall", "precision"), recall, precision, np.full(2, hits.mean())),
    ]
    label = quoted([target.labels[target.sought]])
    return [Section(f"Finding {label}", [Text(about), charts])]


def _importance(schema: TableSchema, rows: HeldOut, rises: dict[str, float]) -> Section:
    shown = dict(list(rises.items())[:MOST_COLUMNS])
    for_classes = "log loss" if has_probabilities(rows.predictor) else "share of mistakes"
    error = for_classes if schema.has_classes else "RMSE"
    error += ", in standard deviations" * (len(schema.target_names) > 1)
    about = (
        "How much the error rises when one column is shuffled among the rows. Columns that say "
        "the same thing can stand in for each other, and then each looks less important."
    ) + _only(len(shown), len(rises), "most important {} of {} columns")
    decimals = int(np.clip(2 - np.floor(np.log10(max(map(abs, rises.values())) or 1)), 0, 15))
    lines = [[printable(n, 30), figure(rise, form=f"z,.{decimals}f")] for n, rise in shown.items()]
    table = Table(["column", f"rise in {error}"], lines, words=1, bars=list(shown.values()))
    return Section("Importance", [Text(about), table])


def _effects(schema: TableSchema, rows: HeldOut, columns: list[int]) -> Section:
    about = (
        "The mean prediction if every row had this value in the column, and kept its other values. "
        "It shows what the model has learned, which need not be a cause. "
        "Bars start at the mean prediction."
    ) + _only(len(columns), len(schema.inputs), "most important {} of {} columns")
    columns = [k for k in columns if schema.inputs[k].column.kind != "text"]
    effects = {k: found for k in columns if len((found := _dependence(schema, rows, k)).values)}
    # On scales of their own, the smallest effects would look as large as the largest.
    answers = np.vstack([rows.predicted.mean(axis=0), *(one.answers for one in effects.values())])
    spans = np.column_stack([answers.min(axis=0), answers.max(axis=0)])
    items = [_effect(schema, rows, k, found, spans) for k, found in effects.items()]
    return Section("Each input's effect", [Text(about), items])


def _dependence(schema: TableSchema, rows: HeldOut, k: int) -> Dependence:
    values = value_grid(schema.encoding.decode_column(k, rows.samples.x))
    encoded = schema.encoding.encode_column(k, values)
    return partial_dependence(rows, schema.feature_indices(k), values, encoded)


def _effect(schema: TableSchema, rows: HeldOut, k: int, found: Dependence, spans: Floats) -> Item:
    column, names, target = schema.inputs[k].column, _output_names(rows), schema.target
    title, moves = printable(column.name, 100), np.ptp(found.answers, axis=0)
    # Of many targets or classes, those that this column moves most.
    if isinstance(target, Classes):
        shown = [1] if target.width == 2 else sorted(np.argsort(-moves)[:LINES_OF_EFFECT])
        names = [f"P({printable(name, 30)})" for name in names]
    else:
        shown = [int(np.argmax(moves / target.deviation))]
    if column.kind == "category":
        j = max(shown, key=lambda j: moves[j])
        means = found.answers[:, j]
        lines = [[printable(v, 30), rounded(m)] for v, m in zip(found.values, means, strict=True)]
        bars, (low, high) = (means - found.usual[j]).tolist(), spans[j] - found.usual[j]
        span = min(low, 0), max(high, 0)
        return Table(["", names[j]], lines, title, words=1, bars=bars, span=span)
    x = found.values.to_numpy()
    is_class = schema.has_classes
    curves = [
        Line(x, found.answers[:, j], names[j] * is_class, colour=int(j) * is_class) for j in shown
    ]
    chance = "probability" if has_probabilities(rows.predictor) else "share of rows"
    y_label = chance if schema.has_classes else names[shown[0]]
    span = spans[shown].min(), spans[shown].max()
    return Chart(title, column.name, y_label, curves, span=span, dates=column.kind == "date")


def _reasons(
    schema: TableSchema, rows: HeldOut, explain: Callable[[Samples], pl.DataFrame]
) -> Section:
    found, tables = explain(rows.samples).to_numpy(), list[Item]()
    span = min(found[:, :-1].min(), 0), max(found[:, :-1].max(), 0)
    cells = [
        _cells(schema.encoding.decode_column(k, rows.samples.x), one.column.kind)
        for k, one in enumerate(schema.inputs)
    ]
    for i, (*moves, base) in enumerate(found.tolist()):
        shown = np.argsort(-np.abs(moves), kind="stable")[:REASONS]
        lines = [
            [printable(schema.input_names[k], 30), cells[k][i], rounded(moves[k])] for k in shown
        ]
        caption = f"Row {rows.rows[i] + 1}: from {rounded(base)} to {rounded(base + sum(moves))}"
        bars = [moves[k] for k in shown]
        tables.append(
            Table(["column", "value", "moves it by"], lines, caption, 2, bars=bars, span=span)
        )
    unit, target = f"the units of {schema.target_names[0]!r}", schema.target
    if isinstance(target, Classes):
        label = (
            "its likeliest class" if target.sought is None else repr(target.labels[target.sought])
        )
        unit = f"the log-odds of {label}"
    about = f"For a few rows: the columns that move the answer most from a usual one, in {unit}."
    return Section("Reasons", [Text(about), tables])


def _worst(schema: Schema, rows: HeldOut, columns: list[int]) -> Section:
    worst, headings, lines = _wrong_classes(rows) if schema.has_classes else _wrong_numbers(rows)
    names = [printable(rows.names[k], 80) if rows.names else f"{k + 1}" for k in rows.rows[worst]]
    lines = [[name, *line] for name, line in zip(names, lines, strict=True)]
    if isinstance(schema, TableSchema):
        for k in columns:
            column = schema.inputs[k].column
            headings.append(printable(column.name, 30))
            values = schema.encoding.decode_column(k, rows.samples.x).gather(worst)
            for line, cell in zip(lines, _cells(values, column.kind), strict=True):
                line.append(cell)
    about = (
        f"Where the model is furthest off, with {schema.sample}s counted from 1. "
        "Look at these for mistakes in the data, and for what the inputs do not tell."
    )
    first = schema.sample
    if isinstance(schema, ForecastSchema):
        first = "from row"
        about += f" The actual value comes {counted(schema.ahead, 'step')} after that row."
    blocks: list[Block] = [Text(about), Table([first, *headings], lines)]
    if not len(worst):
        blocks = [Text(f"None of these {schema.sample}s is wrong.")]
    if schema.data_kind == "images" and isinstance(rows.predictor, Network) and len(worst):
        about = (
            "Each picture, and beside it where the network looked: what it misses most if hidden."
        )
        blocks += [
            Text(about),
            [_looked_at(rows, *one) for one in zip(worst[:WORST_PICTURES], names, strict=False)],
        ]
    return Section(f"The worst {schema.sample}s", blocks)


def _looked_at(rows: HeldOut, index: int, name: str) -> Item:
    picture, heat = occlusion_map(rows, index)
    tiles = [picture, picture * (0.15 + 0.85 * heat[..., None])]
    return Tiles(
        name, [one if one.shape[-1] == 3 else one[..., 0] for one in tiles], (0, 1), photo=True
    )


Wrong = tuple[Indices, list[str], list[list[str]]]  # which samples, headings, and a line for each


def _wrong_classes(rows: HeldOut) -> Wrong:
    labels = [*(printable(name, 30) for name in _output_names(rows)), "(a new class)"]
    chances = probability_of_truth(rows.predicted, rows.truth)
    decided, order = (
        decide(rows.predictor, rows.predicted, rows.target),
        chances.argsort(stable=True),
    )
    worst = order[((decided != rows.truth) | (decided < 0))[order]][:WORST_ROWS]
    decisions = [*labels[:-1], "(unclassified)"]
    lines = [[labels[rows.truth[i]], f"{chances[i]:.1%}", decisions[decided[i]]] for i in worst]
    if not has_probabilities(rows.predictor):
        return worst, ["actual", "predicted"], [line[::2] for line in lines]
    return worst, ["actual", "its probability", "predicted"], lines


def _wrong_numbers(rows: HeldOut) -> Wrong:
    """With several targets, each row shows the one that it misses by the most deviations."""
    names, misses = _output_names(rows), rows.predicted - rows.truth
    sizes = np.abs(misses) / Scaler.fit(rows.truth).scale
    worst, lines = np.argsort(-sizes.max(axis=1), kind="stable")[:WORST_ROWS], []
    for i, j in zip(worst, sizes[worst].argmax(axis=1), strict=True):
        numbers = rows.truth[i, j], rows.predicted[i, j], misses[i, j]
        lines.append([names[j]] * (len(names) > 1) + [rounded(number) for number in numbers])
    return worst, ["target"] * (len(names) > 1) + ["actual", "predicted", "error"], lines


def _cells(values: pl.Series, kind: str) -> list[str]:
    def cell(value: str | float) -> str:
        if isinstance(value, str):
            return printable(value, 30)
        if kind == "date":
            return str(np.datetime64(int(np.floor(value + 0.01)), "D"))  # not 23:59 for midnight
        return rounded(value)

    if kind == "text":  # a model keeps only its scores
        return ["…"] * len(values)
    return ["∅" if value is None else cell(value) for value in values]


def _output_names(rows: HeldOut) -> list[str]:
    target = rows.target
    if isinstance(target, Classes):
        return [str(label) for label in target.labels]
    return [column.name for column in target.columns]


def _only(shown: int, count: int, which: str) -> str:
    return f" These are the {which.format(shown, f'{count:,}')}." if shown < count else ""
