"""Signals, images and volumes, from arrays, files and folders."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image

import tanul
from tanul import DataWarning, Dense, TanulError
from tanul.io import pictures

RANDOM = np.random.default_rng(0)


def nan_padded(sequences, length=20, filler=np.nan):
    return np.array([[*one, *[filler] * (length - len(one))] for one in sequences])[..., None]


@pytest.fixture(scope="module")
def model(waves, train):
    return train(*waves)


@pytest.fixture(scope="module")
def bars():
    """Grey pictures with a bright row (class 3) or a bright column (class 7)."""
    x, y = RANDOM.integers(0, 60, (60, 8, 8), dtype=np.uint8), np.array([3, 7] * 30)
    for picture, label in zip(x, y, strict=True):
        (picture if label == 3 else picture.T)[RANDOM.integers(8)] = 255
    return x, y


def test_a_small_set_is_tested_and_then_learned_in_full(model, waves):
    run = model.run
    assert (run.training_rows, run.test_rows, run.refit_rows) == (34, 6, 40)
    assert run.scores["y"]["accuracy"] == model.evaluate(*waves)["accuracy"] == 1
    assert "learned all 40" in model.summary()


def test_no_form_of_padding_changes_a_prediction(model, waves):
    x, _ = waves
    expected, lengths = model.predict_proba(x), list(map(len, x))
    given = model.predict_proba(nan_padded(x, 25, filler=-7.0), lengths=lengths)
    for found in (given, model.predict_proba(nan_padded(x)), model.predict_proba(x[:1])):
        np.testing.assert_allclose(found, expected[: len(found)], rtol=1e-3)


@pytest.mark.parametrize("length", [21, 202])  # the second is read with a stride
def test_longer_sequences_work_after_loading_and_change_no_other(
    train, length, tmp_path, monkeypatch
):
    monkeypatch.setattr("tanul.recipes.convolutional.SMALL_WORK", 0)
    x = RANDOM.normal(size=(6, length, 1))
    train(x, RANDOM.normal(size=6)).save(tmp_path / "m")
    model = tanul.load(tmp_path / "m")
    mixed = model.predict([x[0], RANDOM.normal(size=(length + 9, 1))])
    assert mixed[0] == pytest.approx(model.predict(x[:1])[0], abs=1e-4)


def test_your_own_layers_refuse_longer_sequences(waves, train):
    model = train(*waves, network=[tanul.GRU(4), Dense(2)])
    with pytest.raises(TanulError, match="up to 20 steps, but one here has 30"):
        model.predict([np.zeros(30)])


def test_an_interrupted_second_fit_leaves_the_first(waves, train):
    started = []

    def stop(history, epochs):
        started.extend([history] * (len(history.loss) == 1))
        if len(started) == 2:
            raise KeyboardInterrupt

    model = train(*waves, progress=stop, max_size="1MB")
    assert (model.run.interrupted, model.run.refit_rows) == (True, 0)
    assert model.history is started[0]


def test_the_keras_layout_trains_on_all_and_bytes_stay_bytes(bars, train, tmp_path):
    x, y = bars
    np.savez(tmp_path / "b.npz", x_train=x[:48], y_train=y[:48], x_test=x[48:], y_test=y[48:])
    model = train(tmp_path / "b.npz")
    assert (model.run.training_rows, model.run.test_rows) == (48, 12)
    assert model.held_out.samples.x.dtype == np.uint8
    assert model.evaluate(tmp_path / "b.npz") == model.run.scores["y"]
    assert (model.predict(tmp_path / "b.npz") == y[48:]).mean() > 0.9
    with pytest.warns(DataWarning, match="0 to 255"):
        model.predict(x / 255)
    with pytest.raises(TanulError, match=r"\(8, 8, 1\).*\(7, 8, 1\)"):
        model.predict(x[:, 1:])


def test_a_whole_network_gets_scaled_pictures_and_numbers_come_in_their_units(bars, train):
    x, _ = bars
    y = 1e6 + x[:, :4].mean(axis=(1, 2))
    network = tanul.Network([tanul.Flatten(), Dense(1)], (8, 8, 1))
    scores = train(x, y, network=network).evaluate(x, y)
    assert scores["rmse"] < 0.1 * scores["baseline_rmse"]


def test_a_folder_of_mixed_pictures(bars, train, tmp_path):
    forms = [("L", "png"), ("RGB", "JPG"), ("P", "gif"), ("RGBA", "png"), ("CMYK", "tif")]
    for place, (pixels, label) in enumerate(zip(*bars, strict=True)):
        (tmp_path / f"{label}").mkdir(exist_ok=True)
        (mode, suffix), side = forms[place % 5], 8 + 4 * (place % 3)
        picture = Image.fromarray(pixels).resize((side, side)).convert(mode)
        picture.save(tmp_path / f"{label}" / f"{place}.{suffix}")
    whole = (tmp_path / "3/0.png").read_bytes()
    for name, content in {"notes.txt": b"hi", "3/cut.png": whole[:70], "3/.hidden": b""}.items():
        (tmp_path / name).write_bytes(content)
    model = train(tmp_path)
    assert (model.schema.shape, model.classes_.tolist()) == ((12, 12, 3), [3, 7])
    assert model.run.notes == [
        "Skipped 2 files with no readable picture: '3/cut.png', 'notes.txt'."
    ]
    assert model.run.scores["class"]["accuracy"] > 0.8
    assert model.predict(tmp_path / "7/1.JPG").tolist() == [7]


def test_pictures_are_upright_on_white_and_in_eight_bits(tmp_path):
    upright = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
    exif = Image.Exif()
    exif[274] = 6
    for part in ("train", "test"):
        (tmp_path / part).mkdir()
    Image.fromarray(np.rot90(upright)).save(tmp_path / "train/a.png", exif=exif)
    Image.fromarray(upright.astype(np.uint16) * 257).save(tmp_path / "train/b.png")
    Image.new("LA", (6, 4), (0, 0)).save(tmp_path / "train/c.png")
    x, table = pictures.read_pictures(tmp_path, "train", None)
    np.testing.assert_array_equal(x[..., 0], [upright, upright, np.full((4, 6), 255)])
    assert table.cells["file"].to_list() == ["a.png", "b.png", "c.png"]


def test_huge_pictures_and_arrays_are_refused_by_their_headers(tmp_path):
    (tmp_path / "big.pgm").write_bytes(b"P5 10000 9000 255 ")
    with pytest.raises(TanulError, match="too large"):
        tanul.train(tmp_path)
    header = io.BytesIO()
    about = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 999, 999)}
    np.lib.format.write_array_header_1_0(header, about)
    with zipfile.ZipFile(tmp_path / "big.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(TanulError, match="The limit is"):
        tanul.train(tmp_path / "big.npz")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.array([[1], [1, 2]], dtype=object), "y": [0, 1]}, "nothing is unpickled"),
        ({"a": [1], "b": [2]}, "named x and y"),
        ({"x": np.ones((4, 5, 1)), "y": [0, 1]}, r"y has \(2,\)"),
        ({"x_train": np.ones((4, 5)), "y_train": [0, 1] * 2}, "kind='signals'"),
        ({"x": np.ones((4, 5, 1))}, "give y="),
    ],
)
def test_a_faulty_file_is_named(arrays, message, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(TanulError, match=message):
        tanul.train(tmp_path / "a.npz")
    (tmp_path / "a.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:99])
    with pytest.raises(TanulError, match="damaged"):
        tanul.train(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([[1, np.nan, 2], [1, 2]], {}, "Sample 1 .* NaN"),
        (nan_padded([[1], []]), {}, "Sample 2 .* NaN"),
        ([[1, 2], []], {}, "real numbers"),
        ([np.ones((3, 2)), np.ones((4, 3))], {}, "same channels"),
        (np.ones((2, 5, 1)), {"lengths": [5, 6]}, "from 1 to 5"),
        (np.ones((2, 5, 1)), {"kind": "sounds"}, "not 'sounds'"),
        (np.ones((2, 5, 1)), {"kind": "volumes"}, "Volumes have shape"),
        (np.ones((2, 5, 1)), {"forecast": 1}, "no use for forecast"),
    ],
)
def test_mistakes_are_named(x, options, message):
    with pytest.raises(TanulError, match=message):
        tanul.train(x, [0, 1], **options)


def test_explain_follows_a_padded_sequence(train, waves):
    (x, y), model = waves, train(*waves, max_size="1MB")  # which gets convolutions that learn
    row = int(np.argmin(list(map(len, x))))
    explanation = tanul.explain(model, x, y, row=row + 1)
    facts = explanation.facts
    np.testing.assert_allclose([*facts["answer"].values()], model.predict_proba(x)[row], 1e-3)
    for check in facts["finite_differences"]:
        assert check["gradient"] == pytest.approx(check["estimate"], abs=1e-6)
    filters, maps = explanation.document.sections[2].blocks[1]
    np.testing.assert_array_equal(filters.tiles[5][0], model.network.get_weights()[0][:, 0, 5])
    assert maps.tiles[0].shape == (32, len(x[row]))


@pytest.mark.parametrize(("step", "task"), [(1, "classification"), (2, "regression")])
def test_many_numbered_labels_are_classes_if_they_have_no_gap(train, step, task):
    y = 1 + step * np.repeat(np.arange(12), 4)
    assert train(RANDOM.normal(size=(48, 9, 1)), y).schema.target.task == task
