"""Graphs, frozen layers, and what a user of Keras expects of `fit`."""

import numpy as np
import pytest

import tanul
from tanul import (
    Add,
    Attention,
    BatchNorm,
    Concatenate,
    Conv,
    Dense,
    GlobalAveragePool,
    Input,
    Network,
    TanulError,
)

RANDOM = np.random.default_rng(0)
X, WAVES = RANDOM.normal(size=(200, 4)), RANDOM.normal(size=(200, 6, 3))
CLASSES = (X[:, 0] > 0).astype(int)


def two_heads():
    waves, table = Input((6, 3), name="waves"), Input((4,), name="table")
    both = Concatenate()([GlobalAveragePool()(Attention(2, 3)(waves)), table])
    heads = [Dense(2, "softmax", name="kind")(both), Dense(1, name="size")(both)]
    return Network(inputs=[waves, table], outputs=heads)


def test_each_output_has_its_loss_weight_and_metric(tmp_path):
    net, x, y = two_heads(), {"table": X, "waves": WAVES}, [CLASSES, X[:, 1]]
    losses, options = ["cross_entropy", "mse"], {"metrics": ["accuracy", "mae"], "validation": 0.2}
    history = net.fit(x, y, losses, tanul.Adam(0.05), 20, loss_weights={"size": 3}, **options)
    kind, size = net.predict([WAVES, X])
    wanted = {
        "loss": -np.log(kind[range(200), CLASSES]).mean() + 3 * np.mean((size[:, 0] - y[1]) ** 2),
        "kind_accuracy": np.mean(kind.argmax(axis=1) == CLASSES),
        "size_mae": abs(size[:, 0] - y[1]).mean(),
    }
    assert net.evaluate(x, y) == pytest.approx(wanted, rel=1e-4)
    assert wanted["kind_accuracy"] > 0.95 and wanted["size_mae"] < 0.1
    best = history.metrics["validation_size_mae"][history.best_epoch - 1]
    assert best == pytest.approx(abs(size[160:, 0] - y[1][160:]).mean(), rel=1e-3)
    net.save(tmp_path / "n")
    assert tanul.load(tmp_path / "n").loss(x, y) == pytest.approx(wanted["loss"], rel=1e-4)
    history.plot(tmp_path / "curves.svg")
    net.diagram(tmp_path / "graph.svg")
    assert "kind: Dense" in (tmp_path / "graph.svg").read_text("utf-8")


@pytest.mark.parametrize(
    "middle",
    [
        [tanul.TransformerBlock(2, 2)],
        [tanul.UpSampling(), Conv(3, 3, groups=3)],
        [tanul.ConvTranspose(3, 3, stride=2)],
        [tanul.ConvTranspose(3, 3, stride=2, padding="same")],
    ],
)
def test_padding_changes_nothing(middle):
    def build(first, second):
        a, b = Input((first, 3)), Input((second, 3))
        x = b
        for layer in middle:
            x = layer(x)
        return Network(inputs=[a, b], outputs=GlobalAveragePool()(Attention(2, 2)(a, x)))

    padded = WAVES[:3].copy()
    padded[:, 4:] = np.nan
    found = build(6, 6).predict([padded, padded], lengths=[[2] * 3, [4] * 3])
    np.testing.assert_allclose(
        found, build(2, 4).predict([padded[:, :2], padded[:, :4]]), atol=1e-5
    )


def test_a_list_has_weights_for_each_entry_and_a_graph_shares_them():
    layer, x = Dense(4), Input((4,))
    assert Network([layer, layer], (4,)).parameter_count == 40
    assert Network(inputs=x, outputs=layer(layer(x))).parameter_count == 20


@pytest.mark.parametrize("saved", [False, True])
def test_frozen_layers_stay_as_they_are_and_thaw(saved, tmp_path):
    layers = [Dense(5), tanul.Residual([norm := BatchNorm(), Dense(5)]), Dense(1)]
    net = Network(layers, (4,))
    net.fit(X, X[:, 0])
    layers[0].trainable = norm.trainable = False
    if saved:
        net.save(tmp_path / "n")
        net = tanul.load(tmp_path / "n")

    def moved():
        before = net.get_weights()
        net.fit(X + 1, X[:, 0], optimizer=tanul.Adam(weight_decay=1))
        net.partial_fit(X, X[:, 0])
        return [not np.array_equal(a, b) for a, b in zip(before, net.get_weights(), strict=True)]

    assert moved() == [False] * 6 + [True] * 4
    assert net.loss(X, X[:, 0]) == pytest.approx(net.partial_fit(X, X[:, 0], batch_size=200), 1e-4)
    net.layers[1].trainable = True
    assert moved() == [False] * 2 + [True] * 8
    net.trainable = False
    with pytest.raises(TanulError, match="Every layer is frozen"):
        net.fit(X, X[:, 0])


