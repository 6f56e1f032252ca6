"""Importance, effects and the report's page."""

import re
from base64 import b64decode
from datetime import date, timedelta
from html import unescape

import numpy as np
import polars as pl
import pytest

import tanul
from tanul.inspection import confusion
from tanul.inspection.dependence import partial_dependence, value_grid

PLANTED = 17  # the row, from 0, whose target is a mistake


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    size, noise = random.uniform(1000, 2000, (2, 300)).round()
    city = random.choice(["győr", "pécs"], 300)
    price = 0.2 * size + 30 * (city == "győr") + random.normal(0, 2, 300)
    day = [date(2024, 1, 1) + timedelta(int(n)) for n in random.integers(0, 900, 300)]
    columns = {"noise": noise, "city": city, "size": size, "day": day, "price": price}
    return pl.DataFrame(columns).with_columns(
        pl.when(pl.col("noise") > 1100).then("noise"), pl.when(pl.col("noise") < 1950).then("city")
    )


@pytest.fixture(scope="module")
def model(table, train):
    return train(table, target="price")


def page_of(model, tmp_path, *rows):
    model.report(tmp_path / "page.html", *rows)
    return (tmp_path / "page.html").read_text(encoding="utf-8")


def titles(page):
    return [unescape(title) for title in re.findall(r"<h2><b>\d+</b> (.*?)</h2>", page)]


