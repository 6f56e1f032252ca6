"""`train` on the ranks of an MPI job, as real processes on this machine."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tanul

pytestmark = pytest.mark.skipif(
    not (shutil.which("mpiexec") and find_spec("mpi4py")), reason="needs mpiexec and mpi4py"
)
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",  # version 4
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",  # version 5
    "OMPI_MCA_mpi_yield_when_idle": "1",
}
TRAIN = "-m tanul train t.csv -t y --effort quick"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=(401, 2))
    table = pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x[:, 0] * x[:, 1]}).sort("y")
    table.write_csv("t.csv")
    return table


def job(*parts):
    """Each part is a number of ranks, and the arguments of their Python."""
    programs = (f" -n {ranks} PYTHON {arguments} " for ranks, arguments in parts)
    words = [sys.executable if w == "PYTHON" else w for w in ":".join(programs).split()]
    line, environment = ["mpiexec", *words], os.environ | OPEN_MPI
    return subprocess.run(
        line, env=environment, capture_output=True, text=True, timeout=120, check=False
    )


def test_two_ranks_give_the_model_of_one_and_print_it_once(table):
    done = job((2, f"{TRAIN} --distributed --json"))
    result = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (0, "Note: Trained on 2 ranks.\n")
    alone = tanul.train("t.csv", target="y", effort="quick")
    assert result["scores"] == pytest.approx(alone.run.scores["y"], rel=1e-3)
    np.testing.assert_allclose(
        tanul.load("t.tanul").predict(table), alone.predict(table), atol=1e-3
    )


PROGRAM = """
import os, numpy as np, tanul
from dataclasses import replace
from mpi4py import MPI
from tanul.model.schemas.arrays import ArraySchema
from tanul.model.schemas.table import TableSchema

rank = MPI.COMM_WORLD.rank

def brief(recipe):
    # Ranks that share a core wait for each other at every step.
    briefly = dict(epochs=20, watch_every=2, batch_size=64, optimizer=tanul.Adam(0.1))

    def shortened(*given):
        usual = recipe(*given)
        return replace(usual, settings=replace(usual.settings, **briefly))

    return shortened

for schema in (TableSchema, ArraySchema):
    schema.recipe = brief(schema.recipe)

def check(name, data, *more, **named):
    model = tanul.train(data, *more, distributed=True, **named)
    np.save(f"{name}-{rank}.npy", model.predict(data))

def stop(history, _):
    if len(history.loss) > 3:
        raise KeyboardInterrupt

line = dict(target="y", network=[tanul.Dense(8, "tanh"), tanul.Dense(1)])
check("excel", "t.xlsx", **line)
pooled = [tanul.GlobalAveragePool(), tanul.Dense(2)]
check("signals", "s.npz", network=pooled, class_weight="balanced")
x, y = np.load("s.npz")["x"].repeat(6, 2), np.load("s.npz")["y"]
check("images", x, y, kind="images", network=pooled)
os.environ["TANUL_MEMORY_MB"] = "0"
check("large", "t.csv", **line)
stopped = tanul.train("t.csv", distributed=True, checkpoint="run", progress=stop, **line)
assert stopped.run.interrupted
check("resumed", "t.csv", checkpoint="run", **line)
"""


def test_three_ranks_agree_and_resume(table):
    table.write_excel("t.xlsx")
    y = np.arange(50) // 20 > 0
    x = np.random.default_rng(0).normal(size=(50, 6, 1)) + 5 * y[:, None, None]
    np.savez("s.npz", x=x, y=y, len=np.arange(50) % 3 + 4)
    Path("program.py").write_text(PROGRAM)
    done = job((3, "-m mpi4py program.py"))
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Resuming") == 1
    names = "excel", "signals", "images", "large", "resumed"
    answers = {name: [np.load(f"{name}-{rank}.npy") for rank in range(3)] for name in names}
    assert all(np.array_equal(own, each[0]) for each in answers.values() for own in each)
    assert np.array_equal(answers["signals"][0], y) and np.array_equal(answers["images"][0], y)
    assert np.array_equal(answers["resumed"][0], answers["large"][0])
    for name in ("excel", "large"):
        assert np.std(answers[name][0] - table["y"].to_numpy()) < 0.4


@pytest.mark.parametrize(
    ("other", "message"),
    [("missing.csv", "Error: On rank 1: "), ("short.csv", "Error: Rank 1 has other data")],
)
def test_one_rank_with_a_fault_ends_the_job_with_one_message(table, other, message):
    table.head(300).write_csv("short.csv")
    line = f"{TRAIN} --distributed"
    done = job((1, line), (1, line.replace("t.csv", other)))
    assert done.returncode == 2 and done.stderr.count("Error") == 1 and message in done.stderr
    assert "Traceback" not in done.stderr and not Path("t.tanul").exists()


def test_ranks_without_the_option_are_told_of_it():
    done = job((2, "-m tanul train t.csv -t y --method linear"))
    assert done.returncode == 0 and done.stderr.count("add --distributed") == 1


def test_the_option_without_mpi4py_names_the_library():
    hide = "import sys; sys.modules['mpi4py'] = None; from tanul.cli import main; main()"
    line = [sys.executable, "-c", hide, "train", "t.csv", "-t", "y", "--distributed"]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "pip install mpi4py" in done.stderr
