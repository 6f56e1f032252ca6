"""Data-parallel training: each rank finds the gradient for its own rows, and all add them up."""

import os
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tanul.backends.base import Array, Batches, Settings, settings_table
from tanul.errors import TanulError
from tanul.layers.losses import sse
from tanul.program.axes import SAMPLES
from tanul.program.graph import Program, remade
from tanul.program.values import Count, Input, Map, Setting, Value, Variable
from tanul.training import programs
from tanul.training.descent import Descent
from tanul.training.epochs import Callback, Fit, History, says_stop
from tanul.training.examples import Examples
from tanul.training.feeds import Shares
from tanul.training.identity import difference, settings_of
from tanul.training.machine import capacity_for
from tanul.training.optimizers import Optimizer
from tanul.training.ranks import Ranks, on_all_ranks
from tanul.training.schedules import Numbers

_NO_DATA = [np.zeros(1, np.float32)]  # a port needs an input, even if the program reads none


@dataclass
class SharedFit(Fit):
    """A fit whose rows, and validation rows, are spread over the ranks."""

    ranks: Ranks

    def validation_loss(self, validation: Examples) -> float:
        own = self.machine.summed_loss(validation, self.loss) if validation.rows else 0.0
        total, rows = self.ranks.sum([own, validation.rows]).tolist()
        return float(total / (1 if self.loss is sse else rows))

    def settle(self) -> None:
        """Each rank measures the statistics of its own rows, and their mean is taken by rows."""
        machine, rows = self.machine, self.examples.rows
        if not machine.network.updates:
            return
        shares = shares_of(self)
        if rows:
            machine.settle(self.examples, shares.most)
        for statistic in machine.network.updates:
            array = machine.arrays[statistic]
            array[...] = self.ranks.sum(array * (rows / sum(shares.sizes)))


def shares_of(fit: SharedFit) -> Shares:
    sizes = tuple(fit.ranks.gather(fit.examples.rows))
    return Shares(sizes, fit.ranks.rank, min(fit.batch_size or sum(sizes), sum(sizes)))


def joined(fit: Fit, optimizer: Optimizer, ranks: Ranks, has_checkpoint: bool) -> SharedFit:
    """Checks that the ranks have been asked for the same fit, and makes it one."""
    with ranks.checking():
        if fit.machine.backend.arrays is not np:
            raise TanulError("distributed= does not work on the cuda back end.")
        settings = settings_of(fit, optimizer) | {"numbers": fit.machine.backend.numbers.__name__}
        settings["checkpoint given"] = has_checkpoint
    _check_agreement(dict(enumerate(ranks.gather(settings))))
    examples, nothing = fit.examples, Examples.none()
    given = {"lengths given": examples.form.padded, "weights given": examples.form.weighted}
    forms = ranks.gather(given if examples.rows else None)
    if not any(forms):
        raise on_all_ranks(TanulError("x has no rows on any rank."))
    _check_agreement({rank: form for rank, form in enumerate(forms) if form})

    validates = any(ranks.gather(fit.validation is not None and fit.validation.rows > 0))
    if not validates and any(ranks.gather(fit.validation is not None or bool(fit.patience))):
        raise on_all_ranks(TanulError("No rank has validation rows to watch."))
    is_watched = any(ranks.gather(fit.callback is not None))
    parts: dict[str, Any] = {name: getattr(fit, name) for name in Fit.__dataclass_fields__} | {
        "examples": replace(examples, largest=max(ranks.gather(examples.largest))),
        "validation": (fit.validation or nothing) if validates else None,
        "callback": partial(_ask_all, ranks, fit.callback) if is_watched else None,
    }
    return SharedFit(**parts, ranks=ranks)


def _check_agreement(facts: dict[int, dict[str, Any]]) -> None:
    first = min(facts)
    for rank, own in facts.items():
        if other := difference(facts[first], own):
            message = f"Rank {rank} was asked for another fit than rank {first}: {other}."
            raise on_all_ranks(TanulError(message))


def _ask_all(ranks: Ranks, callback: Callback | None, history: History) -> bool:
    """Any rank's callback can stop them all."""
    try:
        answer: bool | None = callback is not None and says_stop(callback(history))
    except KeyboardInterrupt:
        answer = None
    if None in (answers := ranks.gather(answer)):
        raise on_all_ranks(KeyboardInterrupt())
    return any(answers)


