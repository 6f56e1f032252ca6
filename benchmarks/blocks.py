"""Times an epoch on a memory-mapped file against one in memory, with each one's peak memory.

    python -m benchmarks.blocks table --gigabytes 4 --folder /tmp

The times include `fit`'s check of every number. Peak memory is read from /proc, so it needs Linux.
"""

import argparse
import multiprocessing
import os
import re
import tempfile
from pathlib import Path
from time import perf_counter, process_time, thread_time

import numpy as np

import tanul
from benchmarks.contenders.ours import layers_of
from benchmarks.problem import make_problem
from benchmarks.workloads import WORKLOADS


def write(folder: str, options: argparse.Namespace) -> None:
    """The workload's rows, again and again."""
    problem = make_problem(WORKLOADS[options.workload])
    x = problem.x.astype(options.dtype)
    copies = int(options.gigabytes * 1e9 / x.nbytes)
    for name, array in {"x": x, "y": problem.y}.items():
        header = np.lib.format.header_data_from_array_1_0(array)
        header["shape"] = copies * len(array), *array.shape[1:]
        with Path(folder, f"{name}.npy").open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(array.tobytes() for _ in range(copies))
            file.flush()
            os.fsync(file.fileno())
            if options.cold:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def train(folder: str, options: argparse.Namespace, mode: str | None) -> None:
    work = WORKLOADS[options.workload]
    x, y = (np.load(Path(folder, f"{name}.npy"), mmap_mode=mode) for name in "xy")
    layers = layers_of(work)
    net = tanul.Network(layers, work.input_shape, threads=options.threads)
    net.fit(np.array(x[:2048]), np.array(y[:2048]), work.loss, batch_size=work.batch)  # compiles
    clocks = perf_counter, thread_time, process_time
    started = [clock() for clock in clocks]
    net.fit(x, y, work.loss, batch_size=work.batch)
    seconds, own, both = (clock() - start for clock, start in zip(clocks, started, strict=True))
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
    place = "mapped" if mode else "in memory"
    print(
        f"{work.name:8}{place:11}{len(x):12,} rows{seconds:7.2f} s{peak / 1e6:7,.0f} MB"
        f"   CPU: {own:.2f} s in the calling thread, {both:.2f} s in all"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--cold", action="store_true", help="start with the file not cached")
    parser.add_argument("--folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        write(folder, options)
        for mode in ("r", None):
            spawn = multiprocessing.get_context("spawn")
            process = spawn.Process(target=train, args=(folder, options, mode))
            process.start()
            process.join()


if __name__ == "__main__":
    main()
