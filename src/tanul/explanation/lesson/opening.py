"""The first two parts: the table with its scalings, and the activations."""

import numpy as np

from tanul.explanation import activations
from tanul.explanation.lesson.material import Material
from tanul.explanation.lesson.result import Draft
from tanul.layers import Sigmoid, Tanh
from tanul.preprocessing.columns.band import band_of
from tanul.preprocessing.scaling import Scaler, Scaling
from tanul.report.blocks import Chart, Equation, Item, Line, Table
from tanul.report.figures import MOST_COLUMNS, MOST_ROWS, abridged, ends, printable
from tanul.report.notation import Term, as_text
from tanul.typing import Floats

# The course's definitions, as it writes them.
_X, _MIN, _MAX, _S, _ONE = *(("name", name) for name in ("x", "min", "max", "s")), ("number", 1)
_SCALINGS: dict[Scaling, Term] = {
    "minmax": ("/", ("−", _X, _MIN), ("−", _MAX, _MIN)),
    "max": ("/", _X, _MAX),
    "standard": ("/", ("−", _X, ("name", "mean")), _S),
}
_DECAY = ("^", ("name", "e"), ("scaled", -1, ("product", ("name", "K"), _S)))
_DEFINITIONS: dict[str, Term] = {
    "step": ("call", "where", ("<", ("number", 0), _S), _ONE, ("number", -1)),
    "saturating_linear": ("call", "min", ("call", "max", _S, ("number", -1)), _ONE),
    "tanh": ("/", ("−", _ONE, _DECAY), ("+", _ONE, _DECAY)),
    "sigmoid": ("/", _ONE, ("+", _ONE, _DECAY)),
    "relu": ("call", "max", ("number", 0), _S),
}


def rows_table(draft: Draft, material: Material, x: Floats, y: Floats, caption: str) -> Table:
    """Inputs beside answers, both in their own units."""
    columns = ends(x.shape[1], MOST_COLUMNS)
    headings = [printable(name, 24) for name in abridged(material.inputs, MOST_COLUMNS, "⋯")]
    headings += (
        abridged(material.outputs, 3, "⋯") if material.classes_of is None else [material.classes_of]
    )
    headings += [draft.say("grade")] if material.edges else []
    rows = []
    for row in ends(len(x), MOST_ROWS):
        if row is None:
            rows.append(["⋮"] * len(headings))
        else:
            cells = ["⋯" if column is None else draft.figure(x[row, column]) for column in columns]
            rows.append(cells + _answers(draft, material, y[row]))
    return Table(headings, rows, caption)


def _answers(draft: Draft, material: Material, y: Floats) -> list[str]:
    if material.classes_of is not None:
        return [material.outputs[y.argmax()]]
    grade = [str(band_of(y[0], material.edges))] if material.edges else []
    return abridged([draft.figure(number) for number in y], 3, "⋯") + grade


def the_table(draft: Draft, material: Material) -> None:
    draft.section("table")
    draft.facts["table"] = {
        "inputs": material.inputs,
        "outputs": material.outputs,
        "x": material.x,
        "y": material.y,
        "grades": band_of(material.y[:, 0], material.edges) if material.edges else None,
        "scaling": material.scaling,
    }
    draft.tell("table_regression" if material.classes_of is None else "table_classes")
    if material.edges:
        edges = [draft.figure(edge, ".10g") for edge in material.edges]
        draft.tell("table_grades", edges=draft.say("comma").join(edges), grades=len(edges) + 1)
    if material.all_rows:
        draft.tell("table_sample", used=len(material.x), rows=material.all_rows)
    draft.add(rows_table(draft, material, material.x, material.y, ""))
    _scalings(draft, material)


def _scalings(draft: Draft, material: Material) -> None:
    draft.heading("scaling")
    draft.tell("scaling_why")
    draft.add(
        [Equation(draft.translated(formula), method) for method, formula in _SCALINGS.items()]
    )
    columns = {material.inputs[0]: material.x[:, 0], draft.say("counting"): np.arange(6.0)}
    draft.add([_scaled(draft, name, column) for name, column in columns.items()])
    draft.facts["scalings"] = {m: Scaler.fit(material.x, m).apply(material.x) for m in _SCALINGS}
    draft.tell(f"scaling_{material.scaling}")


def _scaled(draft: Draft, name: str, column: Floats) -> Item:
    scaled = [Scaler.fit(column, method).apply(column) for method in _SCALINGS]
    rows = [
        [draft.figure(x), *(draft.figure(number, ".4f") for number in numbers)]
        for x, *numbers in zip(column, *scaled, strict=True)
    ]
    return Table(["x", *_SCALINGS], abridged(rows, MOST_ROWS, ["⋮"] * 4), printable(name, 36))


def the_activations(draft: Draft) -> None:
    draft.section("activations")
    draft.tell("activations_why")
    charts: list[Item] = []
    draft.facts["activations"] = {}
    for name in activations.NAMES:
        curve = activations.curve(name)
        lines = [Line(curve.s, curve.value, "f"), Line(curve.s, curve.derivative, "f′", "dashed")]
        formulas = [
            ("=", ("call", "f", _S), _DEFINITIONS[name]),
            ("=", ("call", "f′", _S), curve.derivative_formula),
        ]
        charts.append(
            Chart(
                draft.say(name),
                "s",
                "",
                lines,
                small=True,
                formulas=[*map(draft.translated, formulas)],
            )
        )
        numbers = {"s": curve.s[::25], "value": curve.value[::25], "slope": curve.derivative[::25]}
        draft.facts["activations"][name] = {
            **numbers,
            "slope_formula": as_text(curve.derivative_formula),
        }
    draft.add(charts)
    draft.tell("activations_notes")
    draft.heading("steepness")
    draft.tell("steepness_why")
    draft.add([_steepness(draft, "sigmoid", Sigmoid), _steepness(draft, "tanh", Tanh)])


def _steepness(draft: Draft, name: str, kind: type[Sigmoid | Tanh]) -> Item:
    curves = {k: activations.curve(kind(k)) for k in (1, 2, 8)}
    lines = [Line(curve.s, curve.value, f"K = {k}") for k, curve in curves.items()]
    return Chart(draft.say(f"{name}_name"), "s", "", lines, small=True)
