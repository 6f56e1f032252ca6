"""How a trained model goes on learning, one sample at a time."""

from tanul.training import Adam

# The ensemble's weights carry factors that make its steps small, so its rate is a large number.
ENSEMBLE_RATE, PLAIN_RATE = 0.01, 0.0003


def adapting_optimizer(is_ensemble: bool, rate: float | None = None) -> Adam:
    """A long memory of the gradients' size makes steps small in calm times, and large after a
    change, when the errors jump."""
    usual = ENSEMBLE_RATE if is_ensemble else PLAIN_RATE
    return Adam(usual if rate is None else rate)
