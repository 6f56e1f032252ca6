"""Times two ranks of one thread against one process, and against PyTorch's DDP over gloo.

    python -m benchmarks.ranks wide lenet

Each rank has the workload's batch, so the whole batch is twice as large. Every contender runs in
fresh processes, in turn, several times over; its time is that of its best call.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.contenders import Settings, Train
from benchmarks.problem import Problem, make_problem
from benchmarks.workloads import WORKLOADS

EPOCHS, CALLS = 12, 8  # PyTorch shares its calls between its settings
PROCESSES = {"one process": 1, "two apart": 2, "two ranks": 2, "torch DDP": 2}


def ours(problem: Problem, ranks: int) -> Train:
    import tanul

    work = problem.workload
    layers = [getattr(tanul, type(layer).__name__)(**asdict(layer)) for layer in work.layers]
    net = tanul.Network(layers, work.input_shape, threads=1)
    net.set_weights(problem.flat_weights)
    plan = {"batch_size": ranks * work.batch, "shuffle": False, "distributed": ranks > 1}
    optimizer = tanul.Adam(work.rate)
    return lambda epochs: net.fit(problem.x, problem.y, work.loss, optimizer, epochs, **plan).loss


def with_ddp(problem: Problem, rank: int, folder: str) -> list[Train]:
    import torch
    from torch.nn.parallel import DistributedDataParallel

    from benchmarks.contenders import with_torch

    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{folder}/meet", rank=rank, world_size=2)
    settings, trainers = Settings("cpu", "float32", 1, 0), []
    for _, channels_last in with_torch._layouts(problem.workload):
        for static in (False, True):
            loop = with_torch.Loop(problem, settings, channels_last)
            options = {"gradient_as_bucket_view": True, "static_graph": static}
            model = DistributedDataParallel(loop.model, **options)
            loop.loss = with_torch._loss(model, with_torch.LOSSES[problem.workload.loss], settings)
            trainers.append(with_torch._trainer(loop.epoch))
    return trainers


def work(contender: str, name: str, folder: str) -> None:
    """What each process does. Both hold the same rows, so all contenders' losses should agree."""
    from tanul.training.ranks import world

    ranks, problem = world(), make_problem(WORKLOADS[name])
    if contender == "torch DDP":
        trainers = with_ddp(problem, ranks.rank, folder)
    else:
        trainers = [ours(problem, 2 if contender == "two ranks" else 1)]
    times, losses = [], [list(train(1))[-1] for train in trainers]
    epochs = EPOCHS // 4 if contender == "torch DDP" else EPOCHS  # calls of about equal length
    for train in trainers * (CALLS // len(trainers)):
        ranks.gather(None)
        started = perf_counter()
        train(epochs)
        times.append(max(ranks.gather(perf_counter() - started)))
    step = min(times) / (epochs * problem.workload.steps)
    message = np.zeros(sum(weight.size for weight in problem.flat_weights), np.float32)
    ranks.sum_in_place(message)
    started = perf_counter()
    for _ in range(100):
        ranks.sum_in_place(message)
    found = {"step": step, "sum": (perf_counter() - started) / 100, "bytes": message.nbytes}
    if ranks.rank == 0:
        Path(folder, "found").write_text(json.dumps(found | {"loss": losses[0]}))


def measure(contender: str, name: str) -> dict[str, float]:
    env = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    with tempfile.TemporaryDirectory() as folder:
        start = ["mpiexec", "-n", str(PROCESSES[contender]), sys.executable, "-m", __spec__.name]
        subprocess.run([*start, name, "--work", contender, folder], env=env, check=True)
        return json.loads(Path(folder, "found").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["wide", "lenet"])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(PROCESSES))
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        work(options.work[0], options.workloads[0], options.work[1])
        return
    for name in options.workloads:
        rounds = [{c: measure(c, name) for c in options.only} for _ in range(options.rounds)]
        best = {c: min((r[c] for r in rounds), key=lambda f: f["step"]) for c in options.only}
        for contender, found in best.items():
            rows = PROCESSES[contender] * WORKLOADS[name].batch / found["step"]
            print(
                f"{name:8}{contender:13}{1e6 * found['step']:7,.0f} µs a step{rows:10,.0f} rows/s"
                f"   first loss {found['loss']:.4f}"
                f"   sum of {found['bytes']:,} bytes {1e6 * found['sum']:.0f} µs"
            )


if __name__ == "__main__":
    main()
