import numpy as np
import polars as pl
import pytest

import tanul

HOURS = np.linspace(0.05, 9.95, 200)
TABLE = pl.DataFrame({"hours": HOURS, "score": 10 * HOURS, "name": ["a", "b"] * 100})


def test_scores_become_grades_and_a_saved_model_still_reads_scores(tmp_path):
    model = tanul.train(
        TABLE, target="score", drop="name", bands=[30, 50, 70, 90], class_weight={5: 2}
    )
    model.save(tmp_path / "grades.tanul")
    model = tanul.load(tmp_path / "grades.tanul")
    assert model.predict([[1], [4], [6], [8], [9.8]]).tolist() == [1, 2, 3, 4, 5]
    assert "cut at 30, 50, 70, 90" in model.summary()
    on_edges = pl.DataFrame({"hours": [4.0, 9.8, 1, 1], "score": [30.0, 90, 29.9, None]})
    with pytest.warns(tanul.DataWarning, match="1 row with no target"):
        assert model.evaluate(on_edges)["accuracy"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bands": "50,30"}, "rising numbers"),
        ({"bands": "a"}, "rising numbers"),
        ({"bands": [float("nan")]}, "rising numbers"),
        ({"bands": 50}, "rising numbers"),
        ({"bands": [500]}, "stays in one band"),
        ({"bands": [50], "task": "regression"}, "makes classes"),
        ({"bands": [50], "target": "name"}, "holds numbers"),
        ({"bands": [50], "target": ["score", "hours"]}, "one target"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(tanul.TanulError, match=message):
        tanul.train(TABLE, **{"target": "score", **arguments})
