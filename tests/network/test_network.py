"""What a network computes, what it refuses, and what it saves."""

import copy
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
import scipy.special
import scipy.stats

import tanul
from cases import CASES, make_case
from helpers import assert_close
from tanul import Dense, Network, TanulError

S = np.array([-1e4, -100, -2, -0.5, 0, 0.25, 1, 3, 100, 1e4])
NEAR = S.clip(-100, 100)
X, Y = np.ones((4, 3)), np.ones(4)
both = pytest.mark.parametrize("backend", ["numpy", "native"])


@both
@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        ("step", np.where(S > 0, 1, -1)),
        ("saturating_linear", S.clip(-1, 1)),
        ("tanh", np.tanh(S)),
        (tanul.Tanh(k=3), (1 - np.exp(-3 * NEAR)) / (1 + np.exp(-3 * NEAR))),
        ("sigmoid", scipy.special.expit(S)),
        (tanul.Sigmoid(k=2), 1 / (1 + np.exp(-2 * NEAR))),
        ("relu", S.clip(0)),
        ("linear", S),
        ("leaky_relu", np.maximum(S, 0.2 * S)),
        ("selu", 1.05070098 * np.where(S > 0, S, 1.67326324 * np.expm1(NEAR))),
        ("silu", S * scipy.special.expit(S)),
        ("gelu", S * scipy.stats.norm.cdf(S)),
        ("softmax", scipy.special.softmax(S)),
        (lambda s: np.float32(2) * np.tanh(s) * s, 2 * np.tanh(S) * S),
    ],
)
def test_activations_and_their_gradients_stay_finite(backend, activation, expected):
    net = Network([Dense(len(S), activation, bias=False)], (1,), backend=backend)
    net.set_weights([S[None]])
    np.testing.assert_allclose(net.predict([1])[0], expected, rtol=1e-5, atol=1e-6)
    for loss, y in (("mse", np.ones((1, len(S)))), ("cross_entropy", [0])):
        assert np.isfinite(net.gradients([1], y, loss)).all()


@both
def test_losses(backend):
    net = Network([tanul.Activation("linear")], (2,), backend=backend)
    x, y = np.array([[0.0, 3], [1, 1]]), np.array([[0.5, 0], [1, 3]])
    expected = {"sse": 13.25, "mse": 13.25 / 4, "mae": 5.5 / 4, "huber": (0.125 + 2.5 + 1.5) / 4}
    assert {name: net.loss(x, y, name) for name in expected} == pytest.approx(expected)
    softmax = Network([tanul.Activation("softmax")], (2,), backend=backend)
    for each in (net, softmax):  # the softmax is applied once, whoever applies it
        found = each.loss([[0, 1e4], [1, 1]], [0, 1], "cross_entropy")
        assert found == pytest.approx((1e4 + np.log(2)) / 2)


def test_residual_hidden_outputs_and_summary():
    net = Network([Dense(2, "relu"), tanul.Residual([Dense(5, "tanh"), Dense(2)])], (3,))
    w1, _, w2, _, w3, _ = net.get_weights()
    hidden = (X @ w1).clip(0)
    assert_close(
        [net.predict(X, layer=0), net.predict(X)],
        [hidden, hidden + np.tanh(hidden @ w2) @ w3],
        1e-6,
    )
    lines = [line.split() for line in net.summary().splitlines()]
    assert [line[-1] for line in lines[2:]] == ["8", "27", "35"]


def test_a_flat_target_is_the_same_as_a_column():
    net = Network([Dense(1)], (3,))
    assert_close(net.gradients(X, np.arange(4)), net.gradients(X, np.arange(4)[:, None]), 0)


@pytest.mark.parametrize("name", ["dense", "conv2d", "lstm"])
def test_a_row_gets_the_same_answer_alone_and_in_a_batch(name):
    net, case = make_case(name, rows=300)
    together = net.predict(case["x"])
    for row in (0, 17, 299):
        np.testing.assert_array_equal(net.predict(case["x"][row : row + 1])[0], together[row])
    assert net.predict(case["x"][:0]).shape == (0, *net.output_shape)


def fit(x=X, y=Y, outputs=1, **options):
    Network([Dense(outputs)], (3,)).fit(x, y, **options)


