"""The page that `Comparison.report` writes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.comparison.folds import Dataset
from tanul.comparison.regions import decision_regions
from tanul.inspection.confusion import about_confusion, confusion_table
from tanul.preprocessing.targets import Classes
from tanul.report.blocks import Chart, Document, Item, Line, Section, Text
from tanul.report.figures import printable
from tanul.typing import Floats, Indices

TITLE, MOST_DOTS = "Which method does best", 600


def document(
    lead: str, ranking: list[Item], answers: dict[str, Floats], truth: NDArray[Any], data: Dataset
) -> Document:
    schema, sections = data.whole.schema, [Section("Ranking", [*ranking])]
    if isinstance(schema.target, Classes):
        labels = [printable(str(label), 24) for label in schema.target.labels]
        sections.append(_confusions(answers, truth, labels))
        sections += decision_regions(data, list(answers), labels)
    else:
        about = f"Of {schema.target_names[0]!r}. The nearer a dot is to the line, the better."
        charts = [_against_actual(name, own, truth) for name, own in answers.items()]
        sections.append(Section("Predicted against actual", [Text(about), charts]))
    return Document(TITLE, lead, sections)


def _confusions(answers: dict[str, Floats], truth: Indices, labels: list[str]) -> Section:
    tables: list[Item] = [
        confusion_table(truth, own.argmax(axis=1), labels, method)
        for method, own in answers.items()
    ]
    return Section("Confusion matrices", [Text(about_confusion(len(labels))), tables])


def _against_actual(method: str, answers: Floats, truth: Floats) -> Item:
    some, ends = slice(None, None, len(truth) // MOST_DOTS + 1), np.sort(truth[:, 0])[[0, -1]]
    lines = [Line(truth[some, 0], answers[some, 0], style="dots"), Line(ends, ends, style="dashed")]
    return Chart(method, "actual", "predicted", lines)
