"""Times one raw row through `Model` and the estimators: python -m benchmarks.one_row

Each time is the median of 15 rounds of 200 different rows. The rounds of all cases alternate, so a
slow spell of the machine falls on all alike.
"""

import time
import warnings
from collections.abc import Callable
from datetime import date, timedelta
from statistics import median

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

import tanul

ROWS, ROUNDS, NUMBERS = 200, 15, 16
Case = Callable[[int], object]


def cases() -> dict[str, Case]:
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, NUMBERS))
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + random.normal(0, 0.1, len(x))
    labels = (y > 0).astype(int)
    plain = [{f"x{k}": value for k, value in enumerate(row)} for row in x.tolist()]
    mixed = [
        {
            **{f"x{k}": value for k, value in enumerate(row[:6])},
            "price": f"{row[6]:.2f}",
            "gaps": None if row[7] > 1 else row[7],
            "city": ["Győr", "Pécs", "Eger"][n % 3],
            "day": str(date(2020, 1, 1) + timedelta(n)),
            "new": row[8] > 0,
        }
        for n, row in enumerate(x.tolist())
    ]
    taught = [{**row, "y": value} for row, value in zip(plain, y.tolist(), strict=True)]
    on_plain, on_mixed = tanul.train(plain, y), tanul.train(mixed, y)
    classes = tanul.train(mixed, labels)
    found: dict[str, Case] = {
        "Model.predict, a dict of 16 numbers": lambda k: on_plain.predict(plain[k]),
        "Model.predict, a dict of 11 mixed cells": lambda k: on_mixed.predict(mixed[k]),
        "Model.predict_interval, the same": lambda k: on_mixed.predict_interval(mixed[k]),
        "Model.predict_proba, the same": lambda k: classes.predict_proba(mixed[k]),
        "Model.predict, a list of 10 such dicts": lambda k: on_mixed.predict(mixed[k : k + 10]),
    }
    hidden = [tanul.Dense(64, "relu"), tanul.Dense(64, "relu")]
    for name, layers in ("ensemble", None), ("64-64", [*hidden, tanul.Dense(1)]):
        model = tanul.train(taught, target="y", network=layers)
        found[f"Model.partial_fit, a dict, {name}"] = lambda k, m=model: m.partial_fit(taught[k])
    estimators = {
        "MLPRegressor, 64-64": (MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=20), y),
        "NetRegressor, 64-64": (tanul.NetRegressor([*hidden, tanul.Dense(1)]), y),
        "NetRegressor, ensemble": (tanul.NetRegressor(), y),
        "MLPClassifier, 64-64": (MLPClassifier(hidden_layer_sizes=(64, 64), max_iter=20), labels),
        "NetClassifier, 64-64": (tanul.NetClassifier([*hidden, tanul.Dense(1)]), labels),
        "NetClassifier, ensemble": (tanul.NetClassifier(), labels),
    }
    for name, (estimator, truth) in estimators.items():
        estimator.set_params(random_state=0).fit(x, truth)
        found[f"predict, {name}"] = lambda k, e=estimator: e.predict(x[k : k + 1])
        found[f"partial_fit, {name}"] = lambda k, e=estimator, t=truth: e.partial_fit(
            x[k : k + 1], t[k : k + 1]
        )
    return found


def microseconds(case: Case, first: int) -> float:
    started = time.perf_counter()
    for row in range(first, first + ROWS):
        case(row)
    return (time.perf_counter() - started) / ROWS * 1e6


def main() -> None:
    warnings.simplefilter("ignore")
    timed = cases()
    rounds = [
        {name: microseconds(case, 100 * turn) for name, case in timed.items()}
        for turn in range(ROUNDS)
    ]
    for name in sorted(timed):
        print(f"{name:<45}{median(times[name] for times in rounds):8.1f} µs")


if __name__ == "__main__":
    main()
