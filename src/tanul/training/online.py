"""Learning from rows as they arrive. A call takes all of its steps, or changes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np

from tanul.backends.base import Array, Batches, Port, Runner, Settings, settings_table
from tanul.errors import DivergenceError
from tanul.layers.losses import Loss
from tanul.program.graph import Program
from tanul.runtime.examples import Examples
from tanul.training import programs
from tanul.training.optimizers import Optimizer
from tanul.training.schedules import lasting_factor
from tanul.training.state import TrainingState, capacity_for
from tanul.typing import Floats

_FEWEST_FOR_STATISTICS = 16  # rows in a batch; with fewer, batch normalisation acts as in inference
_STEPS_AT_ONCE = 256


class OnlineLearner:
    def __init__(self, state: TrainingState) -> None:
        self.state = state
        self._last: _OneStep | None = None

    def learn(
        self, examples: Examples, loss: Loss, optimizer: Optimizer, batch_size: int, afresh: bool
    ) -> float:
        """Goes through the rows once, in order. Gives their loss, each before its own step."""
        rows = examples.rows
        if rows <= batch_size and not afresh and not optimizer.average:
            total = self._one_step(examples, loss, optimizer, batch_size)
        else:
            with self.state.undone_on_failure():
                if afresh:
                    self.state.reset_optimizer()
                with _behind_the_averages(self.state, optimizer):
                    total = self._steps(examples, loss, optimizer, batch_size)
        return float(total / loss.divisor(rows))

    def _one_step(
        self, examples: Examples, loss: Loss, optimizer: Optimizer, batch_size: int
    ) -> float:
        """The program itself changes nothing on a fault, so no copy of the weights is needed."""
        state, last = self.state, self._last
        data = examples.data
        arrays = [(array.shape, array.dtype) for array in data]
        numbers = type(optimizer), dict(vars(optimizer))  # a user may change them between calls
        key = state.loss_key(loss, examples.form), arrays, batch_size, numbers
        if last is None or last.key != key:
            port = self._runner(examples, loss, optimizer, batch_size).port(data)
            last = self._last = _OneStep(key, port)
        if (port := last.port) is None:
            return self._steps(examples, loss, optimizer, batch_size)
        if not 0 <= state.steps - last.first < len(last.table):
            rows = np.full(_STEPS_AT_ONCE, examples.rows)
            settings = self._settings(rows, loss, optimizer)
            last.table = settings_table(port.names, Batches(None, rows, rows), settings)
            last.first = state.steps
        port.settings[:] = last.table[state.steps - last.first]
        for buffer, array in zip(port.inputs, data, strict=True):
            buffer[...] = array
        port.run()
        total, faults = port.results
        if faults[0]:
            raise _refusal(0, examples.rows)
        state.steps += 1
        return float(total[0])

    def _steps(
        self, examples: Examples, loss: Loss, optimizer: Optimizer, batch_size: int
    ) -> float:
        runner = self._runner(examples, loss, optimizer, batch_size)
        order, total = self.state.in_order(examples), 0.0
        for first in range(0, examples.rows, _STEPS_AT_ONCE * batch_size):
            size = min(batch_size, examples.rows)
            batches = Batches.cut(order[first : first + _STEPS_AT_ONCE * size], size)
            settings = self._settings(batches.rows, loss, optimizer)
            totals, faults = runner.run(examples.data, batches, settings)
            if faults.any():
                step = np.flatnonzero(faults)[0]
                raise _refusal(first + batches.first[step], batches.rows[step])
            self.state.steps += len(totals)
            total += float(totals.sum(dtype=np.float64))
        return total

    def _runner(
        self, examples: Examples, loss: Loss, optimizer: Optimizer, batch_size: int
    ) -> Runner:
        state, rows = self.state, examples.rows
        last_batch = (rows - 1) % batch_size + 1
        frozen = bool(state.network.updates) and last_batch < _FEWEST_FOR_STATISTICS

        def write() -> Program:
            cost = state.cost_program(loss, examples.form, True, frozen)
            updates = optimizer.updates(programs.gradients_of(cost), state.slot)
            return programs.all_or_nothing(programs.with_updates(cost, updates))

        key = "adapt", optimizer.form, state.loss_key(loss, examples.form), frozen
        capacity = capacity_for(rows, batch_size)
        if rows == 1 or state.rows_at_once(capacity) < capacity:  # spare room would cost much
            capacity = min(rows, batch_size)
        return state.runner(key, capacity, write)

    def _settings(self, rows: Array, loss: Loss, optimizer: Optimizer) -> Settings:
        steps: Floats = self.state.steps + np.arange(float(len(rows)))
        steady = copy(optimizer)
        steady.schedule = None
        settings = steady.settings(steps, np.ones(len(rows)))
        settings["rate"] = settings["rate"] * lasting_factor(optimizer.schedule)
        share = 1 / loss.divisor(rows)
        return {**self.state.layer_settings(steps), **settings, "share": share}


class _OneStep:
    """What a call needs if it is like the one before, with the settings of the next steps."""

    def __init__(self, key: tuple[Any, ...], port: Port | None) -> None:
        self.key, self.port = key, port
        self.first, self.table = 0, np.zeros((0, 0), np.float32)


@contextmanager
def _behind_the_averages(state: TrainingState, optimizer: Optimizer) -> Iterator[None]:
    """Between calls the weights are the running mean. The steps go on from where they had led."""
    learned = [w for w in state.network.weights if w.rate and optimizer.average]
    triples = [
        [state.arrays[v] for v in (w, state.slot(w, "average"), state.slot(w, "lead"))]
        for w in learned
    ]
    for weight, mean, lead in triples:
        mean[...] = weight
        weight[...] += lead
    yield
    for weight, mean, lead in triples:
        lead[...] = weight - mean
        weight[...] = mean


def _refusal(first: int, rows: int) -> DivergenceError:
    which = f"row {first}" if rows == 1 else f"rows {first} to {first + rows - 1}"
    return DivergenceError(
        f"Learning from {which} (counted from 0) would give numbers that are not finite, so "
        "nothing was changed. Scale x and y to about 1, or try a lower learning rate."
    )
