"""Data-parallel training: each rank finds the gradient for its own rows, and all add them up."""

import os
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from tanul.backends.base import Array, Batches, Settings, settings_table
from tanul.errors import TanulError
from tanul.messages import Option
from tanul.program.axes import SAMPLES
from tanul.program.graph import Program, remade
from tanul.program.values import Arange, Input, Map, Setting, Value, Variable
from tanul.runtime.examples import Examples
from tanul.training import programs
from tanul.training.descent import Descent
from tanul.training.facts import difference, settings_of
from tanul.training.fit import Fit, FitSettings
from tanul.training.ranks import Ranks, on_all_ranks
from tanul.training.state import TrainingState, capacity_for
from tanul.typing import Floats

_NO_DATA = [np.zeros(1, np.float32)]  # a port needs an input, even if the program reads none


def check_same_fit(
    state: TrainingState, examples: Examples, settings: FitSettings, has_checkpoint: bool,
    ranks: Ranks,
) -> None:  # fmt: skip
    """Refuses unless all ranks have been asked for the same fit."""
    with ranks.checking():
        if state.backend.arrays is not np:
            raise TanulError(Option("distributed"), " does not work on the cuda back end.")
        facts = settings_of(state.network, settings)
        facts |= {"numbers": state.backend.dtype.__name__, "checkpoint given": has_checkpoint}
    _check_agreement(dict(enumerate(ranks.gather(facts))))
    given = {"lengths given": examples.form.padded, "weights given": examples.form.weighted}
    forms = ranks.gather(given if examples.rows else None)
    if not any(forms):
        raise on_all_ranks(TanulError("x has no rows on any rank."))
    _check_agreement({rank: form for rank, form in enumerate(forms) if form})


def _check_agreement(facts: dict[int, dict[str, Any]]) -> None:
    first = min(facts)
    for rank, own in facts.items():
        if other := difference(facts[first], own):
            message = f"Rank {rank} was asked for another fit than rank {first}: {other}."
            raise on_all_ranks(TanulError(message))


def follow_rank_0(fit: Fit) -> None:
    """All ranks start from its weights, optimiser state and seed."""
    state, is_first = fit.state, fit.ranks.rank == 0
    own = (state.seed, state.starts, *state.snapshot()) if is_first and fit.ranks.size > 1 else None
    if (shared := fit.ranks.broadcast(own)) and not is_first:
        state.seed, state.starts, counts, arrays = shared
        state.restore(counts, arrays)


