"""Notices divergence, and holds weights from before it."""

import math

from tanul.errors import DivergenceError
from tanul.training.fit import Fit
from tanul.typing import Floats

_RUNAWAY = 1e8  # a loss this many times the first, and the data's squares, is not coming back


def check_first_loss(loss: float) -> None:
    if not math.isfinite(loss):
        raise DivergenceError(
            f"The loss is {loss} at the very first step. Scale x and y to about 1, "
            "and check any formula of your own for a log, root or division that fails."
        )


def check_chunk(fit: Fit, losses: Floats, learning_rate: float, largest: float) -> None:
    """Looks at the summed losses of the batches just trained on, and at the weights.

    `largest` is the size of the largest number in the data.
    """
    position = fit.position
    if position.first_loss is None:
        position.first_loss = float(losses[0])
    limit = _RUNAWAY * max(position.first_loss, fit.shards.batch_size * max(1, largest) ** 2)
    if not (float(abs(losses).max()) < limit and weights_are_finite(fit)):
        go_back(fit)
        check_first_loss(position.first_loss)
        raise DivergenceError(
            "Training diverged: the loss grew without bound, so earlier weights were put "
            f"back. Try a learning rate below {learning_rate:g}, or scale x and y to "
            f"about 1 (they reach {largest:g}), as tanul.train does for you."
        )
    goes_on = position.steps_done < fit.settings.epochs * fit.shards.epoch_steps
    if goes_on and losses.mean() <= position.first_loss:
        fit.safe = fit.state.copy_weights()


def weights_are_finite(fit: Fit) -> bool:
    arrays = (fit.state.arrays[weight] for weight in fit.state.network.weights)
    return all(fit.state.backend.arrays.isfinite(array).all() for array in arrays)


def go_back(fit: Fit) -> None:
    fit.state.put_weights(fit.safe)
    fit.state.reset_optimizer()
