"""Train on a table that is larger than a cap on memory. For Linux.

    python -m benchmarks.large_file FOLDER [--rows N] [--cap-mb N] [--forms csv parquet]

The table is sorted by class. It is trained on under the cap, and then with the same prepared rows
in memory and no cap. Its files stay in FOLDER, to be used again or deleted.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

import tanul
from tanul.io.spill import Spill

COLUMNS, CLASSES, ROWS_AT_ONCE = 50, 4, 50_000


def parts(rows: int) -> Iterator[pl.DataFrame]:
    """Each class lies around two opposite centres, so that no straight line tells them apart."""
    random = np.random.default_rng(0)
    centres = random.normal(0, 0.35, (CLASSES, COLUMNS))
    for first in range(0, rows, ROWS_AT_ONCE):
        classes = np.arange(first, min(first + ROWS_AT_ONCE, rows)) * CLASSES // rows
        signs = random.choice([-1, 1], (len(classes), 1))
        x = signs * centres[classes] + random.normal(size=(len(classes), COLUMNS))
        yield pl.DataFrame(x).with_columns(kind=classes)


def write(path: Path, rows: int) -> None:
    table = register_io_source(lambda *_: parts(rows), schema=next(parts(rows)).schema)
    if path.suffix == ".csv":
        table.sink_csv(path, float_precision=5)
    else:
        table.sink_parquet(path)


def measure(path: Path, in_memory: bool) -> dict[str, float]:
    if in_memory:
        on_disk = Spill.array
        Spill.array = lambda spill: np.array(on_disk(spill))
    started, ends = time.perf_counter(), []

    def note(*_: object) -> None:
        ends.append(np.array([time.perf_counter(), time.process_time()]))

    run = tanul.train(path, target="kind", progress=note).run
    epoch, work = (ends[-1] - ends[0]) / (len(ends) - 1)
    return {
        "rows used": run.training_rows,
        "seconds": round(time.perf_counter() - started),
        "seconds before training": round(ends[0][0] - epoch - started),
        "epochs": run.epochs,
        "rows a second": round(run.training_rows / epoch),
        "rows a second of processor time": round(run.training_rows / work),
        "peak resident MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        "accuracy": round(run.scores["kind"]["accuracy"], 4),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_500_000)
    parser.add_argument("--cap-mb", type=int, default=1024)
    parser.add_argument("--forms", nargs="+", default=["csv", "parquet"])
    parser.add_argument("--only", choices=["write", "capped", "in-memory"], help=argparse.SUPPRESS)
    given = parser.parse_args()
    paths = [given.folder / f"table-{given.rows}.{form}" for form in given.forms]
    if given.only == "write":
        for path in (path for path in paths if not path.exists()):
            write(path, given.rows)
    elif given.only:
        print(json.dumps(measure(paths[0], given.only == "in-memory")))
    else:
        again = [sys.executable, "-W", "ignore", "-m", "benchmarks.large_file", *sys.argv[1:]]
        subprocess.run([*again, "--only", "write"], check=True)
        for form, path in zip(given.forms, paths, strict=True):
            print(f"{form}, {path.stat().st_size / 1e9:.2f} GB, capped:", flush=True)
            cap = ["prlimit", f"--data={given.cap_mb * 2**20}"]
            subprocess.run([*cap, *again, "--forms", form, "--only", "capped"], check=True)
        print("in memory:", flush=True)
        last = ["--forms", given.forms[-1], "--only", "in-memory"]
        subprocess.run(["env", "TANUL_MEMORY_MB=1", *again, *last], check=True)


if __name__ == "__main__":
    main()
