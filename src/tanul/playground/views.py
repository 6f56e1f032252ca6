"""What is drawn, as JSON data. Pictures are one byte a cell, in base64."""

from base64 import b64encode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.inspection.metrics import SMALLEST_PROBABILITY, score
from tanul.inspection.predictors import Predictor, decide
from tanul.model import outputs
from tanul.model.methods import METHODS
from tanul.model.sandbox.problem import Problem
from tanul.playground.plane import MOST_DOTS, Plane, span
from tanul.playground.practice import Practice
from tanul.playground.settings import RIVALS
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.targets import Classes, Quantities
from tanul.report.spelling import spelled
from tanul.typing import Floats

Json = dict[str, Any]
FEWEST_TO_JUDGE = 10  # epochs
MOST_ENDS = 8  # input and output units that are drawn


def plain(numbers: Any) -> Any:
    """Lists and floats. JSON has no NaN and no infinity."""
    return np.nan_to_num(np.asarray(numbers, np.float64)).tolist()


def _picture(levels: NDArray[Any]) -> str:
    return b64encode(np.nan_to_num(levels).clip(0, 255).round().astype(np.uint8).tobytes()).decode()


def labels(problem: Problem) -> list[str]:
    return list(map(str, problem.target.labels)) if isinstance(problem.target, Classes) else []


def shown_inputs(plane: Plane) -> list[int]:
    """The input units that are drawn. The plane's axes come first, then other columns."""
    schema = plane.problem.schema
    columns = [*plane.drawn, *range(min(len(schema.inputs), MOST_ENDS))]
    wanted = [
        *(schema.feature_indices(k)[0] for k in columns),
        *range(min(schema.width, MOST_ENDS)),
    ]
    return sorted(list(dict.fromkeys(wanted))[:MOST_ENDS])


def _beyond_the_playground(problem: Problem) -> list[str]:
    found = []
    if problem.has_prose:
        found.append("The command tanul train also learns from free text.")
    if any(one.column.kind == "date" for one in problem.schema.inputs) and not labels(problem):
        found.append("For the dates after the last, the command tanul forecast does better.")
    return found


def scene(plane: Plane) -> Json:
    """What stays the same while the network learns."""
    problem, schema = plane.problem, plane.problem.schema
    rows = np.sort(np.random.default_rng(0).permutation(len(problem.values))[:MOST_DOTS])
    units = schema.feature_names()
    inputs = [
        {
            "name": one.column.name,
            "kind": one.column.kind,
            "levels": one.encoder.levels or None,
            "typical": typical,
            "hasTimes": one.column.kind == "date" and bool(np.nansum(values % 1)),
            "isPercent": is_percent,
            "decimal": getattr(one.column, "decimal", None) or ".",
        }
        for one, typical, values, is_percent in zip(
            schema.inputs, plain(plane.typical), problem.values.T, problem.in_percent, strict=True
        )
    ]
    return {
        "inputs": inputs,
        "units": [units[index] for index in shown_inputs(plane)],
        "sizes": {"inputs": schema.width, "outputs": problem.outputs},
        "target": schema.target_names[0],
        "labels": labels(problem),
        "span": None if schema.has_classes else span(problem.truth),
        "axes": plane.drawn,
        "ranges": plane.ranges,
        "side": plane.side,
        "smallSide": plane.small_side,
        "dots": plain(plane.points(rows)),
        "truth": plain(problem.truth[rows].ravel()),
        "isTest": problem.is_test[rows].tolist(),
        "rows": [len(problem.training), len(problem.test)],
        "notes": spelled(problem.notes) + _beyond_the_playground(problem),
        "rivals": rivals(problem),
    }


def answers(predictor: Predictor, problem: Problem, x: NDArray[Any]) -> Floats:
    return outputs.answers(predictor, problem.target, Samples(x))


def result(predictor: Predictor, plane: Plane) -> Json:
    """The map, and the accuracy or RMSE on the training rows and on any test rows."""
    problem, scores = plane.problem, []
    for x, rows in ((problem.x, problem.training), (problem.test_x, problem.test)):
        said = answers(predictor, problem, x)
        for own in score(problem.target, said, problem.truth[rows], None, predictor).values():
            scores += [own.get("accuracy", own.get("rmse"))]
    said = answers(predictor, problem, plane.grid)
    view: Json = {"scores": plain(scores)}
    if problem.schema.has_classes:
        second, first = np.sort(said, axis=1)[:, -2:].T
        chosen = decide(predictor, said, problem.target)
        # By the log of the odds, since probabilities near 1 would all look the same.
        odds = np.log(first / np.maximum(second, SMALLEST_PROBABILITY))
        lead = np.where(chosen >= 0, odds / (odds + 3), 0)
        return view | {"classes": _picture(chosen), "levels": _picture(255 * lead)}
    low, high = span(problem.truth)
    line = plain(said.ravel()) if len(plane.drawn) == 1 else None
    return view | {"levels": _picture(255 * (said - low) / (high - low)), "line": line}


def frame(practice: Practice, plane: Plane) -> Json:
    """The network as it is now. A neuron's map runs from −1 to 1, or further if it does."""
    twin, problem, inputs = practice.twin, practice.problem, shown_inputs(plane)
    layers = [twin.predict(plane.small_grid, layer=k) for k in range(len(practice.layers))]
    layers = [plane.small_grid[:, inputs], *layers[:-1], layers[-1][:, :MOST_ENDS]]
    if problem.schema.has_classes and problem.outputs == 1:
        layers[-1] = 2 * layers[-1] - 1  # from the first class to the second
    if isinstance(problem.target, Quantities):  # in the colours of the large map
        layers[-1] = np.interp(problem.target.scaler.undo(layers[-1]), span(problem.truth), [-1, 1])
    maps = [_picture(127.5 * (1 + a / np.maximum(np.abs(a).max(axis=0), 1)).T) for a in layers]
    weights = [w for w in twin.get_weights() if w.ndim == 2]
    weights[0] = weights[0][inputs]
    weights[-1] = weights[-1][:, :MOST_ENDS]
    parts = (problem.x, problem.y), (problem.test_x, problem.test_y)
    losses = [twin.loss(x, y, practice.loss) for x, y in parts if len(x)]
    return result(twin, plane) | {
        "epoch": practice.epochs,
        "isRuined": practice.epochs >= FEWEST_TO_JUDGE and losses[0] > 1.05 * practice.first_loss,
        "diverged": practice.diverged,
        "losses": plain(losses),
        "loss": practice.loss,
        "count": twin.parameter_count,
        "weights": [plain(w.round(3)) for w in weights],
        "maps": maps,
    }


def rivals(problem: Problem) -> list[str]:
    return [name for name in RIVALS if problem.target.task in METHODS[name].tasks]
