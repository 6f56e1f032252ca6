"""How a network last learned: what lets it go on, also after it was saved and loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.checks import one_of
from tanul.errors import TanulError
from tanul.layers.architecture import Architecture
from tanul.layers.losses import LOSSES, Huber, JointLoss, Loss, find_loss, mse
from tanul.runtime.validation import LARGEST, one_for_each
from tanul.storage.records import from_record, has_record, to_record
from tanul.training.optimizers import SGD, Adam, Optimizer
from tanul.training.solvers import LBFGS, Solver
from tanul.training.state import TrainingState
from tanul.typing import State

_BY_NAME: dict[str, Any] = {"adam": Adam, "sgd": SGD, "lbfgs": LBFGS}


@dataclass(frozen=True)
class TrainingSettings:
    """A file holds no code, so a user's own loss, optimiser or schedule is lost in saving."""

    optimizer: Optimizer | Solver
    loss: Loss | None = mse  # None if lost
    optimizer_is_lost: bool = False

    def loss_or(self, given: Any, network: Architecture, weights: Any = None) -> Loss:
        """Several outputs take one loss for all, or a list or dict with one for each."""
        if not (ends := network.outputs):
            if weights is not None:
                raise TanulError("loss_weights is for a network with several outputs.")
            return self._last_loss() if given is None else find_loss(given, network.output)
        last = self._last_loss() if given is None else given
        if isinstance(last, JointLoss):
            return last if weights is None else self.loss_or(last.parts, network, weights)
        is_one = isinstance(last, str) or callable(last)
        each = one_for_each("loss", [last] * len(ends) if is_one else last, ends)
        parts = [find_loss(own, end.value) for own, end in zip(each, ends, strict=True)]
        return JointLoss.of(parts, one_for_each("loss_weights", weights or {}, ends, 1))

    def _last_loss(self) -> Loss:
        if self.loss is None:
            raise TanulError(
                "This network was saved after learning with a loss of your own, and a file holds "
                "no code. Give that function again, as loss=."
            )
        return self.loss

    def optimizer_or(self, given: Optimizer | Solver | str | None) -> Optimizer | Solver:
        if isinstance(given, str):
            named: Optimizer | Solver = one_of("optimizer", given, _BY_NAME)()
            return named
        if given is None and self.optimizer_is_lost:
            raise TanulError(
                "This network was saved after learning with a schedule or optimiser of your own, "
                "and a file holds no code. Give it again, as optimizer=."
            )
        optimizer = self.optimizer if given is None else given
        if not isinstance(optimizer, (Optimizer, Solver)):
            raise TanulError(
                f"optimizer must be a name, or like tanul.Adam(0.001), not {optimizer!r}."
            )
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
    loss = _read_loss(record["loss"])
    if isinstance(loss, JointLoss) and len(loss.parts) != len(state.network.outputs):
        raise ValueError("its losses do not fit its outputs")
    optimizer = from_record(Optimizer | Solver, record["optimizer"])
    return TrainingSettings(optimizer, loss, bool(record["optimizer_is_lost"]))


def _read_loss(record: Any) -> Any:
    if isinstance(record, list):
        return JointLoss.of([_read_loss(part) for part, _ in record], [w for _, w in record])
    if isinstance(record, str):
        return one_of("loss", record, LOSSES)
    return None if record is None else Loss(from_record(Huber, record))


def _loss_record(loss: Loss | None) -> Any:
    if isinstance(loss, JointLoss):
        parts = [*map(_loss_record, loss.parts)]
        return [*map(list, zip(parts, loss.weights, strict=True))] if all(parts) else None
    if loss and has_record(loss.formula) and loss == Loss(loss.formula):
        return to_record(loss.formula)
    return loss and loss.name


def _are_sound(arrays: Mapping[str, NDArray[Any]]) -> bool:
    def is_sound(key: str, array: NDArray[Any]) -> bool:
        least = 0 if key.startswith("square") else -LARGEST
        return array.dtype.kind == "f" and bool(np.all((least <= array) & (array <= LARGEST)))

    return all(is_sound(key, array) for key, array in arrays.items())
