"""Plain JAX: a jitted step, and a jitted `lax.scan` over the epoch."""

import os
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.contenders import Entries, Settings
from benchmarks.contenders.jax_network import LOSSES, apply, reshape_pool, window_pool
from benchmarks.layers import MaxPool
from benchmarks.problem import Problem
from benchmarks.workloads import ADAM_EPSILON, Workload


def stepped(problem: Problem, settings: Settings) -> Entries:
    batches = jax.device_put(list(zip(*_stacked(problem), strict=True)))
    for setting, step in _steps(problem.workload, settings):
        yield setting, _trainer(problem, step, batches)


def scanned(problem: Problem, settings: Settings) -> Entries:
    # Unrolling spares a GPU launches from the host, which matter where a step is a few kernels.
    unroll = 16 if settings.device == "cuda" and problem.workload.is_dense else 1
    epoch = jax.device_put(_stacked(problem))
    for setting, step in _steps(problem.workload, settings):
        yield setting, _trainer(problem, partial(_scan, step, unroll), [epoch])


def scanned_in_one_kernel(problem: Problem, settings: Settings) -> Entries:
    """Tell XLA to compile the whole loop as one kernel, which pays for the smallest networks."""
    os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + (  # read when JAX first computes
        " --xla_cpu_experimental_ynn_fusion_type= "
        "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=16777216"
    )
    if problem.workload.flops < 5e5:  # beyond this it is many times slower than a plain scan
        yield from scanned(problem, settings)


def _scan(step, unroll, state, epoch):
    return jax.lax.scan(step, state, epoch, unroll=unroll)


def _stacked(problem: Problem):
    """x and y with axes (step, sample, ...)."""
    steps = problem.workload.steps
    return tuple(a.reshape(steps, -1, *a.shape[1:]) for a in (problem.x, problem.y))


def _trainer(problem: Problem, advance, pieces):
    """Train by calling `advance(state, piece)` on each piece of an epoch."""
    advance = jax.jit(advance, donate_argnums=0)
    state = {"weights": problem.weights}
    if problem.workload.optimizer == "adam":
        zeros = jax.tree.map(np.zeros_like, problem.weights)
        state |= {"mean": zeros, "square": zeros, "count": np.float32(0)}
    state = jax.tree.map(jnp.array, state)

    def train(epochs):
        nonlocal state
        losses = []
        for piece in pieces * epochs:
            state, loss = advance(state, piece)
            losses.append(loss)
        jax.block_until_ready(state)
        return _epoch_means(losses, len(pieces))

    return train


def _epoch_means(losses, count):
    for start in range(0, len(losses), count):
        yield np.mean(jax.device_get(losses[start : start + count]))


def _steps(work: Workload, settings: Settings):
    """The step function, with each way of pooling."""
    products = "highest" if settings.precision == "float32" else "default"  # TF32, on a GPU
    jax.config.update("jax_default_matmul_precision", products)
    dtype = jnp.bfloat16 if settings.precision == "bfloat16" else jnp.float32
    pools = {"reshape pool": reshape_pool, "window pool": window_pool}
    for setting, pool in pools.items() if work.has(MaxPool) else [("jit", None)]:
        yield setting, partial(_step, work, dtype, pool)


def _step(work: Workload, dtype, pool, state, batch):
    def loss_of(weights):
        x, y = batch
        weights, x = jax.tree.map(lambda a: a.astype(dtype), (weights, x))
        for layer, own in zip(work.layers, weights, strict=True):
            x = apply(layer, own, x, pool)
        return LOSSES[work.loss](x.astype(jnp.float32), y)

    loss, gradients = jax.value_and_grad(loss_of)(state["weights"])
    update = _adam if work.optimizer == "adam" else _descend
    return update(state, gradients, work.rate), loss


def _descend(state, gradients, rate):
    return {"weights": jax.tree.map(lambda w, g: w - rate * g, state["weights"], gradients)}


def _adam(state, gradients, rate):
    count = state["count"] + 1
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, state["mean"], gradients)
    square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, state["square"], gradients)
    rate = rate * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    weights = jax.tree.map(
        lambda w, m, v: w - rate * m / (jnp.sqrt(v) + ADAM_EPSILON), state["weights"], mean, square
    )
    return {"weights": weights, "mean": mean, "square": square, "count": count}
