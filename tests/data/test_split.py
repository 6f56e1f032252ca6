import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from tanul.preprocessing.split import split_rows
from tanul.preprocessing.structure import copies


def test_rows_sorted_by_class_are_shuffled_and_stratified():
    classes = np.repeat([0, 1, 2], [600, 300, 100])
    split = split_rows(np.arange(1000), classes, seed=0, validate=True)
    for part in (split.validation, split.test):
        np.testing.assert_allclose(np.bincount(classes[part]), [90, 45, 15], atol=1)
        assert len(set(np.diff(part))) > 10
    assert set(split.test) != set(split_rows(np.arange(1000), classes, 1, True).test)


def test_a_common_case_is_not_taken_for_copies():
    groups = copies.same_inputs([pl.Series(["a"] * 50 + ["b", "c", "b"])])
    assert groups.tolist() == [*range(52), 50]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 9)), min_size=1), st.integers(0, 9))
def test_copies_stay_together_and_training_has_every_class(rows, seed):
    x, classes = np.array([*rows, *((i, 0) for i in range(len(rows) * 8))]).T
    groups = copies.same_inputs([pl.Series(x)])
    split = split_rows(groups, classes, seed, validate=True)
    parts = [split.training, split.validation, split.test]
    assert sorted(np.concatenate(parts)) == list(range(len(x)))
    assert sum(len(set(groups[part])) for part in parts) == len(set(groups))
    assert set(classes[split.training]) == set(classes)
