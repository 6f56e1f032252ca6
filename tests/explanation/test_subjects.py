"""`explain` for tables, models and networks of every kind."""

import numpy as np
import polars as pl
import pytest

import tanul
from tanul import Dense, TanulError, math
from tanul.report.notation import as_text

RANDOM = np.random.default_rng(0)
ODD = "<script>$x^$ {0} [red]\x1b[2J"


class Gate(tanul.Layer):
    def forward(self, x, scope):
        return x * math.sigmoid(scope.weight(ODD, x.axes[-1:]))


def doubling(s):
    """Written out in full, this formula would have a billion signs."""
    for _ in range(30):
        s = math.sin(s) * 0.5 + s * 0.5
    return s


NETWORKS = {
    "deep": ([*(Dense(9, "gelu") for _ in range(14)), Dense(2)], (3,), "mse"),
    "own": ([Gate(), Dense(4, doubling), Dense(2, tanul.Sigmoid(k=3))], (3,), "huber"),
    "residual": (
        [tanul.Residual([Dense(5, "relu"), Dense(3)]), Dense(2, "softmax")],
        (3,),
        "cross_entropy",
    ),
    "normalised": (
        [Dense(4), tanul.BatchNorm(), tanul.LayerNorm(), Dense(2), tanul.Dropout(0.5)],
        (3,),
        "mae",
    ),
    "conv": (
        [
            tanul.Conv(3, 3, padding="same", activation="tanh"),
            tanul.MaxPool(2),
            tanul.Flatten(),
            Dense(2),
        ],
        (6, 6, 1),
        "mse",
    ),
    "lstm": (
        [tanul.LSTM(3, sequences=True, bidirectional=True), tanul.GRU(3), Dense(2)],
        (5, 2),
        "mse",
    ),
    "embedding": ([tanul.Embedding(4, 3), tanul.GlobalAveragePool(), Dense(2)], (5,), "mse"),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_one_row_goes_through_any_network_and_back(name):
    layers, shape, loss = NETWORKS[name]
    net = tanul.Network(layers, shape, backend="numpy")
    x = (
        RANDOM.integers(0, 4, (3, *shape))
        if name == "embedding"
        else RANDOM.normal(size=(3, *shape))
    )
    y, before = np.eye(2)[[0, 1, 0]], net.state()[0]
    explanation = tanul.explain(net, x, y, row=2, loss=loss)
    facts = explanation.to_dict()
    np.testing.assert_allclose(facts["y_hat"], net.predict(x[1:2]))
    assert facts["J"] == pytest.approx(net.loss(x[1:2], y[1:2], loss))
    for check in facts["finite_differences"]:
        assert check["gradient"] == pytest.approx(check["estimate"], abs=1e-6)
    assert facts["update"]["J_after"] < facts["J"]
    assert max(map(len, facts["formulas"].values())) < 300
    assert "<script" not in explanation._repr_html_()
    assert "\x1b" not in str(explanation)
    assert "y_hat" in tanul.explain(net).facts  # with a made-up row
    assert net.state()[0] == before


def test_formulas_follow_the_layers():
    net = tanul.Network([Dense(4, "relu"), Dense(3, tanul.Sigmoid(k=2)), Dense(1)], (2,))
    formulas = tanul.explain(net, [0.3, 0.5], 1.0).facts["formulas"]
    assert formulas["z3"] == "a2 W2 + b2"
    assert formulas["a3"] == "sigmoid(2 z3)"
    assert formulas["slope_z3"] == "2 a3 ⊙ (1 − a3)"
    assert formulas["slope_z2"] == "where(0 < a2, 1, 0)"
    assert formulas["delta4"] == "−2 (y − z4)"
    assert formulas["dJ_db1"] == "Σ[samples] δ2"


def test_brackets_keep_the_meaning():
    a, b, c = (("name", name) for name in "abc")
    assert as_text(("−", a, ("−", b, c))) == "a − (b − c)"
    assert as_text(("/", a, ("⊙", b, c))) == "a / (b ⊙ c)"
    assert as_text(("^", ("scaled", -1, a), ("+", b, c))) == "(−a)^(b + c)"
    assert as_text(("transposed", ("product", a, b))) == "(a b)ᵀ"


@pytest.fixture(scope="module")
def table():
    size, city = RANDOM.uniform(-30, 130, 150), RANDOM.choice([ODD, "Pécs"], 150)
    price = 2 * size + 60 * (city == "Pécs")
    return pl.DataFrame({ODD: size, "city": city, "price": price, "dear": price > 150})


def test_a_table_gets_all_seven_parts_and_its_names_stay_text(table):
    explanation = tanul.explain(table, table[:2], target="price", drop="dear", bands=[100, 200])
    facts, page = explanation.facts, explanation.html()
    assert len(explanation.document.sections) == 7
    assert facts["X"].shape == (100, 3)
    assert (facts["X"].min(), facts["X"].max()) == (0, 1)
    assert set(facts["table"]["grades"]) == {1, 2, 3}
    np.testing.assert_allclose(facts["recall"]["predictions"][:, 0], table["price"][:2], atol=40)
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "\x1b" not in explanation.text()
    assert "⋮" in explanation.text()


def test_a_table_of_classes_gets_an_output_for_each(table):
    facts = tanul.explain(table, target="dear", drop="price").facts
    right = facts["recall"]["of_the_table"].argmax(axis=1) == facts["y"].argmax(axis=1)
    assert right.mean() > 0.9


@pytest.mark.parametrize(("target", "drop"), [("price", "dear"), ("dear", "price")])
def test_a_model_gives_the_answer_that_it_predicts(table, target, drop, tmp_path):
    model = tanul.train(table, target=target, drop=drop)
    model.save(tmp_path / "model")
    facts = tanul.explain(tmp_path / "model", table, row=3).to_dict()
    predict = model.predict if target == "price" else model.predict_proba
    np.testing.assert_allclose([*facts["answer"].values()], predict(table[2]).ravel(), 1e-4, 1e-6)
    assert np.shape(facts["dJ_dW1"])[:2] == (model.run.members, 3)
    assert "J" not in tanul.explain(model, table.drop(target)).facts
    assert "made-up" in tanul.explain(model).text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {
                "subject": tanul.Network([Dense(1, lambda s: math.log(s - 9))], (1,)),
                "rows": [1],
                "y": [1],
            },
            "J is not finite",
        ),
        ({"lang": "de"}, "no language 'de'"),
        ({"target": "score"}, "no use for target"),
        ({"subject": [[1, 2]]}, "say what to predict"),
        ({"subject": RANDOM.random((5, 300)), "y": RANDOM.random(5)}, "300 inputs"),
        ({"subject": tanul.Network([Dense(1)], (2,)), "rows": [[1, 2]], "row": 2}, "no row 2"),
        ({"subject": tanul.Network([Dense(1)], (2,)), "rows": [[1, 2, 3]]}, r"takes \(rows, 2\)"),
        ({"subject": tanul.Network([Dense(1)], (2,)), "rows": "a.csv"}, "cannot read tables"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(TanulError, match=message):
        tanul.explain(**arguments)


@pytest.mark.filterwarnings("ignore::tanul.DataWarning")
def test_the_predicted_class_is_shown_among_many():
    y = np.repeat(np.arange(60), 5)
    x, names = np.c_[y, y % 7] + 0.5, np.array([f"kind {k:02}" for k in y])
    model = tanul.train(x, names, effort="quick")
    label = model.predict(x[[175]])[0]
    tables = [b for s in tanul.explain(model, x[[175]]).document.sections for b in s.blocks]
    answer = next(one for one in tables if getattr(one, "headings", ())[1:] == ["probability"])
    assert answer.rows[0][0] == label


def test_a_lesson_on_some_rows_has_every_class():
    kinds = [*["a", "b", "c"] * 50, "rare"]
    table = {"x": np.sin(np.arange(151)), "kind": [*kinds[:70], "rare", *kinds[70:-1]]}
    assert np.sum(tanul.explain(table, target="kind").facts["y"], axis=0).min() >= 1
