"""What every kind of data has: how it becomes a network's inputs, and the outputs answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from tanul.export.bundle import Bundle
from tanul.io.table import Reading, Table
from tanul.layers import Layer
from tanul.layers.losses import gives_probabilities
from tanul.messages import Message
from tanul.network import Network
from tanul.preprocessing.edges import Edges
from tanul.preprocessing.few_rows import NeedsTable
from tanul.preprocessing.samples import Samples
from tanul.preprocessing.targets import Classes, Target
from tanul.recipes.table import Recipe
from tanul.runtime.examples import Rows
from tanul.typing import Indices


@dataclass(frozen=True)
class Schema(ABC):
    """How data become the network's inputs, and its outputs answers. Each kind has one."""

    target: Target

    sample: ClassVar[str] = "sample"  # what one is called in the summary
    unanswered: ClassVar[str] = "with no target"  # why `evaluate` leaves some out
    # A set of up to so many is learned again after its test. Larger ones hardly miss those samples.
    most_to_refit: ClassVar[float] = 10_000

    @property
    def guess(self) -> str:
        """The easy answer that a model should beat."""
        return f"guessing the {'commonest class' if self.has_classes else 'mean'}"

    @property
    def target_names(self) -> list[str]:
        return [column.name for column in self.target.columns]

    @property
    def known_names(self) -> list[str]:
        """Of all the columns in training."""
        return self.target_names

    @property
    def has_classes(self) -> bool:
        return isinstance(self.target, Classes)

    @property
    def quantiles(self) -> int:
        """How many of the first inputs are quantiles."""
        return 0

    @property
    def edges(self) -> Edges | None:
        """Of the training range, if each sample is a row."""
        return None

    def index_of(self, column: str) -> int | None:
        """Which of the network's inputs is this column's number, if one is."""
        return None

    @property
    @abstractmethod
    def data_kind(self) -> str:
        """One of `methods.KINDS`."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of one sample, as the network takes it."""

    @abstractmethod
    def read(
        self, source: object, reading: Reading, lengths: ArrayLike | None = None
    ) -> tuple[Samples, Table]:
        """New samples, and a table with a row for each, which holds its target if that is known."""

    def check_answers_rows(self) -> None:  # noqa: B027
        """Refuse, if `predict` could not give one answer for each sample."""

    def read_few(self, source: Any) -> tuple[Samples, list[Message], Sequence[int]]:
        """A short cut to what `read` finds: samples, notes and odd rows. Or else `NeedsTable`."""
        raise NeedsTable

    @abstractmethod
    def recipe(self, count: int, rows: Rows, chosen: Indices) -> Recipe:
        """The network and the schedule for `count` samples, of which the `chosen` are at hand."""

    @abstractmethod
    def facts(self) -> list[tuple[str, str]]:
        """Lines for the summary, each with a title."""

    def private_parts(self) -> list[str]:
        """What it holds of the user's cells, in words."""
        return []

    def first_layers(self) -> list[Layer]:
        """What stands before the recipe's layers, or before the user's own."""
        return []

    def augmentation(self, count: int) -> list[Layer]:
        """What stands before the recipe's layers alone, if there are so many samples."""
        return []

    def bundle(self, network: Network) -> Bundle:
        """What an export is printed from. Each kind adds the formula that encodes its samples."""
        are_probabilities = gives_probabilities(network.architecture.output)
        target, threshold = self.target, None
        if isinstance(target, Classes) and target.threshold and target.sought is not None:
            threshold = target.sought, target.threshold
        return Bundle(
            network.architecture,
            network.get_weights(),
            decode=partial(self.target.decode, are_probabilities=are_probabilities),
            targets=self.target_names,
            labels=self.target.labels if isinstance(self.target, Classes) else (),
            threshold=threshold,
        )
