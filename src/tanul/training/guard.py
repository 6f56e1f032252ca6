"""Notices divergence, and holds weights from before it."""

import math

from tanul.errors import DivergenceError
from tanul.training.epochs import Fit
from tanul.training.schedules import Numbers

_RUNAWAY = 1e8  # a loss this many times the first, and the data's squares, is not coming back


def check_first_loss(loss: float) -> None:
    if not math.isfinite(loss):
        raise DivergenceError(
            f"The loss is {loss} at the very first step. Scale x and y to about 1, "
            "and check any formula of your own for a log, root or division that fails."
        )


class Guard:
    def __init__(self, fit: Fit, batch_size: int, learning_rate: float) -> None:
        self.machine, self.learning_rate = fit.machine, learning_rate
        self.largest = fit.examples.largest
        self.usual_loss = batch_size * max(1, self.largest) ** 2
        self.safe = self.machine.copy_weights()
        self.first_loss: float | None = None

    def check(self, losses: Numbers, goes_on: bool) -> None:
        """Looks at the summed losses of the batches just trained on, and at the weights."""
        if self.first_loss is None:
            self.first_loss = float(losses[0])
        limit = _RUNAWAY * max(self.first_loss, self.usual_loss)
        if not (float(abs(losses).max()) < limit and self.weights_are_finite()):
            self.go_back()
            check_first_loss(self.first_loss)
            raise DivergenceError(
                "Training diverged: the loss grew without bound, so earlier weights were put "
                f"back. Try a learning rate below {self.learning_rate:g}, or scale x and y to "
                f"about 1 (they reach {self.largest:g}), as tanul.train does for you."
            )
        if goes_on and losses.mean() <= self.first_loss:
            self.safe = self.machine.copy_weights()

    def weights_are_finite(self) -> bool:
        arrays = (self.machine.arrays[weight] for weight in self.machine.network.weights)
        return all(self.machine.backend.arrays.isfinite(array).all() for array in arrays)

    def go_back(self) -> None:
        self.machine.put_weights(self.safe)
        self.machine.forget()