def classify(y, outputs=3, **options):
    fit(y=y, outputs=outputs, loss="cross_entropy", **options)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: fit(x=np.ones((4, 2))), r"\(4, 2\).*\(rows, 3\)"),
        (lambda: fit(x=np.ones(3)), r"give \[row\]"),
        (lambda: fit(y=np.ones((4, 2))), r"\(4, 2\).*\(4, 1\)"),
        (lambda: fit(outputs=4), r"\(4,\).*\(4, 4\)"),
        (lambda: fit(y=np.ones(5)), r"\(5,\).*\(4, 1\)"),
        (lambda: fit(x=X[:0], y=Y[:0]), "no rows"),
        (lambda: fit(y=[1, 1, np.nan, 1]), "y holds nan in row 2"),
        (lambda: fit(y=np.ma.masked_equal([1, 2, 3, 4], 2)), "y holds nan in row 1"),
        (lambda: fit(x=X * 1e300), r"x holds 1e\+300 in row 0"),
        (lambda: fit(x=[[1, 2, 3], [1]]), "array of numbers"),
        (lambda: fit(y=list("abcd")), "must hold numbers"),
        (lambda: fit(x=X * 1j), "must hold numbers"),
        (lambda: classify([0, 1, 2, 3]), "0 to 3, but must hold indices from 0 to 2"),
        (lambda: classify([0, 1, -1, 1]), "indices from 0 to 2"),
        (lambda: classify([0, 1, 0.5, 1]), "fractions"),
        (lambda: classify([1, 2, 1, 2], outputs=1), "classes 0 and 1"),
        (lambda: classify([0, 1, 2, 2], class_weight={3: 2}), "names 3, but the classes"),
        (lambda: fit(class_weight={0: 1}), "needs a loss for classes"),
        (lambda: fit(sample_weight=-Y), "0 or more"),
        (lambda: fit(sample_weight=[1]), r"\(1,\).*\(4,\)"),
        (lambda: fit(validation=(X, Y[:2])), "In validation, y has shape"),
        (lambda: fit(patience=3), "validation"),
        (lambda: fit(batch_size=0), "batch_size must be"),
        (lambda: fit(epochs=1.5), "epochs must be"),
        (lambda: fit(loss="mes"), "no loss 'mes'.*mse"),
        (lambda: fit(loss=lambda y, y_hat: 1.0), "formula of y"),
        (lambda: fit(optimizer=0.01), r"tanul\.Adam"),
        (lambda: tanul.Adam(-1), "learning_rate"),
        (lambda: tanul.SGD(0.1, momentum=1), "momentum"),
        (lambda: Network([Dense(1, "softmax")], (3,)), "Softmax over one unit"),
        (lambda: Network([Dense(0)], (3,)), "units must be"),
        (lambda: Network([Dense(2, "rleu")], (3,)), "no activation 'rleu'"),
        (lambda: Network([Dense(2, tanul.Sigmoid(k=0))], (3,)), "K must be"),
        (lambda: Network([Dense(2, lambda s: max(s, 0))], (3,)), r"tanul\.math\.where"),
        (lambda: Network([Dense(2, lambda s: (s == 0) * s)], (3,)), r"tanul\.math\.equal"),
        (lambda: Network([Dense(2, np.arctan)], (3,)), r"numpy\.arctan"),
        (lambda: Network([tanul.Residual([Dense(2)])], (3,)), r"Residual.*\(3,\).*\(2,\)"),
        (lambda: Network([Dense], (3,)), "Expected a layer"),
        (lambda: Network([], (3,)), "list of layers"),
        (lambda: Network([Dense(1)], 3), "input_shape"),
        (lambda: Network([Dense(10**6)], (10**6,)), "at most"),
        (lambda: Network([Dense(1)], (3,), backend="gpu"), "no back end 'gpu'"),
        (
            lambda: Network([Dense(1)], (3,)).set_weights([X, Y]),
            r"dense/W has shape \(3, 1\), not \(4, 3\)",
        ),
        (lambda: Network([Dense(1)], (3,)).predict(X, layer=1), "no layer 1"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(TanulError, match=message):
        mistake()


@pytest.mark.parametrize("name", CASES)
def test_a_saved_network_predicts_and_learns_the_same(name, tmp_path):
    net, case = make_case(name, rows=6, backend="numpy")
    net.save(tmp_path / "net.tanul")
    loaded = tanul.load(tmp_path / "net.tanul", backend="numpy")
    for other in (loaded, pickle.loads(pickle.dumps(net)), copy.deepcopy(net)):
        assert other.summary() == net.summary()
        assert_close(other.gradients(**case), net.gradients(**case), 0)


def leaves(item):
    for key, part in item.items() if isinstance(item, dict) else enumerate(item):
        if isinstance(part, dict | list):
            yield from leaves(part)
        else:
            yield item, key


@pytest.mark.parametrize("name", ["attention", "conv1d", "tagging"])
def test_a_tampered_graph_is_refused_or_runs_soundly(name):
    sound, arrays = make_case(name, rows=2, backend="numpy")[0].state()
    wrong, worked = [-1, 0, 1, 2, 3, 9, 10**12, 0.5, None, "add", "View", []], 0
    for seed in range(50):
        description, choose = copy.deepcopy(sound), random.Random(seed).choice
        item, key = choose([*leaves(description)])
        item[key] = choose(wrong)
        try:
            net = Network.from_state(description, arrays)
        except TanulError:
            continue
        x, worked = np.ones((3, *net.input_shape)), worked + 1
        expected = net.copy("numpy").predict(x)
        np.testing.assert_allclose(net.predict(x), expected, rtol=1e-3, atol=1e-4)
    assert 5 <= worked <= 25  # some changes are harmless, such as another name or constant


def test_importing_tanul_imports_nothing_heavy():
    script = "import sys, tanul; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert all(hasattr(tanul, name) for name in tanul.__all__)
