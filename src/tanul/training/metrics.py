"""Metrics beside the loss. Each is a formula, like a loss, and so is measured in the same way."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import sqrt
from time import monotonic
from typing import Any

from tanul.checks import one_of
from tanul.errors import TanulError
from tanul.layers.architecture import Architecture
from tanul.layers.losses import (
    JointLoss,
    Loss,
    absolute_error,
    gives_probabilities,
    is_yes_or_no,
    squared_error,
)
from tanul.program import math
from tanul.program.values import Value
from tanul.runtime.examples import Examples
from tanul.training.callbacks import Periodic
from tanul.training.fit import Callback, Fit


def _is_right(y: Value, y_hat: Value, like: Value) -> Value:
    """Equally likely classes share the credit."""
    if is_yes_or_no(like):
        return math.equal(y > 0.5, y_hat > (0.5 if gives_probabilities(like) else 0))
    units = y_hat.axes[-1]
    chosen = math.equal(y_hat, math.max(y_hat, units))
    return math.sum(chosen * math.equal(y, math.max(y, units)), units) / math.sum(chosen, units)


_FORMULAS = {"accuracy": None, "mae": absolute_error, "mse": squared_error, "rmse": squared_error}
Metrics = dict[str, Loss]


def find_metrics(given: Any, network: Architecture, loss: Loss) -> Metrics:
    """Of several outputs, those of classes get the accuracy, and the others the rest."""
    given = [given] if isinstance(given, str) or callable(given) else given
    if not isinstance(given, Sequence):
        raise TanulError(f"metrics is a list, such as ['accuracy'], not {given!r}.")
    parts, found = loss.parts if isinstance(loss, JointLoss) else (loss,), Metrics()
    for one in given:
        name = getattr(one, "__name__", type(one).__name__) if callable(one) else one
        formula = one if callable(one) else one_of("metric", one, _FORMULAS)
        for k, (end, part) in enumerate(zip(network.heads, parts, strict=True)):
            metric = Loss(formula or partial(_is_right, like=end.value), target=part.target)
            is_classes = part.target == "classes" or (
                not formula and gives_probabilities(end.value)
            )
            if not isinstance(loss, JointLoss):
                found[name] = metric
            elif callable(one) or (formula is None) == is_classes:
                each = [
                    metric if j == k else replace(p, reduction="mean") for j, p in enumerate(parts)
                ]
                found[f"{end.name}_{name}"] = JointLoss.of(
                    each, [float(j == k) for j in range(len(parts))]
                )
        if not any(key.endswith(name) for key in found):
            raise TanulError(f"The metric {name!r} suits none of the outputs and their losses.")
    return found


def measured(metrics: Metrics, measure: Callable[[Loss], float]) -> dict[str, float]:
    means = {name: measure(metric) for name, metric in metrics.items()}
    return {name: sqrt(mean) if name.endswith("rmse") else mean for name, mean in means.items()}


@dataclass
class Measure(Periodic):
    """Adds the metrics to the history, with the weights as they are after the epoch."""

    metrics: Metrics
    validation: Examples | None

    def on_epoch(self, fit: Fit) -> None:
        state, latest = fit.state, fit.state.copy_weights()
        fit.finish_weights()
        for prefix, rows in (("", fit.examples), ("validation_", self.validation)):
            for name, value in (
                measured(self.metrics, partial(fit.loss_on, rows)).items() if rows else ()
            ):
                fit.history.metrics.setdefault(prefix + name, []).append(value)
        state.put_weights(latest)


class ShowProgress(Callback):
    """A bar on standard error. In a log, there is a line every few seconds instead."""

    WIDTH = 20

    def __init__(self) -> None:
        self._shown_at, self._is_live = (
            monotonic(),
            sys.stderr.isatty() or "ipykernel" in sys.modules,
        )

    def on_chunk(self, fit: Fit) -> None:
        if monotonic() - self._shown_at > (0.1 if self._is_live else 5):
            self._show(fit, "" if self._is_live else "\n")

    def on_end(self, fit: Fit) -> None:
        self._show(fit, "\n")

    def _show(self, fit: Fit, end: str) -> None:
        history, epochs, self._shown_at = fit.history, fit.settings.epochs, monotonic()
        done = max(len(history.loss), fit.position.steps_done / fit.shards.epoch_steps)
        bar = ("#" * round(self.WIDTH * done / max(epochs, 1))).ljust(self.WIDTH, "-")
        curves = {
            "loss": history.loss,
            "validation_loss": history.validation_loss,
            **history.metrics,
        }
        told = "".join(f"  {name} {own[-1]:<#7.4g}" for name, own in curves.items() if own)
        line = "\r" * self._is_live + f"epoch {len(history.loss)}/{epochs} [{bar}]{told}"
        print(line, end=end, file=sys.stderr, flush=True)
