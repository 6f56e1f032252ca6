"""Fits sin x with ten tanh neurons, by three ways of finding the weights."""

import numpy as np

import tanul

x = np.linspace(-np.pi, np.pi, 200)
between = (x[1:] + x[:-1]) / 2  # points that the network never sees

for optimizer in (tanul.SGD(0.05), tanul.LBFGS(), tanul.LevenbergMarquardt()):
    net = tanul.Network([tanul.Dense(10, "tanh"), tanul.Dense(1)], input_shape=(1,))
    net.fit(x, np.sin(x), "mse", optimizer, epochs=500, batch_size=None)
    error = net.loss(between, np.sin(between), "mse")
    print(f"{type(optimizer).__name__}: mean squared error {error:.1e}")
