"""A base that has learned the digits 0 to 6 is frozen, and a new head learns 7, 8 and 9."""

from sklearn.datasets import load_digits

from tanul import Adam, BatchNorm, Conv, Dense, Flatten, Network

data = load_digits()
x, is_new = data.images / 16, data.target >= 7

layers = [Conv(16, 3, "relu"), BatchNorm(), Conv(16, 3, "relu"), Flatten(), Dense(7)]
base = Network(layers, input_shape=(8, 8, 1))
base.fit(x[~is_new], data.target[~is_new], "cross_entropy", "adam", epochs=10)

x, y = x[is_new], data.target[is_new] - 7
base.trainable = False
net = Network([base.as_layer("flatten"), Dense(3, "softmax")], input_shape=(8, 8, 1))
net.fit(x[:60], y[:60], "cross_entropy", Adam(0.01), epochs=30, metrics=["accuracy"])
print(net.summary())

base.trainable = True  # now all of it, but gently
net.fit(x[:60], y[:60], optimizer=Adam(1e-4), epochs=5, metrics=["accuracy"])
print(f"new digits right: {net.evaluate(x[60:], y[60:])['accuracy']:.0%}")
