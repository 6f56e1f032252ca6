"""Gradient descent, handed to the back end in chunks of about a tenth of a second."""

from time import perf_counter
from typing import Self

import numpy as np

from tanul.backends.base import Array, Batches, Settings
from tanul.program.graph import Program
from tanul.program.values import as_value, expand
from tanul.runtime.examples import Examples
from tanul.training import divergence, programs
from tanul.training.fit import Fit
from tanul.training.loaders import BlockLoader, Loader
from tanul.training.optimizers import Optimizer
from tanul.training.state import capacity_for
from tanul.typing import Floats

_CHUNK_SECONDS = 0.1  # between returns to Python, for Ctrl-C
MOST_STEPS, MOST_ROWS = 1 << 13, 1 << 22  # in one chunk, to keep its arrays small


class Descent:
    """One fit's steps. Where the chunks end makes no difference to the result."""

    def __init__(self, fit: Fit, optimizer: Optimizer) -> None:
        self.fit, self.optimizer, self.position, self.shards = (
            fit,
            optimizer,
            fit.position,
            fit.shards,
        )
        self.state, self.loss, self.form = fit.state, fit.settings.loss, fit.examples.form
        self.largest = max(fit.ranks.gather(fit.examples.largest))
        self.loader = (BlockLoader if fit.examples.on_disk else Loader)(fit)
        fit.safe = fit.safe or self.state.copy_weights()
        self._load()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.loader.close()
        if kind is KeyboardInterrupt and not divergence.weights_are_finite(self.fit):
            divergence.go_back(self.fit)

    def _load(self) -> None:
        state, optimizer, fit = self.state, self.optimizer, self.fit
        self.capacity = capacity_for(fit.examples.rows, fit.settings.batch_size)
        is_too_large = state.rows_at_once(self.capacity) < self.capacity
        self._in_parts = is_too_large and not state.network.updates
        if self._in_parts:
            self._runner = state.runner(optimizer.form, 1, self._update_program)
        else:
            key = optimizer.form, state.loss_key(self.loss, self.form)
            self._runner = state.runner(key, self.capacity, self._step_program)

    def advance(self, most_epochs: int) -> list[float]:
        """Runs one chunk. Gives the loss of each epoch that ended in it."""
        state, position, shards = self.state, self.position, self.shards
        most_steps = state.chunk_steps.get(self._runner, 8)
        examples, batches = self.loader.take(position.steps_done, most_steps, most_epochs)
        batches = self._agreed(batches)
        started, steps = perf_counter(), len(batches.rows)
        losses = self._run(examples, batches)
        fitting = int(steps * _CHUNK_SECONDS / (perf_counter() - started + 1e-9))
        limit = min(fitting, MOST_STEPS, MOST_ROWS // shards.batch_size)
        state.chunk_steps[self._runner] = max(1, limit)

        position.steps_done += steps
        state.steps += steps
        if self.loader.shuffle:
            epochs_begun = -(-position.steps_done // shards.epoch_steps)
            state.rows_seen = position.rows_seen_before + epochs_begun * shards.rows
        divergence.check_chunk(self.fit, losses, self.optimizer.learning_rate, self.largest)
        return self._epoch_losses(losses)

    def _epoch_losses(self, step_losses: Floats) -> list[float]:
        """A running sum, so that its rounding is the same wherever a chunk ends."""
        position, epoch_steps = self.position, self.shards.epoch_steps
        losses = step_losses.astype(np.float64).reshape(-1, min(len(step_losses), epoch_steps))
        losses[0, 0] += position.unfinished_loss
        totals = losses.cumsum(axis=1)[:, -1]
        if position.steps_done % epoch_steps:
            position.unfinished_loss = float(totals[0])
            return []
        position.unfinished_loss = 0.0
        return list((totals / self.loss.divisor(self.shards.rows)).tolist())

    def _agreed(self, batches: Batches) -> Batches:
        return batches

    def _settings(self, rows: Array) -> Settings:
        ahead = np.arange(float(len(rows)))
        steps, all_steps = self.state.steps + ahead, self.loader.epochs * self.shards.epoch_steps
        return {
            **self.state.layer_settings(steps),
            **self.optimizer.settings(steps, (self.position.steps_done + ahead) / all_steps),
            "share": 1 / self.loss.divisor(rows),
        }

    def _run(self, examples: Examples, batches: Batches) -> Floats:
        """Gives each batch's summed loss."""
        settings = self._settings(batches.rows)
        if not self._in_parts:
            return np.asarray(self._runner.run(examples.data, batches, settings)[0])
        losses, once = [], Batches.cut(batches.order[:1], 1)
        for step, (first, rows) in enumerate(zip(batches.first, batches.rows, strict=True)):
            order = batches.order[first : first + rows]
            now = {name: np.take(given, step, mode="clip") for name, given in settings.items()}
            losses.append(
                self.state.accumulate_gradients(examples, self.loss, order, self.capacity, now)
            )
            self._runner.run([], once, now)
        return np.array(losses)

    def _step_program(self) -> Program:
        """Forward, backward and update, as one program."""
        state = self.state
        cost = state.cost_program(self.loss, self.form, learning=True)
        updates = self.optimizer.updates(programs.gradients_of(cost), state.slot)
        return programs.with_updates(cost, updates)

    def _update_program(self) -> Program:
        """Only the update, from gradients that were added up a part of the batch at a time."""
        weights, slot = self.state.network.weights, self.state.slot
        sums = {weight: slot(weight, "gradient") for weight in weights if weight.rate}
        cleared = {total: expand(as_value(0), total.axes) for total in sums.values()}
        updates = self.optimizer.updates(dict(sums), slot)
        return programs.with_updates(Program([], weights), updates | cleared)
