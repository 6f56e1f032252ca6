"""Files that every later release must read. They are never regenerated."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

import tanul
from kept import CASES, FOLDER
from kept.cases import assert_agrees, plain
from kept.data import CLASSES, SIGNALS, TABLE, X, Y
from mutating import write_altered

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
STORED = {
    listing.parent / name: answers
    for listing in sorted(FOLDER.glob("version-*/answers.json"))
    for name, answers in json.loads(listing.read_text(encoding="utf-8")).items()
}


def each_file(suffix, chosen=lambda case: True):
    paths = [path for path in STORED if path.suffix == suffix and chosen(CASES[path.name])]
    return pytest.mark.parametrize("path", paths, ids=[f"{p.parent.name}/{p.stem}" for p in paths])


def skip_without_mpi():
    try:
        from mpi4py import MPI  # noqa: F401
    except ImportError, RuntimeError:
        pytest.skip("needs mpi4py and an MPI library")


def test_each_case_has_a_file_and_each_file_has_answers_and_its_folders_version():
    assert {path.name for path in STORED} == CASES.keys()
    assert {path for path in FOLDER.glob("version-*/*") if path.suffix != ".json"} == STORED.keys()
    for path in STORED:
        with safe_open(path, framework="np") as file:
            assert path.parent.name == f"version-{json.loads(file.metadata()['tanul'])['version']}"


@each_file(".tanul")
def test_a_file_gives_its_answers_also_once_it_is_saved_again(path, tmp_path):
    loaded = tanul.load(path)
    loaded.save(tmp_path / "again.tanul")
    for each in (loaded, tanul.load(tmp_path / "again.tanul")):
        assert_agrees(plain(CASES[path.name].ask(each)), STORED[path])


@each_file(".checkpoint", lambda case: case.resumes)
def test_a_checkpoint_resumes_and_ends_as_an_unbroken_run_did(path, tmp_path, capsys):
    case, stored = CASES[path.name], STORED[path]
    answers, epochs = case.watched(shutil.copy(path, tmp_path))
    assert "Resuming from" in capsys.readouterr().err
    if case.stop_at:
        assert epochs[0] > 2 * stored["epochs at the first report"]
    else:
        assert not epochs
    assert_agrees(answers, stored["unbroken"])


@each_file(".checkpoint", lambda case: not case.resumes)
def test_a_checkpoint_of_the_plainer_recipe_is_left_whole_and_says_why(path, tmp_path):
    if path.stem == "train-distributed":
        skip_without_mpi()
    copy = shutil.copy(path, tmp_path)
    with pytest.raises(tanul.TanulError, match="the plainer one of format version 1"):
        CASES[path.name].watched(copy)
    assert Path(copy).read_bytes() == path.read_bytes()
    with pytest.raises(tanul.TanulError, match="is the checkpoint of a training run"):
        tanul.load(path)


# The six files that lie in the folder itself are of version 1 too.


def small_layers():
    return [tanul.Dense(4, "tanh"), tanul.Dense(1)]


def fit_with(checkpoint, callback=None):
    net = tanul.Network(small_layers(), (2,))
    options = {"batch_size": 16, "validation": (X[:8], Y[:8]), "callback": callback}
    net.fit(X, Y, "mse", tanul.Adam(0.01), 6, checkpoint=checkpoint, **options)
    return net


def train_with(checkpoint, progress=None):
    return tanul.train(X, Y, network=small_layers(), checkpoint=checkpoint, progress=progress)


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


# Some changes are harmless, such as another name or count. Of 40, so many may get through.
USES = {
    "network.tanul": (use_network, 6, 10),
    "table.tanul": (use_model, 5, 9),
    "classic.tanul": (use_model, 4, 7),
    "clusters.tanul": (use_model, 3, 6),
    "fit.checkpoint": (fit_with, 4, 8),
}


@pytest.mark.parametrize("name", USES)
def test_an_altered_file_works_or_is_refused(name, tmp_path):
    (use, fewest, most), worked = USES[name], 0
    for seed in range(40):
        print(write_altered(FOLDER / name, tmp_path / name, seed))
        with suppress(tanul.TanulError):
            use(tmp_path / name)
            worked += 1
    assert fewest <= worked <= most
