"""Times two ranks of one thread against one process, and against PyTorch's DDP over gloo.

    python -m benchmarks.ranks wide lenet

Each rank has the workload's batch, so the whole batch is twice as large. Every contender runs in
fresh processes, in turn, several times over; its time is that of its best epoch, from before the
processes meet at its start until after they meet at its end.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from timeit import repeat

import numpy as np

from benchmarks.contenders import Settings
from benchmarks.contenders.ours import layers_of
from benchmarks.problem import Problem, make_problem
from benchmarks.workloads import WORKLOADS

EPOCHS = 100  # PyTorch divides them between its settings
PROCESSES = {"one process": 1, "two apart": 2, "two ranks": 2, "torch DDP": 2}
Train = Callable[[int, Callable[..., None]], list[float]]  # epochs, what to call after each: losses


def ours(problem: Problem, ranks: int) -> Train:
    import tanul

    work = problem.workload
    layers = layers_of(work)
    net = tanul.Network(layers, work.input_shape, threads=1)
    net.set_weights(problem.flat_weights)
    plan = {"batch_size": ranks * work.batch, "shuffle": False, "distributed": ranks > 1}
    optimizer = tanul.Adam(work.rate)
    given = problem.x, problem.y, work.loss, optimizer
    return lambda epochs, after: net.fit(*given, epochs, callback=after, **plan).loss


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
            trainers.append(partial(torch_epochs, loop))
    return trainers


def torch_epochs(loop, epochs: int, after: Callable[..., None]) -> list[float]:
    losses = []
    for _ in range(epochs):
        losses.append(float(loop.epoch()))
        after()
    return losses


def work(contender: str, name: str, folder: str) -> None:
    """What each process does. Both hold the same rows, so all contenders' losses should agree."""
    from tanul.training.ranks import world

    ranks, problem = world(), make_problem(WORKLOADS[name])
    if contender == "torch DDP":
        trainers = with_ddp(problem, ranks.rank, folder)
    else:
        trainers = [ours(problem, 2 if contender == "two ranks" else 1)]
    meetings = []

    def meet(*_: object) -> None:
        before = perf_counter()
        ranks.gather(None)
        meetings.append((before, perf_counter()))

    losses = [train(EPOCHS // len(trainers), meet)[0] for train in trainers]
    step = min(end - start for (start, _), (_, end) in pairwise(meetings)) / problem.workload.steps
    message = np.zeros(sum(weight.size for weight in problem.flat_weights), np.float32)
    sums = repeat(lambda: ranks.sum_in_place(message), number=1, repeat=200)
    found = {"step": step, "sum": float(np.median(sums)), "bytes": message.nbytes}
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
