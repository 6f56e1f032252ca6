"""How a network last learned: what lets it go on, also after it was saved and loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.checks import one_of
from tanul.errors import TanulError
from tanul.layers.losses import LOSSES, AnyLoss, Huber, Loss, find_loss, mse
from tanul.program.values import Value
from tanul.runtime.validation import LARGEST
from tanul.storage.records import from_record, has_record, to_record
from tanul.training.optimizers import Adam, Optimizer
from tanul.training.solvers import Solver
from tanul.training.state import TrainingState
from tanul.typing import State


@dataclass(frozen=True)
class TrainingSettings:
    """A file holds no code, so a user's own loss, optimiser or schedule is lost in saving."""

    optimizer: Optimizer | Solver
    loss: Loss | None = mse  # None if lost
    optimizer_is_lost: bool = False

    def loss_or(self, given: AnyLoss | None, output: Value) -> Loss:
        if given is not None:
            return find_loss(given, output)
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
        """Whether this optimiser can go on from the state of the last one."""
        last = self.optimizer
        starts_averaging = getattr(optimizer, "average", 0) and not getattr(last, "average", 0)
        return type(optimizer) is type(last) and not starts_averaging


def write_training(settings: TrainingSettings, state: TrainingState) -> State:
    """The record of the settings and the counts; the weights and the optimiser's state."""
    optimizer, lost = settings.optimizer, settings.optimizer_is_lost
    counts, arrays = state.snapshot()
    # Overflowed moments are of no use, and must not spoil the file.
    if not (has_record(optimizer) and _are_sound(arrays)):
        counts["steps"], arrays = 0, state.named(state.copy_weights())
    if not has_record(optimizer):
        optimizer, lost = Adam(), True
    if getattr(optimizer, "schedule", None) and not has_record(vars(optimizer)["schedule"]):
        optimizer, lost = replace(optimizer, schedule=None), True  # type: ignore[type-var]
    record = {"loss": _loss_record(settings.loss), "optimizer": to_record(optimizer)}
    return record | {"optimizer_is_lost": lost} | counts, arrays


def read_training(
    record: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], state: TrainingState
) -> TrainingSettings:
    """The reverse of `write_training`. It fills the state."""
    if not _are_sound(arrays):
        raise ValueError("the optimiser's state is not finite")
    state.restore(record, arrays)
    loss = record["loss"]
    if loss is not None:
        is_name = isinstance(loss, str)
        loss = one_of("loss", loss, LOSSES) if is_name else Loss(from_record(Huber, loss))
    optimizer = from_record(Optimizer | Solver, record["optimizer"])
    return TrainingSettings(optimizer, loss, bool(record["optimizer_is_lost"]))


def _loss_record(loss: Loss | None) -> Any:
    if loss and has_record(loss.formula) and loss == Loss(loss.formula):
        return to_record(loss.formula)
    return loss and loss.name


def _are_sound(arrays: Mapping[str, NDArray[Any]]) -> bool:
    def is_sound(key: str, array: NDArray[Any]) -> bool:
        least = 0 if key.startswith("square") else -LARGEST
        return array.dtype.kind == "f" and bool(np.all((least <= array) & (array <= LARGEST)))

    return all(is_sound(key, array) for key, array in arrays.items())
