"""Two inputs: a picture of a digit, and a table that says by how much to multiply it."""

import numpy as np
from sklearn.datasets import load_digits

from tanul import Adam, Concatenate, Conv, Dense, Flatten, Input, Network

data = load_digits()
pictures, factors = data.images / 16, np.random.default_rng(0).uniform(0, 1, (len(data.target), 1))
x = {"picture": pictures, "table": factors}
y = {"digit": data.target, "product": data.target * factors[:, 0]}

picture, table = Input((8, 8, 1), name="picture"), Input((1,), name="table")
seen = Dense(32, "relu")(Flatten()(Conv(16, 3, "relu")(picture)))
product = Dense(1, name="product")(Dense(32, "relu")(Concatenate()([seen, table])))
net = Network(inputs=[picture, table], outputs=[Dense(10, "softmax", name="digit")(seen), product])

losses = {"digit": "cross_entropy", "product": "mae"}
history = net.fit(x, y, losses, Adam(0.005), 30, validation=0.2, metrics=["accuracy", "mae"])
print(net.summary())
print(f"the product's mean error: {history.metrics['validation_product_mae'][-1]:.2f}")
print(f"digits right: {history.metrics['validation_digit_accuracy'][-1]:.0%}")
