"""Folders of pictures and files of signals, as they are handed out."""

import numpy as np
import polars as pl
import pytest
from PIL import Image

import tanul
from tanul.cli import main
from tanul.errors import TanulError
from tanul.io.array_files import read_arrays
from tanul.io.pictures import read_pictures

STRIPES = np.tile(np.arange(8) % 2 * 120, (8, 1))
LABELS = ["across"] * 6 + ["down"] * 6


def stripes(folder, convert=lambda pixels: pixels.astype(np.uint8), seed=0):
    noise = np.random.default_rng(seed).integers(0, 50, (12, 8, 8))
    x = convert(np.array([STRIPES.T] * 6 + [STRIPES] * 6) + noise)
    for index, (pixels, label) in enumerate(zip(x, LABELS, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / label / f"{index:02}.tif")
    return x


def check_both_doors(train, source, folder):
    model, out = folder / "m.tanul", folder / "out.csv"
    assert train(source).predict(source).tolist() == LABELS
    for words in (
        ["train", source, "-o", model],
        ["predict", model, source, "-o", out],
    ):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, words)))
        assert not stop.value.code
    assert pl.read_csv(out)["prediction"].to_list() == LABELS
    return tanul.load(model)


@pytest.mark.parametrize("names", ["train val", "Training Validation", "TRAIN Test valid"])
def test_split_folders_are_parts(names, tmp_path):
    parts = [stripes(tmp_path / "set" / name, seed=i) for i, name in enumerate(names.split())]
    for part, pixels in zip(["train", "test"], parts, strict=False):
        np.testing.assert_array_equal(
            read_pictures(tmp_path / "set", part, None)[0][..., 0], pixels
        )


def test_the_classes_are_inside_the_parts(train, tmp_path):
    for seed, name in enumerate(["Train", "val"]):
        stripes(tmp_path / "set" / name, seed=seed)
    check_both_doors(train, tmp_path / "set", tmp_path)


def test_a_train_among_cars_is_a_class(tmp_path):
    for name in "car", "train":
        stripes(tmp_path / name)
    assert set(read_pictures(tmp_path, "train", None)[1].cells["class"]) == {"car", "train"}


@pytest.mark.parametrize(
    "convert", [lambda x: (280 + x / 500).astype(np.float32), lambda x: x.astype(np.uint16)]
)
def test_deep_pictures_keep_their_values(convert, train, tmp_path):
    x = stripes(tmp_path / "set", convert)
    np.testing.assert_array_equal(read_pictures(tmp_path / "set", "train", None)[0][..., 0], x)
    model = check_both_doors(train, tmp_path / "set", tmp_path)
    stripes(tmp_path / "plain")
    with pytest.raises(TanulError, match="did not learn from uint8"):
        model.predict(tmp_path / "plain")


def test_floats_are_not_mixed_with_bytes(tmp_path):
    stripes(tmp_path)
    Image.new("F", (8, 8)).save(tmp_path / "down/odd.tif")
    with pytest.raises(TanulError, match="holds floats"):
        tanul.train(tmp_path)


# A whole one that turns the picture, with text for its resolution; and one that is cut short.
ODD_EXIF = (
    b"II*\0\x08\0\0\0\x02\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\x1a\x01\x02\0\x03\0\0\0ab\0\0\0\0\0\0"
)


@pytest.mark.parametrize(("exif", "upright"), [(ODD_EXIF, STRIPES.T), (b"II*\0\x08", STRIPES)])
def test_a_picture_with_odd_exif_is_read(exif, upright, tmp_path):
    Image.fromarray(STRIPES.astype(np.uint8)).save(tmp_path / "a.png", exif=b"Exif\0\0" + exif)
    np.testing.assert_array_equal(read_pictures(tmp_path, "train", None)[0][0, ..., 0], upright)


def test_a_folder_of_other_files_names_them(tmp_path):
    (tmp_path / "a.dcm").touch()
    with pytest.raises(TanulError, match="DICOM files are not read"):
        tanul.train(tmp_path)


def test_a_ts_file(train, tmp_path):
    signals = [
        np.random.default_rng(i).normal(5 * (label == "down"), 1, (9 + i % 3, 2)).round(2)
        for i, label in enumerate(LABELS)
    ]
    rows = [
        ":".join([*(",".join(map(str, channel)) for channel in signal.T), label])
        for signal, label in zip(signals, LABELS, strict=True)
    ]
    top = ["# Made up", "@problemName toy", "@classLabel true across down", "@data"]
    (path := tmp_path / "toy.ts").write_text("\n".join(top + rows))
    arrays = read_arrays(path, "train")[0]
    for x, length, signal in zip(arrays["x"], arrays["len"], signals, strict=True):
        np.testing.assert_array_equal(x[:length], signal)
    check_both_doors(train, path, tmp_path)


def test_masked_values_are_nan(train):
    x = np.random.default_rng(0).integers(0, 9, (12, 10, 1))
    x[::2, 7:] = -999
    masked, padded = np.ma.masked_equal(x, -999), np.where(x < 0, np.nan, x)
    layers = [tanul.GlobalAveragePool(), tanul.Dense(2)]
    expected = train(padded, LABELS, network=layers).predict_proba(padded)
    for form in masked, list(masked):
        np.testing.assert_array_equal(
            train(form, LABELS, network=layers).predict_proba(form), expected
        )
    masked[1, 2] = np.ma.masked
    with pytest.raises(TanulError, match=r"Sample 2 .* masked"):
        train(masked, LABELS)
