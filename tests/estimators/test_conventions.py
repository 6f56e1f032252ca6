"""scikit-learn's own checks."""

import pytest
from sklearn.utils.estimator_checks import check_estimator

import tanul

# Copies of a row fall into other batches than one row with a weight does.
EXPECTED = {
    f"check_sample_weight_equivalence_on_{kind}_data": "training is stochastic"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("error::tanul.DataWarning")
@pytest.mark.parametrize("kind", [tanul.NetRegressor, tanul.NetClassifier])
def test_scikit_learns_checks_pass(kind):
    results = check_estimator(
        kind(effort="quick"), expected_failed_checks=EXPECTED, on_fail=None, on_skip=None
    )
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 45
