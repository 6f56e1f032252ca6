from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from tanul.errors import DataWarning, TanulError


def test_columns_are_matched_by_name(regression, houses):
    other = houses.select(pl.col("city").str.to_uppercase().alias("City "), other=1, SIZE="size")
    np.testing.assert_array_equal(regression.predict(other), regression.predict(houses))


def test_an_array_goes_by_position(regression, houses):
    rows = houses.drop("price").rows()
    np.testing.assert_array_equal(regression.predict(rows), regression.predict(houses))
    assert regression.evaluate(rows, houses["price"]) == regression.evaluate(houses)


def test_one_row_alone_in_a_batch_and_from_many_threads(regression, houses):
    with ThreadPoolExecutor(8) as pool:
        alone = list(pool.map(regression.predict, houses[:16].iter_slices(1)))
    np.testing.assert_allclose(np.concatenate(alone), regression.predict(houses[:16]), rtol=1e-5)


def test_no_rows_give_no_answers(regression, classifier, houses):
    assert regression.predict(houses[:0]).shape == (0,)
    assert classifier.predict_proba(houses[:0]).shape == (0, 2)


def test_an_unseen_category_gets_one_warning_that_names_it(regression, houses):
    with pytest.warns(DataWarning, match="'city'.*'eger'") as caught:
        predicted = regression.predict(houses.with_columns(city=pl.lit("Eger")))
    assert (len(caught), caught[0].filename) == (1, __file__)
    assert np.isfinite(predicted).all()


@pytest.mark.parametrize(
    ("size", "note"), [(None, "empty cell"), ("big", "no number.*'big'"), ("1e9", "well outside")]
)
def test_an_odd_cell_gets_an_answer_and_a_warning(regression, size, note):
    with pytest.warns(DataWarning) as caught:
        predicted = regression.predict([["50", "Pécs"], [size, "Pécs"]])
    assert pl.Series([str(one.message) for one in caught]).str.contains(note).any()
    assert np.isfinite(predicted).all()


def test_probabilities_follow_the_classes(classifier, houses):
    shares = classifier.predict_proba(houses)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (classifier.classes_[shares.argmax(axis=1)] == classifier.predict(houses)).all()


def test_an_unseen_class_counts_as_a_miss(classifier):
    with pytest.warns(DataWarning, match="'castle'"):
        scores = classifier.evaluate([[35, "Pécs"], [35, "Pécs"]], ["cheap", "castle"])
    assert scores["accuracy"] == 0.5


def test_mistakes_are_named(regression, houses):
    for call, message in [
        (lambda: regression.predict(houses.drop("city")), "no column 'city'"),
        (lambda: regression.predict(np.zeros((4, 5))), r"2 columns.*\(4, 5\)"),
        (lambda: regression.predict([1, 2]), r"shape \(2,\)"),
        (lambda: regression.predict(houses.with_columns(size=[1, 2])), "A cell must be"),
        (lambda: regression.predict_proba(houses), "for classification"),
        (lambda: regression.evaluate(houses.drop("price")), "no column 'price'"),
        (lambda: regression.evaluate(houses, np.zeros((120, 2))), r"\(120, 1\).*\(120, 2\)"),
    ]:
        with pytest.raises(TanulError, match=message):
            call()
    assert not hasattr(regression, "classes_")