def test_a_trained_network_is_a_layer():
    base = Network([Conv(4, 3), BatchNorm(), GlobalAveragePool(), Dense(2)], (6, 3))
    base.fit(WAVES, X[:, :2])
    net = Network([base.as_layer(-2), Dense(1)], (6, 3))
    base.trainable = False
    net.fit(WAVES, X[:, 0], epochs=2)
    lengths = [5] * 200
    features = base.predict(WAVES, layer=-2, lengths=lengths)
    np.testing.assert_allclose(net.predict(WAVES, layer=0, lengths=lengths), features, atol=1e-6)
    a, b = Input((6, 3)), Input((6, 3))
    twins = Network(inputs=[a, b], outputs=base(a) + base(b))
    assert twins.parameter_count == base.parameter_count
    both = base.predict(WAVES) + base.predict(-WAVES)
    np.testing.assert_allclose(twins.predict([WAVES, -WAVES]), both, atol=1e-5)


def test_weights_have_names():
    net = Network([Dense(3), Dense(1, name="head")], (4,))
    assert [*net.named_weights()] == ["dense/W", "dense/b", "head/W", "head/b"]
    net.set_weights({"head/W": np.zeros((3, 1)), "head/b": [7]})
    assert net.predict(X[:1], layer="head").item() == 7


class Both(tanul.Layer):
    def forward(self, x, scope):
        return scope.apply(Dense(3), x) + scope.apply(Dense(3), x)


def test_two_layers_outputs_add_up_by_elements():
    net = Network([Both()], (4,))
    first, _, second, _ = net.get_weights()
    np.testing.assert_allclose(net.predict(X), X @ (first + second), atol=1e-5)


def test_a_fit_shows_its_progress_and_says_what_stopped_it(capsys):
    net = Network([Dense(1, "sigmoid")], (4,))
    with pytest.warns(
        UserWarning, match="callback returned True, which stopped the fit at epoch 1"
    ):
        options = {"metrics": ["accuracy"], "verbose": True, "callback": lambda _: True}
        history = net.fit(X, CLASSES, "binary_crossentropy", "adam", 9, **options)
    assert history.metrics["accuracy"] == pytest.approx(
        [np.mean((net.predict(X)[:, 0] > 0.5) == CLASSES)]
    )
    assert "epoch 1/9 [##--" in capsys.readouterr().err


def holding_itself():
    layers = [Dense(4)]
    layers.append(tanul.Residual(layers))
    return Network(layers, (4,))


A, B = Input((4,), name="a"), Input((5,), name="b")
SHARED = Dense(2, name="shared")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (holding_itself, "Residual holds itself"),
        (lambda: Network(inputs=[A, B], outputs=Dense(1)(A)), "name='b'.*leads to no output"),
        (lambda: Network(inputs=A, outputs=Concatenate()([A, B])), "Concatenate.*needs Input"),
        (
            lambda: Network(inputs=[A, B], outputs=Add(name="sum")([A, B])),
            r"'sum'.*\(4,\) and \(5,\)",
        ),
        (lambda: Network(inputs=[A, B], outputs=SHARED(A) + SHARED(B)), "'shared'.*It is shared"),
        (lambda: Network(inputs=[A, B], outputs=Dense(1)([A, B])), "Dense.*takes one value"),
        (lambda: two_heads().predict([WAVES]), "one for each of 'waves', 'table'"),
        (lambda: two_heads().predict([X, WAVES]), "x for 'waves' has shape"),
        (lambda: two_heads().fit([WAVES, X], CLASSES), "one for each of 'kind', 'size'"),
        (lambda: setattr(Dense(1), "frozen", True), "no 'frozen'"),
        (lambda: setattr(Both(), "trainble", False), "Did you mean 'trainable'"),
        (lambda: Dense(1)(X), "called on a tanul.Input"),
    ],
)
def test_mistakes_name_the_layer(mistake, message):
    with pytest.raises(TanulError, match=message):
        mistake()


@pytest.mark.parametrize("ending", ["keras", "onnx"])
def test_other_formats_say_how_to_bring_weights_over(ending, tmp_path):
    (path := tmp_path / f"m.{ending}").write_bytes(b"PK\3\4" + bytes(40))
    with pytest.raises(TanulError, match="set_weights"):
        tanul.load(path)


def test_a_part_of_a_trained_graph_starts_from_its_weights():
    hidden = Dense(3, "tanh")(x := Input((4,)))
    whole = Network(inputs=x, outputs=(output := sum([Dense(4)(hidden), x])))
    start = whole.get_weights()
    whole.fit(X, X**2, epochs=2)
    np.testing.assert_allclose(
        Network(inputs=x, outputs=hidden).predict(X), whole.predict(X, layer=0), atol=1e-6
    )
    np.testing.assert_array_equal(Network(inputs=x, outputs=output).get_weights()[0], start[0])
    with pytest.raises(TanulError, match="layer of your own"):
        hidden * hidden