@contextmanager
def sharing_cores(backend: Any, ranks: Ranks) -> Iterator[None]:
    """Unless threads were asked for, ranks that may run on the same cores divide them up."""
    from tanul.backends.native.strategy import MOST_BY_DEFAULT
    from tanul.backends.native.threads import usable_cores

    has_affinity = hasattr(os, "sched_getaffinity")
    cores = os.sched_getaffinity(0) if has_affinity else set(range(os.cpu_count() or 1))
    places = ranks.gather((platform.node(), cores))
    rivals = sum(node == platform.node() and bool(cores & theirs) for node, theirs in places)
    divides = rivals > 1 and getattr(backend, "threads", 1) is None
    if divides:
        backend.threads = max(1, min(usable_cores(), len(cores) // rivals, MOST_BY_DEFAULT))
    try:
        yield
    finally:
        if divides:
            backend.threads = None


class SharedDescent(Descent):
    """A step writes this rank's gradient, sums it over the ranks, and updates from the sum."""

    def __init__(self, fit: SharedFit, optimizer: Optimizer) -> None:
        self.ranks = fit.ranks
        super().__init__(fit, optimizer, shares_of(fit))

    def _load(self) -> None:
        machine, network = self.machine, self.machine.network
        summed = [w for w in network.weights if w.rate or w in network.updates]
        if machine.message is None:
            machine.message, arrays = machine.backend.zeros_together([w.shape for w in summed])
            for weight, array in zip(summed, arrays, strict=True):
                machine.arrays[machine.memory(weight, "sum")] = array
        self._sums = {weight: machine.memory(weight, "sum") for weight in summed}
        self._runner = machine.runner(("shared", self.optimizer.form), 1, self._update_program)
        self._port = self._runner.port(_NO_DATA)
        if most := self.shares.most:
            whole = capacity_for(most, most if self.fit.batch_size else None)
            self.capacity = whole if network.updates else machine.rows_at_once(whole)
            self._in_parts = self.capacity < most
            key = "share", self._in_parts, machine.loss_key(self.loss, self.examples.form)
            self._gradient = machine.runner(key, self.capacity, self._gradient_program)

    def _agreed(self, batches: Batches) -> Batches:
        """The shortest of the ranks' stretches. Their paces differ, and so do their blocks."""
        steps = min(self.ranks.gather(len(batches.rows)))
        return Batches(batches.order, batches.first[:steps], batches.rows[:steps])

    def _run(self, data: Sequence[Array], batches: Batches) -> Numbers:
        steps = (self.steps_done + np.arange(len(batches.rows))) % self.epoch_steps
        all_rows = np.minimum(self.batch_size, self.rows - steps * self.batch_size)
        settings: dict[str, Any] = {
            **self._settings(all_rows),
            "own share": batches.rows / all_rows,
            "first row": self.shares.before(steps + 1)[1] - self.shares.before(steps)[1],
        }
        names = ["share", "own share", "first row", *self.machine.layer_settings(np.zeros(1))]
        columns = [np.broadcast_to(settings[name], len(steps)).tolist() for name in names]
        message, update = self.machine.message, self._updater(batches, settings)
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
            self.ranks.sum_in_place(message)
            update(k)
        return self.ranks.sum(losses)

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
        self.machine.message[...] = 0
        parts = Batches.cut(one.order[one.first[0] :][: one.rows[0]], self.capacity)
        settings = {**now, "first row": now["first row"] + parts.first}
        return float(self._gradient.run(data, parts, settings)[0].sum(dtype=np.float64))

    def _gradient_program(self) -> Program:
        network, sums = self.machine.network, self._sums
        cost = programs.cost_program(network, self.loss, self.examples.form, learning=True)
        cost = cost.rewritten(_counting_rows_of_the_whole_batch)
        written = {sums[w]: g for w, g in programs.gradients_of(cost).items()}
        if self._in_parts:
            written = {total: total + gradient for total, gradient in written.items()}
        own_share = Setting((), name="own share")
        written |= {sums[statistic]: own_share * new for statistic, new in cost.updates.items()}
        return programs.with_updates(replace(cost, updates={}), written)

    def _update_program(self) -> Program:
        network = self.machine.network
        gradients: dict[Variable, Value] = {w: self._sums[w] for w in network.weights if w.rate}
        updates = self.optimizer.updates(gradients, self.machine.memory)
        updates |= {statistic: 1 * self._sums[statistic] for statistic in network.updates}
        variables = [*network.weights, *self._sums.values()]
        return programs.with_updates(Program([Input((SAMPLES,))], variables), updates)


def _counting_rows_of_the_whole_batch(value: Value, inputs: tuple[Value, ...]) -> Value:
    """So that dropout silences the same values as it would in one process."""
    is_noise = isinstance(value, Map) and value.function == "scramble"
    if is_noise and isinstance(inputs[1], Count) and inputs[1].axes == (SAMPLES,):
        inputs = inputs[0], inputs[1] + Setting((), name="first row")
    return remade(value, inputs)
