"""How a network last learned: what lets it go on, also after it was saved and loaded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.checks import whole
from tanul.errors import TanulError
from tanul.layers.losses import LOSSES, Huber, Loss, find_loss, mse
from tanul.training.examples import LARGEST
from tanul.training.machine import Machine
from tanul.training.optimizers import SGD, Adam, Optimizer
from tanul.training.schedules import CosineDecay, ExponentialDecay, StepDecay
from tanul.training.solvers import LBFGS, LevenbergMarquardt, Solver

Arrays = dict[str, NDArray[Any]]
_OPTIMIZERS = (SGD, Adam, LBFGS, LevenbergMarquardt)
_SCHEDULES = (CosineDecay, ExponentialDecay, StepDecay)
_MEMORIES = ("velocity", "mean", "square", "average", "lead")
_MOST_STEPS = 1 << 53  # that a float64 can count


@dataclass(frozen=True)
class Habits:
    """A file holds no code, so a user's own loss, optimiser or schedule is lost in saving."""

    optimizer: Optimizer | Solver
    loss: Loss | None = mse  # None if lost
    optimizer_is_lost: bool = False

    def loss_or(self, given: str | Loss | None) -> Loss:
        if given is not None:
            return find_loss(given)
        if self.loss is None:
            raise TanulError(
                "This network was saved after learning with a loss of your own, and a file holds "
                "no code. Give that function again, as loss=."
            )
        return self.loss

    def optimizer_or(self, given: Optimizer | Solver | None) -> Optimizer | Solver:
        if given is None and self.optimizer_is_lost:
            raise TanulError(
                "This network was saved after learning with a schedule or optimiser of your own, "
                "and a file holds no code. Give it again, as optimizer=."
            )
        optimizer = self.optimizer if given is None else given
        if not isinstance(optimizer, (Optimizer, Solver)):
            raise TanulError(f"optimizer must be like tanul.Adam(0.001), not {optimizer!r}.")
        return optimizer

    def suit(self, optimizer: Optimizer | Solver) -> bool:
        """Whether this optimiser can go on from what the last one remembers."""
        last = self.optimizer
        starts_averaging = getattr(optimizer, "average", 0) and not getattr(last, "average", 0)
        return type(optimizer) is type(last) and not starts_averaging


def write_habits(habits: Habits, machine: Machine) -> tuple[dict[str, Any], Arrays]:
    """JSON data, and the optimiser's memories. Those that hold only zeros are left out."""
    optimizer, lost = habits.optimizer, habits.optimizer_is_lost
    numbers = {weight: k for k, weight in enumerate(machine.network.weights)}
    steps, arrays = machine.steps, {}
    for (weight, name), memory in machine.memories.items():
        if name in _MEMORIES and machine.arrays[memory].any():
            arrays[f"{name} {numbers[weight]}"] = machine.backend.to_numpy(machine.arrays[memory])
    if type(optimizer) not in _OPTIMIZERS:
        optimizer, lost, steps, arrays = Adam(), True, 0, {}
    if isinstance(optimizer, Optimizer) and type(optimizer.schedule) not in _SCHEDULES:
        lost = lost or optimizer.schedule is not None
        optimizer = replace(optimizer, schedule=None)
    if not all(_is_sound(key, array) for key, array in arrays.items()):
        steps, arrays = 0, {}  # overflowed moments are of no use, and must not spoil the file
    loss = next((name for name, known in LOSSES.items() if habits.loss is known), None)
    record = {
        "loss": _written(habits.loss) if type(habits.loss) is Huber else loss,
        "optimizer": _written(optimizer),
        "optimizer_is_lost": lost,
        "steps": steps,
        "rows_seen": machine.rows_seen,
    }
    return record, arrays


def read_habits(record: Any, arrays: Mapping[str, NDArray[Any]], machine: Machine) -> Habits:
    """The reverse of `write_habits`. It fills the machine's memories."""
    loss = record["loss"]
    if isinstance(loss, dict):
        loss = _read(loss, (Huber,))
        loss = LOSSES["huber"] if loss.delta == 1 else loss
    machine.steps = whole("steps", record["steps"], least=0)
    machine.rows_seen = whole("rows_seen", record["rows_seen"], least=0)
    if machine.steps > _MOST_STEPS:
        raise ValueError("too many steps")
    for k, weight in enumerate(machine.network.weights):
        for name in _MEMORIES:
            if (array := arrays.get(key := f"{name} {k}")) is None:
                continue
            if array.shape != weight.shape or not _is_sound(key, array):
                raise ValueError(f"the optimiser's {name} of {weight.name}")
            machine.arrays[machine.memory(weight, name)][...] = machine.backend.to_backend(array)
    return Habits(
        _read(record["optimizer"], _OPTIMIZERS),
        None if loss is None else find_loss(loss),
        bool(record["optimizer_is_lost"]),
    )


def _is_sound(key: str, array: NDArray[Any]) -> bool:
    least = 0 if key.startswith("square") else -LARGEST
    return array.dtype.kind == "f" and bool(np.all((least <= array) & (array <= LARGEST)))


def _written(item: Any) -> Any:
    """A dataclass of numbers, which may hold another, as JSON data."""
    if item is None:
        return None
    if not hasattr(item, "__dataclass_fields__"):
        return int(item) if isinstance(item, Integral) else float(item)
    parts = {field.name: _written(getattr(item, field.name)) for field in fields(item)}
    return {"kind": type(item).__name__, **parts}


def _read(record: Any, kinds: tuple[type, ...]) -> Any:
    parts = dict(record)
    kind = {kind.__name__: kind for kind in kinds}[parts.pop("kind")]
    for name, part in parts.items():
        if name == "schedule" and part is not None:
            parts[name] = _read(part, _SCHEDULES)
        elif part is not None and type(part) not in (int, float):
            raise ValueError(f"{name} is no number")
    return kind(**parts)
