"""Test errors after training in float32 and in bfloat16, on a .npz file of pictures in bytes.

python -m benchmarks.precision mnist.npz
"""

import sys

import numpy as np

import tanul
from benchmarks.contenders.ours import layers_of
from benchmarks.workloads import LENET, WIDE

SEEDS, EPOCHS = range(20), 4


def test_error(data, layers, shape, seed: int, precision: str) -> float:
    train, test = (
        data[name].reshape(-1, *shape) / np.float32(255) for name in ("x_train", "x_test")
    )
    net = tanul.Network(layers, shape, seed, precision=precision)
    optimizer = tanul.Adam(0.002, schedule=tanul.CosineDecay())
    net.fit(train, data["y_train"], "cross_entropy", optimizer, EPOCHS, batch_size=128)
    return 100 * np.mean(net.predict(test).argmax(axis=1) != data["y_test"])


def main(path: str) -> None:
    data = dict(np.load(path))
    for work, shape in (WIDE, (784,)), (LENET, LENET.input_shape):
        layers = [*layers_of(work)[:-1], tanul.Dense(10)]
        for precision in "float32", "bfloat16":
            errors = [test_error(data, layers, shape, seed, precision) for seed in SEEDS]
            print(f"{work.name}, {precision}: {np.mean(errors):.2f} ± {np.std(errors):.2f}%")


if __name__ == "__main__":
    main(sys.argv[1])
