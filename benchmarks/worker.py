"""The process that times one contender. It prints a line of JSON for each event, at once."""

import faulthandler
import json
import os
import sys
from collections.abc import Iterator
from importlib import import_module
from math import ceil
from time import perf_counter

from benchmarks.contenders import CONTENDERS, Settings, Train
from benchmarks.problem import make_problem
from benchmarks.workloads import WORKLOADS, Workload

CHECKED_EPOCHS = 3
CALL_SECONDS = {"cpu": 0.1, "cuda": 0.05}  # long enough to hide the cost of a call
REPEATS = 7
PATIENCE_SECONDS = 1.0  # a slow contender is repeated less often


def seconds(train: Train, epochs: int) -> float:
    start = perf_counter()
    train(epochs)
    return perf_counter() - start


def best_epoch(train: Train, call_seconds: float) -> float:
    """Seconds for an epoch, in the best of several long calls."""
    epochs = 1
    while (elapsed := seconds(train, epochs)) < call_seconds:
        epochs = ceil(1.3 * epochs * call_seconds / elapsed)
    times = [elapsed]
    while len(times) < 2 or (len(times) < REPEATS and sum(times) < PATIENCE_SECONDS):
        times.append(seconds(train, epochs))
    return min(times) / epochs


def measure(contender, work: Workload, settings: Settings) -> Iterator[dict]:
    for setting, train in contender(make_problem(work), settings):
        losses = [float(loss) for loss in train(CHECKED_EPOCHS)]  # also the warm-up
        step = best_epoch(train, CALL_SECONDS[settings.device]) / work.steps
        yield {"setting": setting, "microseconds": 1e6 * step, "losses": losses}


def main(name: str, settings_json: str, *workloads: str) -> None:
    settings = Settings(**json.loads(settings_json))
    events = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what libraries print must not mix with the events
    module, function = CONTENDERS[settings.device][name].split(":")
    contender = getattr(import_module(f"benchmarks.contenders.{module}"), function)
    for workload in workloads:
        print(json.dumps({"started": workload}), file=events, flush=True)
        faulthandler.dump_traceback_later(settings.timeout, exit=True)  # works inside C code too
        for result in measure(contender, WORKLOADS[workload], settings):
            print(json.dumps(result), file=events, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
