"""Keras on its JAX back end, jitted."""

import keras

from benchmarks.contenders import Entries, Settings, Train
from benchmarks.layers import LSTM, BatchNorm, Conv, Dense, Flatten, Layer, MaxPool
from benchmarks.problem import Problem


def fit(problem: Problem, settings: Settings) -> Entries:
    yield "an epoch at once", _trainer(problem, problem.workload.steps)
    if not problem.workload.is_dense:  # convolutions are slow inside a compiled loop
        yield "a step at once", _trainer(problem, 1)


def _trainer(problem: Problem, steps_per_execution: int) -> Train:
    work = problem.workload
    layers = [_layer(layer, len(shape) - 1) for layer, shape in work.walk()]
    model = keras.Sequential([keras.Input(work.input_shape), *layers])
    model.set_weights(problem.flat_weights)
    optimizer = keras.optimizers.Adam if work.optimizer == "adam" else keras.optimizers.SGD
    model.compile(
        optimizer(work.rate),
        LOSSES[work.loss],
        jit_compile=True,
        steps_per_execution=steps_per_execution,
    )

    def train(epochs):
        run = model.fit(problem.x, problem.y, work.batch, epochs, verbose=0, shuffle=False)
        return run.history["loss"]

    return train


LOSSES = {
    "mse": "mse",
    "sse": lambda y, output: keras.ops.sum(keras.ops.square(y - output)),
    "cross_entropy": keras.losses.SparseCategoricalCrossentropy(from_logits=True),
}


def _layer(layer: Layer, rank: int) -> keras.Layer:
    match layer:
        case Dense(units, activation, bias):
            return keras.layers.Dense(units, activation, use_bias=bias)
        case Conv(filters, size, activation):
            return getattr(keras.layers, f"Conv{rank}D")(filters, size, activation=activation)
        case MaxPool(size):
            return getattr(keras.layers, f"MaxPooling{rank}D")(size)
        case Flatten():
            return keras.layers.Flatten()
        case BatchNorm():
            return keras.layers.BatchNormalization()
        case LSTM(units):
            return keras.layers.LSTM(units)
    raise NotImplementedError(layer)
