import pickle

import numpy as np
import pytest

import tanul
from tanul.errors import TanulError

X = np.random.default_rng(0).normal(1000, 50, (400, 3))
Y = 1e6 + 2 * X[:, 0] - X[:, 1]


def test_a_stream_that_starts_with_one_row_ends_well_scaled():
    net, row = tanul.NetRegressor(effort="quick", random_state=0), np.empty((1, 3))
    assert net.partial_fit(X[:1], Y[:1]).predict(X[5:6]) == Y[0]
    for k in range(1, 300):
        row[0] = X[k]  # the same array each time
        net.partial_fit(row, Y[k : k + 1])
    assert net.score(X[300:], Y[300:]) > 0.97
    assert (net.model_.run.training_rows, net.model_.adapted.learned) == (256, 44)

    twin = pickle.loads(pickle.dumps(net))
    with pytest.warns(tanul.DataWarning, match="absurd"):
        twin.partial_fit(X[:1], [1e15])
    with pytest.raises(ValueError, match="NaN"):
        twin.partial_fit(X[:1], [np.nan])
    same = [one.partial_fit(X[:9], Y[:9]).predict(X) for one in (net, twin)]
    np.testing.assert_array_equal(*same)
    assert net.fit(X[:50], Y[:50]).model_.adapted.learned == 0


def test_a_class_can_be_learned_that_the_first_rows_lack():
    labels = np.array(["low", "mid", "top"])[np.digitize(X[:, 0], [980, 1020])]
    net, early = tanul.NetClassifier(effort="quick", random_state=0), labels != "top"
    with pytest.raises(TanulError, match="classes must be passed"):
        net.partial_fit(X, labels)
    net.partial_fit(X[early], labels[early], classes=["top", "low", "mid"])
    assert "top" not in net.predict(X)
    for _ in range(4):
        net.partial_fit(X, labels)
    assert net.score(X, labels) > 0.9
    with pytest.raises(TanulError, match="y holds 'other'"):
        net.partial_fit(X[:1], ["other"])
