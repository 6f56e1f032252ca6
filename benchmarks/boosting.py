"""`tanul.train` beside CatBoost, both with their defaults: test error and fitting time.

    python -m benchmarks.boosting concrete.csv:strength credit.csv:default:classification

Every fourth row tests. The error is the RMSE, or the log loss for classes. Our time includes
compiling; neither includes imports or reading the file.
"""

import argparse
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.metrics import log_loss, root_mean_squared_error

import tanul
import tanul.model
from tanul.backends import base


def error(model, x: pd.DataFrame, y: pd.Series, classes: bool) -> float:
    if classes:
        return log_loss(y, model.predict_proba(x), labels=model.classes_)
    return root_mean_squared_error(y, model.predict(x))


def boost(training, test, classes: bool) -> tuple[float, float]:
    x, y = training
    text = list(x.select_dtypes(exclude="number"))
    kind = CatBoostClassifier if classes else CatBoostRegressor
    started = perf_counter()
    model = kind(verbose=0, allow_writing_files=False, cat_features=text).fit(x, y.to_numpy())
    seconds = perf_counter() - started
    return error(model, *test, classes), seconds


def compare(path: str, target: str, task: str = "regression", *, effort: str) -> dict[str, float]:
    table = pd.read_csv(path, sep=None, engine="python", skipinitialspace=True)
    x, y, classes = table.drop(columns=target), table[target], task == "classification"
    x = x.fillna(dict.fromkeys(x.select_dtypes(exclude="number"), "none"))
    tests = np.arange(len(x)) % 4 == 3
    training, test = (x[~tests], y[~tests]), (x[tests], y[tests])

    base._compiled.clear()
    started = perf_counter()
    model = tanul.train(*training, task=task, effort=effort)
    seconds = perf_counter() - started
    ours, (theirs, their_seconds) = error(model, *test, classes), boost(training, test, classes)
    (reported,) = model.run.scores.values()
    coverage = np.nan
    if not classes:
        low, high = model.predict_interval(test[0]).T
        coverage = np.mean((low <= test[1]) & (test[1] <= high))
    return {
        "rows": len(x),
        "error": ours,
        "over CatBoost's": ours / theirs,
        "seconds": seconds,
        "over CatBoost's time": seconds / their_seconds,
        "reported over true": reported["log_loss" if classes else "rmse"] / ours,
        "90% interval holds": coverage,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.boosting", description=__doc__)
    parser.add_argument("tables", nargs="+", metavar="FILE:TARGET[:classification]")
    parser.add_argument("--effort", default="normal")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tanul.DataWarning)
    given = [table.split(":") for table in options.tables]
    rows = {Path(parts[0]).stem: compare(*parts, effort=options.effort) for parts in given}
    results = pd.DataFrame(rows).T
    results.loc["geometric mean"] = np.exp(np.log(results).mean())
    results.loc["median"] = results[:-1].median()
    print(results.round(3).to_string())


if __name__ == "__main__":
    main()
