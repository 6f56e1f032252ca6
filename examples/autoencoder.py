"""An autoencoder squeezes 8 × 8 digits through 12 numbers, and draws them again."""

from sklearn.datasets import load_digits

from tanul import Adam, Conv, ConvTranspose, Dense, Flatten, Input, Network, Reshape

digits = load_digits().images[..., None] / 16

picture = Input((8, 8, 1))
code = Dense(12, name="code")(Flatten()(Conv(16, 3, "relu", stride=2, padding="same")(picture)))
small = Reshape((4, 4, 16))(Dense(256, "relu")(code))
net = Network(inputs=picture, outputs=ConvTranspose(1, 4, "sigmoid", 2, "same")(small))

history = net.fit(digits, digits, "mse", Adam(0.005), epochs=40, validation=0.2)
print(net.summary())
print("the first digit's code:", net.predict(digits[:1], layer="code").round(1))
print(f"variance kept: {1 - min(history.validation_loss) / digits.var(axis=0).mean():.0%}")
