"""Times each feature of the Python interface as its data grow: python -m benchmarks.interfaces

Each feature runs on a small and a usual size, and then on ten times the usual rows, columns and
classes, one at a time. Growth beyond 12 times is flagged. A time is that of the processor, on one
thread, so that a busy machine matters little. It is the least of up to three calls, which leaves
out imports and compiling. But a call of over 0.4 s is made once, and so includes its compiling.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import tanul

MOST_GROWTH, ENOUGH_SECONDS, MOST_CALLS = 12, 0.4, 3
ONE_THREAD = {"threads": 1}
ONCE = {"test": False, **ONE_THREAD}  # no second fit, which would double the wait
QUICK = {"effort": "quick", **ONE_THREAD}


@dataclass(frozen=True)
class Data:
    """A table with a number and a class to predict. `columns` are also steps, or pixels."""

    folder: Path
    rows: int = 500
    columns: int = 10
    classes: int = 3

    @cached_property
    def x(self):
        return np.random.default_rng(0).normal(size=(self.rows, self.columns))

    @cached_property
    def y(self):
        noise = np.random.default_rng(1).normal(0, 0.3, self.rows)
        return self.x[:, 0] + self.x[:, 1] * self.x[:, 2] + noise

    @cached_property
    def labels(self):
        return np.array([f"c{k}" for k in self.y.argsort().argsort() * self.classes // self.rows])

    @cached_property
    def model(self):
        return tanul.train(self.x, self.labels, **QUICK)

    @cached_property
    def regression(self):
        return tanul.train(self.x, self.y, **QUICK)

    @cached_property
    def estimator(self):
        return tanul.NetClassifier(random_state=0, **QUICK).fit(self.x, self.labels)

    @cached_property
    def saved(self):
        path = self.folder / f"{self.rows}-{self.columns}-{self.classes}.tanul"
        self.model.save(path)
        return path

    def arrays(self, *more_axes):
        """A tenth as many samples as rows, for each is a larger piece of work."""
        x = np.random.default_rng(0).normal(size=(self.rows // 10, self.columns, *more_axes))
        return x, np.array([f"c{k % self.classes}" for k in range(len(x))])


def _method(name: str) -> Callable[[Data], object]:
    return lambda d: tanul.train(d.x, d.labels, method=name)


def _forecast(d: Data) -> object:
    return tanul.train(
        np.sin(np.arange(d.rows) / 5) + d.y / 9, forecast=1, window=d.columns, **ONE_THREAD
    )


def _sequences(d: Data) -> object:
    x, labels = d.arrays()
    rows = {"who": np.arange(len(x)).repeat(d.columns), "value": x.ravel()}
    return tanul.train({**rows, "y": labels.repeat(d.columns)}, target="y", sequence="who", **ONCE)


RULES = "minimum-distance box maximum-likelihood bayes svm linear neighbours boosted-trees"
FEATURES: dict[str, Callable[[Data], object]] = {
    "train, classes": lambda d: tanul.train(d.x, d.labels, **QUICK),
    "train, numbers": lambda d: tanul.train(d.x, d.y, **QUICK),
    "train, signals": lambda d: tanul.train(*d.arrays(2), kind="signals", **ONCE),
    "train, images": lambda d: tanul.train(*d.arrays(4, 1), **ONCE),
    "train, volumes": lambda d: tanul.train(*d.arrays(2, 2, 1), **ONCE),
    "train, sequences": _sequences,
    "train, forecast": _forecast,
    "train, hmm": lambda d: tanul.train(*d.arrays(2), kind="signals", method="hmm"),
    **{f"train, {name}": _method(name) for name in RULES.split()},
    "predict": lambda d: d.model.predict(d.x),
    "predict_interval": lambda d: d.regression.predict_interval(d.x),
    "evaluate": lambda d: d.model.evaluate(d.x, d.labels),
    "importance": lambda d: d.model.importance(),
    "report": lambda d: d.model.report(d.folder / "report.html"),
    "explain": lambda d: str(tanul.explain(d.model)),
    "save": lambda d: d.model.save(d.folder / "model.tanul"),
    "load": lambda d: tanul.load(d.saved),
    "export, ONNX": lambda d: d.model.export(d.folder / "model.onnx"),
    "export, C": lambda d: d.model.export(d.folder / "model.c"),
    "compare": lambda d: tanul.compare(d.x, d.labels, methods=["bayes", "linear", "neighbours"]),
    "cluster": lambda d: tanul.cluster(d.x),
    "estimator, fit": lambda d: tanul.NetClassifier(**QUICK).fit(d.x, d.labels),
    "estimator, predict": lambda d: d.estimator.predict(d.x),
    "estimator, partial_fit": lambda d: d.estimator.partial_fit(d.x, d.labels),
}
WITHOUT_CLASSES = {"train, numbers", "train, forecast", "predict_interval", "cluster"}


def seconds(feature: Callable[[Data], object], data: Data) -> float:
    """Calls go on until they have taken long enough, not counting what they had to prepare."""
    times: list[float] = []
    while len(times) < MOST_CALLS and sum(times) < ENOUGH_SECONDS:
        known, started = len(vars(data)), time.process_time()
        feature(data)
        if len(vars(data)) == known:
            times.append(time.process_time() - started)
    return min(times)


def line(name: str, small: Data, usual: Data, larger: dict[str, Data]) -> str:
    feature = FEATURES[name]
    feature(small)  # which imports what it needs
    with threadpool_limits(1):
        little, base = seconds(feature, small), seconds(feature, usual)
        cells = [name, f"{1000 * little:,.1f}", f"{1000 * base:,.1f}"]
        for axis, data in larger.items():
            if axis == "classes" and name in WITHOUT_CLASSES:
                cells.append("")
                continue
            growth = seconds(feature, data) / base
            cells.append(f"**{growth:.1f}× !**" if growth > MOST_GROWTH else f"{growth:.1f}×")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the features whose names hold one of these")
    parser.add_argument("--rows", type=int, default=Data.rows, help="of the usual size")
    parser.add_argument("--columns", type=int, default=Data.columns)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        usual = Data(Path(folder), options.rows, options.columns)
        small = Data(usual.folder, 100, 4, 2)
        axes = "rows", "columns", "classes"
        larger = {axis: replace(usual, **{axis: 10 * getattr(usual, axis)}) for axis in axes}
        print(f"Usual: {usual.rows:,} rows, {usual.columns} columns, {usual.classes} classes.\n")
        print("| feature | small, ms | usual, ms | 10× rows | 10× columns | 10× classes |")
        print("|---" * 6 + "|")
        for name in FEATURES:
            if not options.words or any(word in name for word in options.words):
                print(line(name, small, usual, larger), flush=True)


if __name__ == "__main__":
    main()
