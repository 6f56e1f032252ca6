"""Time a training step of tanul and its peers, each in its own process, one after another.

The exit status is 1 if a contender broke or the losses disagree. A missed speed is only shown.
"""

import argparse
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from benchmarks.contenders import CONTENDERS, OURS, Settings
from benchmarks.report import report
from benchmarks.runner import Result, run
from benchmarks.verdicts import LOSS_TOLERANCE, failures
from benchmarks.workloads import GROUPS, WORKLOADS, select


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.steps", description=__doc__)
    names = list(dict.fromkeys([*GROUPS, *WORKLOADS]))
    add = parser.add_argument
    add("names", nargs="*", default=["dense", "deep"], help=f"any of: {', '.join(names)}")
    add("--device", choices=CONTENDERS, default="cpu")
    add("--only", type=lambda text: text.split(","), help="contenders, with commas between")
    add("--threads", type=int, help="hold every contender to this many cores")
    add("--precision", choices=LOSS_TOLERANCE, default="float32", help="of large products")
    add("--timeout", type=float, default=120, help="seconds for a contender on one workload")
    add("--json", type=Path, metavar="FILE", help="write each result here as soon as it is known")
    options = parser.parse_args()
    contenders = list(CONTENDERS[options.device])
    options.only = options.only or contenders
    for given, known in (options.names, names), (options.only, contenders):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"no such name: {', '.join(unknown)}. Choose from {', '.join(known)}")
    if options.device == "cpu" and options.precision == "tf32":
        parser.error("tf32 needs --device cuda")
    if options.threads is not None and not 1 <= options.threads <= core_count():
        parser.error(f"--threads must be from 1 to {core_count()}")
    return options


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def hold_to_cores(count: int) -> None:
    """JAX sizes its thread pool by affinity alone, which the contenders inherit (on Linux)."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def measure_peak(threads: int) -> float:
    from benchmarks.peak import fma_peak  # it needs llvmlite, which a run on a GPU does not

    return fma_peak(threads)


def show_progress(result: Result) -> None:
    outcome = result.error or f"{result.microseconds:,.2f} µs ({result.setting})"
    print(f"{result.contender} on {result.workload}: {outcome}", file=sys.stderr, flush=True)


def main() -> int:
    options = parse_arguments()
    settings = Settings(options.device, options.precision, options.threads, options.timeout)
    if options.threads:
        hold_to_cores(options.threads)
    needs_peak = options.device == "cpu" and OURS in options.only
    peak = measure_peak(options.threads or core_count()) if needs_peak else None
    workloads, results = [workload.name for workload in select(options.names)], []
    for contender in options.only:
        for result in run(contender, workloads, settings):
            results.append(result)
            show_progress(result)
            if options.json:
                record = asdict(settings) | {"peak": peak, "results": list(map(asdict, results))}
                options.json.write_text(json.dumps(record, indent=1))
    print(report(results, peak))
    found = failures(results, options.precision)
    for failure in found:
        print(f"FAILED {failure}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
