"""The error that `tanul.train` reports, over its error on truly new data; and its intervals.

    python -m benchmarks.honesty [KIND ...] [--seeds 3] [--real FILE:TARGET[:SUBJECT] ...]

Each kind of generated data comes with new subjects, later rows or fresh draws. A real table is
tested on a quarter of its subjects, or else on its last fifth. The error is the RMSE, or the share
of wrong classes. "Fifths" are the lowest and highest coverage of the 90% intervals among the fifths
of the predictions.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import tanul


def sensor_log(random):
    """A room is occupied in spells, which its sensors show through slow drifts."""
    count = 9000

    def drift(width):
        return (
            np.convolve(random.normal(size=count + width - 1), np.ones(width), "valid") / width**0.5
        )

    occupied = drift(150) > 0.5
    sensors = {name: 1.2 * occupied + drift(200) + random.normal(0, 0.1, count) for name in "abcd"}
    table = pd.DataFrame(
        {"when": pd.date_range("2024-01-01", periods=count, freq="min"), **sensors}
    )
    table["y"] = occupied
    return table[:6000], table[6000:]


def _visits(random, people, first):
    base, own = random.normal(size=(people, 5)), random.normal(0, 2, people)
    x = np.repeat(base, 10, axis=0) + random.normal(0, 0.1, (10 * people, 5))
    table = pd.DataFrame(x).add_prefix("x")
    table["patient"] = np.repeat(np.arange(people) + first, 10)
    table["y"] = np.repeat(2 * base[:, 0] + own, 10) + random.normal(0, 0.4, 10 * people)
    return table.sample(frac=1, random_state=0)


def patients(random):
    return _visits(random, 100, 1), _visits(random, 400, 1000)


def unnamed_patients(random):
    return tuple(table.drop(columns="patient") for table in patients(random))


def _noise(random, count, label):
    return pd.DataFrame(random.normal(size=(count, 8))).add_prefix("x").assign(y=label)


def oversampled(random):
    copied = _noise(random, 40, "rare").sample(900, replace=True, random_state=0)
    fresh = [_noise(random, 1000, label) for label in ("usual", "rare")]
    return pd.concat([_noise(random, 900, "usual"), copied]), pd.concat(fresh)


def exported_thrice(random):
    def rows(count):
        table = _noise(random, count, 0.0)
        return table.assign(y=table["x0"] + random.normal(size=count))

    base = rows(200)
    return pd.concat([base.assign(export=k) for k in "abc"]), rows(2000).assign(export="b")


def windows(random):
    def cut(recordings, length):
        waves = [
            np.convolve(random.normal(size=length + 7), np.ones(8), "valid")
            for _ in range(recordings)
        ]
        x = [wave[k : k + 32, None] for wave in waves for k in range(0, length - 31, 4)]
        return np.array(x), np.repeat(np.arange(recordings) % 2, len(x) // recordings)

    return cut(40, 60), cut(600, 32)


def products(random):
    effect = random.normal(0, 10, 150)
    sold = random.integers(0, 150, 5000)
    table = pd.DataFrame(
        {"product": [f"p{k}" for k in sold], "y": effect[sold] + random.normal(size=5000)}
    )
    return table[:3000], table[3000:]


def prices(random):
    size = np.exp(random.normal(4.3, 0.6, 7000))
    table = pd.DataFrame({"size": size, "y": 2000 * size * np.exp(random.normal(0, 0.2, 7000))})
    return table[:2000], table[2000:]


def noisy_site(random):
    """The noise depends on an input that says nothing of the answer."""
    x = random.normal(size=(6000, 4))
    table = pd.DataFrame(x).add_prefix("x")
    table["y"] = x[:, 0] + np.exp(0.6 * x[:, 1]) * random.normal(0, 0.3, 6000)
    return table[:1500], table[1500:]


def trending_days(random):
    days = np.arange(1460)
    y = 100 + 0.2 * days + 8 * (days % 7 > 4) + random.normal(0, 3, len(days))
    table = pd.DataFrame({"date": pd.date_range("2021-01-01", periods=len(days)), "y": y})
    return table[:1168], table[1168:]


def trending_months(random):
    months = np.arange(180)
    y = 50 + 0.8 * months + 10 * np.sin(months * np.pi / 6) + random.normal(0, 2, len(months))
    table = pd.DataFrame({"month": pd.date_range("2005-01-01", periods=180, freq="MS"), "y": y})
    return table[:144], table[144:]


def _curve(shape):
    def make(random):
        x = np.append(random.uniform(0, 10, 400), np.linspace(15, 20, 200))
        table = pd.DataFrame({"x": x, "y": 100 * shape(x) + random.normal(0, 3, 600)})
        return table[:400], table[400:]

    return make


KINDS = {
    **{make.__name__: make for make in (sensor_log, patients, unnamed_patients, oversampled)},
    **{make.__name__: make for make in (exported_thrice, windows, products, prices, noisy_site)},
    **{make.__name__: make for make in (trending_days, trending_months)},
    "line_beyond": _curve(lambda x: 0.3 + x / 10),
    "levelling_beyond": _curve(lambda x: 1 - np.exp(-x / 3)),
}


def real(given):
    path, target, *subject = given.split(":")
    table = pd.read_csv(path).rename(columns={target: "y"})

    def make(random):
        is_new = np.arange(len(table)) >= 0.8 * len(table)
        if subject:
            names = table[subject[0]].unique()
            is_new = table[subject[0]].isin(random.choice(names, len(names) // 4, replace=False))
        return table[~is_new], table[is_new]

    return path.rpartition("/")[2], make


def measure(make, seed):
    known, new = make(np.random.default_rng(seed))
    is_table = isinstance(known, pd.DataFrame)
    model = (
        tanul.train(known, target="y", seed=seed) if is_table else tanul.train(*known, seed=seed)
    )
    reported, true = model.run.scores["y"], model.evaluate(*([new] if is_table else new))
    if "accuracy" in true:
        return {"reported": 1 - reported["accuracy"], "true": 1 - true["accuracy"]}
    (low, high), truth = model.predict_interval(new).T, new["y"].to_numpy()
    holds = ((low <= truth) & (truth <= high))[np.argsort(model.predict(new))]
    fifths = {k: part.mean() for k, part in enumerate(np.array_split(holds, 5))}
    return {
        "reported": reported["rmse"],
        "true": true["rmse"],
        "width": np.mean(high - low),
        **fifths,
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.honesty", description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--real", nargs="*", default=[])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    chosen = {name: KINDS[name] for name in options.kinds or ([] if options.real else KINDS)}
    print(f"{'':<28}{'reported':>10}{'true':>10}{'ratio':>7}{'width':>10}  fifths")
    for name, make in (chosen | dict(map(real, options.real))).items():
        mean = pd.DataFrame([measure(make, seed) for seed in range(options.seeds)]).mean()
        line = f"{name:<28}{mean['reported']:>10.4g}{mean['true']:>10.4g}"
        line += f"{mean['reported'] / mean['true']:>7.2f}"
        if "width" in mean:
            fifths = mean[[*range(5)]]
            line += f"{mean['width']:>10.4g}  {fifths.min():.0%} to {fifths.max():.0%}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
