"""What the course gives: a table, a network and where it starts. All else is computed."""

from tanul.io.examples import HOURS
from tanul.layers import Dense
from tanul.network import Network

NEW_HOURS = [[8, 3], [2, 8]]
GRADE_EDGES = [30.0, 50.0, 70.0, 90.0]
STARTING_WEIGHTS = [[[0.1, -0.2, 0.3], [0.4, 0.5, -0.6]], [[0.7], [-0.8], [0.9]]]
LEARNING_RATE = 0.5
HIDDEN_UNITS = 3
LOSS = "sse"


def network(inputs: int, outputs: int, seed: int = 0) -> Network:
    """The course's network for any table: sigmoid units and no biases."""
    layers = [Dense(units, "sigmoid", bias=False) for units in (HIDDEN_UNITS, outputs)]
    return Network(layers, (inputs,), seed=seed, backend="numpy")


def learning_rate(rows: int) -> float:
    """J is a sum, so its gradient grows with the rows, and the rate must shrink to match."""
    return float(f"{LEARNING_RATE * min(1, len(HOURS) / rows):.2g}")
