import copy
import warnings

import numpy as np
import polars as pl
import pytest

import tanul
from tanul.errors import TanulError
from tanul.network import Network
from tanul.storage import read_file, write_file


@pytest.fixture(params=["regression", "classifier"])
def saved(request, tmp_path):
    model = request.getfixturevalue(request.param)
    model.save(tmp_path / "m.tanul")
    return model, tmp_path / "m.tanul"


def test_a_loaded_model_is_the_saved_one(saved, houses):
    model, path = saved
    loaded = tanul.load(path)
    np.testing.assert_array_equal(loaded.predict(houses), model.predict(houses))
    assert (loaded.schema, loaded.summary()) == (model.schema, model.summary())


def test_a_network_loads_as_a_network(regression, tmp_path):
    regression.network.save(tmp_path / "n.tanul")
    assert isinstance(tanul.load(tmp_path / "n.tanul", backend="numpy"), Network)


def test_the_model_remembers_how_its_columns_were_read(train, tmp_path):
    rows = "".join(f"{day}/04/2024;{day * 0.37:.2f};{day}.5\n" for day in range(1, 30))
    (tmp_path / "all.csv").write_text("day;size;y\n" + rows.replace(".", ","))
    (tmp_path / "one.csv").write_text("day;size\n03/04/2024;1,110\n")
    train(tmp_path / "all.csv", target="y").save(tmp_path / "m.tanul")
    model = tanul.load(tmp_path / "m.tanul")
    plain = pl.DataFrame({"day": ["2024-04-03"], "size": [1.11]})
    assert model.predict(tmp_path / "one.csv") == model.predict(plain)


def spoiled(data):
    """Yield copies of JSON data, each with one part missing or replaced."""
    yield from [None, "x", -1.0, 0, [], {}, float("nan")]
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            shorter = copy.copy(data)
            del shorter[key]
            yield shorter
            for part in spoiled(data[key]):
                changed = copy.copy(data)
                changed[key] = part
                yield changed


def test_a_malformed_description_is_refused_or_harmless(saved, houses, monkeypatch):
    _, path = saved
    kind, description, arrays = read_file(path)
    refused = 0
    for part in ("schema", "run"):
        for changed in spoiled(description[part]):
            content = kind, {**description, part: changed}, arrays
            monkeypatch.setattr("tanul.loading.read_file", lambda _, c=content: c)
            try:
                model = tanul.load(path, backend="numpy")
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    assert np.shape(model.predict(houses[:2])) == (2,)
                assert "Target" in model.summary()
            except TanulError:
                refused += 1
    assert refused > 300


@pytest.mark.parametrize(("kind", "message"), [("model", "valid model"), ("poem", "'poem'")])
def test_a_file_of_another_kind_is_refused(tmp_path, kind, message):
    write_file(tmp_path / "m", kind, {}, {})
    with pytest.raises(TanulError, match=message):
        tanul.load(tmp_path / "m")
