"""A model can be passed on: it holds none of its rows' numbers, and says what it does hold."""

import pickle
import re
import struct
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tanul
from tanul.preprocessing.columns import NumberColumn
from tanul.preprocessing.inputs import Input

RANDOM = np.random.default_rng(0)
PEOPLE = pl.DataFrame(
    {
        "salary": RANDOM.integers(30_000, 200_000, 51) + 0.0,
        "bonus": RANDOM.uniform(1000, 9000, 51).round(2) * (np.arange(51) % 3 > 0),
        "weight": [*RANDOM.uniform(50, 120, 50).round(4).astype(str), "ask Dr Szabó"],
        "rent": RANDOM.uniform(500, 2000, 51).round(3),
    }
)
OWN = {x for column in PEOPLE for x in column.cast(float, strict=False).drop_nulls() if x}


def numbers_in(data):
    """Those of `OWN` that stand there as text, as float64 or as float32."""
    spelled = {float(text) for text in re.findall(rb"\d+\.?\d*(?:e[-+]?\d\d?\b)?", data)}
    packed = {x for x in OWN for form in ("<d", ">d") if struct.pack(form, x) in data}
    return (OWN & spelled) | packed | {x for x in OWN if struct.pack("<f", x) in data}


@pytest.mark.filterwarnings("ignore::tanul.DataWarning")
@pytest.mark.parametrize(
    "options", [{"effort": "quick"}, {"method": "linear"}, {"forecast": 1, "window": 3}, None]
)
def test_no_number_and_no_quoted_cell_is_stored_or_exported(options, tmp_path):
    model = (
        tanul.cluster(PEOPLE) if options is None else tanul.train(PEOPLE, target="rent", **options)
    )
    model.save(tmp_path / "m.tanul")
    if options and "method" not in options:
        assert "Szabó" in " ".join(model.run.notes)
        (tmp_path / "m.pickle").write_bytes(pickle.dumps(model))
        model.export(tmp_path / "m.c")
        model.export(tmp_path / "m.onnx")
    for path in tmp_path.iterdir():
        data = path.read_bytes()
        assert not numbers_in(data) and b"Szab" not in data, path.name
    assert numbers_in(PEOPLE.write_csv().encode()) == OWN


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.integers(-40, 40), min_size=2, max_size=90), st.sampled_from([1e-9, 0.1, 1e12]))
def test_edges_rise_span_the_rows_and_are_only_common_values(numbers, unit):
    x = unit * np.array([*numbers, 41])
    encoder = Input.fit(NumberColumn("x"), pl.Series(x), quantiles=True).encoder
    assert encoder.low <= x.min() and x.max() <= encoder.high and (np.diff(encoder.knots) > 0).all()
    stored = [encoder.low, encoder.centre, encoder.high, *encoder.knots]
    assert all((x == number).sum() not in range(1, 10) for number in stored)
    if len(encoder.knots) > 2:
        between = np.diff(np.sort(x).searchsorted(encoder.knots[1:], "right"), prepend=0)
        assert between.min() >= 4


@pytest.mark.parametrize(
    ("method", "columns", "told"),
    [
        ("linear", ["size"], None),
        ("linear", ["size", "city"], "the categories of 'city'"),
        ("neighbours", ["size"], "the training rows"),
        ("svm", ["size"], "many of the training rows"),
        ("box", ["size"], "smallest and largest"),
    ],
)
def test_saving_says_what_the_file_holds(sorted_classes, train, tmp_path, method, columns, told):
    model = train(sorted_classes[[*columns, "price"]], target="price", method=method)
    with warnings.catch_warnings(record=True, action="always") as heard:
        model.save(tmp_path / "m.tanul")
    assert [told in str(one.message) for one in heard] == [True] * bool(told)
