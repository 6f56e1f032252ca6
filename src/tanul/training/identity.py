"""What makes a fit the same fit: for a checkpoint to go on, and for ranks to work together."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from tanul.backends.base import Array
from tanul.layers.losses import LOSSES
from tanul.training import programs
from tanul.training.epochs import Fit
from tanul.training.examples import Examples, Form
from tanul.training.machine import Machine
from tanul.training.mapped import parts_of
from tanul.training.optimizers import Optimizer
from tanul.training.schedules import factors

Facts = dict[str, Any]  # JSON data. Text that starts with # is a digest, which tells a user nothing


def settings_of(fit: Fit, optimizer: Optimizer) -> Facts:
    network, schedule = fit.machine.network, optimizer.schedule
    loss = next((name for name, known in LOSSES.items() if fit.loss == known), None)
    formula = programs.loss_formula(network, fit.loss, Form(padded=False))
    curve = None if schedule is None else factors(schedule, np.linspace(0, 1, 257)[:-1])
    numbers = {name: _plain(v) for name, v in vars(optimizer).items() if name != "schedule"}
    return {
        "network": digest([json.dumps(network.to_record()).encode()]),
        "loss": loss or digest([formula.encode()]),
        "optimizer": type(optimizer).__name__,
        **numbers,
        "schedule": None if curve is None else digest([curve.astype(np.float32).tobytes()]),
        "epochs": fit.epochs,
        "batch_size": fit.batch_size,
        "shuffle": bool(fit.shuffle),
        "patience": fit.patience,
        "until_flat": bool(fit.until_flat),
        "watch_every": fit.watch_every,
    }


def data_of(fit: Fit) -> Facts:
    """It reads every number once."""
    facts: Facts = {"number of rows": fit.examples.rows}
    for name, array in _named(fit.examples).items():
        facts[name] = None if array is None else _digest_of(fit.machine, [array])
    held_out = _named(fit.validation).values() if fit.validation else []
    given = [array for array in held_out if array is not None]
    return facts | {"validation": _digest_of(fit.machine, given) if given else None}


def start_of(machine: Machine) -> str:
    """The weights that a fit starts from, and the steps that led to them."""
    weights = [weight.astype(np.float32) for weight in machine.copy_weights()]
    return _digest_of(machine, [*weights, np.array([machine.steps, machine.rows_seen])])


def difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str | None:
    """The first fact that differs, in words."""
    for name, ours in second.items():
        if (theirs := first.get(name)) != ours:
            if "#" in f"{theirs}{ours}":
                return f"{name} is not the same"
            return f"{name} is {ours!r}, not {theirs!r:.80}"
    return None


def digest(parts: Iterable[Any]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(part)
    return "#" + total.hexdigest()[:32]


def _digest_of(machine: Machine, arrays: list[Array]) -> str:
    def on_host(part: Array) -> Array:
        is_there = isinstance(part, np.ndarray)
        return np.ascontiguousarray(part if is_there else machine.backend.to_numpy(part))

    return digest(on_host(part) for array in arrays for _, part in parts_of(array))


def _named(examples: Examples) -> dict[str, Array | None]:
    given, form = iter(examples.data), examples.form
    return {
        "x": next(given, None),
        "lengths": next(given) if form.padded else None,
        "y": next(given, None),
        "sample_weight or class_weight": next(given, None),
        "class_weight": examples.by_class,
        "rows": examples.chosen,
    }


def _plain(setting: object) -> object:
    if isinstance(setting, Real):
        return float(setting)
    return setting if setting is None or isinstance(setting, str) else type(setting).__name__
