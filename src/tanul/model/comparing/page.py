"""The page that `Comparison.report` writes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.data.scaling import Floats
from tanul.data.split import Indices
from tanul.data.targets import Classes
from tanul.model.comparing.folds import Material
from tanul.model.comparing.ranking import Trial
from tanul.model.comparing.regions import decision_regions
from tanul.model.reporting import MOST_CLASSES
from tanul.report.blocks import Chart, Document, Item, Line, Section, Table, Text
from tanul.report.figures import printable

MOST_DOTS = 600


def document(
    lead: str, ranking: list[Item], trials: dict[str, Trial], truth: NDArray[Any], data: Material
) -> Document:
    schema, sections = data.whole.schema, [Section("Ranking", [*ranking])]
    if isinstance(schema.target, Classes):
        labels = [printable(str(label), 24) for label in schema.target.labels]
        sections.append(_confusions(trials, truth, labels))
        sections += decision_regions(data, list(trials), labels)
    else:
        about = f"Of {schema.target_names[0]!r}. The nearer a dot is to the line, the better."
        charts = [_against_actual(name, trial.answers, truth) for name, trial in trials.items()]
        sections.append(Section("Predicted against actual", [Text(about), charts]))
    return Document("Which method does best", lead, sections)


def _confusions(trials: dict[str, Trial], truth: Indices, labels: list[str]) -> Section:
    sizes = np.bincount(truth, minlength=len(labels))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES])
    names, tables = [labels[k] for k in shown], list[Item]()
    for method, trial in trials.items():
        said = trial.answers.argmax(axis=1)
        counts = np.array([np.bincount(said[truth == k], minlength=len(labels)) for k in shown])
        rows = [[labels[k], *(f"{n:,}" for n in counts[i, shown])] for i, k in enumerate(shown)]
        shares = counts[:, shown] / np.maximum(sizes[shown, None], 1)
        tables.append(Table(["actual ↓", *names], rows, method, words=1, shades=shares.tolist()))
    about = "Rows are the actual classes and columns the predicted ones, so the diagonal is right."
    about += f" These are the commonest {len(shown)} classes." * (len(shown) < len(labels))
    return Section("Confusion matrices", [Text(about), tables])


def _against_actual(method: str, answers: Floats, truth: Floats) -> Item:
    some, ends = slice(None, None, len(truth) // MOST_DOTS + 1), np.sort(truth[:, 0])[[0, -1]]
    lines = [Line(truth[some, 0], answers[some, 0], style="dots"), Line(ends, ends, style="dashed")]
    return Chart(method, "actual", "predicted", lines)
