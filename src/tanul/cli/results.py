"""What the commands print."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from tanul.data.table import Table
from tanul.model import Model
from tanul.model.outputs import unwrapped
from tanul.model.summary import describe_scores


def training(model: Model, path: Path) -> dict[str, Any]:
    """The summary, for scripts."""
    return {
        "model": str(path),
        "task": model.task,
        "targets": model.schema.target_names,
        "classes": model.classes_.tolist() if model.task == "classification" else None,
        "inputs": {one.column.name: one.column.kind for one in model.schema.inputs},
        **asdict(model.run),
        "scores": unwrapped(model.run.scores),
    }


def evaluation(model: Model, scores: dict[str, Any]) -> str:
    names = model.schema.target_names
    return describe_scores({names[0]: scores} if len(names) == 1 else scores)


def predictions(model: Model, table: Table, probabilities: bool) -> pl.DataFrame:
    """The columns to add to the table."""
    targets = model.schema.target_names
    names = ["prediction"] if len(targets) == 1 else [f"prediction_{name}" for name in targets]
    predicted = model.predict(table).reshape(-1, len(names))
    added = pl.DataFrame(dict(zip(names, predicted.T, strict=True)))
    if not probabilities:
        return added
    shares = model.predict_proba(table).round(6)
    titles = [f"probability_{label}" for label in model.classes_]
    return added.hstack(pl.DataFrame(dict(zip(titles, shares.T, strict=True))))
