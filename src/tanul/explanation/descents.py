"""Long runs, in machine code: learning curves, the cost over chosen weights, and paths down it."""

from dataclasses import dataclass
from itertools import combinations, islice, product

import numpy as np

from tanul.backends import choose_backend
from tanul.backends.base import Batches
from tanul.explanation.checking import Exercise
from tanul.layers.losses import find_loss
from tanul.network import Network
from tanul.program.values import Variable
from tanul.runtime.examples import Form, Rows
from tanul.runtime.validation import checked_examples
from tanul.training import SGD, BruteForce, programs
from tanul.typing import Floats

Weight = tuple[str, int, int]  # an array's name, a row and a column

STEPS = 10_000
MILESTONES = (1, 10, 100, 1000, STEPS)
MOST_PAIRS = 6  # of weights, in the search for a second minimum


@dataclass(frozen=True)
class Landscape:
    """J over one or two weights, while the others stay as they are."""

    weights: list[Weight]
    values: Floats  # that each weight takes
    costs: Floats
    paths: list[Floats]  # of descent. Each row holds the weights, then J.

    @property
    def best(self) -> list[float]:
        """The winner of brute force: its weights, then its J."""
        index = np.unravel_index(self.costs.argmin(), self.costs.shape)
        return [*self.values[list(index)].tolist(), float(self.costs[index])]


def learn(exercise: Exercise, rate: float, backend: str = "native") -> tuple[Floats, Network]:
    """J after 0, 1, 2... STEPS steps of plain descent, and the network at the end."""
    network = exercise.network.copy(backend=backend)
    history = network.fit(exercise.x, exercise.y, exercise.loss, SGD(rate), STEPS, batch_size=None)
    return np.array([*history.loss, exercise.cost(network.get_weights())]), network


def too_large(exercise: Exercise, rate: float, to_beat: float) -> tuple[float, Floats]:
    """The first of 10, 100 and 1,000 times the rate that ends much worse, and its curve."""
    for factor in (10, 100, 1000):
        costs, _ = learn(exercise, factor * rate)
        if costs[-100:].max() > 2 * to_beat and costs[-1] > to_beat:
            break
    return factor * rate, costs


class Explorer:
    """Descends along chosen weights only, so that the path lies on a landscape we can draw."""

    def __init__(self, exercise: Exercise) -> None:
        self.exercise = exercise
        architecture = exercise.network.architecture
        loss = find_loss(exercise.loss, architecture.output)
        self.names = [weight.name for weight in architecture.weights]
        # The program that trains, but with a learning rate for each weight: 0 holds it still.
        cost = programs.cost_program(architecture, loss, Form(False), learning=True)
        rates = {weight: Variable(weight.axes, name="rate") for weight in cost.variables}
        updates = {w: w - rates[w] * g for w, g in programs.gradients_of(cost).items()}
        program = programs.with_updates(cost, updates)
        program.variables += rates.values()
        backend = choose_backend("native", 1, "float32")
        self._arrays = [backend.zeros(variable.shape) for variable in program.variables]
        self._data = checked_examples(
            architecture, backend, loss, Rows(exercise.x, exercise.y)
        ).data
        self._runner = backend.load(program, self._arrays, len(exercise.x))

    def landscape(
        self, base: list[Floats], chosen: list[Weight], limit: float, paths: list[Floats]
    ) -> Landscape:
        """Brute force over the chosen weights, with paths to draw on it."""
        network = self.exercise.network.copy(backend="native")
        network.set_weights(base)
        grid = BruteForce(chosen, points=1000 if len(chosen) == 1 else 121, limits=(-limit, limit))
        costs = network.loss_grid(self.exercise.x, self.exercise.y, self.exercise.loss, grid)
        return Landscape(chosen, np.asarray(grid.values), np.asarray(costs, np.float64), paths)

    def descend(
        self, base: list[Floats], chosen: list[Weight], start: Floats, rate: float
    ) -> Floats:
        """The chosen weights and J, after ever longer stretches of steps."""
        weights, rates = self._arrays[: len(base)], self._arrays[len(base) :]
        for array, own_rate, values in zip(
            weights, rates, self._moved(base, chosen, start), strict=True
        ):
            array[...], own_rate[...] = values, 0
        for name, row, column in chosen:
            rates[self.names.index(name)][row, column] = rate
        rows, path = len(self.exercise.x), []
        for steps in np.geomspace(1, STEPS / 2, 40).astype(np.int64):
            point = self.position(weights, chosen)
            every_row = Batches(np.arange(rows), np.zeros(steps, np.int64), np.full(steps, rows))
            (costs,) = self._runner.run(self._data, every_row, {"share": 1})
            path.append([*point, costs[0]])
        return np.array(path, np.float64)

    def position(self, weights: list[Floats], chosen: list[Weight]) -> Floats:
        return np.array([weights[self.names.index(name)][i, j] for name, i, j in chosen])

    def two_minima(self, base: list[Floats], rate: float) -> Landscape | None:
        """Two weights with two valleys, and a start that leads into each, if we can find them."""
        limit = float(np.ceil(2 * max(abs(array).max() for array in base)))
        named = zip(self.names, base, strict=True)
        every = [(name, i, j) for name, array in named for i, j in np.ndindex(array.shape)]
        starts = [limit * np.array(corner) for corner in product((-0.6, 0.6), repeat=2)]
        for pair in map(list, islice(combinations(every, 2), MOST_PAIRS)):
            # Two weights alone bear a larger rate, and need it to get to the very bottom.
            paths = [self.descend(base, pair, start, 8 * rate) for start in starts]
            paths = [path for path in paths if abs(path[-1, :2]).max() < limit]
            paths = [path for path in paths if self._is_minimum(base, pair, path[-1, :2])]
            for first, second in combinations(paths, 2):
                if np.linalg.norm((first - second)[-1, :2]) > limit / 10:
                    return self.landscape(base, pair, limit, [first, second])
        return None

    def _is_minimum(self, base: list[Floats], pair: list[Weight], point: Floats) -> bool:
        """Whether J curves up in every direction and has its bottom here, unlike a plateau."""
        h = 1e-3
        nudges = product((-h, 0, h), repeat=2)
        costs = [self.exercise.cost(self._moved(base, pair, point + nudge)) for nudge in nudges]
        j = np.reshape(costs, (3, 3))
        gradient = np.array([j[2, 1] - j[0, 1], j[1, 2] - j[1, 0]]) / (2 * h)
        twist = (j[2, 2] - j[2, 0] - j[0, 2] + j[0, 0]) / 4
        bends = np.diff(j[:, 1], 2)[0], np.diff(j[1], 2)[0]
        curvature = np.array([[bends[0], twist], [twist, bends[1]]]) / h**2
        if np.linalg.eigvalsh(curvature).min() < 1e-6:
            return False
        return bool(np.linalg.norm(np.linalg.solve(curvature, gradient)) < 0.05)

    def _moved(self, base: list[Floats], chosen: list[Weight], point: Floats) -> list[Floats]:
        weights = [array.astype(np.float64) for array in base]
        for (name, row, column), value in zip(chosen, point, strict=True):
            weights[self.names.index(name)][row, column] = value
        return weights
