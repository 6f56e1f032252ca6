"""A network that learns a problem a few epochs at a time, and remembers how."""

from dataclasses import dataclass
from time import perf_counter

from tanul.errors import DivergenceError
from tanul.explanation import course
from tanul.layers import Dense, Sigmoid, Tanh
from tanul.model.model import Model
from tanul.model.sandbox.problem import Problem
from tanul.network import Network
from tanul.playground.settings import Settings
from tanul.recipes.table import usual_loss
from tanul.training import SGD, Adam

_GROWTH, _MOST_EPOCHS, _SECONDS = 20, 100, 0.012  # see `pace`


@dataclass
class Stretch:
    """Epochs in a row with the same optimiser and batch size."""

    optimizer: SGD | Adam
    batch_size: int | None
    epochs: int = 0


class Practice:
    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, classes = problem, problem.schema.has_classes
        as_in_course = settings.course == "yes"
        steep: dict[str, Tanh | Sigmoid] = {
            "tanh": Tanh(settings.k),
            "sigmoid": Sigmoid(settings.k),
        }
        f = steep.get(settings.activation, settings.activation)
        last = f if as_in_course else None
        if classes:
            last = "sigmoid" if problem.outputs == 1 else "softmax"
        shapes = [*((units, f) for units in settings.hidden), (problem.outputs, last)]
        self.layers = [Dense(units, own, bias=not as_in_course) for units, own in shapes]
        self.loss = course.LOSS if as_in_course and not classes else usual_loss(classes)

        self.network = Network(self.layers, problem.schema.shape, settings.seed, threads=1)
        # Looking needs nothing compiled, so a new network is on the page at once.
        self.twin = Network(self.layers, problem.schema.shape, settings.seed, backend="numpy")
        is_worked_example = as_in_course and settings.data == "course" and not settings.seed
        is_worked_example &= settings.hidden == (course.HIDDEN_UNITS,) and problem.schema.width == 2
        self.start = course.STARTING_WEIGHTS if is_worked_example else None
        if self.start:
            self.network.set_weights(self.start)
        self.twin.set_weights(self.network.get_weights())
        self.first_loss = self.twin.loss(problem.x, problem.y, self.loss)
        self.stretches: list[Stretch] = []
        self.diverged, self._epoch_seconds = False, 0.0

    @property
    def epochs(self) -> int:
        return sum(stretch.epochs for stretch in self.stretches)

    def pace(self) -> int:
        """Epochs for the next frame. Learning changes most at first, so the pace starts slow."""
        fitting = int(_SECONDS / (self._epoch_seconds or _SECONDS))
        return max(1, min(1 + self.epochs // _GROWTH, _MOST_EPOCHS, fitting))

    def learn(self, settings: Settings, epochs: int) -> None:
        """After divergence the weights are those from before this call, and stay so."""
        if self.diverged:
            return
        new = Stretch(_optimizer(settings), settings.batch or None)
        last = self.stretches[-1] if self.stretches else new
        goes_on = (last.optimizer, last.batch_size) == (new.optimizer, new.batch_size)
        stretch, problem, started = last if goes_on else new, self.problem, perf_counter()
        try:
            self.network.fit(
                problem.x, problem.y, self.loss, stretch.optimizer, epochs, stretch.batch_size
            )
        except DivergenceError:
            self.diverged = True
            return
        self._epoch_seconds = (perf_counter() - started) / epochs
        self.twin.set_weights(self.network.get_weights())
        stretch.epochs += epochs
        if stretch is new:
            self.stretches.append(new)

    @property
    def batch(self) -> int:
        rows = len(self.problem.x)
        return min(rows, self.stretches[-1].batch_size or rows) if self.stretches else rows

    def model(self) -> Model:
        return self.problem.model(self.layers, self.twin, self.epochs, self.batch)


def _optimizer(settings: Settings) -> SGD | Adam:
    if settings.optimiser == "adam":
        return Adam(settings.rate, weight_decay=settings.decay)
    momentum = 0.9 if settings.optimiser == "momentum" else 0
    return SGD(settings.rate, momentum, weight_decay=settings.decay)
