"""What the ranks of test_mpi.py run: `mpiexec -n 2 python mpi_jobs.py JOB FOLDER`."""

import os
import pickle
import signal
import sys
from pathlib import Path

import numpy as np

import tanul
from tanul.backends.base import Backend
from tanul.io import mapped
from tanul.training import descent
from tanul.training.ranks import world

RNG = np.random.default_rng(0)
X = RNG.normal(size=(403, 6)).astype(np.float32)
Y = (X[:, :3] + RNG.normal(size=(403, 3))).argmax(axis=1)
WEIGHTS = RNG.uniform(0.5, 2, 403)
SIZES = {2: [(250, 53), (0, 303)], 3: [(170, 11, 122), (200, 0, 103)]}
HELD_OUT = 303  # the rows from here on


def network(seed=0, norm=False, backend="native"):
    middle = tanul.BatchNorm() if norm else tanul.Dropout(0.2)
    layers = [tanul.Dense(17, "tanh"), middle, tanul.Dense(3)]
    return tanul.Network(layers, (6,), seed=seed, backend=backend)


def plan(**changes):
    optimizer = tanul.Adam(0.02, schedule=tanul.CosineDecay(), clip_norm=1, average=0.5)
    usual = {"loss": "cross_entropy", "optimizer": optimizer, "epochs": 4, "batch_size": 32}
    return usual | changes


def fit(net, sizes=None, x=X, **changes):
    ranks = world()
    sizes = sizes or SIZES[ranks.size][0]
    own = slice(sum(sizes[: ranks.rank]), sum(sizes[: ranks.rank + 1]))
    held = np.split(np.arange(HELD_OUT, len(X)), [70, 100][: ranks.size - 1])[ranks.rank]
    given = {"sample_weight": WEIGHTS[own], "validation": (X[held], Y[held])}
    net.fit(x[own], Y[own], **given | plan(**changes), distributed=True)
    return net.get_weights(), net.history


def refusal(net, **changes):
    try:
        fit(net, **changes)
    except tanul.TanulError as error:
        return str(error)
    return "accepted"


def agree(folder):
    rank, size = world().rank, world().size
    for sizes in SIZES[size]:
        yield sizes, fit(network(seed=rank), sizes, shuffle=False, class_weight="balanced")
    if size == 2:
        yield "norm", fit(network(norm=True), checkpoint=folder / "norm")
        yield (
            "checkpoint",
            refusal(network(norm=True), x=X * (1 + rank), checkpoint=folder / "norm"),
        )
        return
    slow = {"backend": "numpy"}  # which has nothing to compile
    yield "callback", fit(network(**slow), callback=(lambda h: len(h.loss) == 2) if rank else None)
    yield "network", refusal(network(norm=rank == 2))
    yield "batch", refusal(network(), batch_size=32 + rank)
    yield "data", refusal(network(), x=X * (np.nan if rank == 1 else 1))
    yield "diverged", refusal(network(**slow), optimizer=tanul.SGD(1e12))
    Backend.working_memory = 1
    yield "parts", fit(network(**slow), shuffle=False, class_weight="balanced", batch_size=200)
    mapped.BLOCK_BYTES = 2000
    np.save(folder / f"{rank}.npy", X)
    on_disk = np.load(folder / f"{rank}.npy", mmap_mode="r")
    yield "disk", fit(network(**slow), x=on_disk, shuffle=False, class_weight="balanced")
    yield "shuffled", fit(network(**slow), x=on_disk)


def resume(folder, callback=None):
    descent.MOST_STEPS = 3
    saving = {"checkpoint": folder / "run", "checkpoint_every": 0}
    yield "norm", fit(network(norm=True), **saving, callback=callback)


def fail(folder):
    return resume(folder, lambda history: world().rank == 1 and 1 / (len(history.loss) - 2))


def terminate(folder):
    def callback(history):
        if world().rank == 1 and len(history.loss) == 3:
            os.kill(os.getpid(), signal.SIGTERM)

    return resume(folder, callback)


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    results = dict(globals()[sys.argv[1]](folder))
    (folder / f"{world().rank}.results").write_bytes(pickle.dumps(results))
