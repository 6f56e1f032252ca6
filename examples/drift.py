"""A heater's rule changes halfway through a stream. One model adapts, and its twin is frozen."""

import copy

import numpy as np

import tanul

random = np.random.default_rng(0)


def reading(insulated: bool) -> dict[str, object]:
    outside, wind = random.uniform(-10, 15), random.uniform(0, 12)
    mode = str(random.choice(["day", "night"]))
    gap = (21 if mode == "day" else 17) - outside
    power = gap * (0.12 if insulated else 0.2 + 0.01 * wind) + random.normal(0, 0.1)
    return {"outside": outside, "wind": wind, "mode": mode, "power": power}


frozen = tanul.train([reading(False) for _ in range(500)], target="power", effort="quick")
adaptive = copy.deepcopy(frozen)

print("rows        frozen  adaptive  (mean error, kW; the house is insulated at row 1000)")
for first in range(0, 2000, 250):
    errors = []
    for _ in range(250):
        row = reading(insulated=first >= 1000)
        errors.append([abs(model.predict(row)[0] - row["power"]) for model in (frozen, adaptive)])
        adaptive.partial_fit(row)  # only after it has answered
    print("{:4} to {:4} {:5.2f} {:9.2f}".format(first, first + 249, *np.mean(errors, axis=0)))
