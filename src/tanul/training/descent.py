"""Gradient descent, handed to the back end in stretches of about a tenth of a second."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.backends.base import Array, Batches, Settings
from tanul.checks import whole
from tanul.layers.losses import sse
from tanul.program.graph import Program
from tanul.program.values import as_value, expand
from tanul.training import programs
from tanul.training.epochs import Fit
from tanul.training.feeds import BlockFeed, Feed, Shares
from tanul.training.guard import Guard
from tanul.training.machine import capacity_for
from tanul.training.optimizers import Optimizer
from tanul.training.schedules import Numbers

_STRETCH_SECONDS = 0.1  # between returns to Python, for Ctrl-C
_MOST_STEPS, _MOST_ROWS = 1 << 13, 1 << 22  # in one stretch, to keep its arrays small


class Descent:
    """One fit's steps. Where the stretches end makes no difference to the result."""

    def __init__(self, fit: Fit, optimizer: Optimizer, shares: Shares | None = None) -> None:
        machine, examples, loss, batch_size = fit.machine, fit.examples, fit.loss, fit.batch_size
        self.fit, self.optimizer = fit, optimizer
        self.machine, self.examples, self.loss = machine, examples, loss
        rows = examples.rows
        self.shares = shares or Shares((rows,), 0, min(batch_size or rows, rows))
        self.rows, self.batch_size = sum(self.shares.sizes), self.shares.batch_size
        self.feed = (BlockFeed if examples.on_disk else Feed)(fit, self.shares)
        self.guard = Guard(fit, self.batch_size, optimizer.learning_rate)
        self.epoch_steps = self.feed.epoch_steps
        self.all_steps = fit.epochs * self.epoch_steps
        self.steps_done = 0
        self.step_losses = np.zeros(0)  # of the last stretch: each batch's sum
        self._unfinished = 0.0  # the loss so far of an epoch that takes several stretches
        self._load()

    def _load(self) -> None:
        machine, examples, loss, optimizer = self.machine, self.examples, self.loss, self.optimizer
        network, self.capacity = machine.network, capacity_for(examples.rows, self.fit.batch_size)
        self._in_parts = machine.rows_at_once(self.capacity) < self.capacity and not network.updates
        if self._in_parts:
            self._runner = machine.runner(optimizer.form, 1, self._update_program)
        else:
            key = optimizer.form, machine.loss_key(loss, examples.form)
            self._runner = machine.runner(key, self.capacity, self._step_program)

    def run(self, before_stretch: Callable[[], None] = lambda: None) -> None:
        fit, guard = self.fit, self.guard
        try:
            while fit.goes_on:
                before_stretch()
                losses = self._advance(fit.unwatched_epochs)
                guard.check(self.step_losses, goes_on=self.steps_done < self.all_steps)
                if losses:
                    fit.record(losses)
        except KeyboardInterrupt:
            if not guard.weights_are_finite():
                guard.go_back()
            raise
        finally:
            self.feed.close()

    def state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """All that is needed to go on from between two stretches: JSON data, and named arrays."""
        (counts, weights), (marks, curves) = self.machine.state(), self.fit.state()
        place = {
            "steps_done": self.steps_done,
            "rows_seen_before": self.feed.rows_seen,
            "unfinished_loss": float(self._unfinished),
            "first_loss": self.guard.first_loss,
        }
        safe = self.machine.numbered("safe", self.guard.safe)
        return {**counts, **marks, **place}, weights | curves | safe

    def restore(self, place: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        self.machine.restore(place, arrays)
        self.fit.restore(place, arrays)
        self.steps_done = whole("steps_done", place["steps_done"])
        self.feed.rows_seen = whole("rows_seen_before", place["rows_seen_before"], least=0)
        self._unfinished = float(place["unfinished_loss"])
        self.guard.first_loss = float(place["first_loss"])
        self.guard.safe = self.machine.unnumbered("safe", arrays)
        if self.steps_done // self.epoch_steps != len(self.fit.history.loss):
            raise ValueError("the steps do not match the epochs")

    def _agreed(self, batches: Batches) -> Batches:
        return batches

    def _advance(self, most_epochs: int) -> list[float]:
        """Runs one stretch. Gives the loss of each epoch that ended in it."""
        pace = self.machine.pace.get(self._runner, 8)
        data, batches = self.feed.take(self.steps_done, pace, most_epochs)
        batches = self._agreed(batches)
        started = perf_counter()
        self.step_losses = self._run(data, batches)
        steps = len(batches.rows)
        fitting = int(steps * _STRETCH_SECONDS / (perf_counter() - started + 1e-9))
        limit = min(fitting, _MOST_STEPS, _MOST_ROWS // self.batch_size)
        self.machine.pace[self._runner] = max(1, limit)
        self.steps_done += steps
        self.machine.steps += steps
        if self.feed.shuffle:
            epochs_begun = -(-self.steps_done // self.epoch_steps)
            self.machine.rows_seen = self.feed.rows_seen + epochs_begun * self.rows

        # A running sum, so that its rounding is the same wherever a stretch ends.
        losses = self.step_losses.astype(np.float64).reshape(-1, min(steps, self.epoch_steps))
        losses[0, 0] += self._unfinished
        totals = losses.cumsum(axis=1)[:, -1]
        if self.steps_done % self.epoch_steps:
            self._unfinished = totals[0]
            return []
        self._unfinished = 0.0
        return list((totals / (1 if self.loss is sse else self.rows)).tolist())

    def _settings(self, rows: Array) -> Settings:
        ahead = np.arange(float(len(rows)))
        steps = self.machine.steps + ahead
        return {
            **self.machine.layer_settings(steps),
            **self.optimizer.settings(steps, (self.steps_done + ahead) / self.all_steps),
            "share": 1 if self.loss is sse else 1 / rows,
        }

    def _run(self, data: Sequence[Array], batches: Batches) -> Numbers:
        settings = self._settings(batches.rows)
        if not self._in_parts:
            return np.asarray(self._runner.run(data, batches, settings)[0])
        losses, examples = [], replace(self.examples, data=list(data))
        once = Batches.cut(batches.order[:1], 1)
        for step, (first, rows) in enumerate(zip(batches.first, batches.rows, strict=True)):
            order = batches.order[first : first + rows]
            now = {name: np.take(given, step, mode="clip") for name, given in settings.items()}
            losses.append(
                self.machine.add_gradients(examples, self.loss, order, self.capacity, now)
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
