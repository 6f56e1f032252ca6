"""Files of format version 1, which every later release must read. They are never regenerated."""

import json
import shutil
from contextlib import suppress

import numpy as np
import pytest

import tanul
from kept import CLASSES, FOLDER, SIGNALS, TABLE, X, fit_with, train_with
from mutating import write_altered

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")


def assert_as_stored(name, answer):
    stored = json.loads((FOLDER / "answers.json").read_text())[name]
    np.testing.assert_allclose(answer, stored, rtol=1e-4, atol=1e-5)


def test_a_network_predicts_and_its_optimiser_goes_on():
    net = tanul.load(FOLDER / "network.tanul")
    assert_as_stored("network", net.predict(SIGNALS[:4]))
    net.partial_fit(SIGNALS[:16], CLASSES[:16])
    assert_as_stored("network after a step", net.predict(SIGNALS[:4]))


def test_models_predict():
    assert_as_stored("table", tanul.load(FOLDER / "table.tanul").predict(TABLE[:6]))
    assert_as_stored("classic", tanul.load(FOLDER / "classic.tanul").predict_proba(TABLE[:6]))
    assert_as_stored("clusters", tanul.load(FOLDER / "clusters.tanul").predict(TABLE[:12]))


@pytest.mark.parametrize(("name", "call"), [("fit", fit_with), ("train", train_with)])
def test_checkpoints_resume_and_end_as_an_unbroken_run_did(name, call, tmp_path, capsys):
    result = call(shutil.copy(FOLDER / f"{name}.checkpoint", tmp_path))
    assert " at epoch " in capsys.readouterr().err
    assert_as_stored(name, result.predict(X[:4]))


def use_network(path):
    net = tanul.load(path, backend="numpy")
    net.predict(SIGNALS[:2])
    net.partial_fit(SIGNALS[:2], CLASSES[:2])
    net.export(path.with_suffix(".onnx"))


def use_model(path):
    model = tanul.load(path, backend="numpy")
    model.predict(TABLE[:3])
    model.summary()


USES = {
    "network.tanul": use_network,
    "table.tanul": use_model,
    "classic.tanul": use_model,
    "clusters.tanul": use_model,
    "fit.checkpoint": fit_with,
}


@pytest.mark.parametrize("name", USES)
def test_an_altered_file_works_or_is_refused(name, tmp_path):
    worked = 0
    for seed in range(40):
        print(write_altered(FOLDER / name, tmp_path / name, seed))
        with suppress(tanul.TanulError):
            USES[name](tmp_path / name)
            worked += 1
    assert 0 < worked < 40
