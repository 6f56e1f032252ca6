"""A table's default ensemble, whose one layer holds whole networks."""

import numpy as np
import polars as pl
import pytest

import tanul


@pytest.mark.parametrize(("target", "lang"), [("price", "en"), ("city", "hu")])
def test_its_steps_have_names_and_short_formulas(target, lang):
    size = np.random.default_rng(0).uniform(30, 130, 60)
    rows = pl.DataFrame(
        {"city": ["a", "b"] * 30, "size": size, "price": size + np.tile([0, 40], 30)}
    )
    model = tanul.train(rows, target=target)
    lesson = tanul.explain(model, rows, lang=lang)
    facts = lesson.to_dict()
    assert {"z2", "a2", "z3", "a3", "z4", "delta2", "delta3"} <= facts["formulas"].keys()
    assert max(map(len, facts["formulas"].values())) < 130
    for check in facts["finite_differences"]:
        assert check["gradient"] == pytest.approx(check["estimate"], abs=1e-5)
    # The size is shown beside its own inputs: the scaled number, and last its rank.
    line = next(line for line in lesson.text(200).splitlines() if line.startswith("size "))
    rank = facts["X"][0][model.schema.feature_names().index("rank(size)")]
    assert float(line.split()[-1].replace(",", ".")) == pytest.approx(rank, abs=1e-3)
