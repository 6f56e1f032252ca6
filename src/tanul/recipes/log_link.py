"""For prices and counts, whose effects multiply: the network learns the logarithm of the mean.

That is the log link of Poisson regression. A network that learned log(y) would give a mean that is
too low when that is undone.
"""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from tanul.layers import Layer, Scope
from tanul.program import math
from tanul.program.values import Value

SKEWED = 1.2


@dataclass(frozen=True)
class LogLink:
    mean: float  # of the target, in its deviations. So a scaled target is never below minus this

    @classmethod
    def worth_trying(cls, y: NDArray[Any], mean: float) -> Self | None:
        """For one scaled target that is never negative, and has a long tail."""
        is_amount = y.shape[1] == 1 and y.min() >= -1.0001 * mean
        return cls(mean) if is_amount and (y**3).mean() > SKEWED else None

    def deviance(self, y: Value, y_hat: Value) -> Value:
        """Poisson's, which is least where the prediction is the mean."""
        true, predicted = (math.maximum(value / self.mean + 1, 0) + 1e-3 for value in (y, y_hat))
        return 2 * (predicted - true + true * math.log(true / predicted))


@dataclass(eq=False)
class Exponential(Layer):
    """The `inner` layer gives the logarithm of the answer over the target's mean."""

    inner: Layer
    link: LogLink

    def forward(self, x: Value, scope: Scope) -> Value:
        return self.link.mean * (math.exp(math.minimum(scope.apply(self.inner, x), 9)) - 1)

    def describe(self) -> str:
        return self.inner.describe()
