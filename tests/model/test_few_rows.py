"""A few rows take a short cut, which must end where the long way does."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tanul.errors import TanulError
from tanul.preprocessing.columns import NumberColumn
from tanul.preprocessing.encoding import encode
from tanul.preprocessing.inputs import Input

ROW = {"a": 1.5, "mass": "3,25 kg", "city": "Győr", "day": "2024-02-03", "new": True}
NOTHING = [None, float("nan"), "", "NA", "-"]
NUMBERS = st.one_of(
    st.floats(-9, 9),
    st.integers(-5, 5000),
    st.from_regex(r"-?[0-9]{1,3}([.,][0-9]{1,4})?(e-?[0-9])?( kg)?", fullmatch=True),
    st.sampled_from(["1.234", "1,234", "$2", "1 234,5", " 2", "12%", "many", 1e300, np.inf, True]),
    st.sampled_from([*NOTHING, np.float32(0.1), 2**70, "1.234.567"]),
)
DAYS = st.one_of(
    st.dates(date(1960, 1, 1), date(2030, 1, 1)),
    st.datetimes(datetime(1969, 1, 1), datetime(2025, 1, 1)),
    st.datetimes(datetime(2024, 1, 1), datetime(2024, 6, 1)).map(datetime.isoformat),
    st.sampled_from(["03/04/2024", "13/04/2024", "04/13/2024", "3 Feb 2024", "2024-02-30", 5]),
    st.sampled_from([*NOTHING, "2024-02-03 10:30Z", datetime(2024, 3, 1, 5, tzinfo=UTC)]),
)
ROWS = st.fixed_dictionaries(
    {
        "a": NUMBERS,
        "MASS": NUMBERS,
        "city": st.sampled_from([*NOTHING, "Győr", " GYŐR", "pécs", "Eger", 2, 2.0, "2", True]),
        "day": DAYS,
        "new": st.sampled_from([True, False, None, "TRUE", 1, np.True_]),
        "remark": st.sampled_from(["x", "2,5", None]),
    }
)


@pytest.fixture(scope="module")
def model(train):
    random, count = np.random.default_rng(0), 90
    a = random.normal(size=count)
    table = {
        "a": [None, *a[1:]],
        "mass": [f"{m:.2f} kg".replace(".", ",") for m in random.uniform(1, 9, count)],
        "city": random.choice(["Győr", "Pécs", "2"], count),
        "day": [
            f"{datetime(2024, 1, 1) + timedelta(1.3 * k):%m/%d/%Y %H:%M}" for k in range(count)
        ],
        "new": [None, *(random.random(count - 1) < 0.5).tolist()],
        "y": a + random.normal(size=count),
    }
    return train(table, target="y", effort="quick")


def outcome(call):
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        try:
            return call(), [str(one.message) for one in told]
        except TanulError as error:
            return np.zeros(0), [f"refused: {error}"]


def check(model, rows):
    quick, told = outcome(lambda: model.predict(rows))
    slow, also_told = outcome(
        lambda: model.predict(rows, sheet=None)
    )  # any option asks for a table
    assert told == also_told
    np.testing.assert_allclose(quick, slow, atol=1e-6)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(ROWS, st.sets(st.sampled_from(["a", "MASS", "city", "day", "new"]), min_size=1, max_size=3))
def test_one_row_gives_the_answer_warnings_and_errors_of_a_table(model, row, odd):
    usual = {name.replace("mass", "MASS"): cell for name, cell in ROW.items()}
    check(model, {**row, **{name: cell for name, cell in usual.items() if name not in odd}})


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(ROWS, min_size=2, max_size=3), st.sampled_from(["a", "MASS", "city", "day"]))
def test_so_do_a_few_rows(model, rows, odd):
    check(model, [{**ROW, odd.lower(): row[odd], "remark": row["remark"]} for row in rows])


@pytest.mark.parametrize(
    "rows",
    [
        ROW,
        {**ROW, "a": None, "mass": float("nan"), "city": "Eger", "day": date(2024, 3, 1)},
        [ROW, {**ROW, "a": 1e6}],
        [list(ROW.values())],
        pl.DataFrame([ROW]),
        pd.DataFrame([ROW, ROW]),
    ],
)
def test_usual_rows_build_no_table(model, rows, monkeypatch):
    check(model, rows)
    monkeypatch.delattr(type(model.schema), "read")
    assert len(outcome(lambda: model.predict(rows))[0])


@pytest.mark.parametrize("rows", [{}, {"a": 1}, [[1, 2]], {**ROW, "a": {1}}, np.zeros((0, 5))])
def test_what_is_no_row_is_treated_as_ever(model, rows):
    check(model, rows)


def test_threads_get_their_own_answers_and_a_pickle_holds_no_cells(model):
    rows = [{**ROW, "a": k / 100, "city": ["Győr", "  PÉCS  "][k % 2]} for k in range(400)]
    with ThreadPoolExecutor(8) as pool:
        each = np.concatenate(list(pool.map(model.predict, rows)))
    np.testing.assert_allclose(each, model.predict(pl.DataFrame(rows)), atol=1e-5)
    assert "  PÉCS  ".encode() not in pickle.dumps(model)
    assert pickle.loads(pickle.dumps(model)).predict(rows[1]) == each[1]


def test_quantiles_are_straight_lines_between_the_knots():
    random = np.random.default_rng(0)
    columns = [pl.Series(random.lognormal(0, size, 500)) for size in (0.1, 9)]
    inputs = [
        Input.fit(NumberColumn(str(k)), x[:300], quantiles=True) for k, x in enumerate(columns)
    ]
    for quantiles, one, x in zip(encode(inputs, columns, 500).T, inputs, columns, strict=False):
        knots = one.encoder.knots
        np.testing.assert_allclose(
            quantiles, np.interp(x, knots, np.linspace(0, 1, len(knots))), 1e-6
        )
