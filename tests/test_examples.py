"""The examples run, and show what they say that they show."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_only_a_hidden_layer_solves_xor(capsys):
    runpy.run_path(str(EXAMPLES / "xor.py"))
    on_and, on_xor, hidden = map(int, re.findall(r"(\d) of 4", capsys.readouterr().out))
    assert on_and == hidden == 4 > on_xor


def test_each_method_fits_the_curve_closer_than_the_last(capsys):
    runpy.run_path(str(EXAMPLES / "fit_curve.py"))
    descent, lbfgs, marquardt = map(float, re.findall(r"error (\S+)", capsys.readouterr().out))
    assert 0.1 > descent > lbfgs > marquardt
    assert marquardt < 1e-7


def test_a_3d_network_tells_shapes_apart(capsys):
    runpy.run_path(str(EXAMPLES / "volumes.py"))
    assert float(re.findall(r"new volumes: (\S+)%", capsys.readouterr().out)[0]) > 95


def test_the_network_wins_on_spirals_and_xor(capsys):
    runpy.run_path(str(EXAMPLES / "spirals.py"))
    spirals, xor = capsys.readouterr().out.split("XOR.")
    for table in spirals, xor:
        wrong = {name: float(n) for name, n in re.findall(r"(?m)^(\S+) +([\d.]+)%", table)}
        assert wrong["network"] < 3
        assert min(wrong[name] for name in ("minimum-distance", "box", "linear")) > 30
        assert "The winner is network, and" in table


def test_the_adaptive_model_recovers_and_the_frozen_one_does_not(capsys):
    runpy.run_path(str(EXAMPLES / "drift.py"))
    rows = re.findall(r"(?m) ([\d.]+) +([\d.]+)$", capsys.readouterr().out)
    frozen, adaptive = ([float(row[k]) for row in rows] for k in (0, 1))
    assert max(frozen[:4] + adaptive[:4]) < 0.13  # the noise alone gives 0.08
    assert min(frozen[4:]) > 1.5 > 5 * adaptive[-1]


@pytest.mark.parametrize(
    ("name", "least"),
    [("autoencoder", 75), ("picture_and_table", 88), ("transformer", 95), ("fine_tuning", 80)],
)
def test_graphs_learn(name, least, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert int(re.findall(r"(\d+)%", capsys.readouterr().out)[-1]) >= least
