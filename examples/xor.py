"""The perceptron learns AND but never XOR, and one hidden layer solves XOR.

A single neuron cuts the plane with a straight line, and no line parts XOR's corners.
"""

import numpy as np

import tanul

CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
AND = np.array([-1, -1, -1, 1])
XOR = np.array([-1, 1, 1, -1])


def right_answers(layers: list[tanul.Layer], wanted: np.ndarray) -> int:
    net = tanul.Network(layers, input_shape=(2,))
    net.fit(CORNERS, wanted, "sse", tanul.SGD(0.05), epochs=2000, batch_size=1)
    return int((np.sign(net.predict(CORNERS)[:, 0]) == wanted).sum())


perceptron = [tanul.Dense(1, "step")]
two_layers = [tanul.Dense(4, "tanh"), tanul.Dense(1, "tanh")]

print(f"perceptron on AND: {right_answers(perceptron, AND)} of 4")
print(f"perceptron on XOR: {right_answers(perceptron, XOR)} of 4")
print(f"hidden layer on XOR: {right_answers(two_layers, XOR)} of 4")
