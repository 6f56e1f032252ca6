"""How a trained model goes on learning, one sample at a time."""

from tanul.training import SGD, Adam
from tanul.training.optimizers import Optimizer

RATE_FOR_NUMBERS, RATE_FOR_CLASSES = 0.016, 0.005  # for each member of an ensemble
ADAM_RATE = 0.0003


def adapting_loss(classes: bool) -> str:
    """An error beyond the target's deviation pulls no harder than one of that size."""
    return "cross_entropy" if classes else "huber"


def adapting_optimizer(members: int, classes: bool, rate: float | None = None) -> Optimizer:
    """Plain descent takes small steps while the errors are small, and large ones after a change.

    That needs a known scale, which the ensemble has. Adam suits networks of any build.
    """
    if not members:
        return Adam(ADAM_RATE if rate is None else rate)
    # Each member gets a share of the mean's gradient.
    usual = members * (RATE_FOR_CLASSES if classes else RATE_FOR_NUMBERS)
    return SGD(usual if rate is None else rate)
