"""`explain` with no argument, against the course's own numbers and an independent cost."""

import base64
import json
import re
import tomllib
from importlib.resources import files
from pathlib import Path
from string import Formatter
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import tanul

WORKED = json.loads((Path(__file__).parent.parent / "worked-example.json").read_text())


@pytest.fixture(scope="module")
def course():
    return tanul.explain()


@pytest.fixture(scope="module")
def facts(course):
    return json.loads(json.dumps(course.to_dict(), allow_nan=False))


def cost(held, chosen, values):
    weights = {"W1": np.array(held[0]), "W2": np.array(held[1])}
    for (name, row, column), value in zip(chosen, values, strict=True):
        weights[name][row, column] = value
    return ((WORKED["y"] - expit(expit(WORKED["X"] @ weights["W1"]) @ weights["W2"])) ** 2).sum()


@pytest.mark.parametrize("key", sorted(set(WORKED) - {"about", "J_after_steps"}))
def test_values_are_those_of_the_worked_example(facts, key):
    np.testing.assert_allclose(facts[key], WORKED[key], rtol=0, atol=1e-9)


def test_the_cost_falls_as_in_the_worked_example(course, facts):
    assert facts["J_after_steps"] == pytest.approx(WORKED["J_after_steps"], rel=0, abs=1e-9)
    assert facts["update"]["J_after"] == pytest.approx(WORKED["J_after_steps"]["1"], abs=1e-9)
    assert all(f"{j:.6f}" in course.text() for j in WORKED["J_after_steps"].values())
    assert "plateau" in course.text()


def test_formulas_are_those_of_the_course(facts):
    assert facts["formulas"] == {
        "z2": "X W1",
        "a2": "sigmoid(z2)",
        "z3": "a2 W2",
        "y_hat": "sigmoid(z3)",
        "J": "Σ (y − ŷ)²",
        "slope_z3": "ŷ ⊙ (1 − ŷ)",
        "delta3": "−2 (y − ŷ) ⊙ f′(z3)",
        "slope_z2": "a2 ⊙ (1 − a2)",
        "delta2": "(δ3 W2ᵀ) ⊙ f′(z2)",
        "dJ_dW2": "a2ᵀ δ3",
        "dJ_dW1": "Xᵀ δ2",
    }


def test_grades_scalings_and_activations(course, facts):
    assert facts["table"]["grades"] == [4, 4, 4, 5, 4, 3, 5]
    assert "−1.3363" in course.text()
    s = np.array(facts["activations"]["tanh"]["s"])
    np.testing.assert_allclose(facts["activations"]["tanh"]["slope"], np.cosh(s) ** -2)
    assert facts["activations"]["relu"]["value"] == np.maximum(s, 0).tolist()


def test_finite_differences_agree_for_all_nine_weights(facts):
    checks = facts["finite_differences"]
    assert len(checks) == 9
    assert all(abs(check["gradient"] - check["estimate"]) < 1e-8 for check in checks)


def test_paths_and_winners_lie_on_the_cost(facts):
    start = WORKED["W1"], WORKED["W2"]
    for landscape in facts["brute_force"]:
        (path,) = landscape["paths"]
        for *place, height in [*path, landscape["best"]]:
            assert cost(start, landscape["weights"], place) == pytest.approx(height, rel=1e-4)
        assert path[-1][-1] == pytest.approx(landscape["best"][-1], rel=0.01)


def test_the_middle_learning_rate_is_by_far_the_best(facts):
    small, right, large = (run["J"] for run in facts["learning_rates"])
    assert min(small, large) > 10 * right


def test_the_two_starts_end_in_different_minima(facts):
    found = facts["minima"]
    ends = np.array([path[-1] for path in found["paths"]])

    def height(place):
        return cost(found["held_at"], found["weights"], place)

    circle = [0.1 * np.array([np.cos(a), np.sin(a)]) for a in np.linspace(0, 2 * np.pi, 360)]
    for *place, end_cost in ends:
        bottom = minimize(height, place, tol=1e-10)
        np.testing.assert_allclose([*bottom.x, bottom.fun], [*place, end_cost], rtol=1e-2)
        assert min(height(bottom.x + step) for step in circle) > bottom.fun
    assert np.linalg.norm(ends[0, :2] - ends[1, :2]) > 5
    assert ends[:, 2].max() > 2 * ends[:, 2].min()


def test_the_page_is_typeset_and_loads_nothing(course):
    page = course.html()
    assert page.count("<section") == 7
    assert not re.search(r"https?:|<script|<link|url\(|@import", page)
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )
    pictures = [base64.b64decode(text) for text in re.findall(r'base64,(.*?)"', page)]
    formulas = re.findall("<math.*?</math>", page)
    tags = [ElementTree.fromstring(part).tag.rpartition("}")[2] for part in pictures + formulas]
    assert tags.count("svg") == 12
    assert tags.count("math") > 25


def test_hungarian_has_every_sentence_with_the_same_gaps():
    def gaps(language):
        words = tomllib.loads(
            (files("tanul.explanation.lesson") / f"{language}.toml").read_text("utf-8")
        )
        return {
            key: {part[1] for part in Formatter().parse(text)} - {None}
            for key, text in words.items()
        }

    assert gaps("hu") == gaps("en")
    text = tanul.explain(lang="hu").text()
    assert "Hiba-visszaterjesztés" in text
    assert "0,591921" in text


def test_hungarian_formulas_are_hungarian_and_a_step_names_what_stands_in_for_its_slope():
    net = tanul.Network([tanul.Dense(3, "step"), tanul.Dense(1)], (2,))
    text = str(tanul.explain(net, [[1, 2]], [1], lang="hu"))
    assert "Σ[minták]" in text and not re.search("samples|where|mean", text)
    assert "δ2 = δ3 W2ᵀ ⊙ f′(z2)" in text.replace("(δ3 W2ᵀ)", "δ3 W2ᵀ") and "1 áll a helyén" in text
