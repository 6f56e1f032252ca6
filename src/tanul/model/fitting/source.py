"""The prepared rows as the batches of any member, whether they lie in memory or on disk."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanul.backends.base import Backend
from tanul.errors import TanulError
from tanul.io.mapped import parts_of
from tanul.io.spill import Spill
from tanul.layers.losses import Loss
from tanul.messages import Option
from tanul.model.preparing import Prepared
from tanul.network import Network
from tanul.preprocessing.sampling import learned
from tanul.preprocessing.targets import Classes, Target
from tanul.preprocessing.weights import ClassWeight, class_weights
from tanul.runtime.examples import Examples, Rows
from tanul.training.ranks import Ranks
from tanul.typing import Floats, Indices


@dataclass(frozen=True)
class Source:
    """Checked once, for all members. Each says which of the prepared samples it may learn."""

    samples: Examples
    validation: Examples | None  # the user's own rows, which then choose every member's epoch
    stored: Examples | None  # all rows, if the samples are only some that were drawn from them
    leaders: NDArray[Any] | None  # for each of those, the sample that it stays with
    ranks: Ranks  # among which the rows of each batch are shared out

    @classmethod
    def checked(
        cls, ready: Prepared, validation: Rows | None, by_class: Floats | None, like: Network,
        loss: Loss, ranks: Ranks,
    ) -> Source:  # fmt: skip
        def check(rows: Rows) -> Examples:
            examples, backend = like.checked(rows, loss, blocks=True), like.training_state.backend
            return examples if by_class is None else examples.with_class_weights(by_class, backend)

        given, disk = validation and check(validation), ready.on_disk
        if disk is None:
            return cls(check(ready.rows), given or None, None, None, ranks)
        stored = check(disk.rows) if len(disk.leaders) else Examples.none()
        return cls(check(ready.rows), given or None, stored, disk.leaders, ranks)

    def training(self, samples: Indices, backend: Backend) -> Examples:
        """These samples, with the rows on disk that stay with them or with none."""
        if self.stored is None:
            return self.samples.only(self._own(samples), backend)
        rows, is_learned = Spill(), learned(samples, self.samples.rows)
        for first, leaders in parts_of(self.leaders):
            rows.add(first + np.flatnonzero(is_learned[leaders]))
        return self.stored.only(rows.array(), backend)

    def held_out(self, samples: Indices, backend: Backend) -> Examples | None:
        """What chooses the epoch: the user's rows, or else these samples if there are any."""
        if self.validation:
            return self.validation.only(self._own(np.arange(self.validation.rows)), backend)
        return self.samples.only(self._own(samples), backend) if len(samples) else None

    def _own(self, rows: Indices) -> Indices:
        return rows[self.ranks.rank :: self.ranks.size]

    def __sizeof__(self) -> int:
        """Dask sends what is large to each worker only once."""
        return sum(array.nbytes for array in self.samples.data)


def weights_of_classes(given: ClassWeight, target: Target) -> Floats | None:
    """Scaled so that the mean row has weight 1. Labels are matched as the target's cells are."""
    if given is None:
        return None
    if not isinstance(target, Classes):
        raise TanulError(
            Option("class_weight"), " is for classification, but the task is regression."
        )
    if isinstance(given, Mapping):
        indices = {label: target.index_of(label) for label in given}
        given = {own if k is None else target.labels[k]: given[own] for own, k in indices.items()}
    weights = class_weights(given, target.labels, target.shares)
    return weights / float(weights @ target.shares)