def cells(page, title):
    section = page.partition(f"</b> {title}</h2>")[2].partition("</section>")[0]
    rows = re.findall(r"<tr>(.*?)</tr>", section, re.DOTALL)
    return [re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", row) for row in rows]


def test_importance_finds_the_columns_that_matter(model, table):
    for rises in model.importance(), model.importance(table):
        assert list(rises)[:2] == ["size", "city"]
        assert rises["size"] == pytest.approx(0.2 * table["size"].std() * 2**0.5, rel=0.15)
        assert abs(rises["noise"]) < 2
    assert model.importance() == model.importance()


def test_importance_of_classes_and_of_several_targets(train):
    x = np.random.default_rng(0).normal(size=(300, 3))
    rises = train(x, x[:, 1] > 0, effort="quick").importance(x, x[:, 1] > 0)
    assert rises["x1"] > 10 * max(rises["x0"], rises["x2"])
    rises = train(x, x[:, :2] * [1, 1e6], effort="quick").importance()
    assert rises["x0"] == pytest.approx(rises["x1"], rel=0.4)


def test_fewer_rows_keep_their_own_members(model):
    few = model.held_out.at_most(20)
    kept = np.isin(model.held_out.rows, few.rows)
    assert kept.sum() == 20
    np.testing.assert_allclose(few.predicted, model.held_out.predicted[kept], rtol=1e-5)


def test_values_and_effects_are_in_the_tables_own_units(model, table):
    schema, rows = model.schema, model.held_out
    for k, name in enumerate(["noise", "city", "size"]):
        values = schema.encoding.decode_column(k, rows.samples.x)
        assert values.to_list() == table[name].gather(rows.rows).to_list()

    def dependence(k):
        grid = value_grid(schema.encoding.decode_column(k, rows.samples.x))
        encoded = schema.encoding.encode_column(k, grid)
        return partial_dependence(rows, schema.feature_indices(k), grid, encoded)

    size, city = dependence(2), dependence(1)
    assert np.polyfit(size.values, size.answers[:, 0], 1)[0] == pytest.approx(0.2, rel=0.05)
    means = dict(zip(city.values, city.answers[:, 0], strict=True))
    assert means["győr"] - means["pécs"] == pytest.approx(30, rel=0.15)


def test_a_page_has_every_part_and_fetches_nothing(model, tmp_path):
    page = page_of(model, tmp_path)
    assert titles(page) == [
        "Summary", "Learning curves", "Predicted against actual", "Importance",
        "Each input's effect", "Reasons", "The worst rows",
    ]  # fmt: skip
    assert ["", "RMSE", "mean error"] in cells(page, "Summary")
    assert set(re.findall(r'(?:src|href)="(#|\w*)', page)) == {"#", "data"}
    dates = b64decode(re.search(r'alt="day" src="[^,]*,(.*?)"', page)[1]).decode()
    assert ">2025<" in dates


def test_the_summary_keeps_its_cells_and_spells_options_for_python(train, tmp_path):
    rows = pl.DataFrame({"x": np.arange(60) / 7, "two  spaces": np.arange(60) % 3})
    model = train(rows, target="two  spaces", effort="quick").partial_fit(rows[:1])
    page = page_of(model, tmp_path, rows)
    assert "task='regression'" in unescape(page)
    assert "<p>These errors are from before it adapted" in page
    assert {len(row) for row in cells(page, "Summary")[-6:]} == {3}


def test_the_worst_row_is_named_by_its_number_in_the_table(model, table, tmp_path):
    prices = table["price"].clone().scatter(PLANTED, 9000).scatter(3, None)
    with pytest.warns(tanul.DataWarning, match="Left out 1 row"):
        page = page_of(model, tmp_path, table.with_columns(prices))
    worst = dict(zip(*cells(page, "The worst rows")[:2], strict=True))
    assert (worst["row"], worst["actual"]) == (f"{PLANTED + 1}", "9000")
    assert worst["size"] == f"{table['size'][PLANTED]:.0f}"
    assert worst["day"] == str(table["day"][PLANTED])


def test_a_loaded_model_needs_rows(model, table, tmp_path):
    model.save(tmp_path / "m.tanul")
    loaded = tanul.load(tmp_path / "m.tanul")
    (tmp_path / "page.html").write_text("earlier")
    with pytest.raises(tanul.TanulError, match="a saved model keeps none"):
        page_of(loaded, tmp_path)
    assert (tmp_path / "page.html").read_text() == "earlier"
    assert loaded.importance(table) == model.importance(table)
    assert "Learning curves" not in titles(page_of(loaded, tmp_path, table))
    assert "Importance" not in titles(page_of(loaded, tmp_path, table[:1]))


def test_the_confusion_matrix_counts_every_row_and_text_stays_text(train, tmp_path, monkeypatch):
    monkeypatch.setattr(confusion, "MOST_CLASSES", 2)
    labels = ["<script>"] * 50 + ["<u>"] * 30 + ["$x^$"] * 20
    rows = pl.DataFrame({"<img>$": np.arange(100) / 7, "<s>": ["<q>", "z"] * 50, "<em>": labels})
    model = train(rows, target="<em>", effort="quick")
    page = page_of(model, tmp_path, rows)
    assert not re.search("<(script|u|img|s|q|em)>", page)
    headings, *lines = cells(page, "Confusion matrix")
    assert headings[1:] == ["&lt;script&gt;", "&lt;u&gt;", "all others", "others, wrongly"]
    counts = np.array([line[1:] for line in lines], int)
    assert counts.sum(axis=1).tolist() == [50, 30, 20]
    assert counts.trace() == (model.predict(rows) == labels).sum()


@pytest.mark.filterwarnings("ignore:Left out")
def test_signals_and_forecasts_get_the_parts_that_apply(train, waves, tmp_path):
    signals = train(*waves)
    assert titles(page_of(signals, tmp_path))[1:] == [
        "Confusion matrix",
        "Finding 'slow'",
        "The worst samples",
    ]
    with pytest.raises(tanul.TanulError, match="Importance is for tables"):
        signals.importance()
    series = np.sin(np.arange(200) / 5)
    forecast = train(series, forecast=1)
    for rows in None, series:
        page = page_of(forecast, tmp_path, rows)
        assert titles(page) == ["Forecasts", "Summary"]


def test_a_mistake_among_rare_classes_is_off_the_diagonal():
    truth = np.r_[np.repeat(np.arange(12), 3), 12, 13]
    counts = confusion.confusion_matrix(truth, np.r_[truth[:-2], 12, 12], 14)[1]
    assert counts.trace() == len(truth) - 1 and counts[-1, -1] == 1


def test_a_forecasts_worst_row_says_where_its_actual_value_is(train, tmp_path):
    series = np.where(np.arange(200) == 198, 9, np.sin(np.arange(200) / 5))
    model = train(series, forecast=3, network=[tanul.Flatten(), tanul.Dense(1)])
    headings, worst, *_ = cells(page := page_of(model, tmp_path), "The worst rows")
    assert (headings[0], worst[:2]) == ("from row", ["196", "9"]) and "3 steps after" in page


def test_only_wrong_rows_are_worst_and_another_accuracy_has_its_reason(train, tmp_path):
    x = np.random.default_rng(0).normal(size=(300, 2))
    model, new = train(x, x[:, 0] > 0, effort="quick"), np.array([[2, 0], [-2, 0], [2.5, 1]])
    page = page_of(model, tmp_path, new, [True, False, False])
    assert [row[0] for row in cells(page, "The worst rows")[1:]] == ["3"]
    assert "66.7% are right" in page and "from other rows" in page


def test_each_of_many_targets_is_evaluated(train, tmp_path):
    x = np.random.default_rng(0).normal(size=(100, 13))
    page = page_of(train(x, 2 * x, effort="quick"), tmp_path)
    assert page.count('<td class="words">this model') == 13
    assert page.partition("actual</h2>")[2].partition("</section>")[0].count("<img") == 13
