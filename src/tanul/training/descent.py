"""Gradient descent, handed to the back end in stretches of about a tenth of a second."""

from time import perf_counter

import numpy as np

from tanul.backends.base import Array, Batches, Settings
from tanul.layers.losses import sse
from tanul.program.graph import Program
from tanul.program.values import as_value, expand
from tanul.training import programs
from tanul.training.epochs import Fit
from tanul.training.guard import Guard
from tanul.training.machine import capacity_for
from tanul.training.optimizers import Optimizer
from tanul.training.schedules import Numbers
from tanul.training.shuffling import shuffled

_STRETCH_SECONDS = 0.1  # between returns to Python, for Ctrl-C
_MOST_STEPS, _MOST_ROWS = 1 << 13, 1 << 22  # in one stretch, to keep its arrays small


class Descent:
    """One fit's steps. Where the stretches end makes no difference to the result."""

    def __init__(self, fit: Fit, optimizer: Optimizer) -> None:
        machine, examples, loss, batch_size = fit.machine, fit.examples, fit.loss, fit.batch_size
        self.fit, self.optimizer = fit, optimizer
        self.machine, self.examples, self.loss = machine, examples, loss
        self.batch_size = min(batch_size or examples.rows, examples.rows)
        self.capacity = capacity_for(examples.rows, batch_size)
        self.epoch_steps = -(-examples.rows // self.batch_size)
        self.all_steps = fit.epochs * self.epoch_steps
        self.shuffle = fit.shuffle and self.epoch_steps > 1
        self.steps_done = 0
        self.step_losses = np.zeros(0)  # of the last stretch: each batch's sum
        self._unfinished = 0.0  # the loss so far of an epoch that takes several stretches

        network = machine.network
        self._in_parts = machine.rows_at_once(self.capacity) < self.capacity and not network.updates
        if self._in_parts:
            self._runner = machine.runner(optimizer.form, 1, self._update_program)
        else:
            key = optimizer.form, machine.loss_key(loss, examples.form)
            self._runner = machine.runner(key, self.capacity, self._step_program)

    def run(self) -> None:
        fit, guard = self.fit, Guard(self.fit, self.batch_size, self.optimizer.learning_rate)
        try:
            while fit.goes_on:
                losses = self._advance(fit.unwatched_epochs)
                guard.check(self.step_losses, goes_on=self.steps_done < self.all_steps)
                if losses:
                    fit.record(losses)
        except KeyboardInterrupt:
            if not guard.weights_are_finite():
                guard.go_back()
            raise

    def _advance(self, most_epochs: int) -> list[float]:
        """Runs one stretch. Gives the loss of each epoch that ended in it."""
        pace = self.machine.pace.get(self._runner, 8)
        within = self.steps_done % self.epoch_steps
        epochs = 1 if within else min(max(1, pace // self.epoch_steps), most_epochs)
        if not within:
            self._batches = self._next_batches(epochs)
        chosen = slice(within, within + pace)
        batches = self._batches
        batches = Batches(batches.order, batches.first[chosen], batches.rows[chosen])

        started = perf_counter()
        self.step_losses = self._run(batches)
        steps = len(batches.rows)
        fitting = int(steps * _STRETCH_SECONDS / (perf_counter() - started + 1e-9))
        limit = min(fitting, _MOST_STEPS, _MOST_ROWS // self.batch_size)
        self.machine.pace[self._runner] = max(1, limit)
        self.steps_done += steps
        self.machine.steps += steps

        # A running sum, so that its rounding is the same wherever a stretch ends.
        losses = self.step_losses.astype(np.float64).reshape(epochs, -1)
        losses[0, 0] += self._unfinished
        totals = losses.cumsum(axis=1)[:, -1]
        if self.steps_done % self.epoch_steps:
            self._unfinished = totals[0]
            return []
        self._unfinished = 0.0
        return list((totals / (1 if self.loss is sse else self.examples.rows)).tolist())

    def _next_batches(self, epochs: int) -> Batches:
        machine, rows = self.machine, self.examples.rows
        arrays = machine.backend.arrays
        if self.shuffle:
            order = shuffled(arrays, machine.seed, machine.rows_seen, rows, epochs)
            machine.rows_seen += epochs * rows
            return Batches.cut(self.examples.numbered(order), self.batch_size, epochs)
        batches = Batches.cut(machine.in_order(self.examples), self.batch_size)
        if epochs > 1:
            batches.first, batches.rows = (
                np.tile(a, epochs) for a in (batches.first, batches.rows)
            )
        return batches

    def _settings(self, rows: Array) -> Settings:
        ahead = np.arange(float(len(rows)))
        steps = self.machine.steps + ahead
        return {
            **self.machine.layer_settings(steps),
            **self.optimizer.settings(steps, (self.steps_done + ahead) / self.all_steps),
            "share": 1 if self.loss is sse else 1 / rows,
        }

    def _run(self, batches: Batches) -> Numbers:
        settings = self._settings(batches.rows)
        if not self._in_parts:
            return np.asarray(self._runner.run(self.examples.data, batches, settings)[0])
        losses = []
        once = Batches.cut(batches.order[:1], 1)
        for step, (first, rows) in enumerate(zip(batches.first, batches.rows, strict=True)):
            order = batches.order[first : first + rows]
            now = {name: np.take(given, step, mode="clip") for name, given in settings.items()}
            losses.append(
                self.machine.add_gradients(self.examples, self.loss, order, self.capacity, now)
            )
            self._runner.run([], once, now)
        return np.array(losses)

    def _step_program(self) -> Program:
        """Forward, backward and update, as one program."""
        machine = self.machine
        cost = programs.cost_program(machine.network, self.loss, self.examples.form, learning=True)
        updates = self.optimizer.updates(programs.gradients_of(cost), machine.memory)
        return programs.with_updates(cost, updates)

    def _update_program(self) -> Program:
        """Only the update, from gradients that were added up a part of the batch at a time."""
        weights, memory = self.machine.network.weights, self.machine.memory
        sums = {weight: memory(weight, "gradient") for weight in weights if weight.rate}
        cleared = {total: expand(as_value(0), total.axes) for total in sums.values()}
        updates = self.optimizer.updates(dict(sums), memory)
        return programs.with_updates(Program([], weights), updates | cleared)
