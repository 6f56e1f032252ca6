"""Weights as bytes, and models that must fit a chip."""

import numpy as np
import polars as pl
import pytest

import tanul
from helpers import jolted
from tanul.export.bundle import Bundle

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 3))
TABLE = pl.DataFrame(X).with_columns(y=X[:, 0] * X[:, 1] + X[:, 2])


def test_bytes_give_the_answers_of_the_rounded_weights(tools, tmp_path):
    layers = [
        tanul.Conv(48, 3, "relu"),
        tanul.Conv(48, 3, groups=48),
        tanul.GRU(8),
        tanul.Dense(20),
    ]
    net, x = jolted(tanul.Network(layers, (9, 2))), RANDOM.normal(size=(5, 9, 2))
    exact = net.export(tmp_path / "m.c").flash
    assert net.export(tmp_path / "m.c", main=True, weights="int8").flash < 0.5 * exact
    rounded = net.copy()
    rounded.set_weights(Bundle(net.architecture, net.get_weights(), int8=True).rounded_weights())
    wanted = rounded.predict(x)
    assert 0 < abs(wanted - net.predict(x)).max() < 0.05 * wanted.std()
    tools.agree(tools.numbers(tools.build(tmp_path / "m.c"), tools.lines(x)), wanted)
    net.export(tmp_path / "m.onnx", weights="int8")
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "m.onnx")
    tools.agree(session.run(None, {"input": x.astype("f4")})[0], wanted)


def test_a_table_fits_its_size(tools, tmp_path):
    model = tanul.train(TABLE, target="y", max_size="32kB")
    assert 12_000 < model.export(tmp_path / "m.c").flash <= 24_000
    found = tools.numbers(tools.program(model, tmp_path), TABLE.write_csv())[:, 0]
    assert np.std(found - TABLE["y"].to_numpy()) < 0.15


def test_a_size_that_nothing_meets_names_the_smallest():
    with pytest.raises(tanul.TanulError, match="smallest model here needs") as refusal:
        tanul.train(TABLE, target="y", max_size="2kB")
    smallest = str(refusal.value).split()[-2] + "kB"
    assert tanul.train(TABLE, target="y", max_size=smallest).run.members <= 2
