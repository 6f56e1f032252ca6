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
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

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


def perceptron(training, test, classes: bool) -> float:
    """scikit-learn's default MLP, on scaled numbers and one-hot categories."""
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    inputs = make_column_transformer(
        (text, list(training[0].select_dtypes(exclude="number"))),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    scaled = TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler())
    model = make_pipeline(inputs, MLPClassifier(random_state=0) if classes else scaled)
    return error(model.fit(*training), *test, classes)


def compare(path: str, target: str, task: str = "regression", *, options) -> dict[str, float]:
    table = pd.read_csv(path, sep=None, engine="python", skipinitialspace=True)
    x, y, classes = table.drop(columns=target), table[target], task == "classification"
    x = x.fillna(dict.fromkeys(x.select_dtypes(exclude="number"), "none"))
    tests = np.arange(len(x)) % 4 == 3
    training, test = (x[~tests], y[~tests]), (x[tests], y[tests])

    base._compiled.clear()
    started = perf_counter()
    model = tanul.train(*training, task=task, effort=options.effort)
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
        **({"over the MLP's": ours / perceptron(training, test, classes)} if options.mlp else {}),
        "seconds": seconds,
        "over CatBoost's time": seconds / their_seconds,
        "reported over true": reported["log_loss" if classes else "rmse"] / ours,
        "90% interval holds": coverage,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.boosting", description=__doc__)
    parser.add_argument("tables", nargs="+", metavar="FILE:TARGET[:classification]")
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--mlp", action="store_true", help="also scikit-learn's scaled MLP")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    given = [table.split(":") for table in options.tables]
    rows = {Path(parts[0]).stem: compare(*parts, options=options) for parts in given}
    results = pd.DataFrame(rows).T
    results.loc["geometric mean"] = np.exp(np.log(results).mean())
    results.loc["median"] = results[:-1].median()
    print(results.round(3).to_string())


if __name__ == "__main__":
    main()
