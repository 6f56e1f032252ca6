"""The reported error and the intervals hold on data whose rows are not independent."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import tanul

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
ALIKE = "for more rows like these"


def visits(people, seed=0, name="patient_id"):
    random = np.random.default_rng(seed)
    base, own = random.normal(size=(people, 5)), random.normal(0, 2, people)
    table = pd.DataFrame(np.repeat(base, 8, 0) + random.normal(0, 0.08, (8 * people, 5)))
    table = table.add_prefix("x").assign(y=np.repeat(base[:, 0] + own, 8))
    table[name] = np.repeat(np.arange(people) + 1000 * seed, 8)
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


def noise(count, label, seed):
    x = np.random.default_rng(seed).normal(size=(count, 6))
    return pd.DataFrame(x).add_prefix("x").assign(y=label)


def drifting(count, columns="abcy"):
    random = np.random.default_rng(0)
    steps = {name: random.normal(size=count + 99) for name in columns}
    return pd.DataFrame({k: np.convolve(v, np.ones(100), "valid") / 10 for k, v in steps.items()})


def run_of(table, *y, **options):
    """The tests that are run, found out quickly with a method that memorises."""
    target = {} if y else {"target": "y"}
    return tanul.train(table, *y, **target, method="neighbours", **options).run


def test_the_error_is_that_for_a_new_patient_and_the_summary_shows_both():
    model = tanul.train(visits(80), target="y")
    run, true = model.run, model.evaluate(visits(300, seed=1))["rmse"]
    assert [*run.tests] == ["for a new patient", ALIKE] and run.scores == run.tests[
        "for a new patient"
    ]
    assert 0.75 < run.scores["y"]["rmse"] / true < 1.33
    assert run.left_out == {"patient_id": "it names the subjects"}
    assert "as for a new patient" in model.summary() and ALIKE in model.summary()


BASE = noise(150, np.random.default_rng(1).normal(size=150), 0)
OVERSAMPLED = pd.concat(
    [noise(400, "ok", 0), noise(12, "bad", 1).sample(400, replace=True, random_state=0)]
)
DAYS = pd.date_range("2024-01-01", periods=900)
SHOPS = noise(600, np.random.default_rng(2).normal(size=600), 0).assign(
    store_id=np.arange(600) % 30
)

PANEL = drifting(600).assign(shop=np.arange(600) // 60, week=np.arange(600) % 60)
BY_PARTS = drifting(900).assign(Year=DAYS.year, Month=DAYS.month, Day=DAYS.day)
IN_TURNS = (
    drifting(900)
    .assign(machine=np.repeat([*"ABC"], 300))
    .iloc[np.arange(900).reshape(3, -1).T.flat]
)


@pytest.mark.parametrize(
    ("table", "cautious"),
    [
        (visits(60, name="Subject No"), "for a new subject"),
        (visits(60, name="engine_id"), "for a new engine"),
        (visits(60).drop(columns="patient_id"), "for rows that are no copies"),
        (OVERSAMPLED, "for rows that are no copies"),
        (pd.concat([BASE.assign(export=k) for k in "abc"]), "for rows that are no copies"),
        (drifting(900), "for a new stretch of rows"),
        (drifting(900).assign(date=DAYS).sample(frac=1, random_state=0), "for later days"),
        (drifting(900).assign(minute=range(900)), "for later times"),
        (drifting(900).assign(date=DAYS.where(np.arange(900) % 5 > 0)), "for later days"),
        (drifting(900).assign(date=DAYS[:9].repeat(100)), "for later days"),
        (PANEL.sample(frac=1, random_state=0), "for later times"),
        (BY_PARTS, "for later times"),
        (IN_TURNS, "for a new stretch of rows"),
        (visits(60, name="USUBJID"), "for a new subject"),
        (
            visits(60, name="who").assign(who=lambda t: "P" + t["who"].astype(str)),
            "for a new subject",
        ),
    ],
)
def test_each_structure_is_found_and_can_be_overruled(table, cautious):
    run = run_of(table)
    assert [*run.tests] == [cautious, ALIKE] and "independent=True" in " ".join(run.notes)
    assert not run_of(table, independent=True).tests


@pytest.mark.parametrize(
    "table",
    [
        SHOPS,
        SHOPS.assign(y=SHOPS["x0"] + SHOPS["y"] / 9).sort_values("y"),
        SHOPS.assign(y=SHOPS["x0"] > 0).sort_values("y"),
        SHOPS.assign(date_of_birth=DAYS[:600]),
        SHOPS.assign(subject=["maths", "art", "music", "history", "latin"] * 120),
        SHOPS.assign(hour=np.arange(600) % 24),
        pd.DataFrame([(a, b, a * b + 0.5) for a in range(30) for b in range(30)], columns=[*"aby"]),
        pd.DataFrame({"x": (x := np.linspace(0, 9, 300)), "y": np.sin(x)}),
        pd.DataFrame({"product": np.arange(900) % 90 + 0.5, "y": np.arange(900) % 7 > 2}),
    ],
)
def test_independent_rows_are_left_alone(table):
    run = run_of(table)
    assert not run.tests and not run.left_out


def test_a_time_column_may_have_empty_cells_but_must_vary():
    table = drifting(300).assign(stamp=DAYS[:300].where(np.arange(300) != 5))
    assert "for later days" in run_of(table, time="stamp").tests
    with pytest.raises(tanul.TanulError, match="all rows have the same"):
        tanul.train(table.assign(stamp=1), target="y", time="stamp")
    with pytest.raises(tanul.TanulError, match="'y' is the target"):
        run_of(table, time="y")


def test_scores_that_rest_on_a_few_rare_rows_say_so():
    table = noise(300, ["bad"] * 7 + ["ok"] * 293, 0)
    assert "1 of those rows is 'bad'" in tanul.train(table, target="y", method="linear").summary()


def test_the_same_inputs_with_other_answers_are_learned():
    random = np.random.default_rng(0)
    effect, sold = random.normal(0, 10, 100), random.integers(0, 100, 2500)
    table = pd.DataFrame(
        {"product": [f"p{k}" for k in sold], "y": effect[sold] + random.normal(size=2500)}
    )
    model = tanul.train(table[:2000], target="y", effort="quick")
    assert model.evaluate(table[2000:])["rmse"] < 1.2 and model.run.scores["y"]["rmse"] < 1.25


def test_groups_and_times_can_be_given_beside_the_data():
    table = visits(60)
    x, who = table.filter(like="x").to_numpy(), table["patient_id"]
    model = tanul.train(x, table["y"], method="linear", group=who)
    assert not set(
        who[model.held_out_predictions() == model.held_out_predictions()].value_counts()
    ) - {8}
    run = run_of(x, table["y"], time=who.to_numpy(), independent=True)
    assert "for later times" in run.tests and run.refit_rows == len(x)
    with pytest.raises(tanul.TanulError, match="group= needs a value for each of the 480"):
        run_of(x, table["y"], group=who[1:].to_numpy())


@pytest.mark.parametrize("shuffle", [False, True])
def test_overlapping_windows_stay_with_their_recording(shuffle):
    waves = np.random.default_rng(0).normal(size=(20, 60))
    x = np.array([wave[k : k + 24, None] for wave in waves for k in range(0, 37, 4)])
    order = np.random.default_rng(1).permutation(200) if shuffle else np.arange(200)
    recording, layers = order // 10, [tanul.Flatten(), tanul.Dense(2)]
    model = tanul.train(x[order], recording % 2, network=layers)
    assert "for a new recording" in model.run.tests
    held_out = recording[model.held_out_predictions() != None]  # noqa: E711
    assert set(np.unique(held_out, return_counts=True)[1]) == {10}


def test_compare_keeps_subjects_in_one_fold():
    table = visits(40)
    comparison = tanul.compare(table, target="y", methods=["neighbours"])
    assert (pd.Series(comparison.folds).groupby(table["patient_id"]).nunique() == 1).all()
    assert comparison.winner is None and "for a new patient" in comparison.summary()


def test_a_trend_in_time_goes_on_and_later_rows_are_covered():
    random, days, ratios, covered = np.random.default_rng(0), np.arange(900), [], []
    for _ in range(4):  # one series' later rows all share the error of its slope
        table = pd.DataFrame({"date": DAYS, "y": 100 + 0.2 * days + random.normal(0, 3, 900)})
        model, later = tanul.train(table[:720], target="y"), table[720:]
        ratios.append(model.run.scores["y"]["rmse"] / model.evaluate(later)["rmse"])
        low, high = model.predict_interval(later).T
        covered.append((low <= later["y"]) & (later["y"] <= high))
    assert 0.75 < np.mean(ratios) < 1.5 and np.mean(covered) > 0.8


@pytest.mark.parametrize(
    ("shape", "far"), [(lambda x: 2 * x + 60, 460), (lambda x: 200 * np.tanh(x / 30), 200)]
)
def test_a_line_goes_on_and_a_curve_that_levels_off_does_not(shape, far, tmp_path):
    random = np.random.default_rng(0)
    x = random.uniform(0, 100, 500)
    model = tanul.train(
        {"x": x, "y": shape(x) + random.normal(0, 3, 500)}, target="y", effort="quick"
    )
    model.save(tmp_path / "m.tanul")
    with warnings.catch_warnings(record=True, action="always") as heard:
        near, beyond = tanul.load(tmp_path / "m.tanul").predict_interval([{"x": 90}, {"x": 200}])
    assert model.predict({"x": 200}) == pytest.approx(far, rel=0.05) and beyond[0] < far < beyond[1]
    assert np.ptp(beyond) > 1.5 * np.ptp(near) and "1 value well outside" in str(heard[0].message)


def test_intervals_follow_each_rows_noise_and_are_never_negative():
    random = np.random.default_rng(0)
    size, site = np.exp(random.normal(4, 0.6, 7000)), random.integers(2, size=7000)
    price = size * np.exp(random.normal(0, 0.1 + 0.2 * site))
    table = pd.DataFrame({"size": size, "site": site, "y": price})
    model, new = tanul.train(table[:2000], target="y"), table[2000:]
    low, high = model.predict_interval(new).T
    holds = (low <= new["y"]) & (new["y"] <= high)
    for parts in (pd.qcut(new["size"], 5), new["site"]):
        assert holds.groupby(parts, observed=True).mean().between(0.84, 0.96).all()
    assert model.predict_interval(new, 0.998).min() == 0


def test_signals_in_other_units_are_told_and_coin_flips_get_modest_probabilities():
    random = np.random.default_rng(0)
    x, new = random.normal(size=(2, 80, 16, 1))
    model = tanul.train(x, np.arange(80) % 2)
    assert model.evaluate(new, np.arange(80) % 2)["log_loss"] < 0.9
    for factor in (1000, 0.001):
        with pytest.warns(tanul.DataWarning, match="80 samples far stronger or fainter"):
            model.predict(factor * new)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (pd.Series(np.random.default_rng(0).poisson(0.5, 900)), "regression"),
        (pd.Series(np.arange(900) % 4, name="claims"), "regression"),
        (pd.Series(np.arange(900) % 4), "classification"),
        (pd.Series(np.repeat([0, 1, 2], [830, 20, 50])), "classification"),
        (pd.Series(np.random.default_rng(0).poisson(0.5, 900), name="grade"), "classification"),
    ],
)
def test_counts_are_quantities_and_codes_are_classes(y, task):
    assert tanul.train(noise(900, 0, 0).drop(columns="y"), y, method="linear").task == task


def frauds(count, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 3))
    return x, np.where(random.random(count) < 1 / (1 + np.exp(5 - 1.3 * x[:, 0])), "fraud", "ok")


@pytest.fixture(scope="module")
def detector():
    return tanul.train(*frauds(3000, 0))


def test_a_rare_class_is_found_and_its_scores_are_scikit_learns(detector, tmp_path):
    x, y = frauds(8000, 1)
    detector.save(tmp_path / "m.tanul")
    said, chances = tanul.load(tmp_path / "m.tanul").predict(x), detector.predict_proba(x)[:, 0]
    expected = {
        "auc": metrics.roc_auc_score(y == "fraud", chances),
        "average_precision": metrics.average_precision_score(y == "fraud", chances),
        "precision": metrics.precision_score(y, said, pos_label="fraud"),
        "recall": metrics.recall_score(y, said, pos_label="fraud"),
        "f1": metrics.f1_score(y, said, pos_label="fraud"),
    }
    scores = detector.evaluate(x, y)
    assert {key: scores[key] for key in expected} == pytest.approx(expected) and scores[
        "recall"
    ] > 0.1
    assert "AUC   precision      recall" in detector.summary()
    detector.report(tmp_path / "page.html")
    assert "Finding &#39;fraud&#39;" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_every_row_has_a_prediction_from_members_that_never_saw_it(detector):
    chances = detector.held_out_predictions(probabilities=True)
    assert chances.shape == (3000, 2) and set(detector.held_out_predictions()) == {"fraud", "ok"}
    auc = metrics.roc_auc_score(frauds(3000, 0)[1] == "fraud", chances[:, 0])
    assert auc == pytest.approx(detector.run.scores["y"]["auc"])


def test_compare_ranks_a_rare_class_by_its_auc():
    comparison = tanul.compare(*frauds(3000, 0), methods=["linear"])
    best, guessing = comparison.results
    assert (comparison.winner, guessing.error) == ("linear", 0.5) and 0.1 < best.error < 0.3
    assert 0.015 < best.standard_error < 0.05 and "AUC" in comparison.summary()


def test_r2_and_the_means_over_several_classes_are_scikit_learns():
    x, y = SHOPS.filter(like="x"), SHOPS["x0"] + SHOPS["y"]
    line, classes = tanul.train(x, y, method="linear", metric="r2"), np.digitize(y, [-1, 1])
    assert line.evaluate(x, y)["r2"] == pytest.approx(metrics.r2_score(y, line.predict(x)))
    model = tanul.train(x, classes, method="linear", task="classification")
    scores, chances = model.evaluate(x, classes), model.predict_proba(x)
    assert scores["auc"] == pytest.approx(
        metrics.roc_auc_score(classes, chances, multi_class="ovr")
    )
    assert scores["f1"] == pytest.approx(
        metrics.f1_score(classes, model.predict(x), average="macro")
    )
    assert "R²" in line.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "mae"}, "one of accuracy"),
        ({"positive": "theft"}, "the classes are 'fraud', 'ok'"),
        ({"threshold": 2}, "between 0 and 1"),
        ({"threshold": "f1", "method": "box"}, "gives probabilities"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(tanul.TanulError, match=message):
        tanul.train(*frauds(300, 0), **options)
