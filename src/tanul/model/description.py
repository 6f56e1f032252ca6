"""All that a model knows besides its network. It is saved as JSON."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import ArrayLike, NDArray

from tanul.data.few_rows import NeedsTable
from tanul.data.samples import Samples
from tanul.data.table import Reading, Table
from tanul.data.targets import Classes, Target
from tanul.layers import Layer
from tanul.recipes.table import Recipe

Scores = dict[str, float | int]
MOST_MISSES = 999
MEASURES = [("rmse", "mae"), ("accuracy", "log_loss"), ("accuracy",)]


@dataclass(frozen=True)
class Schema(ABC):
    """How data become the network's inputs, and its outputs answers. `kinds` has one for each."""

    target: Target

    sample: ClassVar[str] = "sample"  # what one is called in the summary
    guess: ClassVar[str | None] = None  # what `Samples.guess` does, if this kind has one
    unanswered: ClassVar[str] = "with no target"  # why `evaluate` leaves some out
    # A set of up to so many is learned again after its test. Larger ones hardly miss those samples.
    most_to_refit: ClassVar[float] = 10_000

    @property
    def target_names(self) -> list[str]:
        return [column.name for column in self.target.columns]

    @property
    def has_classes(self) -> bool:
        return isinstance(self.target, Classes)

    @property
    def ranks(self) -> int:
        """How many of the first inputs are the ranks of numbers."""
        return 0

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

    def read_few(self, source: Any) -> tuple[Samples, list[str], Sequence[int]]:
        """A short cut to what `read` finds: samples, notes and odd rows. Or else `NeedsTable`."""
        raise NeedsTable

    @abstractmethod
    def recipe(self, x: NDArray[Any], y: NDArray[Any]) -> Recipe:
        """The network and the schedule for these training samples."""

    @abstractmethod
    def facts(self) -> list[tuple[str, str]]:
        """Lines for the summary, each with a title."""

    def first_layers(self) -> list[Layer]:
        """What stands before the recipe's layers, or before the user's own."""
        return []


@dataclass(frozen=True)
class Run:
    """What happened in training."""

    training_rows: int
    validation_rows: int
    test_rows: int
    refit_rows: int  # that the network learned from after the test, or 0 if it is the tested one
    members: int  # of an ensemble, or 0 for a plain network
    cross_validated: bool  # whether the test rows are those that members held out
    batch_size: int
    left_out: dict[str, str]  # columns, each with the reason
    epochs: int
    kept_epoch: int
    interrupted: bool
    scores: dict[str, Scores]  # for each target, on the test rows
    misses: list[list[float]]  # for each quantity, the sizes of its errors there, in rising order
    notes: list[str]
    class_weights: list[float]  # that training gave to the classes, or none if all were alike

    def __post_init__(self) -> None:
        complete = [{"rows", *names, *(f"baseline_{n}" for n in names)} for names in MEASURES]
        if any(set(scores) not in complete for scores in self.scores.values()):
            raise ValueError("the test scores are incomplete")
