"""The last two parts: learning and recall, then brute force and what can go wrong in descent."""

import numpy as np

from tanul.explanation import descents
from tanul.explanation.checking import Exercise
from tanul.explanation.descents import MILESTONES, STEPS, Explorer, Landscape
from tanul.explanation.lesson.material import Material
from tanul.explanation.lesson.opening import rows_table
from tanul.explanation.lesson.passes import weight_name
from tanul.explanation.lesson.result import Draft
from tanul.network import Network
from tanul.report.blocks import Chart, Line, Table
from tanul.typing import Floats

LIMIT = 5.0  # brute force tries each weight from −LIMIT to LIMIT
_SHOWN_STEPS = np.unique(np.geomspace(1, STEPS, 250).round().astype(int))


def the_curve(draft: Draft, exercise: Exercise, rate: float, costs: Floats) -> None:
    draft.section("learning")
    guess = float(((exercise.y - exercise.y.mean(axis=0)) ** 2).sum())
    draft.tell("learning_why", steps=STEPS, start=costs[0], end=costs[-1], guess=guess)
    if len(resting := np.flatnonzero(abs(costs / guess - 1) < 0.1)) > 200:
        draft.tell("plateau", first=int(resting[0]), last=int(resting[-1]))
    guessing = Line(np.array([1.0, STEPS]), np.full(2, guess), draft.say("guessing"), "dashed")
    chart = _curves(draft, "curve", [_curve(draft, rate, costs), guessing])
    rows = [[draft.figure(step), draft.figure(costs[step], ".6f")] for step in (0, *MILESTONES)]
    draft.add([chart, Table([draft.say("steps"), "J"], rows)])
    draft.facts["J_of_guessing"] = guess
    draft.facts["curve"] = {"steps": _SHOWN_STEPS, "J": costs[_SHOWN_STEPS]}

    def in_float64() -> dict[str, float]:
        exact, _ = descents.learn(exercise, rate, backend="numpy")
        return {str(step): exact[step] for step in MILESTONES}

    draft.slow_facts["J_after_steps"] = in_float64


def recall(draft: Draft, material: Material, trained: Network) -> None:
    inputs, outputs = material.scalers
    network = trained.copy(backend="numpy")
    known, new = (
        outputs.undo(network.predict(inputs.apply(x))) for x in (material.x, material.new_x)
    )
    draft.heading("recall")
    draft.tell("recall_why")
    draft.add(
        [
            rows_table(draft, material, material.x, known, draft.say("recall_known")),
            rows_table(draft, material, material.new_x, new, draft.say("recall_new")),
        ]
    )
    if material.classes_of is None:
        draft.tell("recall_limit", highest=material.y[:, 0].max())
    draft.facts["recall"] = {"x": material.new_x, "predictions": new, "of_the_table": known}


def brute_force(draft: Draft, explorer: Explorer, rate: float) -> None:
    network = explorer.exercise.network
    start = network.get_weights()
    draft.section("finding")
    draft.heading("brute")
    draft.tell("brute_why", weights=network.parameter_count, digits=3 * network.parameter_count)
    landscapes = []
    for chosen in ([("W2", 0, 0)], [("W1", 0, 0), ("W2", 0, 0)]):
        path = explorer.descend(start, chosen, explorer.position(start, chosen), rate)
        landscapes.append(explorer.landscape(start, chosen, LIMIT, [path]))
    draft.add([_landscape(draft, one, [draft.say("descent")]) for one in landscapes])
    line, plane = landscapes
    draft.tell("brute_result", line=line.best[-1], plane=plane.best[-1], tries=plane.costs.size)
    draft.facts["brute_force"] = [_facts(one) for one in landscapes]


def rates(draft: Draft, exercise: Exercise, rate: float, costs: Floats) -> None:
    small = rate / 100
    large, overshooting = descents.too_large(exercise, rate, costs[-1])
    runs = {small: descents.learn(exercise, small)[0], rate: costs, large: overshooting}
    draft.heading("rates")
    draft.tell("rates_why")
    rows = [[draft.figure(one), draft.figure(run[-1])] for one, run in runs.items()]
    table = Table(["η", draft.say("cost_after", steps=STEPS)], rows)
    draft.add([_curves(draft, "rates_chart", [_curve(draft, *run) for run in runs.items()]), table])
    draft.facts["learning_rates"] = [{"rate": one, "J": run[-1]} for one, run in runs.items()]


def minima(draft: Draft, explorer: Explorer, trained: Network, rate: float) -> None:
    found = explorer.two_minima(trained.get_weights(), rate)
    draft.heading("minima")
    draft.facts["minima"] = found and {**_facts(found), "held_at": trained.get_weights()}
    if found is None:
        draft.tell("minima_none")
        return
    names = [weight_name(*weight) for weight in found.weights]
    starts = [draft.say("start_number", number=number) for number in (1, 2)]
    rows = [
        [title, *map(draft.figure, path[step])]
        for start, path in zip(starts, found.paths, strict=True)
        for title, step in ((start, 0), (draft.say("ends_at"), -1))
    ]
    draft.tell("minima_why")
    draft.add([_landscape(draft, found, starts), Table(["", *names, "J"], rows, words=1)])
    draft.tell("minima_result")


def _curve(draft: Draft, rate: float, costs: Floats) -> Line:
    return Line(_SHOWN_STEPS.astype(float), costs[_SHOWN_STEPS], f"η = {draft.figure(rate)}")


def _curves(draft: Draft, title: str, lines: list[Line]) -> Chart:
    return Chart(draft.say(title), draft.say("steps"), "J", lines, logarithmic=True)


def _landscape(draft: Draft, landscape: Landscape, labels: list[str]) -> Chart:
    """A row of a path starts with x and y: one weight and J, or two weights."""
    x_label, y_label, *_ = *(weight_name(*weight) for weight in landscape.weights), "J"
    pairs = zip(landscape.paths, labels, strict=True)
    lines = [Line(path[:, 0], path[:, 1], label, "path") for path, label in pairs]
    best = np.array(landscape.best)
    lines.append(Line(best[:1], best[1:2], draft.say("winner"), "point"))
    if len(landscape.weights) == 1:
        lines.insert(0, Line(landscape.values, landscape.costs, "J"))
        return Chart(draft.say("over_one"), x_label, y_label, lines)
    heights = landscape.values, landscape.costs
    return Chart(draft.say("over_two"), x_label, y_label, lines, heights=heights)


def _facts(landscape: Landscape) -> dict[str, object]:
    return {"weights": landscape.weights, "best": landscape.best, "paths": landscape.paths}
