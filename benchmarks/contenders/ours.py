"""tanul, through the public `Network.fit`."""

from dataclasses import asdict

import tanul
from benchmarks.contenders import Entries, Settings
from benchmarks.problem import Problem
from benchmarks.workloads import Workload


def layers_of(work: Workload) -> list[tanul.Layer]:
    return [getattr(tanul, type(layer).__name__)(**asdict(layer)) for layer in work.layers]


def fit(problem: Problem, settings: Settings) -> Entries:
    work, x, y = problem.workload, problem.x, problem.y
    options = {"backend": "native", "threads": settings.threads, "precision": settings.precision}
    if settings.device == "cuda":
        import cupy

        x, y = cupy.asarray(x), cupy.asarray(y)
        options |= {"backend": "cuda", "threads": None}
    net = tanul.Network(layers_of(work), input_shape=work.input_shape, seed=0, **options)
    net.set_weights(problem.flat_weights)
    optimizer = (tanul.Adam if work.optimizer == "adam" else tanul.SGD)(work.rate)
    batches_summed = work.steps if work.loss == "sse" else 1
    plan = {"loss": work.loss, "optimizer": optimizer, "batch_size": work.batch, "shuffle": False}

    def train(epochs):
        history = net.fit(x, y, epochs=epochs, **plan)
        return [loss / batches_summed for loss in history.loss[-epochs:]]

    yield options["backend"], train
