"""Measure `tanul.train`, with its defaults, on signals and images.

    python benchmarks/deep_data.py GunPoint.npz mnist.npz --seeds 5

A .npz file holds x_train, y_train, x_test and y_test.
"""

import argparse
import time
import warnings

import numpy as np

import tanul


def classify(path: str, seed: int) -> dict[str, float]:
    (scores,) = tanul.train(path, seed=seed).run.scores.values()
    return {"accuracy %": 100 * scores["accuracy"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore", tanul.DataWarning)

    for path in options.files:
        results, seconds = [], []
        for seed in range(options.seeds):
            start = time.perf_counter()
            results.append(classify(path, seed))
            seconds.append(time.perf_counter() - start)
        means = (f"{key} {np.mean([one[key] for one in results]):.3f}" for key in results[0])
        print(f"{path}: {', '.join(means)}; slowest run {max(seconds):.1f} s", flush=True)


if __name__ == "__main__":
    main()
