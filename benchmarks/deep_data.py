"""Measure `tanul.train`, with its defaults, on signals, images and a series.

    python benchmarks/deep_data.py GunPoint.npz mnist.npz --seeds 5
    python benchmarks/deep_data.py daily-min-temperatures.csv --target Temp --test-rows 730

A .npz file holds x_train, y_train, x_test and y_test. A table is forecast one row ahead: tanul and
a linear autoregression over the same window both learn from the rows before the last --test-rows.
"""

import argparse
import time
import warnings

import numpy as np
import polars as pl

import tanul


def classify(path: str, seed: int) -> dict[str, float]:
    (scores,) = tanul.train(path, seed=seed).run.scores.values()
    return {"accuracy %": 100 * scores["accuracy"]}


def forecast(path: str, target: str, test_rows: int, seed: int) -> dict[str, float]:
    table = pl.read_csv(path)
    model = tanul.train(table[:-test_rows], target=target, forecast=1, seed=seed)
    window = model.schema.window
    scores = model.evaluate(table[-test_rows - window :])

    runs = np.lib.stride_tricks.sliding_window_view(table[target].to_numpy(), window + 1)
    past, following = np.column_stack([runs[:, :-1], np.ones(len(runs))]), runs[:, -1]
    factors = np.linalg.lstsq(past[:-test_rows], following[:-test_rows], rcond=None)[0]
    misses = (past @ factors - following)[-test_rows:]
    return {
        "RMSE": scores["rmse"],
        "last value": scores["baseline_rmse"],
        "autoregression": float(np.sqrt(np.mean(misses**2))),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--target", help="the column of a table to forecast")
    parser.add_argument("--test-rows", type=int, default=730)
    options = parser.parse_args()
    warnings.simplefilter("ignore", tanul.DataWarning)

    for path in options.files:
        results, seconds = [], []
        for seed in range(options.seeds):
            start = time.perf_counter()
            if options.target:
                results.append(forecast(path, options.target, options.test_rows, seed))
            else:
                results.append(classify(path, seed))
            seconds.append(time.perf_counter() - start)
        means = (f"{key} {np.mean([one[key] for one in results]):.3f}" for key in results[0])
        print(f"{path}: {', '.join(means)}; slowest run {max(seconds):.1f} s", flush=True)


if __name__ == "__main__":
    main()
