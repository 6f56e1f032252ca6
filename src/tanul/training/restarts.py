"""Running an optimiser: once, or from several starts, since a run can end in a local minimum."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from tanul.backends.base import Array
from tanul.errors import DivergenceError
from tanul.training.descent import Descent
from tanul.training.epochs import Fit, History
from tanul.training.optimizers import Optimizer
from tanul.training.solvers import Solver


def run(fit: Fit, optimizer: Optimizer | Solver) -> None:
    with fit.keeping_the_best():
        if not isinstance(optimizer, Solver):
            Descent(fit, optimizer).run()
        elif fit.goes_on:
            optimizer.solve(fit)


def run_from_each(
    starts: Iterable[Sequence[Array]],
    fit: Fit,
    optimizer: Optimizer | Solver,
    show: Callable[[History], None],
) -> None:
    """Keeps the weights with the lowest loss, on the validation rows if there are any."""
    machine, judged_on = fit.machine, fit.validation or fit.examples
    losses: list[float] = []
    best = failure = None
    try:
        for start in starts:
            machine.put_weights(start)
            machine.forget()
            attempt = replace(fit)
            show(attempt.history)
            try:
                run(attempt, optimizer)
                loss = machine.loss(judged_on, fit.loss)
            except DivergenceError as error:
                loss, failure = math.inf, error
            if loss < min(losses, default=math.inf):
                best = attempt.history, machine.copy_weights()
            losses.append(loss if math.isfinite(loss) else math.inf)
    finally:
        if best:
            best[0].restart_losses = losses
            show(best[0])
            machine.put_weights(best[1])
            machine.forget()
    if failure and not best:
        raise failure
