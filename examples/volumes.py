"""A 3D convolutional network tells balls, boxes and cylinders apart, in noisy volumes."""

import numpy as np

import tanul

SIDE = 16
random = np.random.default_rng(0)


def volume(shape: str) -> np.ndarray:
    """The shape, at a random place, in a random size, and lying along a random axis."""
    radius = random.uniform(3.5, 6)
    centre = random.uniform(radius, SIDE - 1 - radius, size=(3, 1, 1, 1))
    a, b, c = random.permutation(abs(np.indices((SIDE,) * 3) - centre))
    distance = {
        "ball": np.sqrt(a**2 + b**2 + c**2),
        "box": np.maximum(np.maximum(a, b), c),
        "cylinder": np.maximum(np.hypot(a, b), c),
    }
    return (distance[shape] < radius) + random.normal(0, 0.2, a.shape)


y = random.choice(["ball", "box", "cylinder"], 900)
x = np.array([volume(shape) for shape in y])

model = tanul.train(x[:600], y[:600], kind="volumes")
print(model.summary())
print(f"\naccuracy on 300 new volumes: {model.evaluate(x[600:], y[600:])['accuracy']:.1%}")
