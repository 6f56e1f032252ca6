import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tanul.errors import TanulError
from tanul.preprocessing.scaling import Scaler

METHODS = ["minmax", "max", "standard"]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("minmax", [0, 0.2, 0.4, 0.6, 0.8, 1]),
        ("max", [0, 0.2, 0.4, 0.6, 0.8, 1]),
        ("standard", [-1.3363, -0.8018, -0.2673, 0.2673, 0.8018, 1.3363]),
    ],
)
def test_the_textbook_values(method, expected):
    np.testing.assert_allclose(Scaler.fit(range(6), method).apply(range(6)), expected, atol=5e-5)


def test_each_column_is_scaled_by_itself_and_empty_cells_are_passed_over():
    scaler = Scaler.fit([[5, 8], [10, np.nan], [1, 2]], "max")
    np.testing.assert_allclose(scaler.apply([[5, 2]]), [[0.5, 0.25]])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("x", [[0, 0, 0], [0.1] * 7, [3]])
def test_a_constant_column_gives_no_nan(method, x):
    assert set(Scaler.fit(x, method).apply(x)) in ({0}, {1})


@settings(max_examples=40, derandomize=True, deadline=None)
@given(arrays(float, (6, 2), elements=st.floats(-1e9, 1e9)), st.sampled_from(METHODS))
def test_undo_undoes_apply(x, method):
    scaler = Scaler.fit(x, method)
    np.testing.assert_allclose(scaler.undo(scaler.apply(x)), x, atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Scaler.fit([1, 2], "robust"), "minmax, max or standard"),
        (lambda: Scaler.fit([]), "at least one"),
        (lambda: Scaler.fit([1, np.inf]), "finite"),
        (lambda: Scaler.fit(["a"]), "Only numbers"),
        (lambda: Scaler.fit([[1, 2], [3, 4]]).apply([[1], [2]]), r"\(2,\).*\(2, 1\)"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(TanulError, match=message):
        call()
