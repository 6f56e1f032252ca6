"""Run a contender in a process of its own, and collect its results as they come."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.contenders import Settings


@dataclass(frozen=True)
class Result:
    contender: str
    workload: str
    setting: str = ""
    microseconds: float | None = None
    losses: list[float] = field(default_factory=list)
    error: str = ""


def run(contender: str, workloads: list[str], settings: Settings) -> Iterator[Result]:
    """After a failure a new process goes on, because a GPU's context may not have survived it."""
    waiting = list(workloads)
    while waiting:
        current = None
        with _start(contender, waiting, settings) as process:
            for event in map(json.loads, process.stdout):
                if "started" in event:
                    current = waiting.pop(0)
                else:
                    yield Result(contender, current, **event)
        if current is None:
            yield from (Result(contender, name, error="could not start") for name in waiting)
            return
        if process.returncode:
            error = f"failed or timed out (exit status {process.returncode})"
            yield Result(contender, current, error=error)


def _start(contender: str, workloads: list[str], settings: Settings) -> subprocess.Popen:
    environment = os.environ | {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": settings.device}
    if settings.threads:
        for library in ("OMP", "OPENBLAS", "MKL"):
            environment[f"{library}_NUM_THREADS"] = str(settings.threads)
    arguments = [contender, json.dumps(asdict(settings)), *workloads]
    return subprocess.Popen(
        [sys.executable, "-m", "benchmarks.worker", *arguments],
        cwd=Path(__file__).parent.parent,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
    )
