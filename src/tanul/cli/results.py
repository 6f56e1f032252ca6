"""What the commands print."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from tanul.data.scaling import Floats
from tanul.model import Model
from tanul.model.kinds.columns import ColumnSchema
from tanul.model.outputs import unwrapped
from tanul.model.summary import describe_scores


def training(model: Model, path: Path) -> dict[str, Any]:
    """The summary, for scripts."""
    inputs = model.schema.inputs if isinstance(model.schema, ColumnSchema) else []
    return {
        "model": str(path),
        "task": model.task,
        "targets": model.schema.target_names,
        "classes": model.classes_.tolist() if model.task == "classification" else None,
        "inputs": {one.column.name: one.column.kind for one in inputs},
        "input_shape": model.schema.shape,
        **asdict(model.run),
        "scores": unwrapped(model.run.scores),
    }


def evaluation(model: Model, scores: dict[str, Any]) -> str:
    names = model.schema.target_names
    return describe_scores(model.schema, {names[0]: scores} if len(names) == 1 else scores)


def predictions(
    model: Model, answers: Floats, probabilities: bool, coverage: float | None
) -> pl.DataFrame:
    """The columns to add to the table."""
    targets = model.schema.target_names
    names = ["prediction"] if len(targets) == 1 else [f"prediction_{name}" for name in targets]
    added = dict(zip(names, model.decide(answers).reshape(-1, len(names)).T, strict=True))
    if probabilities:
        model.check_classes()
        titles = [f"probability_{label}" for label in model.classes_]
        added.update(zip(titles, answers.round(6).T, strict=True))
    if coverage is not None:
        for name, values, margin in zip(names, answers.T, model.margins(coverage), strict=False):
            added[name.replace("prediction", "lower", 1)] = values - margin
            added[name.replace("prediction", "upper", 1)] = values + margin
    return pl.DataFrame(added)
