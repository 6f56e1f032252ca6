"""Random stacks of layers, with the same weights in tanul and Keras: do the numbers agree?

Compares outputs and gradients. The exit status is 1 if any differs by over 1e-4 of the largest.
"""

import argparse
import os
import sys

os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np
from keras import layers as theirs

import tanul

TOLERANCE = 1e-4


def convolutional(random):
    """An input shape, and pairs of equal layers."""
    rank = int(random.integers(1, 4))
    shape = (*random.integers(11, 40 // rank + 3, rank).tolist(), int(random.integers(1, 6)))
    pairs = []
    for _ in range(2):
        filters, size = int(random.integers(1, 20)), random.integers(1, 4, rank).tolist()
        stride, dilation = [(1, 1), (2, 1), (1, 2)][random.integers(3) if not pairs else 0]
        padding = str(random.choice(["valid", "same", "causal"][: 3 if rank == 1 else 2]))
        activation = str(random.choice(["relu", "tanh", "gelu"]))
        conv = getattr(theirs, f"Conv{rank}D")
        pairs.append((
            tanul.Conv(filters, size, activation, stride, dilation, padding),
            conv(filters, size, stride, padding, dilation_rate=dilation, activation=activation),
        ))  # fmt: skip
    if random.random() < 0.5:
        pairs.append((tanul.BatchNorm(), theirs.BatchNormalization()))
    kind, last = random.choice(["Max", "Average"], 2)
    pool = (
        int(random.integers(2, 4)),
        int(random.integers(1, 3)),
        str(random.choice(["valid", "same"])),
    )
    pairs.append(
        (getattr(tanul, f"{kind}Pool")(*pool), getattr(theirs, f"{kind}Pooling{rank}D")(*pool))
    )
    whole = getattr(tanul, f"Global{last}Pool")(), getattr(theirs, f"Global{last}Pooling{rank}D")()
    return shape, [*pairs, whole if random.random() < 0.5 else (tanul.Flatten(), theirs.Flatten())]


def recurrent(random):
    shape, pairs = random.integers(2, 14, 2).tolist(), []
    if random.random() < 0.3:
        shape, pairs = shape[:1], [(tanul.Embedding(9, 5), theirs.Embedding(9, 5))]
    for sequences in (True, False):
        kind, units = str(random.choice(["LSTM", "GRU"])), int(random.integers(2, 35))
        both = bool(random.random() < 0.5)
        other = getattr(theirs, kind)(units, return_sequences=sequences)
        pairs.append(
            (
                getattr(tanul, kind)(units, sequences, both),
                theirs.Bidirectional(other) if both else other,
            )
        )
    return shape, [*pairs, (tanul.LayerNorm(), theirs.LayerNormalization())]


def difference(found, expected) -> float:
    scale = max(np.abs(array).max() for array in expected)
    return max(np.abs(a - b).max() for a, b in zip(found, expected, strict=True)) / scale


def compare(seed: int) -> float:
    random = np.random.default_rng(seed)
    shape, pairs = (recurrent if seed % 3 == 0 else convolutional)(random)
    ours, others = zip(*pairs, (tanul.Dense(3), theirs.Dense(3)), strict=True)
    net, model = tanul.Network(ours, shape), keras.Sequential([keras.Input(shape), *others])
    model.set_weights([w + random.uniform(0, 0.05, w.shape) for w in net.get_weights()])
    net.set_weights(model.get_weights())
    rows = int(random.integers(2, 40))
    x = (
        random.integers(9, size=(rows, *shape))
        if len(shape) == 1
        else random.normal(size=(rows, *shape))
    )
    y = random.normal(size=(rows, 3))

    def loss(learned):
        fixed = [variable.value for variable in model.non_trainable_variables]
        return ((model.stateless_call(learned, fixed, x, training=True)[0] - y) ** 2).mean()

    expected = jax.jit(jax.grad(loss))([variable.value for variable in model.trainable_variables])
    found = [g for g, w in zip(net.gradients(x, y), model.weights, strict=True) if w.trainable]
    outputs = difference([net.predict(x)], [model.predict(x, verbose=0)])
    gradients = difference(found, expected)
    print(f"{outputs:8.1e} {gradients:9.1e}  {net}", flush=True)
    return max(outputs, gradients)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.agreement", description=__doc__)
    parser.add_argument("--stacks", type=int, default=30)
    print(" outputs gradients")
    worst = np.max([compare(seed) for seed in range(parser.parse_args().stacks)])
    print(f"The largest difference is {worst:.1e}.")
    return int(not worst <= TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
