"""Photographs, recordings and sensor logs."""

import shutil

import numpy as np
import polars as pl
import pytest
import soundfile
from PIL import Image
from scipy.signal import stft
from sklearn.linear_model import Ridge

import tanul
from chip import on_a_cortex_m
from keras_stacks import uniform
from tanul import TanulError
from tanul.io import hub
from tanul.io.pictures import read_pictures
from tanul.recipes import linear_head, spectrogram
from tanul.recipes.augmentation import VaryPicture
from tanul.recipes.pretrained import BACKBONES, Pretrained

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
# timm's features for `2 * uniform((1, 64, 64, 3), 0)`: the mean of each eighth.
TIMM = {
    "mobilenetv3": [-0.093, -0.101, -0.1024, -0.0966, -0.0836, -0.0742, -0.0837, -0.0668],
    "resnet18": [0.0609, 0.0584, 0.0414, 0.0117, 0.1356, 0.0516, 0.0492, 0.0285],
}


def weights_or_skip(name):
    try:
        return hub.download(BACKBONES[name].source)
    except hub.UnreachableError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("name", BACKBONES)
def test_features_are_timms(name):
    backbone = BACKBONES[name]
    made = Pretrained.of(backbone, hub.read_weights(weights_or_skip(name), [backbone.source])[1])
    net = tanul.Network(made.layers, (64, 64, 3))
    net.set_weights(made.weights)
    features = net.predict(2 * uniform((1, 64, 64, 3), 0))
    np.testing.assert_allclose(features.reshape(8, -1).mean(axis=1), TIMM[name], atol=2e-4)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for k in range(24):
        down, across = np.indices((100, 150 + k))
        waves = np.sin((down if k % 2 else across) * random.uniform(0.2, 0.6))[..., None]
        pixels = 120 + 80 * waves + random.normal(0, 9, (*down.shape, 3))
        (folder := root / ("lying" if k % 2 else "standing")).mkdir(exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{k}.jpg")
    (root / "lying" / "broken.jpg").write_bytes(b"\xff\xd8 no picture")
    return root


def test_photographs_get_a_pretrained_network_that_is_saved_whole(photos, tmp_path, monkeypatch):
    weights_or_skip("mobilenetv3")
    model = tanul.train(photos, effort="thorough")
    assert "Apache 2.0" in model.summary() and "broken.jpg" in " ".join(model.run.notes)
    tuned, plain = (one.network.get_weights() for one in (model, tanul.train(photos)))
    has_moved = [not np.array_equal(a, b) for a, b in zip(tuned, plain, strict=True)]
    assert not any(has_moved[:50]) and sum(has_moved) > 20
    shutil.copytree(photos, given := tmp_path / "given")
    (given / "lying" / "1.jpg").rename(given / "standing" / "1.jpg")
    model.report(tmp_path / "r.html", given)
    assert "where the network looked" in (page := (tmp_path / "r.html").read_text("utf-8"))
    assert "1.jpg" in page.partition("The worst")[2]
    model.save(tmp_path / "m")
    monkeypatch.delattr(hub, "download")
    assert tanul.load(tmp_path / "m").evaluate(photos)["accuracy"] == 1


def test_without_the_weights_it_learns_from_scratch_and_says_so(photos, monkeypatch, tmp_path):
    def unreachable(source):
        raise hub.UnreachableError("No connection.")

    monkeypatch.setattr(hub, "download", unreachable)
    monkeypatch.setattr("tanul.recipes.convolutional.SMALL_WORK", 1)
    with pytest.warns(tanul.DataWarning, match="No connection. So a network learns from scratch"):
        assert "VaryPicture" in tanul.train(photos, test=False).summary()
    with pytest.raises(TanulError, match="No connection"):
        tanul.train(photos, pretrained="resnet18")
    (tmp_path / "model.safetensors").write_bytes(b"altered")
    with pytest.raises(TanulError, match="checksum"):
        tanul.train(photos, pretrained=tmp_path)


@pytest.mark.parametrize("framing", ["crop", "pad"])
def test_a_circle_stays_round(framing, tmp_path):
    down, across = np.indices((100, 200))
    circle = np.hypot(down - 50, across - 100) < 40
    Image.fromarray(circle.astype(np.uint8) * 255).save(tmp_path / "c.png")
    (x,), _ = read_pictures(tmp_path / "c.png", "test", (60, 60, 1), False, framing)
    assert abs((x > 127).any(axis=0).sum() - (x > 127).any(axis=1).sum()) <= 1


@pytest.mark.parametrize("is_photo", [False, True])
def test_only_photographs_are_mirrored(is_photo):
    x = np.zeros((50, 28, 28, 1))
    x[:, :, 4] = 9
    net = tanul.Network(
        [VaryPicture(is_photo), tanul.Flatten(), tanul.Dense(1, bias=False)], (28, 28, 1)
    )
    net.set_weights([np.zeros((784, 1))])
    seen = -net.gradients(x, np.ones(50))[0].reshape(28, 28)
    assert (seen[:, 18:].max() > 1) == is_photo and seen[:, 2].max() > 0.1
    np.testing.assert_array_equal(net.predict(x, layer=0), x)


@pytest.mark.parametrize("rate", [8000, 16_000])
def test_the_spectrogram_is_scipys(rate):
    size, sound = spectrogram.frame_size(rate), np.random.default_rng(0).normal(size=2048)
    hertz, _, spectrum = stft(sound, rate, nperseg=size, boundary=None)
    edges = spectrogram.mel_edges(rate)
    bands = [np.interp(hertz, edges[k : k + 3], [0, 1, 0]) for k in range(spectrogram.BANDS)]
    wanted = np.log(bands @ abs(spectrum * size / 2) ** 2 + spectrogram.QUIETEST).T
    found = tanul.Network([spectrogram.LogMel(rate)], (2048, 1)).predict(sound[None])[0]
    np.testing.assert_allclose(found[: len(wanted)], wanted, atol=2e-3)


def tone(hertz, rate, seconds):
    t = np.arange(int(rate * seconds)) / rate
    return 0.3 * np.sin(2 * np.pi * hertz * t) + np.random.default_rng(len(t)).normal(
        0, 0.01, len(t)
    )


@pytest.fixture(scope="module")
def listener(tmp_path_factory, train):
    root = tmp_path_factory.mktemp("tones")
    for k in range(24):
        (folder := root / ("high" if k % 2 else "low")).mkdir(exist_ok=True)
        soundfile.write(
            folder / f"{k}.wav", tone(400 + 800 * (k % 2) + k, 8000, 0.1 + k / 300), 8000
        )
    soundfile.write(root / "low" / "silent.wav", np.zeros(800), 8000)
    (root / "low" / "broken.flac").write_bytes(b"fLaC and no more")
    return train(root, max_size="24kB", test=False)


def test_sound_is_heard_at_any_rate_depth_and_length(listener, tmp_path):
    assert "'low/broken.flac', 'low/silent.wav'" in " ".join(listener.run.notes)
    stereo = np.column_stack([np.r_[np.zeros(40_000), tone(1210, 44_100, 0.3)]] * 2)
    soundfile.write(tmp_path / "a.flac", stereo, 44_100, "PCM_24")
    soundfile.write(tmp_path / "b.wav", tone(410, 11_025, 0.1), 11_025, "FLOAT")
    listener.save(tmp_path / ".m")
    assert tanul.load(tmp_path / ".m").predict(tmp_path).tolist() == ["high", "low"]
    assert listener.predict(tmp_path / "b.wav").tolist() == ["low"]


def test_sound_fits_its_size_and_runs_on_a_cortex_m(listener, tmp_path):
    sounds = [tone(hertz, 8000, 0.12) for hertz in (405, 1205)]
    footprint = listener.export(tmp_path / "m.c", main=True, rows=[*sounds, sounds[0][1:]])
    assert footprint.flash < 16_000 and "changed 0 answers" in str(footprint)
    rows = on_a_cortex_m(tmp_path / "m.c", sounds)
    assert [row[0] for row in rows] == ["low", "high"]
    wanted = listener.predict_proba(np.array(sounds))
    np.testing.assert_allclose(np.array([row[1:] for row in rows], float), wanted, atol=0.02)


def test_sound_in_whole_numbers_is_refused(listener):
    with pytest.raises(TanulError, match="from -1 to 1"):
        listener.predict(np.ones((1, 900), np.int16))


def test_an_exported_log_starts_afresh_with_each_recording(tmp_path, monkeypatch):
    monkeypatch.setattr("tanul.recipes.convolutional.SMALL_WORK", 1)
    x = np.random.default_rng(0).normal(size=800)
    log = pl.DataFrame({"subject": np.repeat(list("abcde"), 160), "x": x, "y": np.roll(x, 2)})
    model = tanul.train(log, target="y", window=4)
    model.export(tmp_path / "m.c", main=True)
    rows = on_a_cortex_m(tmp_path / "m.c", [log.columns, *log.rows()])
    np.testing.assert_allclose(np.array(rows, float)[:, 0], model.predict(log), atol=1e-4)


def test_a_log_is_cut_into_windows_and_answered_row_by_row(tmp_path, monkeypatch):
    monkeypatch.setattr("tanul.recipes.convolutional.SMALL_WORK", 1)
    t, is_fast = np.arange(2000), np.arange(2000) // 200 % 2 == 1
    shake = np.sin(t * np.where(is_fast, 1.5, 0.4)) + np.random.default_rng(0).normal(0, 0.1, 2000)
    log = pl.DataFrame({"time": t / 50, "x": shake, "activity": np.where(is_fast, "run", "walk")})
    model = tanul.train(log, target="activity", window=16)
    assert "for a new stretch of the log" in model.summary()
    assert (model.test_rows % 200 >= 15).all()  # no window reaches into the stretch before
    found = model.predict(log.drop("activity").reverse())[::-1]
    assert (found == log["activity"].to_numpy())[t % 200 > 16].mean() > 0.99


@pytest.mark.parametrize("shape", [(30, 80), (80, 10)])
def test_the_head_is_ridge_regression(shape, monkeypatch):
    monkeypatch.setattr(linear_head, "PENALTIES", [0.5])
    random = np.random.default_rng(0)
    x, y = random.normal(size=shape).astype("f4"), random.normal(size=(shape[0], 2))
    head = linear_head.fit_head(x, y, np.ones(len(x)), 0, floor=0)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    wanted = Ridge(0.5 * shape[1]).fit(z, y).predict(z)
    np.testing.assert_allclose((x - head.centre) @ head.slopes + head.constants, wanted, atol=1e-4)
