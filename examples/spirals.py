"""Where no straight line parts the classes, the network wins and the simple classifiers fail.

The two classes have much the same mean and range, which is all that minimum distance and boxes
know of a class, and a linear model can only cut the plane in two.
"""

import numpy as np

import tanul

ROWS = 600
random = np.random.default_rng(0)


def two_spirals() -> tuple[np.ndarray, np.ndarray]:
    arm = np.arange(ROWS) % 2
    along = np.sqrt(random.uniform(0.02, 1, ROWS))
    angle = 4 * np.pi * along + np.pi * arm
    points = along[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return points + random.normal(0, 0.02, points.shape), arm


def xor() -> tuple[np.ndarray, np.ndarray]:
    corners = random.choice([-1, 1], (ROWS, 2))
    return corners + random.normal(0, 0.3, corners.shape), corners[:, 0] != corners[:, 1]


for name, (x, y) in {"Two spirals": two_spirals(), "XOR": xor()}.items():
    comparison = tanul.compare(x, y, methods=["network", "minimum-distance", "box", "linear"])
    print(f"{name}. {comparison.summary()}\n")
