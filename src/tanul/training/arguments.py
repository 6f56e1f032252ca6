"""Checks the training and validation rows that `Network.fit` was given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tanul.errors import TanulError
from tanul.layers.losses import Loss
from tanul.training.examples import (
    ClassWeight,
    Examples,
    checked_examples,
    class_counts,
    class_weights,
    with_class_weights,
)
from tanul.training.machine import Machine
from tanul.training.ranks import Ranks, on_all_ranks


def training_rows(
    machine: Machine, loss: Loss, given: Sequence[Any], rows: Any, blocks: bool, is_share: bool
) -> Examples:
    """`given` is x, y, their weights, lengths and class weights. A rank's share may be empty."""
    if is_share and (_is_empty(given[0]) or _is_empty(rows)):
        return Examples.none()
    examples = checked_examples(machine.network, machine.backend, loss, *given, blocks=blocks)
    return examples if rows is None else examples.only(rows, machine.backend)


def validation_rows(machine: Machine, loss: Loss, given: Any, is_share: bool) -> Examples | None:
    if given is None:
        return None
    if not isinstance(given, tuple | list) or not 2 <= len(given) <= 4:
        raise TanulError("validation must be (x, y), then optionally weights and lengths.")
    try:
        return training_rows(machine, loss, given, None, True, is_share)
    except TanulError as error:
        raise TanulError(f"In validation, {error}") from None


def weighted_over_ranks(
    machine: Machine, loss: Loss, examples: Examples, class_weight: ClassWeight, ranks: Ranks
) -> Examples:
    """Classes are balanced by their counts on all ranks together."""
    if len({repr(theirs) for theirs in ranks.gather(class_weight)}) > 1:
        raise on_all_ranks(TanulError("The ranks were not given the same class_weight."))
    if class_weight is None:
        return examples
    with ranks.checking():
        counts = class_counts(examples, machine.network, loss, machine.backend)
    counts = ranks.sum(counts)
    with ranks.checking():
        by_class = class_weights(class_weight, counts) if counts.any() else np.zeros(0)
    return with_class_weights(examples, by_class, machine.backend) if examples.rows else examples


def _is_empty(given: Any) -> bool:
    return isinstance(given, np.ndarray | list | tuple | range) and (
        given.shape[:1] == (0,) if isinstance(given, np.ndarray) else not given
    )
