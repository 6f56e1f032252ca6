import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import tanul
from tanul.clustering import methods
from tanul.storage import read_file, write_file

SIZES = [120, 80, 40]
TRUTH = np.repeat([1, 2, 3], SIZES)


def customers(seed=0):
    noise = np.random.default_rng(seed).normal(size=(2, len(TRUTH)))
    return pl.DataFrame(
        {
            "age": np.repeat([25, 45, 70], SIZES) + 2 * noise[0],
            "<b>income": np.repeat([2e5, 9e5, 4e5], SIZES) + 4e4 * noise[1],
            "group": np.repeat(["rents", "owns", "owns"], SIZES),
        }
    )


@pytest.mark.parametrize("method", methods.METHODS)
def test_groups_are_counted_described_drawn_and_saved(method, tmp_path):
    found = tanul.cluster(customers(), method=method)
    assert found.labels_.tolist() == TRUTH.tolist()
    typical = {column.name: column.typical for column in found.findings.columns}
    assert typical["age"][:3] == pytest.approx([25, 45, 70], abs=1)
    assert typical["group"][:3] == ["rents", "owns", "owns"]

    found.save(tmp_path / "groups.tanul")
    loaded = tanul.load(tmp_path / "groups.tanul")
    assert loaded.predict(customers(seed=1)[:, ::-1]).tolist() == TRUTH.tolist()
    assert loaded.summary() == found.summary()
    for model, pictures in (found, 3 + (method == "map")), (loaded, 1):
        model.report(tmp_path / "page.html")
        page = (tmp_path / "page.html").read_text(encoding="utf-8")
        assert (page.count("<img"), "<b>income" in page) == (pictures, False)


@pytest.mark.parametrize("width", [3, 40])
def test_the_mixture_agrees_with_scikit_learn(width):
    x = np.random.default_rng(0).normal(size=(200, width)) + np.arange(200)[:, None] % 2
    form = "full" if width == 3 else "diag"
    theirs = GaussianMixture(2, covariance_type=form, reg_covar=1e-3, n_init=2, random_state=0)
    ours = methods.mixture(x, 2, 0)
    assert ours.assign(x).tolist() == theirs.fit(x).predict(x).tolist()
    assert methods.bic(x, ours) == pytest.approx(theirs.bic(x))


def test_a_mixture_parts_long_groups_that_k_means_cuts_across():
    along, across = np.random.default_rng(0).normal(size=(2, 300))
    truth = np.arange(300) % 2
    x = np.column_stack([along, along + truth + 0.1 * across])
    assert adjusted_rand_score(truth, tanul.cluster(x, groups=2).labels_) < 0.3
    found = tanul.cluster(x, method="mixture", seed=1)
    assert adjusted_rand_score(truth, found.labels_) > 0.9
    assert (found.predict_proba(x).argmax(axis=1) + 1).tolist() == found.labels_.tolist()


def test_neighbours_on_the_map_are_neighbours_in_the_data():
    x = np.random.default_rng(0).uniform(size=(2000, 2)) * [1.5, 1]
    units = methods.learn_map(x, 6)
    grid = units.reshape(6, 6, 2)
    assert max(np.linalg.norm(np.diff(grid, axis=k), axis=2).max() for k in (0, 1)) < 0.4
    assert np.linalg.norm(x[:, None] - units, axis=2).min(axis=1).mean() < 0.1


def test_one_cloud_is_not_passed_off_as_groups():
    cloud = np.random.default_rng(0).normal(size=(200, 2))
    assert "slices of one cloud" in tanul.cluster(cloud).summary(width=500)


@pytest.mark.parametrize("method", methods.METHODS)
def test_a_tiny_table_with_dates_and_empty_cells(method):
    days = ["2020-01-01", "2020-01-03", "2024-05-01", "2024-05-03"]
    found = tanul.cluster({"day": days, "kind": ["a", "a", None, None]}, method=method)
    assert all(text in found.summary() for text in ("2019-12-30", "2024-04-27", "∅"))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([[0.5], [1.5]], {}, "3 rows or more"),
        ([[0.5], [1.5]] * 3, {"groups": 3}, "there are 2"),
        ([[0.5]] * 4, {}, "constant"),
        ([[0.5]] * 4, {"groups": 1}, "2 or more"),
        ([[0.5]] * 4, {"method": "magic"}, "k-means, mixture, map"),
    ],
)
def test_mistakes_are_named(rows, options, message):
    with pytest.raises(tanul.TanulError, match=message):
        tanul.cluster(rows, **options)


def test_centres_that_do_not_fit_are_refused(tmp_path):
    path = tmp_path / "groups.tanul"
    tanul.cluster(customers(), groups=2).save(path)
    kind, description, arrays = read_file(path)
    for name, array in arrays.items():
        write_file(path, kind, description, {**arrays, name: array[:1]})
        with pytest.raises(tanul.TanulError, match="do not fit"):
            tanul.load(path)


def test_explain_says_that_groups_are_no_network():
    with pytest.raises(tanul.TanulError, match="groups that cluster found"):
        tanul.explain(tanul.cluster(customers()))
