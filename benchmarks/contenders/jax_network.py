"""A workload's forward pass and loss, as pure JAX functions."""

import jax
import jax.numpy as jnp
from jax import lax

from benchmarks.layers import LSTM, BatchNorm, Conv, Dense, Flatten, MaxPool
from benchmarks.workloads import NORM_EPSILON

ACTIVATIONS = {"linear": lambda z: z, "relu": jax.nn.relu, "sigmoid": jax.nn.sigmoid}


def cross_entropy(logits, y):
    chosen = jax.nn.one_hot(y, logits.shape[-1], dtype=logits.dtype)
    return -jnp.sum(chosen * jax.nn.log_softmax(logits)) / len(y)


LOSSES = {
    "mse": lambda output, y: jnp.mean((output - y) ** 2),
    "sse": lambda output, y: jnp.sum((output - y) ** 2),
    "cross_entropy": cross_entropy,
}


def apply(layer, weights, x, pool):
    match layer:
        case Dense(_, activation, bias):
            z = x @ weights[0]
            return ACTIVATIONS[activation](z + weights[1] if bias else z)
        case Conv(_, _, activation):
            return ACTIVATIONS[activation](_convolve(x, weights[0]) + weights[1])
        case MaxPool(size):
            return pool(x, size)
        case Flatten():
            return x.reshape(len(x), -1)
        case BatchNorm():
            return _normalise(x, *weights[:2])
        case LSTM():
            return _lstm(x, *weights)
    raise NotImplementedError(layer)


def window_pool(x, size):
    window = (1, *[size] * (x.ndim - 2), 1)
    return lax.reduce_window(x, -jnp.inf, lax.max, window, window, "VALID")


def reshape_pool(x, size):
    counts = [n // size for n in x.shape[1:-1]]
    whole = x[(slice(None), *(slice(n * size) for n in counts))]
    split = whole.reshape(len(x), *(part for n in counts for part in (n, size)), -1)
    return split.max(axis=tuple(range(2, split.ndim - 1, 2)))


def _convolve(x, kernel):
    space = "DHW"[5 - x.ndim :]
    axes = (f"N{space}C", f"{space}IO", f"N{space}C")
    return lax.conv_general_dilated(x, kernel, [1] * len(space), "VALID", dimension_numbers=axes)


def _normalise(x, scale, offset):
    """Keeps no running statistics, which spares JAX a little work that the others do."""
    axes = tuple(range(x.ndim - 1))
    return (x - x.mean(axes)) * (lax.rsqrt(x.var(axes) + NORM_EPSILON) * scale) + offset


def _lstm(x, kernel, recurrent, bias):
    def advance(state, drive):
        h, c = state
        i, f, g, o = jnp.split(drive + h @ recurrent, 4, axis=-1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        return (jax.nn.sigmoid(o) * jnp.tanh(c), c), None

    zeros = jnp.zeros((len(x), len(recurrent)), x.dtype)
    drives = x.swapaxes(0, 1) @ kernel + bias
    # On a GPU each turn of a loop is a launch from the host.
    unroll = jax.default_backend() != "cpu"
    (h, _), _ = lax.scan(advance, (zeros, zeros), drives, unroll=unroll)
    return h
