"""`train(checkpoint=)`: one file for the ensemble, a search, or a network and its refit."""

import itertools
import signal
import subprocess
import sys

import numpy as np
import pytest

import tanul
from tanul.storage import read_file, write_file

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
X = np.random.default_rng(0).uniform(-2, 2, size=(600, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2
KINDS = {
    "ensemble": {},
    "search": {"search": 2, "effort": "quick"},
    "network": {"network": [tanul.Dense(8, activation="tanh"), tanul.Dense(1)]},
}

# Trains, and a moment after a given call of `progress` sends itself a signal.
PROGRAM = """
import itertools, os, runpy, sys, threading
import tanul
test, kind, path, number, call, delay = sys.argv[1:]
X, Y, KINDS = map(runpy.run_path(test).get, ["X", "Y", "KINDS"])
calls = itertools.count()

def progress(history, planned):
    if next(calls) == int(call):
        timer = threading.Timer(float(delay), os.kill, (os.getpid(), int(number)))
        timer.start()
        if not float(delay):
            timer.join()

model = tanul.train(X, Y, **KINDS[kind], checkpoint=path, progress=progress)
sys.exit(130 if model.run.interrupted else 0)
"""


def signalled(kind, path, number, call, delay=0):
    arguments = map(str, [__file__, kind, path, int(number), call, delay])
    command = [sys.executable, "-W", "ignore", "-c", PROGRAM, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def as_bytes(model, folder):
    model.save(folder / "model.tanul")
    return (folder / "model.tanul").read_bytes()


@pytest.fixture(scope="module", params=KINDS)
def unbroken(request, tmp_path_factory):
    """A kind of run, its model's file with no checkpoint, and its calls of `progress`."""
    calls = []
    model = tanul.train(X, Y, **KINDS[request.param], progress=lambda *_: calls.append(1))
    return request.param, as_bytes(model, tmp_path_factory.mktemp("unbroken")), len(calls)


def test_after_sigterm_and_sigkill_it_ends_with_the_same_bits(unbroken, tmp_path, capsys):
    (kind, expected, calls), path = unbroken, tmp_path / "run"
    first = signalled(kind, path, signal.SIGTERM, calls * 2 // 5)
    assert (first.returncode, first.stderr) == (-signal.SIGTERM, "")
    random = np.random.default_rng(0)
    second = signalled(kind, path, signal.SIGKILL, calls // 8, random.uniform(0, 0.005))
    assert (second.returncode, second.stderr.count("Resuming from")) == (-signal.SIGKILL, 1)
    later = []
    model = tanul.train(X, Y, **KINDS[kind], checkpoint=path, progress=lambda *_: later.append(1))
    assert as_bytes(model, tmp_path) == expected
    assert len(later) < 0.9 * calls
    assert capsys.readouterr().err.count("Resuming from") == 1


def test_ctrl_c_gives_a_model_and_the_same_call_goes_on(unbroken, tmp_path, capsys):
    (kind, expected, calls), count = unbroken, itertools.count()
    options = {**KINDS[kind], "checkpoint": tmp_path / "run"}

    def press(history, planned):
        if next(count) == calls * 3 // 4:  # for the network, that is in its refit
            signal.raise_signal(signal.SIGINT)

    assert tanul.train(X, Y, **options, progress=press).run.interrupted
    for _ in range(2):  # the second time, all is in the file
        assert as_bytes(tanul.train(X, Y, **options), tmp_path) == expected
        assert capsys.readouterr().err.count("Resuming from") == 1


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    path = tmp_path_factory.mktemp("finished") / "run"
    tanul.train(X, Y, effort="quick", checkpoint=path)
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed is 1, not 0"),
        ({"effort": "normal"}, "effort is 'normal', not 'quick'"),
        ({"search": 3}, "search is 3, not 0"),
        ({"data": X[1:], "y": Y[1:]}, "number of samples is 599, not 600"),
        ({"data": X**3}, "the input data is not the same"),
        ({"y": -Y}, "the target's data is not the same"),
        ({"y": Y > 1}, "task is 'classification', not 'regression'"),
        ({"drop": "x1"}, r"left out is \['x1'\], not \[\]"),
        ({"sample_weight": 1 + (Y > 1)}, "sample_weight is not the same"),
        ({"validation": (X, Y)}, "validation is not the same"),
        (
            {"effort": "normal", **KINDS["network"]},
            "'a single network', not 'the default ensemble'",
        ),
        (
            {"effort": "normal", "method": "linear"},
            "checkpoint= is for networks, not for 'linear'",
        ),
    ],
)
def test_another_run_is_refused_and_the_file_is_left(finished, change, message):
    before = finished.read_bytes()
    with pytest.raises(tanul.TanulError, match=message):
        tanul.train(**{"data": X, "y": Y, "effort": "quick", **change}, checkpoint=finished)
    assert finished.read_bytes() == before


def test_other_files_are_refused(finished, tmp_path):
    kind, description, arrays = read_file(finished)
    write_file(tmp_path / "short", kind, description, dict([*arrays.items()][1:]))
    tanul.Network([tanul.Dense(1)], (2,)).fit(X, Y, checkpoint=tmp_path / "of a fit")
    (tmp_path / "text").write_text("a,b")
    for name, message in [
        ("short", "damaged"),
        ("of a fit", "the call is 'train', not 'Network.fit'"),
        ("text", "not a checkpoint"),
        ("no/folder", "Cannot write"),
    ]:
        with pytest.raises(tanul.TanulError, match=message):
            tanul.train(X, Y, effort="quick", checkpoint=tmp_path / name)
