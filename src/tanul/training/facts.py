"""What makes a fit the same fit: for a checkpoint to go on, and for ranks to work together."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from tanul.backends.base import Array, Backend
from tanul.io.mapped import parts_of
from tanul.layers.architecture import Architecture
from tanul.runtime.examples import Examples, Form
from tanul.storage.records import has_record, to_record
from tanul.training import programs
from tanul.training.fit import FitSettings
from tanul.training.optimizers import Optimizer
from tanul.training.ranks import Ranks
from tanul.training.schedules import factors
from tanul.training.state import TrainingState

Facts = dict[str, Any]  # JSON data. Text that starts with # is a digest, which tells a user nothing


def facts_of_fit(
    state: TrainingState, examples: Examples, validation: Examples | None, settings: FitSettings,
    ranks: Ranks,
) -> Facts:  # fmt: skip
    """For a run that is one `Network.fit`. It reads every number once."""
    facts = {"the call": "Network.fit", **settings_of(state.network, settings)}
    facts |= {"seed": ranks.broadcast(state.seed), "the number of ranks": ranks.size}
    backend = state.backend
    own: Facts = {"number of rows": examples.rows}
    own |= {name: digest(array, backend=backend) for name, array in _named(examples).items()}
    own["validation"] = (
        digest(*_named(validation).values(), backend=backend) if validation else None
    )
    for rank, theirs in enumerate(ranks.gather(own)):
        whose = f"on rank {rank}, " if ranks.size > 1 else ""
        facts |= {whose + name: fact for name, fact in theirs.items()}
    return facts


def settings_of(network: Architecture, settings: FitSettings) -> Facts:
    optimizer, loss = settings.optimizer, settings.loss
    assert isinstance(optimizer, Optimizer)
    numbers = {"kind": type(optimizer).__name__, **vars(optimizer)}
    if has_record(optimizer):
        numbers = to_record(replace(optimizer, schedule=None))
    schedule = optimizer.schedule
    curve = None if schedule is None else factors(schedule, np.linspace(0, 1, 257)[:-1])
    return {
        "network": digest(json.dumps(network.to_record())),
        "loss": loss.name or digest(programs.loss_formula(network, loss, Form(padded=False))),
        "optimizer": numbers.pop("kind"),
        **{name: _plain(value) for name, value in numbers.items() if name != "schedule"},
        "schedule": None if curve is None else digest(curve.astype(np.float32)),
        "epochs": settings.epochs,
        "batch_size": settings.batch_size,
        "shuffle": bool(settings.shuffle),
        "patience": settings.patience,
        "until_flat": bool(settings.until_flat),
        "watch_every": settings.watch_every,
    }


def start_of(state: TrainingState) -> str:
    """The weights that a fit starts from, and the steps that led to them."""
    weights = [weight.astype(np.float32) for weight in state.copy_weights()]
    return str(digest(*weights, np.array([state.steps, state.rows_seen]), backend=state.backend))


def difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str | None:
    """The first fact that both have and that differs, in words."""
    for name, ours in second.items():
        if (theirs := first.get(name, ours)) != ours:
            if "#" in f"{theirs}{ours}":
                return f"{name} is not the same"
            return f"{name} is {ours!r}, not {theirs!r:.80}"
    return None


def digest(*given: str | Array | None, backend: Backend | None = None) -> str | None:
    """Of texts and arrays, which may lie in a back end's memory. None if there are none."""
    total, items = hashlib.sha256(), [item for item in given if item is not None]
    for item in items:
        if isinstance(item, str):
            total.update(item.encode())
            continue
        for _, part in parts_of(item):
            is_elsewhere = not isinstance(part, np.ndarray)
            on_host = backend.to_numpy(part) if backend and is_elsewhere else part
            total.update(np.ascontiguousarray(on_host).data)
    return "#" + total.hexdigest()[:32] if items else None


def _named(examples: Examples) -> dict[str, Array | None]:
    arrays = examples.arrays
    return {
        "x": arrays.x,
        "lengths": arrays.lengths,
        "y": arrays.y,
        "sample_weight or class_weight": arrays.weights,
        "class_weight": examples.by_class,
        "rows": examples.chosen,
    }


def _plain(setting: object) -> object:
    if isinstance(setting, Real):
        return float(setting)
    return setting if setting is None or isinstance(setting, str) else type(setting).__name__