@contextmanager
def sharing_cores(backend: Any, ranks: Ranks) -> Iterator[None]:
    """Unless threads were asked for, ranks that may run on the same cores divide them up."""
    from tanul.backends.native.strategy import MOST_BY_DEFAULT
    from tanul.backends.native.threads import usable_cores

    has_affinity = hasattr(os, "sched_getaffinity")
    cores = os.sched_getaffinity(0) if has_affinity else set(range(os.cpu_count() or 1))
    hosts = ranks.gather((platform.node(), cores))
    rivals = sum(node == platform.node() and bool(cores & theirs) for node, theirs in hosts)
    divides = rivals > 1 and getattr(backend, "threads", 1) is None
    if divides:
        backend.threads = max(1, min(usable_cores(), len(cores) // rivals, MOST_BY_DEFAULT))
    try:
        yield
    finally:
        if divides:
            backend.threads = None


class DataParallelDescent(Descent):
    """A step writes this rank's gradient, sums it over the ranks, and updates from the sum."""

    def _load(self) -> None:
        state, network = self.state, self.state.network
        summed = [w for w in network.weights if w.rate or w in network.updates]
        if state.message is None:
            state.message, arrays = state.backend.zeros_together([w.shape for w in summed])
            for weight, array in zip(summed, arrays, strict=True):
                state.arrays[state.slot(weight, "sum")] = array
        self._sums = {weight: state.slot(weight, "sum") for weight in summed}
        self._runner = state.runner(("shared", self.optimizer.form), 1, self._update_program)
        self._port = self._runner.port(_NO_DATA)
        if most := self.shards.most:
            whole = capacity_for(most, most if self.fit.settings.batch_size else None)
            self.capacity = whole if network.updates else state.rows_at_once(whole)
            self._in_parts = self.capacity < most
            key = "share", self._in_parts, state.loss_key(self.loss, self.form)
            self._gradient = state.runner(key, self.capacity, self._gradient_program)

    def _agreed(self, batches: Batches) -> Batches:
        """The shortest of the ranks' chunks. Their speeds differ, and so do their blocks."""
        steps = min(self.fit.ranks.gather(len(batches.rows)))
        return Batches(batches.order, batches.first[:steps], batches.rows[:steps])

    def _run(self, examples: Examples, batches: Batches) -> Floats:
        shards, data = self.shards, examples.data
        steps = (self.position.steps_done + np.arange(len(batches.rows))) % shards.epoch_steps
        all_rows = np.minimum(shards.batch_size, shards.rows - steps * shards.batch_size)
        settings: dict[str, Any] = {
            **self._settings(all_rows),
            "own share": batches.rows / all_rows,
            "first row": shards.before(steps + 1)[1] - shards.before(steps)[1],
        }
        names = ["share", "own share", "first row", *self.state.layer_settings()]
        columns = [np.broadcast_to(settings[name], len(steps)).tolist() for name in names]
        message, update = self.state.message, self._updater(batches, settings)
        losses = np.zeros(len(steps))
        for k, (rows, *numbers) in enumerate(zip(batches.rows.tolist(), *columns, strict=True)):
            now = dict(zip(names, numbers, strict=True))
            one = Batches(batches.order, batches.first[k : k + 1], batches.rows[k : k + 1])
            if not rows:
                message[...] = 0
            elif self._in_parts:
                losses[k] = self._add_parts(data, one, now)
            else:
                losses[k] = self._gradient.run(data, one, now)[0][0]
            self.fit.ranks.sum_in_place(message)
            update(k)
        return self.fit.ranks.sum(losses)

    def _updater(self, batches: Batches, settings: Settings) -> Callable[[int], object]:
        """A function that makes the update of step k, with as little Python as can be."""
        if (port := self._port) is None:
            once = Batches.cut(np.zeros(1, np.int64), 1)
            return lambda k: self._runner.run(
                _NO_DATA, once, {name: np.take(v, k, mode="clip") for name, v in settings.items()}
            )
        table = settings_table(port.names, batches, settings)

        def update(k: int) -> None:
            port.settings[0] = table[k]
            port.run()

        return update

    def _add_parts(self, data: Sequence[Array], one: Batches, now: dict[str, Any]) -> float:
        self.state.message[...] = 0
        parts = Batches.cut(one.order[one.first[0] :][: one.rows[0]], self.capacity)
        settings = {**now, "first row": now["first row"] + parts.first}
        return float(self._gradient.run(data, parts, settings)[0].sum(dtype=np.float64))

    def _gradient_program(self) -> Program:
        sums = self._sums
        cost = self.state.cost_program(self.loss, self.form, learning=True)
        cost = cost.rewritten(_counting_rows_of_the_whole_batch)
        written = {sums[w]: g for w, g in programs.gradients_of(cost).items()}
        if self._in_parts:
            written = {total: total + gradient for total, gradient in written.items()}
        own_share = Setting((), name="own share")
        written |= {sums[statistic]: own_share * new for statistic, new in cost.updates.items()}
        return programs.with_updates(replace(cost, updates={}), written)

    def _update_program(self) -> Program:
        network = self.state.network
        gradients: dict[Variable, Value] = {w: self._sums[w] for w in network.weights if w.rate}
        updates = self.optimizer.updates(gradients, self.state.slot)
        updates |= {statistic: 1 * self._sums[statistic] for statistic in network.updates}
        variables = [*network.weights, *self._sums.values()]
        return programs.with_updates(Program([Input((SAMPLES,))], variables), updates)


def _counting_rows_of_the_whole_batch(value: Value, inputs: tuple[Value, ...]) -> Value:
    """So that dropout silences the same values as it would in one process."""
    is_noise = isinstance(value, Map) and value.function == "hash"
    if is_noise and isinstance(inputs[1], Arange) and inputs[1].axes == (SAMPLES,):
        inputs = inputs[0], inputs[1] + Setting((), name="first row")
    return remade(value, inputs)
