"""Layers that steady learning: dropout and normalisation."""

from dataclasses import dataclass

from tanul.checks import number, positive
from tanul.layers.layer import BuiltIn, Scope
from tanul.program import math
from tanul.program.operations import Phase
from tanul.program.values import Setting, Value


@dataclass
class Dropout(BuiltIn):
    """While learning, silences a random share `rate` of the values, and scales up the rest."""

    rate: float

    def forward(self, x: Value, scope: Scope) -> Value:
        rate = number("rate", self.rate, below=1)
        thinned = math.where(scope.noise(x) < rate, 0, 1 / (1 - rate) * x)
        return Phase(x.axes, (thinned, x))


@dataclass
class BatchNorm(BuiltIn):
    """Gives each channel a mean of 0 and a variance of 1 over the batch, then rescales it.

    Recall uses the statistics of the training rows. Weights: gain, shift, mean and variance,
    each (channels,).
    """

    momentum: float = 0.99
    epsilon: float = 1e-3

    def forward(self, x: Value, scope: Scope) -> Value:
        channels, others = x.axes[-1:], x.axes[:-1]
        gain, shift = _gain_and_shift(x, scope)
        known_mean = scope.weight("mean", channels, start=0, rate=0)
        known_variance = scope.weight("variance", channels, start=1, rate=0)

        # The batch's mean is taken off at once, so the variance is exact however far off x lies.
        mean = scope.mean(x, *others)
        variance = scope.mean((x - mean) ** 2, *others)
        # "news" is this batch's share of all seen so far, so the first batches count in full.
        share = math.maximum(
            1 - number("momentum", self.momentum, below=1), Setting((), name="news")
        )
        scope.update(known_mean, known_mean + share * (mean - known_mean))
        scope.update(known_variance, known_variance + share * (variance - known_variance))

        mean = Phase(channels, (mean, known_mean))
        variance = Phase(channels, (variance, known_variance))
        return (x - mean) * (gain / math.sqrt(variance + positive("epsilon", self.epsilon))) + shift


@dataclass
class LayerNorm(BuiltIn):
    """Gives each row's features a mean of 0 and a variance of 1, then rescales them.

    Weights: gain and shift, each (features,).
    """

    epsilon: float = 1e-3

    def forward(self, x: Value, scope: Scope) -> Value:
        gain, shift = _gain_and_shift(x, scope)
        centred = x - math.mean(x, x.axes[-1])
        variance = math.mean(centred**2, x.axes[-1])
        return (
            centred * (1 / math.sqrt(variance + positive("epsilon", self.epsilon))) * gain + shift
        )


def _gain_and_shift(x: Value, scope: Scope) -> tuple[Value, Value]:
    return scope.weight("gain", x.axes[-1:], start=1), scope.weight("shift", x.axes[-1:], start=0)
