import numpy as np
import polars as pl

import tanul
from tanul.preprocessing.columns import NumberColumn
from tanul.preprocessing.inputs import Input, by_name


def test_the_order_of_the_columns_does_not_change_the_model():
    random = np.random.default_rng(0)
    size, age = random.normal(size=(2, 40))
    town = random.choice(["a", "b"], 40)
    table = pl.DataFrame({"size": size, "town": town, "age": age, "y": size + (town == "a")})
    one, other = (tanul.train(rows, target="y", effort="quick") for rows in (table, table[:, ::-1]))
    assert one.predict(table).tolist() == other.predict(table).tolist()
    assert one.predict([table.row(0)[:3]]) == one.predict(table)[0]  # arrays go as in the table
    assert one.schema.feature_names() == [
        "rank(age)", "rank(size)", "age", "size", "town = a", "town = b"
    ]  # fmt: skip


def test_the_columns_of_an_array_keep_their_order():
    inputs = [Input.fit(NumberColumn(f"x{k}"), pl.Series([0.0, 1.0])) for k in range(12)]
    assert [one.order for one in by_name(inputs)] == list(range(12))
