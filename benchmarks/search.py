"""`tanul.train` with a search, beside its default: test error and fitting time.

    python -m benchmarks.search concrete.csv:strength credit.csv:default:classification

Every fourth row tests. The error is the RMSE, or the log loss for classes. Times include compiling.
"""

import argparse
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
import polars as pl

import tanul
from tanul.backends import base


def measure(path: str, target: str, task: str = "regression", *, options) -> dict[str, float]:
    if path.endswith(".xlsx"):
        table = pd.DataFrame(pl.read_excel(path).to_dict(as_series=False))
    else:
        table = pd.read_csv(path, sep=None, engine="python", skipinitialspace=True)
    table = table.drop(columns=options.drop, errors="ignore")
    if len(table) > options.rows:
        table = table.sample(options.rows, random_state=0)
    x, y = table.drop(columns=target), table[target]
    tests, key = np.arange(len(x)) % 4 == 3, "rmse" if task == "regression" else "log_loss"
    found = {"rows": len(x)}
    for name, search in [("default", 0), ("search", options.search)]:
        base._compiled.clear()
        started = perf_counter()
        model = tanul.train(x[~tests], y[~tests], task=task, search=search, threads=options.threads)
        found[f"{name}, seconds"] = perf_counter() - started
        found[name] = model.evaluate(x[tests], y[tests])[key]
    found["ratio"] = found["search"] / found["default"]
    (reported,) = model.run.scores.values()
    found["reported over true"] = reported[key] / found["search"]
    if task == "regression":
        low, high = model.predict_interval(x[tests]).T
        found["90% interval holds"] = np.mean((low <= y[tests]) & (y[tests] <= high))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    parser.add_argument("tables", nargs="+", metavar="FILE:TARGET[:classification]")
    parser.add_argument("--search", type=int, default=40)
    parser.add_argument("--rows", type=int, default=10**9, help="a sample of each larger table")
    parser.add_argument("--drop", action="append", default=[], metavar="COLUMN")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = {}
    for parts in (table.split(":") for table in options.tables):
        name = Path(parts[0]).name.partition(".")[0]
        rows[name] = measure(*parts, options=options)
        print(f"{name}: {rows[name]['ratio']:.3f} of the default's error", flush=True)
    results = pd.DataFrame(rows).T
    results.loc["geometric mean"] = np.exp(np.log(results).mean())
    print(results.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
