"""One training row's way forward and backward, in the words and numbers of `explain`."""

import re
from collections.abc import Sequence

import numpy as np

from tanul.explanation import working
from tanul.explanation.lesson import passes
from tanul.explanation.lesson.result import Draft
from tanul.explanation.working import Step
from tanul.playground.plane import Plane
from tanul.playground.practice import Practice
from tanul.playground.views import Json, plain, shown_inputs
from tanul.report.notation import as_mathml, as_text


def walk(practice: Practice, plane: Plane, row: int, lang: str) -> Json:
    """A stage for each layer forward, one for the cost, and one for each layer backward."""
    problem, network = practice.problem, working.readable_copy(practice.twin)
    row %= len(problem.x)
    x, y = problem.x[[row]].astype(float), problem.y[[row]].astype(float)
    if problem.schema.has_classes:
        y = np.eye(problem.target.width)[y.astype(int), -problem.outputs :]
    found = [
        *working.weights(network),
        *working.forward(network, x),
        *working.backward(network, x, y, practice.loss),
    ]
    steps, draft, last = {step.key: step for step in found}, Draft(lang), len(practice.layers)
    helpers = [step for step in found if re.fullmatch(r"[tu]\d+", step.key)]

    def stage(way: str, column: int, keys: list[str], lit: str) -> Json:
        own = _with_helpers([steps[key] for key in keys if key in steps], helpers)
        numbers = steps[lit].numbers[0]
        return {
            "way": way,
            "column": column,
            "why": draft.say(f"{way}_why"),
            "values": plain(numbers if column else numbers[shown_inputs(plane)]),
            "equations": [_equation(draft, step) for step in own[: passes.MOST_STEPS]],
        }

    stages = [stage("forward", 0, ["X"], "X")]
    for n in range(1, last + 1):
        output = "y_hat" if n == last else f"a{n + 1}"
        keys = [f"z{n + 1}", output, f"W{n}", f"b{n}"]
        stages.append(stage("forward", n, keys, output if output in steps else keys[0]))
    stages.append(stage("cost", last, ["y_hat", "y", "J"], "y_hat"))
    for n in range(last, 0, -1):
        keys = [f"delta{n + 1}", f"slope_z{n + 1}", f"dJ_dW{n}", f"dJ_db{n}"]
        stages.append(stage("backward", n, keys, keys[0]))
    known = problem.training[[row]]  # with one input, the target runs up the map
    point = plain([*plane.points(known)[0], *problem.truth[known].ravel()][:2])
    return {"row": row, "place": point, "stages": stages}


def _with_helpers(steps: list[Step], helpers: Sequence[Step]) -> list[Step]:
    """A long formula has parts with names of their own, which must stand beside it."""
    waiting = list(steps)
    while waiting:
        formula = waiting.pop().formula
        named = re.findall(r"\w+", as_text(formula)) if formula else []
        keys = {step.key for step in steps}
        new = [one for one in helpers if one.key in named and one.key not in keys]
        steps, waiting = steps + new, waiting + new
    return steps


def _equation(draft: Draft, step: Step) -> Json:
    one = passes.equation(draft, step)
    math = as_mathml(one.formula, draft.say("decimal"))
    return {"math": math, "caption": one.caption, "shape": one.shape, "cells": one.cells}
